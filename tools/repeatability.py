"""Checks that two runs of `fix` give the same bytes, and that a second `fix` changes nothing.

Usage: repeatability.py ONNXMEND FOLDER [TARGET...]
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path


def find_fault(command: str, model: Path, target: str) -> str:
    case = model.with_name("case.json")
    flags = json.loads(case.read_text()).get("flags", []) if case.exists() else []

    def fix(source: bytes) -> bytes:
        arguments = [command, "fix", "-", "-o", "-", "--target", target, *flags]
        return subprocess.run(arguments, input=source, capture_output=True).stdout

    first = fix(model.read_bytes())
    if not first:
        return f"{model}, {target}: no model was written"
    if fix(model.read_bytes()) != first:
        return f"{model}, {target}: two runs differ"
    return "" if fix(first) == first else f"{model}, {target}: a second fix changes it"


def main() -> int:
    command, folder, *targets = sys.argv[1:]
    jobs = list(product(sorted(Path(folder).rglob("*.onnx")), targets or ["onnxruntime"]))
    with ThreadPoolExecutor(2) as pool:
        faults = [fault for fault in pool.map(lambda job: find_fault(command, *job), jobs) if fault]
    print(*faults, f"repeatable: {len(jobs) - len(faults)} of {len(jobs)}", sep="\n")
    return 1 if faults or not jobs else 0


if __name__ == "__main__":
    sys.exit(main())
