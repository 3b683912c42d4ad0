import json
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxmend

X = np.float32([-1, 0, 2])
ELU_OF_X = np.float32([np.expm1(-1), 0, 2])


def run(model):
    return onnxruntime.InferenceSession(model).run(None, {"x": X})[0]


def test_a_model_comes_back_in_the_form_it_was_given(elu, tmp_path):
    before = elu.SerializeToString()
    path = tmp_path / "modèle 1.onnx"
    path.write_bytes(before)

    proto = onnxmend.fix(elu).model
    assert isinstance(proto, onnx.ModelProto)
    assert elu.SerializeToString() == before
    assert onnxmend.fix(path, str(tmp_path / "out.onnx")).model == tmp_path / "out.onnx"
    results = [onnxmend.fix(given).model for given in (before, bytearray(before), path, str(path))]
    for model in [*results, proto.SerializeToString(), tmp_path / "out.onnx"]:
        np.testing.assert_allclose(run(model), ELU_OF_X, rtol=1e-6)


def test_the_report_has_the_fields_of_the_json(detector):
    checked = onnxmend.check(detector, target="tensorrt-8.6")
    assert len(checked.blockers) == json.loads(checked.json)["blockers"] > 0
    assert all(finding.repairable for finding in checked.blockers)
    assert "ATen operator roi_align" in str(checked)

    report = onnxmend.fix(detector, target="tensorrt-8.6").report
    assert not report.blockers
    assert report.nodes_after < report.nodes_before
    assert "lower-foreign" in {change.pass_name for change in report.changes}


def test_options_take_pythons_forms(parse, elu):
    model = parse("y = Sin(x)", "(float[a, b, c] x) => (float[a, b, c] y)")
    mended = onnxmend.fix(model, input_shapes={"x": (2, "max_length", None)}, opset=13).model
    sizes = mended.graph.input[0].type.tensor_type.shape.dim
    assert [size.dim_param or size.dim_value for size in sizes] == [2, "max_length", "c"]
    assert mended.opset_import[0].version == 13
    for skip in ("lower-foreign", ["lower-foreign"]):
        assert onnxmend.fix(elu, skip=skip).report.blockers


def test_external_data(detector, tmp_path):
    onnxmend.fix(detector, tmp_path / "out.onnx", external_data=True)
    assert (tmp_path / "out.onnx.data").exists()
    onnx.checker.check_model(tmp_path / "out.onnx")
    assert not onnxmend.check(tmp_path / "out.onnx").blockers
    with pytest.raises(onnxmend.Error, match="external"):
        onnxmend.fix(onnx.load(tmp_path / "out.onnx", load_external_data=False))


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        ("missing.onnx", {}, onnxmend.Error, "'missing.onnx': No such file"),
        (b"", {}, onnxmend.Error, "empty"),
        (b"<!DOCTYPE html><html>", {}, onnxmend.Error, "HTML"),
        (42, {}, TypeError, "not int"),
        (None, {"target": "tvm"}, onnxmend.Error, "tvm"),
        (None, {"targt": "tensorrt"}, TypeError, "no option 'targt'"),
        (None, {"input_shapes": ["x=1"]}, TypeError, "mapping"),
        (None, {"external_data": True}, ValueError, "output"),
        (None, {"expect": {"y": X}}, ValueError, "`inputs` has 0"),
    ],
)
def test_bad_input_names_its_cause(elu, model, options, error, message):
    with pytest.raises(error, match=message):
        onnxmend.fix(elu if model is None else model, **options)


def test_verify_gives_each_verdict(parse, elu):
    sine = parse("a = Sin(x)  y = Neg(a)")
    assert onnxmend.verify(sine, parse("a = Neg(x)  y = Sin(a)"))

    different = onnxmend.verify(sine, parse("a = Cos(x)  y = Neg(a)"), inputs={"x": X})
    assert not different and different.verdict == "different"
    assert "'a'" in different.first_divergence
    error = np.abs(np.sin(X) - np.cos(X)).max()
    assert different.comparisons[0].max_absolute_error == pytest.approx(error)

    unknown = onnxmend.verify(elu, elu)
    assert not unknown and unknown.verdict == "cannot-tell"


def test_verify_takes_strings_and_gives_sequences(parse):
    signature = "(string[n] s, float[n] x) => (string[n] t, seq(float[]) y)"
    body = "t = Identity(s)  a = {}(x)  y = SequenceConstruct(x, a)"
    first, second = (parse(body.format(name), signature) for name in ("Sin", "Cos"))
    inputs = {"s": np.array(["a", "é", ""]), "x": X}
    assert onnxmend.verify(first, first, inputs=inputs)
    comparisons = onnxmend.verify(first, second, inputs=inputs).comparisons
    assert {row.output for row in comparisons if row.difference} == {"y"}


def test_fix_writes_nothing_that_differs_from_the_framework(elu, tmp_path):
    assert onnxmend.fix(elu, inputs={"x": X}, expect={"y": ELU_OF_X}).verification
    with pytest.raises(onnxmend.VerificationError) as raised:
        onnxmend.fix(elu, tmp_path / "out.onnx", inputs=[{"x": X}], expect=[{"y": X}])
    assert raised.value.verification.verdict == "different"
    assert not list(tmp_path.iterdir())


def test_verify_needs_the_onnxruntime_package(elu, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert not onnxmend.fix(elu).report.blockers
    with pytest.raises(onnxmend.Error, match="pip install onnxruntime"):
        onnxmend.fix(elu, verify=True)


def test_ctrl_c_ends_a_verification(parse, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        onnxmend.verify(parse("y = Sin(x)"), parse("y = Sin(x)"))


def test_other_threads_run_during_a_repair(detector):
    """With switching off, this thread gets a turn only where the worker releases the GIL."""
    model = onnxmend._core.Model.load(detector)
    events = []

    def work():
        for _ in range(10):
            model.check("{}")
        events.append("repaired")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker = threading.Thread(target=work)
        worker.start()
        events.append("ran")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["ran", "repaired"]


def test_inputs_are_converted_and_their_names_checked(parse):
    relu = parse("y = Relu (x)")
    assert onnxmend.fix(relu, inputs={"x": X.astype(float)}, expect={"y": X.clip(0)}).verification
    with pytest.raises(onnxmend.Error, match="no input 'X', only 'x'"):
        onnxmend.fix(relu, inputs={"X": X})
    with pytest.raises(onnxmend.Error, match="no output 'Y'"):
        onnxmend.fix(relu, inputs={"x": X}, expect={"Y": X})


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"input_shapes": {"x": [448 / 2]}}, TypeError),
        ({"input_shapes": {"x": "1x3"}}, TypeError),
        ({"inputs": {"x": X}, "expect": {}}, ValueError),
        ({"inputs": []}, ValueError),
        ({"atol": 0}, ValueError),
    ],
)
def test_no_option_is_passed_over(options, error, parse):
    with pytest.raises(error):
        onnxmend.fix(parse("y = Relu (x)"), **options)


def test_fix_warns_if_it_cannot_tell(parse):
    with pytest.warns(UserWarning, match="not verified"):
        assert not onnxmend.fix(parse("y = Sub (x, x)"), verify=True).verification


def test_a_profile_is_a_target_and_the_tried_repairs_are_listed(parse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profile = Path("tensorrt")
    profile.write_text(
        "format 1\nruntime mine\nextends onnxruntime\noperator Erf Tanh Sigmoid Exp refused\n"
    )
    report = onnxmend.check(parse("y = Erf (x)"), target=profile)
    assert report.target == "mine"
    assert [tried.repair for tried in report.blockers[0].tried] == ["Erf decomposed"]


def test_fixed_sizes_are_cut_back_by_unpad(parse):
    model = parse("k = Cast <to = 9> (x)  y = Compress (x, k)", "(float[3] x) => (float[?] y)")
    for bounds, exceeded in (({}, None), ({"y": 2}, False), ({"y": 1}, True)):
        result = onnxmend.fix(model, fixed_size=True, bounds=bounds)
        assert [output.shape_output for output in result.report.padded_outputs] == ["y_shape"]
        session = onnxruntime.InferenceSession(result.model.SerializeToString())
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(None, {"x": X}), strict=True))
        assert outputs.get("bound_exceeded") == exceeded
        if exceeded:
            with pytest.raises(onnxmend.Error, match="bound"):
                onnxmend.unpad(outputs)
        else:
            assert {k: v.tolist() for k, v in onnxmend.unpad(outputs).items()} == {"y": [-1, 2]}


def test_fuse():
    model = b"""<ir_version: 8, opset_import: ["": 17]>
        g (float[n] x) => (float[n] y) { s = Sigmoid(x)  y = Mul(x, s) }"""
    assert onnxmend.fix(model).report.nodes_after == 2
    assert onnxmend.fix(model, fuse=True).report.nodes_after == 1
