"""Converts ONNX's backend tests to other opsets, and checks the values that they then give.

onnxmend is scored beside ONNX's own version converter. Exits with 1 if onnxmend gets one wrong.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.reference
import onnx.version_converter
import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data"
VERDICTS = ("right", "declined", "broken", "wrong")

Arrays = list[Any]


def opset_of(model: onnx.ModelProto) -> int:
    return next((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), 0)


def read_tensors(case: Path, kind: str) -> Arrays:
    paths = (case / "test_data_set_0").glob(f"{kind}_*.pb")
    ordered = sorted(paths, key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in ordered]


def run(model: onnx.ModelProto, inputs: Arrays) -> Arrays:
    """Runs in ONNX Runtime, or else, as for an opset that it lacks, in ONNX's reference."""
    weights = {weight.name for weight in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in weights]
    feeds = dict(zip(names, inputs, strict=True))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return list(session.run(None, feeds))
    except Exception:
        return list(onnx.reference.ReferenceEvaluator(model).run(None, feeds))


def agree(got: Any, want: Any) -> bool:
    got = np.asarray(got)
    if got.shape != want.shape or (got.dtype != want.dtype and want.dtype.kind != "O"):
        return False
    if "float" not in want.dtype.name:
        return bool(np.array_equal(got, want))
    rtol, atol = (1e-2, 1e-3) if want.dtype.itemsize == 2 else (1e-3, 1e-5)
    return np.allclose(got.astype(float), want.astype(float), rtol, atol, equal_nan=True)


def score(model: onnx.ModelProto, case: Path) -> str:
    try:
        onnx.checker.check_model(model)
        results = run(model, read_tensors(case, "input"))
    except Exception:
        return "broken"
    expected = read_tensors(case, "output")
    is_right = len(results) == len(expected) and all(map(agree, results, expected))
    return "right" if is_right else "wrong"


def usable_opset(case: Path) -> int:
    """The case's opset if it has only tensors at its interface and passes as it is; else 0."""
    model = onnx.load(case / "model.onnx")
    interface = [*model.graph.input, *model.graph.output]
    only_tensors = all(value.type.HasField("tensor_type") for value in interface)
    return opset_of(model) if only_tensors and score(model, case) == "right" else 0


def with_onnxmend(case: Path, opset: int, command: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "model.onnx"
        line = [command, "fix", case / "model.onnx", "-o", output, "--opset", opset, "--quiet"]
        if subprocess.run(list(map(str, line))).returncode not in (0, 1):
            return "broken"
        model = onnx.load(output)
    return score(model, case) if opset_of(model) == opset else "declined"


def with_onnx(case: Path, opset: int) -> str:
    try:
        model = onnx.version_converter.convert_version(onnx.load(case / "model.onnx"), opset)
    except Exception:
        return "declined"
    return score(model, case)


class Worker:
    """One process that does the work, since a bad model can crash a runtime or a converter."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1)

    def call(self, if_crashed: Any, job: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self.pool.submit(job, *arguments).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1)
            return if_crashed


def main() -> int:
    newest = onnx.defs.onnx_opset_version()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opsets", type=int, nargs="+", default=[11, 13, 17, newest])
    parser.add_argument("--only", default="*", help="a glob on the tests' names")
    parser.add_argument("--command", type=Path, default=ROOT / "build" / "release" / "onnxmend")
    parser.add_argument("--alone", action="store_true", help="leave ONNX's converter out")
    parser.add_argument("--verbose", action="store_true", help="list what is declined too")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)

    # The expanded tests repeat others, spelt out in operators that have tests of their own.
    found = (path.parent for path in sorted(TESTS.glob(f"*/{args.only}/model.onnx")))
    worker = Worker()
    ours: dict[int, Counter[str]] = {opset: Counter() for opset in args.opsets}
    theirs: dict[int, Counter[str]] = {opset: Counter() for opset in args.opsets}
    for case in (case for case in found if "_expanded" not in case.name):
        own_opset = worker.call(0, usable_opset, case)
        for opset in args.opsets:
            if own_opset in (0, opset):
                continue
            verdict = worker.call("broken", with_onnxmend, case, opset, args.command)
            ours[opset][verdict] += 1
            if verdict in ("broken", "wrong") or (args.verbose and verdict == "declined"):
                print(f"{verdict}: {case.name}, from opset {own_opset} to {opset}", flush=True)
            if not args.alone:
                theirs[opset][worker.call("broken", with_onnx, case, opset)] += 1
    worker.pool.shutdown()

    print("| Opset | Converter | Tests | Share right | " + " | ".join(VERDICTS) + " |")
    print("|---" * (4 + len(VERDICTS)) + "|")
    for opset in args.opsets:
        for name, counts in (("onnxmend", ours[opset]), ("ONNX", theirs[opset])):
            if total := counts.total():
                cells = [opset, name, total, f"{counts['right'] / total:.1%}"]
                cells += [counts[verdict] for verdict in VERDICTS]
                print("| " + " | ".join(map(str, cells)) + " |")
    return 1 if any(counts["wrong"] for counts in ours.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
