"""Arguments, results and verdicts."""

import re
import subprocess
import sys
import tempfile
from collections import UserDict
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest
import torch
from torch import nn

import onnxmend
from onnxmend.torch import export

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")


def interface(path):
    graph = onnx.load(path).graph
    return [value.name for value in graph.input], [value.name for value in graph.output]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The working and the temporary folder, and that of the model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_writes_only_the_model(scratch, path):
    assert export(nn.Linear(3, 2), torch.randn(4, 3), path).verification
    assert list(scratch.iterdir()) == [path]


@pytest.mark.parametrize(
    "function", [lambda x: x / int(x.shape[0]), lambda x: x + 1 if x.sum() > 0 else x - 1]
)
def test_a_wrong_trace_raises_and_writes_nothing(function, module, scratch, path):
    with pytest.raises(onnxmend.VerificationError, match="output_0"):
        axes = {"input_0": [0]}
        export(module(function), torch.rand(3), path, dynamic_axes=axes, samples=[-torch.rand(5)])
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("function", [lambda x: x + x.data.sin(), lambda x: x * float(x[0])])
def test_an_input_that_is_traced_as_a_constant_shows_without_samples(function, module, path):
    with pytest.raises(onnxmend.VerificationError):
        export(module(function), torch.rand(3), path)


def test_tensors_are_found_in_any_mapping_or_the_call_is_refused(module, path):
    export(module(lambda batch: batch["x"].sin()), UserDict(x=torch.rand(3)), path)
    assert interface(path) == (["input_0"], ["output_0"])
    with pytest.raises(TypeError, match="hold no tensor"):
        export(module(lambda batch: batch.x.sin()), SimpleNamespace(x=torch.rand(3)), path)


def test_a_write_that_old_exporters_garble_is_right_or_refused(module, agrees, path):
    def function(x):
        y = x + 1
        y[:, x[0] > 0] = 0
        return y

    try:
        export(module(function), torch.randn(3, 3, 3), path, verify=False)
    except onnxmend.Error as error:
        assert "mask of several axes" in str(error)
    else:
        agrees(path, module(function), torch.randn(3, 3, 3))


def test_warns_if_it_cannot_tell(module, path):
    with pytest.warns(UserWarning, match="is not verified"):
        result = export(module(lambda x: x[x > 9]), torch.rand(3), path)
    assert result.verification.verdict == "cannot-tell"


def test_warns_of_a_size_that_no_sample_varies(module, path):
    with pytest.warns(UserWarning, match="other sizes of width;"):
        result = export(
            module(torch.sin),
            torch.rand(2, 3),
            path,
            dynamic_axes={"input_0": {0: "batch", -1: "width"}},
            samples=[torch.rand(4, 3)],
        )
    assert "width" in result.verification.notes[-1]


def test_warns_of_blockers(module, path):
    with pytest.warns(UserWarning, match="(?s)still has blockers.*linalg_eigvalsh|_eigh"):
        result = export(module(torch.linalg.eigvalsh), torch.eye(3), path, verify=False)
    assert result.report.blockers and result.verification is None


def test_nested_arguments_and_results(module, path):
    @dataclass
    class Found:
        total: torch.Tensor
        extra: dict

    def function(batch, unused, *, bias, scale):
        first, second = batch["pair"]
        return Found(first * scale + second + bias, {"none": None, "same": [first, first]})

    def call():
        pair = [torch.rand(2), torch.rand(2)]
        return ({"pair": pair}, torch.rand(1)), {"scale": 3, "bias": torch.rand(2)}

    args, kwargs = call()
    with pytest.warns(UserWarning, match="has no input input_2"):
        result = export(
            module(function), args, path, kwargs=kwargs, input_names=["a", "b"], samples=[call()]
        )
    assert result.verification
    assert interface(path) == (["a", "b", "input_3"], ["output_0", "output_1", "output_2"])


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no scripting")
def test_a_script_module_keeps_its_branches(export_cleanly):
    class Branch(nn.Module):
        def forward(self, x):
            return x + 1 if bool(x.sum() > 0) else x - 1

    export_cleanly(torch.jit.script(Branch()), torch.rand(3), samples=[-torch.rand(3)])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"opset_version": 11}, TypeError, "there is no option 'opset_version'"),
        ({"input_names": "x"}, TypeError, "list of names"),
        ({"input_names": ["x", "y"]}, ValueError, "2 input_names for 1"),
        ({"input_names": ["x"], "output_names": ["x"]}, ValueError, "the name 'x'"),
        ({"dynamic_axes": {"x": [0]}}, ValueError, "there are input_0, output_0"),
        ({"dynamic_axes": {"input_0": [1]}}, ValueError, "of rank 1"),
        ({"samples": torch.ones(3)}, TypeError, "takes a list"),
        ({"samples": [torch.ones(4)]}, ValueError, r"samples\[0\] has torch.float32 \[4\]"),
        ({"samples": [[torch.ones(3)]]}, ValueError, r"tensors at args\[0\]\[0\]"),
        ({"samples": [torch.ones(3)], "verify": False}, ValueError, "`verify` is False"),
    ],
)
def test_bad_options(options, error, message, path):
    with pytest.raises(error, match=message):
        export(nn.ReLU(), torch.rand(3), path, **options)
    assert not path.exists()


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_onnxmend_alone_does_not_import_torch():
    assert run_python("import sys, onnxmend; print('torch' in sys.modules)").stdout == "False\n"


def test_an_older_torch_is_refused():
    old = "import sys, types; sys.modules['torch'] = types.SimpleNamespace(__version__='1.9.1+cpu')"
    assert "torch 1.13 or later, not 1.9.1" in run_python(f"{old}; import onnxmend.torch").stderr


def test_the_manual(scratch):
    page = Path(__file__).resolve().parents[2] / "docs" / "pytorch.md"
    (snippet,) = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    names = {"__name__": "__main__"}
    exec(snippet, names)
    assert names["result"].verification and not names["result"].report.blockers
