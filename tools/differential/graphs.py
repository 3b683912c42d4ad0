"""Random valid models, with dynamic sizes, arithmetic on them, Ifs and Loops."""

import random

import onnx
from layers import LAYERS
from onnx import helper
from scope import BOOL, FLOAT, INT64, UINT8, Scope, Value, resized
from sizes import clamped, condition, new_number

DEEPEST = 2
HIGHEST_RANK = 4
FREE_SIZES = ("a", "b", "c")


def grow(s: Scope, steps: int) -> Value:
    for _ in range(steps):
        x = s.random.choice(s.tensors[-3:] if s.chance(0.7) else s.tensors)
        if s.chance(0.35):
            s.numbers.append(new_number(s))
            continue
        nests = s.depth < DEEPEST and s.chance(0.3 / (s.depth + 1))
        make = s.random.choice([branch, branch, branch, loop, appending] if nests else LAYERS)
        y = make(s, x, s.random.randrange(x.rank))
        if y and 1 <= y.rank <= HIGHEST_RANK:
            s.tensors.append(y)
            s.numbers.append(s.size_of(y, s.random.randrange(y.rank)))
    return s.tensors[-1]


def total(s: Scope, x: Value) -> Value:
    return s.op("ReduceSum", x, keepdims=0, shape=[])


def branch(s: Scope, x: Value, axis: int) -> Value:
    """Its branches may differ in anything but type. What follows is made to fit both."""
    then, otherwise = s.inner(), s.inner()
    if x.shape[axis] in FREE_SIZES and s.chance(0.4):
        test = s.op("Equal", s.size_of(x, axis), s.constant(1), dtype=BOOL)
        squeezed = then.with_axes("Squeeze", x, [axis], 13, shape=x.shape[1:])
        results = [squeezed, x]
    else:
        test = condition(s)
        results = [grow(side, s.random.randint(0, 4)) for side in (then, otherwise)]
    carrier = UINT8 if s.chance(0.1) else FLOAT
    graphs = []
    for side, result in zip((then, otherwise), results, strict=True):
        if carrier == UINT8:
            result = side.cast(side.op("Abs", side.op("Sign", result)), UINT8)
        number = side.random.choice(side.numbers[-2:]) if side.chance(0.5) else new_number(side)
        graphs.append(side.graph([], [result, number]))
    tensor, count = s.emit("If", [test], 2, then_branch=graphs[0], else_branch=graphs[1])
    s.numbers.append(Value(count, INT64, ()))
    a, b = (result.shape for result in results)
    shape = tuple(p if p == q else s.fresh() for p, q in zip(a, b, strict=False))
    y = s.cast(Value(tensor, carrier, shape), FLOAT)
    if len(a) == len(b):
        return y
    if s.chance(0.5):
        return s.op("Add", x, total(s, y))
    return s.op("Reshape", s.op("Neg", y), s.constant([-1]), shape=[s.fresh()])


def open_body(s: Scope) -> tuple[Scope, list[Value]]:
    body = s.inner()
    trip, going = Value(s.fresh(), INT64, ()), Value(s.fresh(), BOOL, ())
    body.numbers.append(trip)
    return body, [trip, going]


def loop(s: Scope, x: Value, axis: int) -> Value:
    body, inputs = open_body(s)
    grows = s.chance(0.25)
    shape = tuple(resized(x.shape, axis, s.fresh())) if grows else x.shape
    state, count = Value(s.fresh(), FLOAT, shape), Value(s.fresh(), INT64, ())
    body.tensors.append(state)
    body.numbers.append(count)
    score = body.op("Sign", total(body, grow(body, s.random.randint(0, 3))))
    after = body.op("Concat", state, x, axis=axis) if grows else body.op("Add", state, score)
    going = condition(body) if s.chance(0.3) else inputs[1]
    graph = body.graph([*inputs, state, count], [going, after, clamped(body, -5, 9), score])
    start = condition(s) if s.chance(0.2) else s.constant(True, BOOL)
    given = [clamped(s, 0, 3), start, x, s.random.choice(s.numbers)]
    last, counted, scores = s.emit("Loop", given, 3, body=graph)
    s.numbers.append(Value(counted, INT64, ()))
    if s.chance(0.3):
        return Value(scores, FLOAT, (s.fresh(),))
    return Value(last, FLOAT, tuple(resized(shape, axis, s.fresh())) if grows else shape)


def appended(s: Scope, items: Value, x: Value) -> Value:
    """The list after some appends of tensors like x: plainly, under an If, or in a Loop."""
    kind = s.random.randrange(3) if s.depth <= DEEPEST else 0
    if kind == 0:
        item = s.op("Add", x, s.cast(s.random.choice(s.numbers[-2:]), FLOAT))
        return s.op("SequenceInsert", items, item)
    listed = helper.make_tensor_sequence_value_info
    if kind == 1:
        graphs = []
        for side, adds in ((s.inner(), True), (s.inner(), s.chance(0.3))):
            result = appended(side, items, x) if adds else side.op("Identity", items)
            graphs.append(
                helper.make_graph(side.nodes, s.fresh(), [], [listed(result.name, FLOAT, None)])
            )
        (name,) = s.emit("If", [condition(s)], 1, then_branch=graphs[0], else_branch=graphs[1])
        return Value(name, FLOAT, ())
    body, inputs = open_body(s)
    before = Value(s.fresh(), FLOAT, ())
    after = appended(body, before, x)
    graph = body.graph(inputs, inputs[1:])
    graph.input.append(listed(before.name, FLOAT, None))
    graph.output.append(listed(after.name, FLOAT, None))
    (name,) = s.emit("Loop", [clamped(s, 0, 3), s.constant(True, BOOL), items], 1, body=graph)
    return Value(name, FLOAT, ())


def appending(s: Scope, x: Value, axis: int) -> Value | None:
    if s.opset < 14:
        return None
    items = appended(s, s.op("SequenceConstruct", x), x)
    stacks = s.chance(0.5)
    shape = resized(x.shape, axis, s.fresh(), keep=stacks)
    return s.op("ConcatFromSequence", items, axis=axis, new_axis=int(stacks), shape=shape)


def random_model(seed: int) -> onnx.ModelProto:
    choices = random.Random(seed)
    s = Scope(choices, choices.randint(11, 23))
    for name in ("x", "y"):
        options: list[int | str] = [*FREE_SIZES, *FREE_SIZES, 1, 2, 3]
        sizes = [choices.choice(options) for _ in range(3)]
        # One input that uses a name twice declares nothing by it.
        unique = [size for i, size in enumerate(sizes) if size not in sizes[:i]]
        s.tensors.append(Value(name, FLOAT, tuple(unique[: choices.randint(1, 3)])))
    s.flags.append(Value("flag", BOOL, ()))
    inputs = [*s.tensors, *s.flags]
    s.numbers += [s.size_of(x, axis) for x in s.tensors for axis in range(x.rank)]
    grow(s, choices.randint(4, 14))
    outputs = [s.op("Identity", value) for value in [*s.tensors[-2:], *s.numbers[-2:]]]
    graph = helper.make_graph(
        s.nodes,
        "g",
        [helper.make_tensor_value_info(v.name, v.dtype, v.shape) for v in inputs],
        [helper.make_tensor_value_info(v.name, v.dtype, [None] * v.rank) for v in outputs],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", s.opset)])
