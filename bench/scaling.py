"""Shows how the processor time and the memory of `fix` grow with ten times the graph.

The graphs are written by another process, since a child's peak memory starts at its parent's.
"""

import argparse
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from growth_graphs import FAMILIES

WRITE = "import sys, onnx; onnx.save(onnx.parser.parse_model(sys.stdin.read()), sys.argv[1])"


@dataclass(order=True)
class Cost:
    seconds: float
    megabytes: float


def measure(command: list[str], cap: int) -> Cost:
    """A run that reaches the cap costs infinite time."""
    child = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (cap, cap)),
    )
    _, status, usage = os.wait4(child.pid, 0)
    if os.WIFEXITED(status) and os.WEXITSTATUS(status) > 1:
        sys.exit(f"{shlex.join(command)} failed")
    seconds = usage.ru_utime + usage.ru_stime if os.WIFEXITED(status) else float("inf")
    return Cost(seconds, usage.ru_maxrss / 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", metavar="ONNXMEND", help="builds to compare")
    parser.add_argument("--only", default="", help="a part of the families' names")
    parser.add_argument("--options", default="-t tensorrt-8.6", help="for fix")
    parser.add_argument("--seconds", type=int, default=60, help="the cap on each run")
    parser.add_argument("--runs", type=int, default=3, help="of which the best counts")
    parser.add_argument("--keep", type=Path, help="a folder to leave the graphs in")
    args = parser.parse_args()

    print("| Graph | Links | Seconds | With ten times the links | Growth | Peak MB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, family in FAMILIES.items():
            if args.only not in name:
                continue
            paths = []
            for links in (family.links, 10 * family.links):
                paths.append(f"{args.keep or scratch}/{name.replace(' ', '-')}-{links}.onnx")
                if not Path(paths[-1]).exists():
                    text = family.text(links).encode()
                    subprocess.run([sys.executable, "-c", WRITE, paths[-1]], input=text, check=True)
            for command in args.commands:
                fix = [command, "fix", "-o", f"{scratch}/out.onnx", *shlex.split(args.options)]
                small, large = (
                    min(measure([*fix, path], args.seconds) for _ in range(args.runs))
                    for path in paths
                )
                print(
                    f"| {name} | {family.links:,} | {small.seconds:.2f} | {large.seconds:.2f} |"
                    f" {large.seconds / small.seconds:.1f} | {large.megabytes:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
