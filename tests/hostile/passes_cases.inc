// Rows of kCases in models_test.cc, for the general passes.
    {17, "g (bool c) => (bool y) { o = If(c) y = OptionalHasElement(o) }", " for "},
    {17, "g (float[n] x) => (int64 y) { s = SequenceErase() y = SequenceLength(s) }", " for "},
    {17, "g (float[n, 2] x) => (float[] y) { s = SplitToSequence <keepdims = 0> (x) y = ConcatFromSequence <axis = -9223372036854775808> (s) }", " for "},
    {17, "g (float[n] x, float[2] u) => (float[] y) <int64[2, 1] i = {9223372036854775807, 0}> { y = ScatterND(x, i, u) }", " for "},
    {17, "g (float[1, 1, n] x) => (float[] y) <float[1, 1, 1] w = {2}, float k = {3}> { c = Conv <body = b () => (float[] r) { r = Neg(x) }> (x, w) y = Mul(c, k) }", " for "},
    {17, "g () => (float[] y) <float[1125899906842624, 0] w = {}> { y = Transpose(w) }", " for "},
