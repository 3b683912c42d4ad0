"""Steps that make a float tensor from one of rank 1 to 4. One that does not fit gives None.

None relies on what docs/architecture.md lists as a convention.
"""

from collections.abc import Callable
from typing import Any

from scope import BOOL, FLOAT, INT64, UINT8, Scope, Value, resized
from sizes import any_number, clamped, condition

Layer = Callable[[Scope, Value, int], Value | None]
LAYERS: list[Layer] = []


def layer(function: Layer) -> Layer:
    LAYERS.append(function)
    return function


def alike(s: Scope, x: Value) -> Value:
    return s.random.choice([y for y in [x, *s.tensors] if y.shape == x.shape])


def positive(s: Scope, x: Value) -> Value:
    return s.op("Greater", x, s.constant(0.1, FLOAT), dtype=BOOL)


@layer
def unary(s: Scope, x: Value, axis: int) -> Value:
    if s.chance(0.2):
        return s.op("Clip", x, s.constant(-1, FLOAT), s.constant(1.5, FLOAT))
    return s.op(s.random.choice(["Neg", "Relu", "Abs", "Floor", "Sign", "Identity", "Round"]), x)


@layer
def binary(s: Scope, x: Value, axis: int) -> Value:
    other = s.weight() if s.chance(0.3) else alike(s, x)
    return s.op(s.random.choice(["Add", "Sub", "Min", "Max"]), x, other)


@layer
def with_size(s: Scope, x: Value, axis: int) -> Value:
    return s.op(s.random.choice(["Add", "Mul"]), x, s.cast(clamped(s, -9, 9), FLOAT))


@layer
def select(s: Scope, x: Value, axis: int) -> Value:
    mask = condition(s) if s.chance(0.4) else positive(s, alike(s, x))
    return s.op("Where", mask, x, s.weight(), dtype=FLOAT, shape=x.shape)


@layer
def cut(s: Scope, x: Value, axis: int) -> Value:
    def bound(far: int) -> Value:
        return s.constant([far]) if s.chance(0.4) else s.vector(any_number(s))

    step = s.random.choice([1, 1, 1, 2, -1, -2])
    start, end = (bound(0), bound(2**63 - 1)) if step > 0 else (bound(-1), bound(-(2**63)))
    lists = [start, end, s.constant([axis]), s.constant([step])]
    return s.op("Slice", x, *lists, shape=resized(x.shape, axis, s.fresh()))


@layer
def first_rows(s: Scope, x: Value, axis: int) -> Value:
    lists = [s.constant([number]) for number in (0, s.random.randint(0, 2), axis)]
    return s.op("Slice", x, *lists, shape=resized(x.shape, axis, s.fresh()))


@layer
def join(s: Scope, x: Value, axis: int) -> Value:
    rest = resized(x.shape, axis, 0)
    fitting = [y for y in [x, *s.tensors] if y.rank == x.rank and resized(y.shape, axis, 0) == rest]
    other = s.random.choice(fitting)
    return s.op("Concat", x, other, axis=axis, shape=resized(x.shape, axis, s.fresh()))


@layer
def halve(s: Scope, x: Value, axis: int) -> Value:
    both = s.op("Concat", x, s.op("Neg", x), axis=axis)
    count = {"num_outputs": 2} if s.opset >= 18 else {}
    return Value(s.random.choice(s.emit("Split", [both], 2, axis=axis, **count)), FLOAT, x.shape)


@layer
def pad(s: Scope, x: Value, axis: int) -> Value:
    amounts: list[Value | int] = [0] * (2 * x.rank)
    amounts[axis], amounts[axis + x.rank] = s.random.randint(0, 1), clamped(s, 0, 2)
    return s.op("Pad", x, s.vector(*amounts), shape=resized(x.shape, axis, s.fresh()))


@layer
def tile(s: Scope, x: Value, axis: int) -> Value:
    repeats: list[Value | int] = [1] * x.rank
    repeats[axis] = clamped(s, 0, 2)
    return s.op("Tile", x, s.vector(*repeats), shape=resized(x.shape, axis, s.fresh()))


@layer
def expand(s: Scope, x: Value, axis: int) -> Value:
    sizes: list[Value | int] = [1] * (x.rank + 1)
    sizes[axis] = clamped(s, 0, 3)
    shape = resized(x.shape, axis, s.fresh(), keep=True)
    return s.op("Expand", s.unsqueeze(x, axis), s.vector(*sizes), shape=shape)


@layer
def transpose(s: Scope, x: Value, axis: int) -> Value:
    perm = s.random.sample(range(x.rank), x.rank)
    return s.op("Transpose", x, perm=perm, shape=[x.shape[i] for i in perm])


@layer
def reshape(s: Scope, x: Value, axis: int) -> Value:
    if s.chance(0.3):
        return s.op("Flatten", x, axis=axis, shape=[s.fresh(), s.fresh()])
    if s.chance(0.4):
        return s.op("Reshape", x, s.constant([-1]), shape=[s.fresh()])
    if s.opset < 14:
        return s.op("Reshape", s.op("Neg", x), s.shape_of(x))
    order = s.random.sample(range(x.rank), x.rank)
    sizes = s.vector(*(s.size_of(x, i) for i in order))
    return s.op("Reshape", x, sizes, allowzero=1, shape=[x.shape[i] for i in order])


@layer
def reduce(s: Scope, x: Value, axis: int) -> Value:
    keep = x.rank == 1 or s.chance(0.3)
    if s.chance(0.7):
        return s.reduce("ReduceSum", x, [axis], keep)
    largest = s.reduce(s.random.choice(["ReduceMax", "ReduceMin"]), x, [axis], keep)
    return s.op("Clip", largest, s.constant(-9, FLOAT), s.constant(9, FLOAT))


@layer
def along_axis(s: Scope, x: Value, axis: int) -> Value:
    if s.chance(0.5):
        return s.op("CumSum", x, s.constant(axis), reverse=s.random.randint(0, 1))
    return s.op("Hardmax", x, axis=axis)


@layer
def positions(s: Scope, x: Value, axis: int) -> Value:
    step = s.constant(s.random.randint(1, 2))
    places = s.op("Range", clamped(s, 0, 2), s.size_of(x, axis), step, shape=[s.fresh()])
    if s.chance(0.3):
        return s.cast(places, FLOAT)
    picked = s.op("Gather", x, places, axis=axis, shape=resized(x.shape, axis, places.shape[0]))
    if axis > 0 or s.chance(0.3):
        return picked
    adds: dict[str, Any] = {}
    if s.opset >= 16 and s.chance(0.5):
        adds["reduction"] = s.random.choice(["add", "mul"])
    return s.op("ScatterND", x, s.unsqueeze(places, 1), s.op("Neg", picked), **adds)


@layer
def by_mask(s: Scope, x: Value, axis: int) -> Value:
    others = [i for i in range(x.rank) if i != axis]
    mask = positive(s, s.reduce("ReduceSum", x, others) if others else x)
    shape = resized(x.shape, axis, s.fresh())
    if s.chance(0.4):
        return s.op("Compress", x, mask, axis=axis, shape=shape)
    places = s.op("Reshape", s.op("NonZero", mask, dtype=INT64), s.constant([-1]))
    return s.op("Gather", x, places, axis=axis, shape=shape)


@layer
def best(s: Scope, x: Value, axis: int) -> Value:
    size, limit = s.size_of(x, axis), s.constant(s.random.randint(1, 2))
    k = s.op("Where", s.op("Less", size, limit), size, limit)
    values, _ = s.emit("TopK", [x, s.vector(k)], 2, axis=axis)
    return Value(values, FLOAT, tuple(resized(x.shape, axis, s.fresh())))


@layer
def product(s: Scope, x: Value, axis: int) -> Value | None:
    width = x.shape[-1]
    if not isinstance(width, int):
        return None
    if x.rank > 1 and s.chance(0.3):
        return s.op("MatMul", x, s.weight(width), shape=x.shape[:-1])
    return s.op("Add", s.op("MatMul", x, s.weight(width, 2), shape=[*x.shape[:-1], 2]), s.weight(2))


@layer
def window(s: Scope, x: Value, axis: int) -> Value | None:
    if x.rank != 3:
        return None
    padded = s.op("Pad", x, s.constant([0, 0, 1, 0, 0, 1]))
    settings = {"kernel_shape": [2], "strides": [s.random.randint(1, 2)]}
    shape = [*x.shape[:2], s.fresh()]
    if isinstance(x.shape[1], int) and s.chance(0.5):
        kernel = s.weight(x.shape[1], x.shape[1], 2)
        return s.op("Conv", padded, kernel, shape=shape, dtype=FLOAT, **settings)
    op = s.random.choice(["MaxPool", "AveragePool"])
    return s.op(op, padded, ceil_mode=s.random.randint(0, 1), shape=shape, dtype=FLOAT, **settings)


@layer
def triangle(s: Scope, x: Value, axis: int) -> Value | None:
    if x.rank < 2 or s.opset < 14:
        return None
    return s.op("Trilu", x, clamped(s, -2, 2), upper=s.random.randint(0, 1))


@layer
def as_bytes(s: Scope, x: Value, axis: int) -> Value:
    small = s.op("Clip", s.op("Abs", x), s.constant(0, FLOAT), s.constant(200, FLOAT))
    narrow = s.cast(small, UINT8)
    if s.opset >= 14 and s.chance(0.5):
        return s.cast(s.op("Add", narrow, s.constant(250, UINT8)), FLOAT)
    both = s.op("Concat", narrow, narrow, axis=axis, shape=resized(x.shape, axis, s.fresh()))
    return s.cast(both, FLOAT)


@layer
def fill(s: Scope, x: Value, axis: int) -> Value:
    zeros = s.op("ConstantOfShape", s.shape_of(x), dtype=FLOAT, shape=x.shape)
    return s.op("Add", zeros, s.weight())
