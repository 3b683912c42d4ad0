"""Runs clang-tidy on every source file that has changed since it last passed.

Usage: tidy.py BUILD_DIR [PATH_PREFIX...]
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PRECOMPILED = ROOT / "lib" / "precompiled.h"
PASSED = Path(os.environ.get("ONNXMEND_TIDY_CACHE", ROOT / "build" / "tidy"))


@functools.cache
def with_headers(source: Path) -> frozenset[Path]:
    names = re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE)
    found = [path for name in names for path in (ROOT / name, ROOT / "include" / name)]
    return frozenset({source}).union(*(with_headers(path) for path in found if path.exists()))


def stamp(source: Path) -> Path:
    inputs = [ROOT / ".clang-tidy", ROOT / "environment.yml", *sorted(with_headers(source))]
    return PASSED / hashlib.sha256(b"\0".join(path.read_bytes() for path in inputs)).hexdigest()


def sources_of(unit: Path) -> list[Path]:
    """Checking the files of a unity build one by one also shows that each compiles alone."""
    if unit.parent.name != "Unity":
        return [unit.resolve()]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', unit.read_text())]


def clang_flags(command: str) -> list[str]:
    """The macros and include folders of a command that was written for GCC."""
    flags = ["-xc++", "-std=c++20", "-w"]
    for before, word in pairwise(shlex.split(command)):
        if word.startswith(("-D", "-I", "-isystem")) or before == "-isystem":
            flags.append(word)
    return flags


def passes(source: Path, flags: list[str]) -> bool:
    done = subprocess.run(
        ["clang-tidy", "--quiet", str(source), "--", *flags], capture_output=True, text=True
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp(source).touch()
    return True


def main() -> int:
    build, *prefixes = sys.argv[1:]
    entries = json.loads((Path(build) / "compile_commands.json").read_text())
    flags = {
        source: clang_flags(entry["command"])
        for entry in entries
        for source in sources_of(Path(entry["file"]))
    }
    wanted = tuple(str(ROOT / prefix) for prefix in prefixes or [""])
    sources = sorted(p for p in flags if p.suffix == ".cc" and str(p).startswith(wanted))
    PASSED.mkdir(parents=True, exist_ok=True)
    common = flags[ROOT / "lib" / "pipeline" / "builtin_passes.cc"]

    with tempfile.NamedTemporaryFile() as header, ThreadPoolExecutor(os.cpu_count()) as pool:
        precompile = ["-fpch-instantiate-templates", "-c", "-xc++-header", str(PRECOMPILED)]
        subprocess.run(["clang++", *common, *precompile, "-o", header.name], check=True)
        jobs = {source: [*flags[source], "-include-pch", header.name] for source in sources}
        jobs[PRECOMPILED] = common
        changed = [source for source in jobs if not stamp(source).exists()]
        failed = list(pool.map(lambda source: passes(source, jobs[source]), changed)).count(False)
    print(f"clang-tidy: {len(sources)} files, {failed} with findings")
    return 1 if failed or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
