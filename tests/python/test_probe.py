"""The prober, on runtimes that are ONNX Runtime with a few planted faults."""

import json
import subprocess
import sys

import onnx
import pytest

import onnxmend

ADAPTER = """
import os, time
import onnx, onnxruntime

def load(path):
    with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as calls:
        calls.write(".")
    nodes = {node.op_type: node for node in onnx.load(path).graph.node}
    if "Erf" in nodes:
        raise RuntimeError("unknown layer")
    if "Det" in nodes:
        os.abort()
    if "Softsign" in nodes and os.environ.get("HANG"):
        time.sleep(600)
    session = onnxruntime.InferenceSession(path)
    sign = -1 if "Sinh" in nodes else 1
    return lambda feeds: [sign * y if sign < 0 else y for y in session.run(None, feeds)]
"""

CONVERTER = """
import sys
sys.exit("no Erf here" if b"\\x22\\x03Erf" in open(sys.argv[1], "rb").read() else 0)
"""


def run(module, *arguments):
    line = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def probe(*arguments):
    return run("onnxmend.probe", "--extends", "onnxruntime", "--jobs", 1, *arguments)


@pytest.fixture
def adapter(tmp_path):
    (tmp_path / "odd.py").write_text(ADAPTER)
    return tmp_path / "odd.py"


def test_a_refusal_a_misreading_and_a_crash_are_found_and_repaired(adapter, tmp_path, parse):
    profile, journal = tmp_path / "odd.profile", tmp_path / "journal"
    options = ["--adapter", adapter, "-o", profile, "--only", "Erf,Sinh,Det,Cos"]
    done = probe(*options, "--journal", journal)
    assert done.returncode == 0 and "100%" in done.stderr, done.stderr
    model = parse(
        "a = Erf (x)  b = Sinh (a)  c = Cos (b)  y = Det (c)", "(float[2, 2] x) => (float y)"
    )
    found = {f.op_type: f for f in onnxmend.check(model, target=profile).blockers}
    assert {name: f.severity for name, f in found.items()} == {
        "Erf": "refused",
        "Sinh": "misread",
        "Det": "refused",
    }
    assert "unknown layer" in found["Erf"].runtime_message
    assert "crashes" in found["Det"].runtime_message
    assert not onnxmend.fix(model, target=profile, verify=True).report.blockers

    calls, text = (tmp_path / "calls").read_text(), profile.read_text()
    assert "Going on after" in probe(*options, "--journal", journal).stderr
    assert ((tmp_path / "calls").read_text(), profile.read_text()) == (calls, text)


def test_a_hang_is_a_result(adapter, tmp_path, monkeypatch):
    monkeypatch.setenv("HANG", "1")
    profile = tmp_path / "odd.profile"
    done = probe("--adapter", adapter, "-o", profile, "--only", "Softsign", "--timeout", 1)
    assert done.returncode == 0, done.stderr
    assert "operator Softsign refused" in profile.read_text()


def test_a_converter_gets_the_path_as_an_argument(tmp_path, parse, monkeypatch):
    folder = tmp_path / "a b;$(x)"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    (tmp_path / "convert.py").write_text(CONVERTER)
    profile = tmp_path / "npu.profile"
    command = f"{sys.executable} -S {tmp_path / 'convert.py'} {{model}}"
    assert probe("--command", command, "-o", profile, "--only", "Erf,Cos").returncode == 0
    blockers = onnxmend.check(parse("e = Erf (x)  y = Cos (e)"), target=profile).blockers
    assert [(f.op_type, f.runtime_message) for f in blockers] == [("Erf", "no Erf here")]


@pytest.mark.parametrize(
    ("way", "message"),
    [
        (["--command", "convert"], "{model}"),
        (["--command", "convert {model} | tee"], "no shell"),
        (["--adapter", "missing.py"], "there is no adapter"),
    ],
)
def test_a_faulty_call_names_its_cause(tmp_path, way, message):
    done = probe(*way, "-o", tmp_path / "p.profile")
    assert done.returncode == 2 and message in done.stderr


def test_verify_runs_the_second_model_in_the_adapter(adapter, tmp_path, parse):
    for op_type, verdict in [("Cos", "equal"), ("Sinh", "different")]:
        path = tmp_path / f"{op_type}.onnx"
        onnx.save(parse(f"y = {op_type} (x)"), path)
        assert onnxmend.verify(path, path, runtime=adapter).verdict == verdict
        done = run("onnxmend", "verify", path, path, "--runtime", adapter, "--json")
        assert json.loads(done.stdout)["verification"]["verdict"] == verdict, done.stderr
