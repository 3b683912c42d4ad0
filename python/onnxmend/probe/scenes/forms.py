"""Forms of one operator that no condition can state."""

from ..scene import Scene

IMAGE = "float[1, 2, 8, 8] x, float[2, 4] boxes, int64[2] images"
BOXES = [{"boxes": [[0, 0, 7, 7], [1, 1, 6.5, 7]], "images": [0, 0]}]
ROIS = "output_height = 2, output_width = 2"
HEADS = "float[1, 2, 3, 8] q, float[1, 2, 4, 8] k, float[1, 2, 4, 8] v"


def einsum(subject: str, equation: str, shape: str = "3, 4") -> Scene:
    text = (
        f'(float[3, 3] a, float[{shape}] b) => (y) {{ y = Einsum<equation = "{equation}">(a, b) }}'
    )
    return Scene(subject, text)


SCENES = [
    einsum("rule einsum-equation; trait einsum-without-ellipsis", "...j,jk->...k"),
    einsum("rule einsum-equation; trait einsum-without-diagonals", "ii,ik->k"),
    einsum("rule einsum-equation; trait einsum-without-diagonals", "ij,jk->ik", "1, 4"),
    einsum("rule einsum-equation", "IJ,JK->IK"),
    Scene(
        "operator AveragePool if count_include_pad=absent and pads>0",
        """(float[1, 1, 4, 4] x) => (y) {
           y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x) }""",
    ),
    Scene(
        "operator Add Div Mul Sub if type=double and rank<3 and broadcast=first",
        "(double[4, 1] a, double[4] b) => (y) { y = Mul(a, b) }",
    ),
    Scene(
        "rule empty-half-output",
        """(float16[n, 4] x) => (y) { y = Neg(x) }""",
        samples=[{"n": 2}, {"n": 0}],
    ),
    Scene(
        "rule resize-outer-axes",
        """(float[2, 2, 3, 3] x) => (y) <float[4] scales = {2, 2, 1, 1}> {
           y = Resize<mode = "linear">(x, "", scales) }""",
    ),
    Scene(
        "rule scatter-extent",
        """(float[2, 2] x, float[2, 4] updates) => (y) <int64[2, 4] at = {0,0,0,1,1,1,1,0}> {
           zeros = Sub(updates, updates) y = ScatterElements<axis = 1>(x, at, zeros) }""",
    ),
    Scene(
        "rule scatter-room",
        """(float[n, 2] x, int64[m, 2] at, float[m, 2] updates) => (y) {
           zeros = Sub(updates, updates) y = ScatterElements(x, at, zeros) }""",
        samples=[{"n": 2, "m": 5}],
    ),
    Scene(
        "rule refused-reduction",
        """(float[3, 2] x, float[1, 2] updates) => (y) <int64[1, 1] at = {1}> {
           y = ScatterND<reduction = "none">(x, at, updates) }""",
        16,
    ),
    Scene(
        "rule implicit-sampling-ratio",
        f"({IMAGE}) => (y) {{ y = RoiAlign<{ROIS}>(x, boxes, images) }}",
        samples=BOXES,
    ),
    Scene(
        "rule empty-boxes",
        f"({IMAGE}) => (y) {{ y = RoiAlign<{ROIS}, sampling_ratio = 0>(x, boxes, images) }}",
        16,
        [BOXES[0] | {"boxes": [[2, 2, 2, 2], [1, 1, 6, 1]]}],
    ),
    Scene(
        "rule implicit-score-threshold",
        """(float[1, 2, 4] boxes, float[1, 1, 2] scores) => (y)
           <int64[1] most = {2}, float[1] overlap = {0.5}> {
           y = NonMaxSuppression(boxes, scores, most, overlap) }""",
        samples=[{"boxes": [[[0, 0, 1, 1], [2, 2, 3, 3]]], "scores": [[[0.5, -0.5]]]}],
    ),
    Scene(
        "rule recurrent-activations",
        """(float[3, 1, 2] x) => (y)
           <float[2, 1, 2] w = {1, 2, 1, -1}, float[2, 1, 1] r = {1, -1}> {
           y = RNN<hidden_size = 1, direction = "bidirectional",
                   activations = ["Tanh", "Relu"]>(x, w, r) }""",
        14,
    ),
    Scene(
        "rule attention-hidden-row",
        f"({HEADS}, bool[3, 4] mask) => (y) {{ y = Attention(q, k, v, mask) }}",
        23,
        [{"mask": [[1, 0, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1]]}],
    ),
    Scene(
        "rule shared-angles",
        """(float[2, 2, 3, 8] x, float[1, 3, 4] cosines, float[1, 3, 4] sines) => (y) {
           y = RotaryEmbedding(x, cosines, sines) }""",
        23,
    ),
    Scene(
        "rule empty-reversal",
        "(float[3, 2] x, int64[2] lengths) => (y) { y = ReverseSequence(x, lengths) }",
        samples=[{"lengths": [0, 2]}],
    ),
    Scene(
        "rule exotic-constant",
        '(string[1] x) => (y) { c = Constant<value_strings = ["a"]>() y = Concat<axis = 0>(x, c) }',
    ),
    Scene(
        "rule integer-relu",
        "(int32[2] x) => (y) { y = Relu(x) }",
        14,
        [{"x": [2**24 + 1, -3]}],
    ),
    Scene(
        "rule clamped-constant; trait narrows-int64",
        """(int64[2] x) => (y) <int64 large = {8589934592}> {
           t = Mul(x, large) y = Div(t, large) }""",
        samples=[{"x": [3, 5]}],
    ),
    Scene(
        "rule clamped-constant; trait narrows-double",
        """(double[2] x) => (y) <double large = {1e200}> { t = Mul(x, large) y = Sqrt(t) }""",
        samples=[{"x": [3, 5]}],
    ),
    Scene(
        "rule inner-uint8",
        """(float[2, 4] x) => (y) {
           a = Abs(x) b = Cast<to = 2>(a) y = Cast<to = 1>(b) }""",
    ),
]
