"""Checks that `check` and `fix` tell the same story about each model in a folder.

Usage: consistency.py COMMAND FOLDER TARGET...

`check` on the result must end as `fix` did, and all that `check` promised must be repaired.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any


def run(*words: str | Path) -> tuple[int, list[dict[str, Any]]]:
    done = subprocess.run([*words, "--json"], capture_output=True, text=True)
    findings = json.loads(done.stdout)["findings"] if done.returncode < 2 else []
    return done.returncode, findings


def faults(command: str, model: Path, target: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        mended = Path(folder, "mended.onnx")
        _, before = run(command, "check", model, "-t", target)
        status, left = run(command, "fix", model, "-o", mended, "-t", target)
        if status == 2:
            return ["fix fails"]
        again, after = run(command, "check", mended, "-t", target)

    def blockers(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [finding for finding in findings if finding["severity"] != "warning"]

    promised = {(f["rule"], f["node"]) for f in blockers(before) if f["repairable"]}
    found = [f"fix ends with {status}, check after it with {again}"] if status != again else []
    if all(f["repairable"] for f in blockers(before)) != (status == 0):
        found.append(f"fix ends with {status}, unlike what check said")
    found += [
        f"{f['rule']} at '{f['node']}' was to be repaired"
        for f in blockers(after)
        if (f["rule"], f["node"]) in promised
    ]
    return found + [f["detail"] for f in left if f["rule"] in ("internal-error", "unsettled-stage")]


def main() -> int:
    command, folder, *targets = sys.argv[1:]
    jobs = [(model, target) for model in sorted(Path(folder).rglob("*.onnx")) for target in targets]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda job: faults(command, *job), jobs))
    for (model, target), found in zip(jobs, results, strict=True):
        for fault in found:
            print(f"{model} for {target}: {fault}")
    failed = sum(map(bool, results))
    print(f"consistency: {len(jobs)} runs, {failed} with faults")
    return 1 if failed or not jobs else 0


if __name__ == "__main__":
    sys.exit(main())
