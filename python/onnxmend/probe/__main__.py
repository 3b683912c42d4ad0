"""Measures a runtime with thousands of tiny models, and writes a profile for `--target`."""

import argparse
import contextlib
import hashlib
import os
import re
import shlex
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from .. import Error, adapters

try:
    from .runtimes import Adapter, Command, ProbeError, Runtime
    from .survey import Prober
    from .trials import Bench, Journal
except ModuleNotFoundError as missing:
    print(f"onnxmend.probe: it needs `pip install onnx onnxruntime` ({missing})", file=sys.stderr)
    sys.exit(2)

INTERRUPTED = 130


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m onnxmend.probe", description=__doc__)
    add, way = parser.add_argument, parser.add_mutually_exclusive_group(required=True).add_argument
    built_in = ", ".join(adapters.NAMES)
    way("--adapter", metavar="FILE", help=f"a Python file that defines load(path), or {built_in}")
    way("--command", help="a program that exits with 0 if it takes {model}; no shell reads it")
    add("-o", "--output", metavar="PROFILE", type=Path, required=True)
    add("--name", help="what reports call the runtime; by default the profile's name")
    add("--extends", metavar="TARGET", help="list only the failures that this target lacks")
    add("--only", metavar="A,B*", default="", help="try only these operators and rules")
    add("--jobs", metavar="N", type=int, default=min(os.cpu_count() or 1, 4))
    add("--timeout", metavar="SECONDS", type=positive, default=60, help="for one model")
    add(
        "--tolerance", type=positive, default=0.001, help="raise it if float is computed in 16 bits"
    )
    add("--journal", metavar="FILE", type=Path, help="keep each result here, and take it from here")
    return parser.parse_args(arguments)


def choose_runtime(args: argparse.Namespace) -> tuple[Callable[[], Runtime], bytes]:
    """How to start it, and what tells it from another."""
    if args.adapter is not None:
        path = adapters.find(args.adapter)
        return lambda: Adapter(path), path.read_bytes()
    try:
        words = shlex.split(args.command)
    except ValueError as error:
        raise ProbeError(f"cannot read the command: {error}") from error
    if not any("{model}" in word for word in words):
        raise ProbeError("the command must hold {model}, where the model's path goes")
    if shell := {"|", "||", "&&", ";", ">", "<", "2>&1"} & set(words):
        raise ProbeError(f"no shell reads the command, so put '{min(shell)}' into a script")
    return lambda: Command(words), os.fsencode(args.command)


def check_output(path: Path) -> None:
    """Before the long run, and not after it."""
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise ProbeError(f"cannot write '{path}'")
    if (
        path.is_file()
        and path.stat().st_size
        and not re.search(rb"(?m)^\W*format ", path.read_bytes())
    ):
        raise ProbeError(f"'{path}' is no profile, and would be overwritten")


class Progress:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._started, self._shown = journal, time.monotonic(), -1

    def __call__(self, done: int, total: int, subject: str) -> None:
        percent = 100 * done // max(total, 1)
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        line = f"{percent:3}% {minutes}:{seconds:02} {len(self._journal)} models; {subject:.45}"
        if sys.stderr.isatty():
            print(f"\r{line}\033[K", end="\n" if done == total else "", file=sys.stderr)
        elif percent // 5 > self._shown:
            self._shown = percent // 5
            print(line, file=sys.stderr, flush=True)


def probe(args: argparse.Namespace) -> None:
    start, identity = choose_runtime(args)
    check_output(args.output)
    journal_path = args.journal or Path(f"{args.output}.journal")
    digest = hashlib.sha256(identity + repr(args.tolerance).encode()).hexdigest()
    journal = Journal(journal_path, digest)
    if len(journal):
        print(f"Going on after {len(journal)} models from '{journal_path}'.", file=sys.stderr)
    extends = args.extends
    if extends and Path(extends).is_file():
        extends = str(Path(extends).resolve())
    with contextlib.ExitStack() as stack:
        benches = [
            stack.enter_context(
                contextlib.closing(Bench(start(), journal, args.timeout, args.tolerance))
            )
            for _ in range(max(args.jobs, 1))
        ]
        try:
            only = args.only.replace(",", " ").split()
            statements = Prober(benches, only, extends, Progress(journal)).statements()
        except (ProbeError, Error):
            # The user will change something that the journal cannot see, such as an install.
            journal.forget()
            raise

    name = re.sub(r"[^\w.+-]+", "-", args.name or args.output.stem).strip("-") or "runtime"
    way = "by running" if journal.has_run else "by loading, without running,"
    heading = ["format 1", f"runtime {name}", *([f"extends {extends}"] if extends else [])]
    heading += [f"source measured {way} the prober's models", ""]
    args.output.write_text("\n".join(heading + statements).strip() + "\n", encoding="utf-8")
    if not args.journal:
        journal_path.unlink()
    target = shlex.quote(os.path.join(".", args.output))
    print(f"Tried {len(journal)} models. Next: onnxmend fix MODEL -o OUT --target {target}")


def main(arguments: list[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        probe(parse(arguments))
    except (ProbeError, Error, OSError) as error:
        print(f"onnxmend.probe: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
