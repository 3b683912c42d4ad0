"""Repairs ONNX's node tests of the newest opsets, and checks the values that they then give.

The tests are generated, since ONNX's wheel no longer holds them. Exits with 1 if a result is
wrong or broken although the command reported no blocker.
"""

import argparse
import fnmatch
import json
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from convert_backend_tests import ROOT, Worker, agree, opset_of, run
from onnx.backend.test.case import node


def as_array(value: Any) -> Any:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_same(got: Any, want: Any) -> bool:
    if isinstance(want, list):
        return len(got) == len(want) and all(map(is_same, got, want))
    want = as_array(want)
    # ONNX Runtime hands float8 over as its bits.
    is_bits = want.dtype.name.startswith("float8") and got.dtype.name == "uint8"
    return agree(got.view(want.dtype) if is_bits else got, want)


def judge(model: onnx.ModelProto, data: Any, line: list[str]) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in.onnx"), Path(scratch, "out.onnx")
        onnx.save(model, source)
        done = subprocess.run([*line, source, "-o", output], capture_output=True, text=True)
        if done.returncode == 1:
            findings = json.loads(done.stdout)["findings"]
            return "blocked", next(
                (f["reason"] for f in findings if f["reason"]), findings[0]["detail"]
            )
        if done.returncode != 0:
            return "broken", done.stderr
        mended = onnx.load(output)
    try:
        onnx.checker.check_model(mended)
        for inputs, expected in data:
            if not is_same(run(mended, list(map(as_array, inputs))), list(expected)):
                return "wrong", ""
    except Exception as error:
        return "broken", str(error)
    return "right", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opsets", type=int, nargs="+", default=[28, 29])
    parser.add_argument("--only", default="*", help="a glob on the tests' names")
    parser.add_argument("--target", default="onnxruntime")
    parser.add_argument("--command", type=Path, default=ROOT / "build" / "release" / "onnxmend")
    parser.add_argument("--verbose", action="store_true", help="list what is blocked too")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)

    line = [str(args.command), "fix", "--json", "--target", args.target]
    worker = Worker()
    counts: Counter[str] = Counter()
    for case in node.collect_testcases(None):  # type: ignore[arg-type]
        if (
            case.model
            and opset_of(case.model) in args.opsets
            and fnmatch.fnmatch(case.name, args.only)
        ):
            verdict, why = worker.call(
                ("broken", "a crash"), judge, case.model, case.data_sets, line
            )
            counts[verdict] += 1
            if verdict in ("wrong", "broken") or (args.verbose and verdict == "blocked"):
                print(f"{verdict}: {case.name}: {' '.join(why.split())[:160]}", flush=True)
    worker.pool.shutdown()
    print(
        f"{args.target}: "
        + ", ".join(f"{counts[v]} {v}" for v in ("right", "blocked", "broken", "wrong"))
    )
    return 1 if counts["wrong"] or counts["broken"] or not counts["right"] else 0


if __name__ == "__main__":
    sys.exit(main())
