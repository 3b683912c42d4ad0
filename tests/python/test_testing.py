import pytest

import onnxmend
from onnxmend import testing

SINE = '<ir_version: 8, opset_import: ["": 17]> g (float[n] x) => (float[n] out) { out = Sin(x) }'


def test_no_blockers(elu):
    testing.assert_no_blockers(onnxmend.fix(elu).model, target="tensorrt-8.6")
    with pytest.raises(AssertionError, match="ATen 'y': ATen operator elu"):
        testing.assert_no_blockers(elu)


def test_no_operator(elu):
    testing.assert_no_operator(elu, "aten::relu")
    with pytest.raises(AssertionError, match="aten::elu is node 'y'"):
        testing.assert_no_operator(elu, "aten::elu")
    with pytest.raises(AssertionError, match="did you mean NonZero"):
        testing.assert_no_operator(elu, "NonZeor")


def test_same_outputs(parse, elu):
    testing.assert_same_outputs(onnxmend.fix(elu).model, parse("y = Elu(x)"))
    with pytest.raises(AssertionError, match="'y'"):
        testing.assert_same_outputs(parse("y = Relu(x)"), parse("y = Elu(x)"))
    with pytest.raises(AssertionError, match="Could not tell"):
        testing.assert_same_outputs(elu, elu)


def test_rewrites_to(parse):
    testing.assert_rewrites_to(parse("a = Identity(x)  y = Sin(a)"), SINE)
    with pytest.raises(AssertionError, match="Cos 'y', not output 0 of Sin 'out'"):
        testing.assert_rewrites_to(parse("y = Cos(x)"), SINE)
