"""Neighbouring nodes, which a runtime's own optimizer may join wrongly."""

from ..scene import Scene

SCENES = [
    Scene(
        "rule fused-division",
        """(int64[2, 2] x) => (y) <int64 stride = {32}> {
           most = ReduceMax<axes = [0], keepdims = 0>(x) steps = Div(most, stride)
           y = Mul(steps, stride) }""",
        samples=[{"x": [[70, 41], [3, 99]]}],
    ),
    Scene(
        "rule fused-padding",
        """(float[1, 1, 4, 4] x) => (y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
           wide = Pad(x, pads) y = MaxPool<kernel_shape = [2, 2]>(wide) }""",
    ),
    Scene(
        "rule fused-padding; trait counts-fused-padding",
        """(float[1, 1, 4, 4] x) => (y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
           wide = Pad(x, pads)
           y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [0, 0, 1, 1]>(wide) }""",
    ),
]
