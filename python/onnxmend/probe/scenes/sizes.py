"""How sizes and ranks may be computed."""

from ..scene import Scene

SCENES = [
    Scene("rule rankless-input", "(float[] x) => (float[] y) { y = Relu(x) }", runs=False),
    Scene(
        "rule rankless-input",
        "(seq(float[2]) x) => (seq(float[2]) y) { y = Identity(x) }",
        14,
        runs=False,
    ),
    Scene(
        "rule float-size-input",
        """(float length) => (y) <int64 zero = {0}, int64 one = {1}> {
           count = Cast<to = 7>(length) y = Range(zero, count, one) }""",
        samples=[{"length": 3}, {"length": 5}],
    ),
    Scene(
        "rule shape-tensor-rank",
        """(float[n, 4] x) => (y) <bool[2, 2] diagonal = {1, 0, 0, 1}, int64 zero = {0},
           int64[1] axes = {1}> { sizes = Shape(x) table = Where(diagonal, sizes, zero)
           same = ReduceSum<keepdims = 0>(table, axes) y = ConstantOfShape(same) }""",
    ),
    Scene(
        "rule empty-constant",
        """(float[n, 4] x) => (y, z) { y = Neg(x) z = Constant<value = float[0, 4] {}>() }""",
    ),
    Scene(
        "rule dynamic-rank",
        "(float[1, n, 3] x) => (y) { s = Squeeze(x) y = Relu(s) }",
    ),
    Scene(
        "rule shape-tensor",
        """(float[n, 4] x) => (y) <int64[1, 1] at = {1}, int64[1] size = {-1}> {
           sizes = Shape(x) changed = ScatterND(sizes, at, size) y = Reshape(x, changed) }""",
    ),
    Scene(
        "rule shape-tensor-length",
        "(float[6] x, int64[n] sizes) => (y) { y = Reshape(x, sizes) }",
        samples=[{"sizes": [2, 3]}, {"sizes": [3, 2]}],
    ),
]
