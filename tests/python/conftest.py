from pathlib import Path

import onnx.parser
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def detector():
    return ROOT / "examples" / "models" / "faster_rcnn.onnx"


@pytest.fixture
def parse():
    def parse(body, signature="(float[n] x) => (float[n] y)"):
        header = '<ir_version: 8, opset_import: ["": 17, "org.pytorch.aten": 1]>'
        return onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}")

    return parse


@pytest.fixture
def elu(parse):
    return parse('y = org.pytorch.aten.ATen <operator = "elu"> (x)')
