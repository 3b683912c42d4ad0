"""Runs onnxmend beside its peers and `cp`, each as a whole process with its default settings.

It imports nothing large, since a child's peak memory starts at its parent's.
"""

import argparse
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from results import FUSED, FUSER, Measurement, Results, Row, write_chart, write_tables

BIN = Path(sys.executable).parent
ONNXSCRIPT = """import sys, onnxscript.optimizer as o, onnx_ir as ir
m = o.optimize(ir.load(sys.argv[1]))
large = sum(v.const_value.nbytes for v in m.graph.initializers.values()) > 2e9
ir.save(m, sys.argv[2], external_data="weights" if large else None)"""
# Its first step, at higher levels, needs PyTorch, and does what a session does anyway.
TRANSFORMERS = """import os, sys, onnxruntime.transformers.optimizer as o
large = os.path.exists(sys.argv[1] + ".data")
o.optimize_model(sys.argv[1], opt_level=0).save_model_to_file(sys.argv[2], large)"""
SIMPLIFIERS = {
    "onnxsim": f"{BIN}/onnxsim {{in}} {{out}}",
    "onnxslim": f"{BIN}/onnxslim {{in}} {{out}}",
    "onnxscript": f"{sys.executable} -c {shlex.quote(ONNXSCRIPT)} {{in}} {{out}}",
    "polygraphy": f"{BIN}/polygraphy surgeon sanitize {{in}} --fold-constants -o {{out}}",
}
PEERS = SIMPLIFIERS | {FUSER: f"{sys.executable} -c {shlex.quote(TRANSFORMERS)} {{in}} {{out}}"}
PUBLISHED = {
    "all-MiniLM-L6-v2": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper-ljspeech": (
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    ),
    "kokoro-82m": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


def download(repository: str, file: str) -> Path:
    code = "import sys, huggingface_hub as h; print(h.hf_hub_download(*sys.argv[1:]))"
    return Path(
        subprocess.check_output([sys.executable, "-c", code, repository, file], text=True).strip()
    )


def run(command: str, folder: str, seconds: float, gigabytes: float) -> Measurement:
    def limit_memory() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9),) * 2)

    start = time.perf_counter()
    child = subprocess.Popen(
        shlex.split(command),
        # Some peers leave files where they run.
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=limit_memory,
    )
    timer = threading.Timer(seconds, child.kill)
    timer.start()
    _, status, usage = os.wait4(child.pid, 0)
    elapsed = time.perf_counter() - start
    timer.cancel()
    failure = "" if status == 0 else f"over {seconds:g} s" if elapsed >= seconds else "fails"
    return Measurement(elapsed, usage.ru_maxrss / 1e3, failure)


def probe(*arguments: str | Path) -> Any:
    """Nothing if a model does not run."""
    command = [sys.executable, Path(__file__).with_name("probe.py"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else None


def measure(model: Path, tools: dict[str, str], args: argparse.Namespace) -> Row:
    row: Row = {}
    with tempfile.TemporaryDirectory() as scratch:
        expected = Path(scratch, "expected.npz")
        results = {name: Path(scratch, name, "model.onnx") for name in ("cp", *tools)}
        row["original"] = Measurement(0, 0).with_probe(probe(model, expected))
        files = shlex.join(str(file) for file in model.parent.glob(f"{model.name}*"))
        for name, template in {"cp": f"cp {files} {results['cp'].parent}", **tools}.items():
            command = template.replace("{in}", shlex.quote(str(model)))
            runs = []
            for _ in range(1 if name in PEERS else 3):
                shutil.rmtree(results[name].parent, ignore_errors=True)
                results[name].parent.mkdir()
                filled = command.replace("{out}", shlex.quote(str(results[name])))
                runs.append(run(filled, scratch, args.seconds, args.gigabytes))
            row[name] = min(runs, key=lambda measurement: measurement.seconds)
            if name == "cp" or row[name].failure:
                shutil.rmtree(results[name].parent)
            else:
                row[name] = row[name].with_probe(probe(results[name], expected))
            print(model.name, name, row[name], file=sys.stderr)
        size = sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*"))
        racers = ["onnxmend", FUSED, *rivals(row)][: max(3, int(args.gigabytes * 1e9 / size))]
        heats = probe("--race", *(results.get(name, model) for name in racers))
        for place, name in enumerate(racers):
            row[name].latencies = [heat[place] for heat in heats]
            print(model.name, name, row[name].latencies, file=sys.stderr)
    return row


def rivals(row: Row) -> list[str]:
    """Those that stay if not all fit into memory come first."""
    right = [peer for peer in PEERS if row[peer].right]
    return sorted(right, key=lambda peer: (peer == FUSER, row[peer].nodes)) or ["original"]


def score(command: str, shared: Path) -> str:
    """In a folder of its own, since some peers leave files where they run."""
    judge = [
        sys.executable,
        f"{shared}/judge/judge.py",
        f"{shared}/corpus",
        "--target",
        "tensorrt-8.6",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [*judge, "--command", command], cwd=scratch, capture_output=True, text=True
        )
    return re.sub(r"^.*?: ", "", done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--command", required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--published", action="store_true", help="add three models from Hugging Face"
    )
    parser.add_argument(
        "--shared", type=Path, help="a folder with corpus/ and judge/, to score each tool"
    )
    parser.add_argument("--seconds", type=float, default=120, help="the cap on each run")
    parser.add_argument("--gigabytes", type=float, default=16, help="the cap on each run's memory")
    parser.add_argument("--write", type=Path, help="the page whose tables and chart to replace")
    args = parser.parse_args()

    models = {model.stem: model.absolute() for model in args.models}
    if args.published:
        models |= {name: download(*place) for name, place in PUBLISHED.items()}
    fix = f"{args.command} fix {{in}} -o {{out}}"
    tools = {"onnxmend": fix, FUSED: f"{fix} --fuse", **PEERS}
    versions = {peer: version(peer) for peer in SIMPLIFIERS} | {FUSER: version("onnxruntime")}
    results = Results(versions, args.seconds)
    results.models = {name: measure(model, tools, args) for name, model in models.items()}
    if args.shared:
        scored = {"onnxmend": fix + " --target {target} {flags}", **SIMPLIFIERS}
        shared = args.shared.absolute()
        results.scores = {name: score(command, shared) for name, command in scored.items()}
    print(results.as_markdown(), results.scores_as_markdown(), sep="\n\n")
    if args.write:
        write_tables(results, args.write)
        write_chart(results, args.write.with_suffix(".svg"))


if __name__ == "__main__":
    main()
