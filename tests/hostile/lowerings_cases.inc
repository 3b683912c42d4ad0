// A graph among the attributes that a lowering hands on to a new node.
{17, "g (float[1, 1, 3, 3] x, float[1, 1, 1, 1] w) => (float[] y) { y = com.microsoft.NhwcConv <pads = s () => (float[] z) { z = Neg(x) }> (x, w) }", " for "},
{13, "g (float[2, 2] x, float[2] s) => (float[] y) { y = LayerNormalization <operator = t () => (float[] z) { z = Neg(x) }> (x, s) }", " for "},
{17, "g (float[2] x, float s) => (uint8[] y) { y = com.microsoft.QuantizeLinear <operator = t () => (float[] z) { z = Neg(x) }> (x, s) }", " for "},
// A number of parts that is NaN.
{17, "g (float[4] x) => (float[] y) <float z = {0}> { c = Div(z, z) y = ATen <operator = \"tensor_split\"> (x, c) }", " for "},
