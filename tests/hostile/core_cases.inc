    // A constant with an axis too long to be tracked has elements, but no static shape.
    {17, "g () => (int64 y) { c = Constant <value = int64[0, 1125899906842624] {}> () y = ReduceSum <keepdims = 0> (c) }", " for "},
    // Strings have no width, so any number of them fitted the budget.
    {17, "g () => (string[] y) <string[1] s = {\"a\"}, int64[1] n = {1000000000000}> { y = Expand(s, n) }", " for "},
    // Empty coordinates never run out.
    {17, "g (int64[1000000000000, 2] u) => (int64[2] y) <int64[2] d = {1, 2}, int64[1000000000000, 0] i = {}> { y = ScatterND(d, i, u) }", " for "},
    // An empty first part of another rank decided the axis.
    {17, "g () => (int64[2] y) <int64[0, 0, 0] e = {}, int64[2] d = {1, 2}> { y = Concat <axis = -1> (e, d) }", " for "},
    // A scalar kept the three elements that it was squeezed from.
    {17, "g (int64[3] x, int64 s, int64[1] a, bool c) => (int64 y) { y = If(c) <then_branch = t () => (int64 p) { p = Squeeze(x, a) }, else_branch = e () => (int64 q) { q = Neg(s) }> }", " for "},
    // The number of axes wraps around.
    {17, "g (float[2] x, int64[4294967295, 4294967296] a) => (float[] y) { y = Squeeze(x, a) }", " for "},
    // A sequence has a shape, but no rank.
    {17, "g (float[1, 1, 2] x) => (float[] y) { s = SequenceConstruct(x) y = MaxPool <kernel_shape = [1], strides = [2], ceil_mode = 1> (s) }", " for "},
    // A branch returns an argument that the call omits.
    {17, "g (bool c) => (float[] y) { y = prim.F(c) } <domain: \"prim\", opset_import: [\"\": 17]> F (k, w) => (r) { r = If(k) <then_branch = t () => (float[] w) {}, else_branch = e () => (float[] w) {}> }", " for "},
