"""ONNX's reference evaluator computes in NumPy, so every float16 value is really rounded."""

import numpy as np
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

import onnxmend

HEADER = '<ir_version: 8, opset_import: ["": 17]>'
# Each overflows or loses its digits if all of it is computed in float16.
TRAPS = {
    "norm": "h = Mul(a, k300)  s = Mul(h, h)  m = ReduceMean(s)  r = Sqrt(m)  b = Div(h, r)",
    "mask": "o = Sub(one, one_of)  m = Mul(o, lowest)  s = Add(a, m)  b = Softmax(s)",
    "large weight": "h = Mul(a, million)  n = Neg(h)  b = Div(n, million)",
    "positions": "n = Size(x)  r = Range(i0, n, i1)  f = Cast <to = 1> (r)  p = Mul(f, k300)"
    "  c = Cos(p)  s = Shape(x)  t = Reshape(c, s)  b = Add(a, t)",
    "softmax": "h = Mul(a, k8)  e = Exp(h)  s = ReduceSum(e)  b = Div(e, s)",
}


def model_of(nodes):
    return onnx.parser.parse_model(f"""{HEADER}
        g (float[n, 2] x, float[n, 1] one_of) => (float[n, 2] y)
        <float[2, 2] w = {{1, 0.5, -0.25, 1}}, float one = {{1}}, float k8 = {{8}},
         float k300 = {{300.7}},
         float million = {{1e6}}, float lowest = {{-3.4028e38}}, int64 i0 = {{0}}, int64 i1 = {{1}}>
        {{ a = MatMul(x, w)  {nodes}  y = MatMul(b, w) }}""")


def feeds_of(rows, scale=1):
    x = np.random.default_rng(rows).uniform(-2, 2, (rows, 2)).astype(np.float32)
    return {"x": scale * x, "one_of": np.float32(np.arange(rows)[:, None] % 2)}


def error_of(model, original, feeds):
    with np.errstate(all="ignore"):
        got, want = (ReferenceEvaluator(m).run(None, feeds)[0] for m in (model, original))
    return np.abs(got - want).max() / np.abs(want).max()


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize("rows", [1, 40])
def test_float16_avoids_the_trap(trap, rows):
    model = model_of(TRAPS[trap])
    result = onnxmend.fix(model, float16=True)
    assert any(w.data_type == onnx.TensorProto.FLOAT16 for w in result.model.graph.initializer)
    assert error_of(result.model, model, feeds_of(rows)) < 0.02


def test_measured_ranges_keep_what_would_overflow():
    model, feeds = model_of("h = Mul(a, k300)  b = Div(h, k300)"), feeds_of(5, scale=1000)
    assert not error_of(onnxmend.fix(model, float16=True).model, model, feeds) < 1
    result = onnxmend.fix(model, float16=True, inputs=feeds)
    assert result.verification and "reached" in str(result.report)
    assert error_of(result.model, model, feeds) < 0.02
