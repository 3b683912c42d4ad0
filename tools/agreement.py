"""Measures how often `onnxmend check` and a real runtime agree on whether a model loads.

The runtime is the release that this Python imports. A case is a folder in ONNX's test layout:
model.onnx, test_data_set_N/, and perhaps a case.json with `flags`, `atol` and `rtol`. Each is
judged as it is and after `onnxmend fix`. In OpenVINO, the values are compared too, if the
repaired model has no known blocker.
"""

import argparse
import hashlib
import importlib
import json
import multiprocessing
import shelve
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

# Why the model does not load, and how its values differ. Empty if all is well.
Verdict = tuple[str, str]
SECONDS_PER_MODEL = 60

# Importing OpenVINO would also import its converter, which reports usage statistics.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]


def read_tensors(folder: Path, kind: str) -> list[Any]:
    paths = sorted(folder.glob(f"{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def settings(case: Path) -> Any:
    path = case / "case.json"
    return json.loads(path.read_text()) if path.exists() else {}


def difference(compiled: Any, case: Path) -> str:
    graph = onnx.load(case / "model.onnx").graph
    weights = {weight.name for weight in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    types = [value.type.tensor_type.elem_type for value in (*inputs, *graph.output)]
    # Only plain tensors pass through OpenVINO's Python interface as they are.
    if not all(0 < t <= onnx.TensorProto.UINT64 and t != onnx.TensorProto.STRING for t in types):
        return "not compared"
    rtol, atol = settings(case).get("rtol", 1e-3), settings(case).get("atol", 1e-5)
    for data in sorted(case.glob("test_data_set_*")):
        given = [tensor.copy() for tensor in read_tensors(data, "input")]
        # OpenVINO drops unused inputs, and may rename one that passes straight to an output.
        by_name = {value.name: x for value, x in zip(inputs, given, strict=True)}
        feeds = {
            i: by_name.get(port.get_node().get_friendly_name(), given[i])
            for i, port in enumerate(compiled.inputs)
        }
        results = compiled(feeds).to_tuple()
        for got, want in zip(results, read_tensors(data, "output"), strict=True):
            if got.shape != want.shape:
                return f"{data.name}: shape {got.shape}, expected {want.shape}"
            exact = want.dtype.kind != "f"
            if not (
                np.array_equal(got, want) if exact else np.allclose(got, want, rtol, atol, True)
            ):
                return f"{data.name}: off by {np.abs(got.astype(float) - want).max():.3g}"
    return ""


def load(runtime: str, model: Path) -> Any:
    module = importlib.import_module(runtime)
    if runtime == "openvino":
        config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        core = module.Core()
        return core.compile_model(core.read_model(model), "CPU", config)
    options = module.SessionOptions()
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return module.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def try_model(runtime: str, model: Path, case: Path) -> Verdict:
    try:
        loaded = load(runtime, model)
    except Exception as error:
        return " ".join(str(error).split()) or "refused", ""
    try:
        return "", difference(loaded, case) if runtime == "openvino" else ""
    except Exception as error:
        return "", "fails to run: " + " ".join(str(error).split())


def serve(runtime: str, pipe: Any) -> None:
    while True:
        pipe.send(try_model(runtime, *pipe.recv()))


class Runtime:
    """Tries models in a process that may crash, and each distinct file only once."""

    def __init__(self, name: str, verdicts: MutableMapping[str, Verdict]) -> None:
        release = importlib.import_module(name).__version__.split(".")[:2]
        self.name, self.verdicts, self.target = name, verdicts, f"{name}-{'.'.join(release)}"
        self.start()

    def start(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.worker = multiprocessing.Process(target=serve, args=(self.name, theirs), daemon=True)
        self.worker.start()
        theirs.close()

    def verdict(self, model: Path, case: Path) -> Verdict:
        key = f"{self.target} {case.name} {hashlib.sha256(model.read_bytes()).hexdigest()}"
        if key not in self.verdicts:
            self.pipe.send((model, case))
            try:
                if not self.pipe.poll(SECONDS_PER_MODEL):
                    self.worker.kill()
                self.verdicts[key] = self.pipe.recv()
            except (EOFError, ConnectionError):
                self.verdicts[key] = ("the runtime crashed or hung", "")
                self.start()
        return self.verdicts[key]


def refusals(command: list[str], model: Path) -> list[str]:
    done = subprocess.run(
        [command[0], "check", model, "--json", "--passes=none", *command[1:]], capture_output=True
    )
    if done.returncode not in (0, 1):
        return [f"error: {done.stderr.decode().strip()}"]
    findings = json.loads(done.stdout)["findings"]
    return [f"{f['rule']}: {f.get('detail')}" for f in findings if f["severity"] == "refused"]


def measure(runtime: Runtime, onnxmend: str, case: Path, repaired: Path) -> Counter[str]:
    command = [onnxmend, "--target", runtime.target]
    repaired.unlink(missing_ok=True)
    flags = settings(case).get("flags", [])
    fix = [onnxmend, "fix", case / "model.onnx", "-qo", repaired, *command[1:], *flags]
    is_clear = subprocess.run(fix).returncode == 0
    counts: Counter[str] = Counter()
    for stage, model in (("before", case / "model.onnx"), ("after", repaired)):
        counts[f"{stage}: models"] += 1
        if not model.exists():
            continue
        found = refusals(command, model)
        error, values = runtime.verdict(model, case)
        counts[f"{stage}: load"] += not error
        counts[f"{stage}: agree"] += bool(found) == bool(error)
        if bool(found) != bool(error):
            print(stage, case.name, f"MISSED {error[-300:]}" if error else f"LOADS {found[0]}")
        if stage == "after" and runtime.name == "openvino" and is_clear and not error:
            outcome = values if values == "not compared" else "differ" if values else "match"
            counts[f"values: {outcome}"] += 1
            if outcome == "differ":
                print(stage, case.name, "DIFFERS", values[-200:])
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=["onnxruntime", "openvino"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--onnxmend", default="build/release/onnxmend")
    parser.add_argument("--only", default="*", help="a glob on the cases' names")
    parser.add_argument("--cache", default="build/verdicts", help="keeps the runtime's verdicts")
    args = parser.parse_args()

    found = (model.parent for folder in args.folders for model in folder.rglob("model.onnx"))
    counts: Counter[str] = Counter()
    with shelve.open(args.cache) as verdicts, tempfile.TemporaryDirectory() as scratch:
        runtime = Runtime(args.runtime, verdicts)
        for case in sorted(case for case in found if case.match(args.only)):
            counts += measure(runtime, args.onnxmend, case, Path(scratch) / "model.onnx")
    print(runtime.target)
    for name, count in sorted(counts.items()):
        print(f"  {name:<22}{count:>6}{count / counts['before: models']:>8.1%}")


if __name__ == "__main__":
    main()
