import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import onnxmend.torch


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def agrees():
    """Compares a file with an eager model of flat tensors, without onnxmend."""

    def agrees(path, model, *inputs):
        session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
        feed = {v.name: x.numpy() for v, x in zip(session.get_inputs(), inputs, strict=True)}
        with torch.no_grad():
            expected = model(*(x.clone() for x in inputs))
        expected = expected if isinstance(expected, tuple) else (expected,)
        for actual, wanted in zip(session.run(None, feed), expected, strict=True):
            assert wanted.numel() > 0
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.numpy().dtype)
            np.testing.assert_allclose(actual, wanted.numpy(), rtol=1e-3, atol=1e-4)

    return agrees


@pytest.fixture
def export_cleanly(path):
    """Exports to opset 11, and demands a verified, standard model without blockers."""

    def export_cleanly(model, args, **options):
        result = onnxmend.torch.export(model, args, path, opset=11, **options)
        assert result.model == path
        assert not result.report.blockers, str(result.report)
        assert result.verification, str(result.verification)
        written = onnx.load(path)
        onnx.checker.check_model(written, full_check=True)
        assert [(o.domain, o.version) for o in written.opset_import] == [("", 11)]
        return result

    return export_cleanly


@pytest.fixture
def module():
    class Function(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def forward(self, *args, **kwargs):
            return self.function(*args, **kwargs)

    return Function
