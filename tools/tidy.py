"""Runs clang-tidy on every source file that has changed since it last passed.

Usage: tidy.py BUILD_DIR [PATH_PREFIX...]
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("ONNXMEND_TIDY_CACHE", ROOT / "build" / "tidy"))


@functools.cache
def with_headers(source: Path) -> frozenset[Path]:
    names = re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE)
    found = [path for name in names for path in (ROOT / name, ROOT / "include" / name)]
    return frozenset({source}).union(*(with_headers(path) for path in found if path.exists()))


def fingerprint(source: Path) -> str:
    inputs = [ROOT / ".clang-tidy", ROOT / "environment.yml", *sorted(with_headers(source))]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in inputs)).hexdigest()


def passes(build: str, source: Path) -> bool:
    stamp = PASSED / fingerprint(source)
    if stamp.exists():
        return True
    # The commands are GCC's, whose warnings the build has already checked.
    command = ["clang-tidy", "-p", build, "--quiet", "--extra-arg=-w", str(source)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build, *prefixes = sys.argv[1:]
    commands = json.loads((Path(build) / "compile_commands.json").read_text())
    sources = sorted({Path(command["file"]).resolve() for command in commands})
    wanted = tuple(prefixes) or ("",)
    sources = [path for path in sources if str(path.relative_to(ROOT)).startswith(wanted)]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(functools.partial(passes, build), sources)).count(False)
    print(f"clang-tidy: {len(sources)} files, {failed} with findings")
    return 1 if failed or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
