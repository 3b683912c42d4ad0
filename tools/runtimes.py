"""Judges repaired models in the real runtimes, and measures how often `check` agrees with those.

Usage, from the project's root: ./dev runtimes [--sample] [RUNTIME...]
With --published in front, tools/published.py runs instead.

The cases and their judge are no part of the project; without them, only ONNX's backend tests run.
Exits with 1 if a result is wrong, or if too few are right.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

SHARED = Path("../shared")
COMMAND = "build/release/onnxmend"
# The percentage of the corpus that must come out right. For the rest, `fix` must exit with 1.
LEAST_RIGHT = {"onnxruntime": 100, "openvino": 100, "opencv": 98, "tensorrt-rtx": 80}
LEAST_RIGHT_WITH_FIXED_SIZE = {"onnxruntime": 98, "tensorrt-rtx": 95}
SAMPLE_STEP = 11


def judge(runtime: str, folders: list[Path], least: int, *flags: str) -> bool:
    line = [sys.executable, SHARED / "judge" / "judge.py", *folders, "--target", runtime, *flags]
    line += ["--command", COMMAND + " fix {in} -o {out} --target {target} {flags}"]
    return subprocess.run([*map(str, line), "--at-least", str(least)]).returncode == 0


def judge_cases(runtime: str, is_sample: bool) -> list[bool]:
    corpus = sorted(model.parent for model in (SHARED / "corpus").rglob("model.onnx"))
    field = [SHARED / "field" / "runtimes", SHARED / "field" / "modern"]
    # Those cases name no other runtimes.
    field += [SHARED / "field" / "results"] if runtime in ("onnxruntime", "openvino") else []
    cases = corpus[::SAMPLE_STEP] if is_sample else corpus

    def floor(least: int) -> int:
        return least - 10 if is_sample and least < 100 else least

    passed = [judge(runtime, field, 100), judge(runtime, cases, floor(LEAST_RIGHT[runtime]))]
    if least := LEAST_RIGHT_WITH_FIXED_SIZE.get(runtime):
        passed.append(judge(runtime, cases, floor(least), "--fixed-size"))
    return passed


def measure_agreement(runtime: str) -> bool:
    """On the tests of the environment's own ONNX, since PyPI's no longer holds them."""
    tests = next(
        Path(os.environ["CONDA_PREFIX"]).glob("lib/*/site-packages/onnx/backend/test/data")
    )
    line = [sys.executable, "tools/agreement.py", runtime, tests, "--onnxmend", COMMAND]
    return subprocess.run(list(map(str, line))).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="*", help=", ".join(LEAST_RIGHT))
    parser.add_argument("--sample", action="store_true", help="a few cases only, as CI does")
    args = parser.parse_args()
    passed = []
    for runtime in args.runtimes or LEAST_RIGHT:
        passed += judge_cases(runtime, args.sample) if SHARED.is_dir() else []
        passed += [] if args.sample else [measure_agreement(runtime)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
