"""Families of graphs that grow with one number, in ONNX's text syntax."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Family:
    text: Callable[[int], str]
    # The large graph has ten times as many links.
    links: int


def each(template: str, count: int, separator: str = " ") -> str:
    return separator.join(template.format(i=i, j=i + 1) for i in range(count))


def model(body: str, inputs: str = "", outputs: str = "float[] y") -> str:
    return f"""<ir_version: 8, opset_import: ["": 17, "org.pytorch.aten": 1]>
    g (float[n, 4] v0, bool flag{inputs}) => ({outputs})
    <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] four = {{4}},
     int64[1] end = {{{2**63 - 1}}}, int64[1, 1] last = {{1}}, int64 trips = {{3}},
     float alpha = {{0.25}}> {{ {body} }}"""


def chain(link: str, links: int, inputs: str = "") -> Family:
    """A link leads from v{i} to v{j}, and may have inputs of its own."""
    return Family(lambda k: model(f"{each(link, k)} y = Neg(v{k})", each(inputs, k, "")), links)


def branches(result: str, condition: str, then: str, otherwise: str) -> str:
    return f"""{result} = If({condition}) <
        then_branch = t () => (float[] t{{i}}) {{{{ t{{i}} = {then} }}}},
        else_branch = e () => (float[] e{{i}}) {{{{ e{{i}} = {otherwise} }}}}>"""


def uneven_ranks(k: int) -> str:
    link = branches("v{j}", "c{i}", "Unsqueeze(v{i}, zero)", "Cos(v{i})")
    return model(f"{each(link, k)} y = ReduceSum<keepdims = 0>(v{k})", each(", bool c{i}", k, ""))


def all_outputs(link: str) -> Callable[[int], str]:
    return lambda k: model(each(link, k), outputs=each("float[n, 4] v{j}", k, ", "))


def fills(k: int) -> str:
    link = "c{i} = ConstantOfShape<value = float[1] {{{j}}}>(s) v{j} = Add(v{i}, c{i})"
    return model(f"s = Shape(v0) {each(link, k)} y = Neg(v{k})")


def carried(k: int) -> str:
    """The first carried value grows, and each of the others takes its neighbour's place."""
    body = f"""(int64 trip, bool go, {each("float[] a{i}", k, ", ")})
        => (bool again, {each("float[] b{i}", k, ", ")}) {{
        again = Identity(go) b0 = Concat<axis = 0>(a0, a0) {each("b{j} = Neg(a{i})", k - 1)} }}"""
    loop = f"Loop<body = b {body}>(trips, flag, {each('v0', k, ', ')})"
    return model(f"{each('r{i}', k, ', ')} = {loop} y = Neg(r{k - 1})")


def size_arithmetic(k: int) -> str:
    link = "d{i} = Div(s{i}, two) m{i} = Mod(s{i}, four) s{j} = Add(d{i}, m{i})"
    return model(f"s0 = Shape<end = 1>(v0) {each(link, k)} y = ConstantOfShape(s{k})")


def joined(op: str, part: str) -> Callable[[int], str]:
    return lambda k: model(f"{each(part, k)} y = {op}({each('p{i}', k, ', ')})")


def appends(k: int) -> str:
    link = "p{i} = Add(v0, v0) q{j} = SequenceInsert(q{i}, p{i})"
    return model(f"q0 = SequenceEmpty() {each(link, k)} y = ConcatFromSequence<axis = 0>(q{k})")


def wide_if(k: int) -> str:
    def branch(name: str, op: str) -> str:
        results = each(f"float[] {name}{{i}}", k, ", ")
        return f"{name} () => ({results}) {{ {each(f'{name}{{i}} = {op}(p{{i}})', k)} }}"

    results = each("r{i}", k, ", ")
    return model(
        f"{results} = If<then_branch = {branch('t', 'Sin')}, else_branch = {branch('e', 'Cos')}>"
        f"(flag) y = Sum({results})",
        each(", float[n, 4] p{i}", k, ""),
    )


def readers_of_a_concat(k: int) -> str:
    wide = f"c = Concat<axis = 0>({each('p{i}', k, ', ')}) t = Transpose(v0) y = Softmax(t)"
    outputs = f"float[] y, {each('float[] r{i}', k, ', ')}"
    return model(wide + each(" r{i} = Add(c, p{i})", k), each(", float[1, 4] p{i}", k, ""), outputs)


def attention(k: int) -> str:
    link = """t{i} = Transpose<perm = [0, 2, 1]>(x{i}) s{i} = MatMul(q{i}, t{i})
        a{i} = Add(s{i}, m{i}) p{i} = Softmax(a{i}) q{j} = MatMul(p{i}, x{i})"""
    inputs = each(", float[1, k{i}, 4] x{i}, float[k{i}] m{i}", k, "")
    return model(f"q0 = Unsqueeze(v0, zero) {each(link, k)} y = Neg(q{k})", inputs)


SQUEEZE_GUARD = """u{i} = Unsqueeze(v{i}, one) s{i} = Shape(u{i})
    d{i} = Gather(s{i}, one) c{i} = Equal(d{i}, one) """
IS_LONG = "s{i} = Shape<end = 1>(v{i}) c{i} = Greater(s{i}, two) "
LOOP = """v{j} = Loop<body = b (int64 i{i}, bool c{i}, float[] a{i}) => (bool d{i}, float[] b{i})
    {{ d{i} = Identity(c{i}) b{i} = Sin(a{i}) }}>(trips, flag, v{i})"""

FAMILIES = {
    "Ifs of uneven rank, each on its own flag": Family(uneven_ranks, 60),
    "Ifs that drop a row of a long tensor": chain(
        IS_LONG + branches("v{j}", "c{i}", "Slice(v{i}, one, end, zero)", "Cos(v{i})"), 50
    ),
    "Ifs on one flag, Concat or Cos": chain(
        branches("v{j}", "flag", "Concat<axis = 0>(v{i}, v{i})", "Cos(v{i})"), 200
    ),
    "every value an output": Family(all_outputs("v{j} = Sin(v{i})"), 2_000),
    "fills that differ in their value": Family(fills, 2_000),
    "carried values that feed each other": Family(carried, 500),
    "Div and Mod on a size": Family(size_arithmetic, 700),
    "ATen nodes": chain('v{j} = org.pytorch.aten.ATen<operator = "lerp">(v{i}, v0, alpha)', 20_000),
    "squeeze guards": chain(
        SQUEEZE_GUARD
        + branches("r{i}", "c{i}", "Squeeze(u{i}, one)", "Identity(u{i})")
        + " v{j} = Sin(r{i})",
        2_500,
    ),
    "ScatterND on shapes": chain(
        """s{i} = Shape(v{i}) t{i} = ScatterND(s{i}, last, four)
        r{i} = Reshape(v{i}, t{i}) v{j} = Sin(r{i})""",
        5_000,
    ),
    "uses of one value": chain("r{i} = Identity(v0) v{j} = Add(v{i}, r{i})", 10_000),
    "Identities that are all outputs": Family(all_outputs("v{j} = Identity(v{i})"), 2_000),
    "equal nodes that are all outputs": Family(all_outputs("v{j} = Sin(v0)"), 2_000),
    "an input for each link": chain("v{j} = Add(v{i}, x{i})", 2_000, ", float[n{i}, 4] x{i}"),
    "attributes that differ": Family(joined("Sum", "p{i} = Elu<alpha = {j}.5>(v0)"), 2_000),
    "one Concat of equal nodes": Family(joined("Concat<axis = 0>", "p{i} = Sin(v0)"), 2_000),
    "readers of one wide Concat": Family(readers_of_a_concat, 2_000),
    "attention with inputs of its own": Family(attention, 400),
    "Concats": chain("v{j} = Concat<axis = 0>(v{i}, v0)", 2_000),
    "Slices": chain("v{j} = Slice(v{i}, one, end, zero)", 2_000),
    "Transposes between layers": chain("t{i} = Transpose(v{i}) v{j} = Sin(t{i})", 2_000),
    "appends to a sequence": Family(appends, 500),
    "Loops": chain(LOOP, 500),
    "one If with many results": Family(wide_if, 500),
    "sizes that depend on data": chain(
        """z{i} = NonZero(v{i}) t{i} = Cast<to = 1>(z{i}) v{j} = Transpose(t{i})""", 500
    ),
    "unknown operators": chain(
        'v{j} = org.pytorch.aten.ATen<operator = "unheard_of">(v{i})', 2_000
    ),
}
