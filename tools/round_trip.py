"""Checks that `fix --passes none` gives back an equal protobuf.

Usage: round_trip.py ONNXMEND [FOLDER...]    (by default, ONNX's backend tests)
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

BACKEND_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data"


def find_fault(command: str, model: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / "model.onnx"
        arguments = [command, "fix", str(model), "-o", str(copy), "--passes", "none", "--quiet"]
        done = subprocess.run(arguments, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            return f"{model}: exit {done.returncode}: {done.stderr.strip()}"
        return "" if onnx.load(copy) == onnx.load(model) else f"{model}: the copy differs"


def main() -> int:
    command, *names = sys.argv[1:]
    folders = [Path(name) for name in names] or [BACKEND_TESTS]
    models = sorted(model for folder in folders for model in folder.rglob("*.onnx"))
    with ThreadPoolExecutor(2) as pool:
        faults = [fault for fault in pool.map(lambda m: find_fault(command, m), models) if fault]
    print(*faults, f"round trip: {len(models) - len(faults)} of {len(models)} equal", sep="\n")
    return 1 if faults or not models else 0


if __name__ == "__main__":
    sys.exit(main())
