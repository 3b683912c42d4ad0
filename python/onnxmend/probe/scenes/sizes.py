"""How sizes and ranks may be computed."""

from ..scene import Scene

SCENES = [
    Scene("rule rankless-input", "(float[] x) => (float[] y) { y = Relu(x) }", runs=False),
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
