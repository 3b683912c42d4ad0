"""Neighbouring nodes, which a runtime's own optimizer may join wrongly."""

from ..scene import Scene

GELU = """a = Mul(c, x) b = Mul(x, a) cube = Mul(x, b) sum = Add(x, cube) inner = Mul(k, sum)
          t = Tanh(inner) p = Add(one, t) q = Mul(half, p) y = Mul(x, q)"""

SCENES = [
    Scene(
        "rule resize-after-recurrence",
        """(float[n, 1, 2] x) => (y) <float[1, 4, 2] w = {1, 2, 3, 4, 5, 6, 7, 8},
           float[1, 4, 1] r = {1, 0, 1, 0}, float[3] scales = {1, 1, 2},
           int64[3] sizes = {0, 1, 1}> {
           all = LSTM<hidden_size = 1>(x, w, r) rows = Reshape(all, sizes)
           line = Transpose<perm = [1, 2, 0]>(rows)
           y = Resize<mode = "nearest">(line, "", scales) }""",
    ),
    Scene(
        "rule fused-bias",
        """(float[n, 3, 2] x) => (y) <float[2, 2] w = {1, 2, 3, 4}, float[1, 1, 2] bias = {5, 6}> {
           product = MatMul(x, w) y = Add(product, bias) }""",
    ),
    Scene(
        "rule fused-is-nan",
        """(float[4] x) => (y) <float a = {2}, float b = {4}> {
           large = Greater(x, b) r = Where(large, a, x) bad = IsNaN(r) y = Where(bad, b, r) }""",
        samples=[{"x": [float("nan"), 1, 5, -3]}],
    ),
    Scene(
        "rule fused-celu",
        "(float[n, 4] x) => (y) <float a = {2}> { d = Div(x, a) e = Elu(d) y = Mul(a, e) }",
    ),
    Scene(
        "rule fused-softplus",
        "(float[n, 4] x) => (y) <float c = {2}> { e = Exp(x) sum = Add(e, c) y = Log(sum) }",
    ),
    Scene(
        "rule fused-tanh-gelu",
        f"""(float[n, 4] x) => (y) <float c = {{0.044715}}, float k = {{0.797885}},
            float one = {{1}}, float half = {{0.5}}> {{ {GELU} }}""",
    ),
    Scene(
        "rule fused-half-normalization",
        """(float[n, 3, 2] image) => (y) <float16 two = {16384}, float16 epsilon = {168},
           float16[2] gain = {15360, 16384}, float16[2] shift = {15360, 0}> {
           x = Cast<to = 10>(image) mean = ReduceMean<axes = [-1]>(x) centred = Sub(x, mean)
           squares = Pow(centred, two) variance = ReduceMean<axes = [-1]>(squares)
           safe = Add(variance, epsilon) deviation = Sqrt(safe) unit = Div(centred, deviation)
           scaled = Mul(unit, gain) y = Add(scaled, shift) }""",
    ),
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
