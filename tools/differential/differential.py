"""Repairs random graphs for random targets, and compares each result with its original.

Both run in ONNX Runtime at several sizes, 0 and 1 among them. The result also runs with the
optimizer on. Exits with 1 if one is wrong or does not load, and prints that graph, shrunk.
"""

import argparse
import contextlib
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from graphs import FREE_SIZES, random_model
from shrink import shrink

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ["onnxruntime"] * 3 + ["tensorrt-8.6"] * 2 + ["tensorrt-10.4", "tensorrt", "openvino"]
ONLY_EMPTY = "same, but optimized kernels refuse an empty tensor"
PASSING = ("same", "same, with blockers", "original does not run", ONLY_EMPTY)

Feeds = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    kind: str
    detail: str = ""


def options_for(seed: int) -> list[str]:
    choices = random.Random(-seed)
    opset = ["--opset", str(choices.randint(11, 23))] if choices.random() < 0.25 else []
    return ["--target", choices.choice(TARGETS), *opset]


def samples(model: onnx.ModelProto, seed: int) -> list[Feeds]:
    numbers = np.random.default_rng(seed)
    rows: list[Any] = [[1, 1, 1], [2, 3, 4], [5, 2, 3]]
    rows += [numbers.permutation([0, 1, 4]) for _ in range(2)]
    rows += [numbers.integers(0, 7, 3) for _ in range(3)]
    feeds = []
    for index, row in enumerate(rows):
        sizes = dict(zip(FREE_SIZES, row, strict=True))
        feed: Feeds = {"flag": np.array(index % 2 == 0)}
        for value in model.graph.input[:2]:
            shape = [sizes.get(d.dim_param, d.dim_value) for d in value.type.tensor_type.shape.dim]
            feed[value.name] = (numbers.integers(-8, 9, shape) / 4).astype(np.float32)
        feeds.append(feed)
    return feeds


def open_session(model: bytes, optimizes: bool) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimizes:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session.disable_fallback()
    return session


def record(model: onnx.ModelProto, seed: int) -> list[tuple[Feeds, list[Any]]]:
    """The samples on which the original runs."""
    recording = []
    try:
        session = open_session(model.SerializeToString(), optimizes=False)
    except Exception:
        return []
    for feed in samples(model, seed):
        try:
            recording.append((feed, session.run(None, feed)))
        except Exception:
            continue
    return recording


def is_about_an_empty_tensor(error: str) -> bool:
    """A pool that took in its Pad, or a MatMul its Transpose: see docs/architecture.md."""
    return "Invalid input shape. Only N can be zero" in error or (
        "FusedMatMul" in error and "operand cannot broadcast" in error
    )


def find_fault(
    model: bytes, recording: list[tuple[Feeds, list[Any]]], optimizes: bool
) -> Verdict | None:
    where = " with the optimizer on" if optimizes else ""
    try:
        session = open_session(model, optimizes)
    except Exception as error:
        return Verdict("does not load" + where, str(error))
    excuse = None
    for feed, expected in recording:
        sizes = {name: array.shape or array.item() for name, array in feed.items()}
        try:
            results = session.run(None, feed)
        except Exception as error:
            if not (optimizes and is_about_an_empty_tensor(str(error))):
                return Verdict("fails to run" + where, f"at {sizes}: {error}")
            excuse = Verdict(ONLY_EMPTY)
            continue
        for got, want in zip(results, expected, strict=True):
            same_form = got.shape == want.shape and got.dtype == want.dtype
            if not (same_form and np.allclose(got, want, 1e-5, 1e-5, equal_nan=True)):
                return Verdict("wrong" + where, f"at {sizes}: {got!r}, not {want!r}")
    return excuse


def compare(model: onnx.ModelProto, seed: int, command: Path, *, answer: Connection) -> None:
    """Each answer stands unless another follows it, since the runtime may crash."""
    answer.send(Verdict("original does not run"))
    if not (recording := record(model, seed)):
        return
    answer.send(Verdict("crashes the runtime"))
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in.onnx"), Path(scratch, "out.onnx")
        onnx.save(model, source)
        line = [command, "fix", source, "-o", output, "--quiet", *options_for(seed)]
        done = subprocess.run(list(map(str, line)), capture_output=True, text=True)
        if done.returncode not in (0, 1):
            return answer.send(Verdict("error", f"exit {done.returncode}: {done.stderr}"))
        fault = find_fault(output.read_bytes(), recording, optimizes=False)
        if not fault and (fault := find_fault(output.read_bytes(), recording, optimizes=True)):
            # A model for another runtime may keep what is known to trip this one's optimizer.
            known = subprocess.run([command, "check", output, "--quiet"]).returncode == 1
            fault = None if known and "onnxruntime" not in line else fault
    answer.send(fault or Verdict("same, with blockers" if done.returncode else "same"))


def serve(connection: Connection) -> None:
    while True:
        compare(*connection.recv(), answer=connection)
        connection.send(None)


@cache
def worker(owner: int) -> tuple[BaseProcess, Connection]:
    """One for each process, and replaced when the runtime kills it."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=serve, args=(theirs,), daemon=True)
    child.start()
    theirs.close()
    return child, ours


def judge(model: onnx.ModelProto, seed: int, command: Path) -> Verdict:
    child, connection = worker(os.getpid())
    connection.send((model, seed, command))
    verdict = Verdict("crashes the runtime")
    with contextlib.suppress(EOFError):
        while connection.poll(60):
            if not (answer := connection.recv()):
                return verdict
            verdict = answer
        verdict = Verdict("takes over a minute")
    child.kill()
    worker.cache_clear()
    return verdict


def judge_seed(command: Path, seed: int) -> Verdict:
    return judge(random_model(seed), seed, command)


def show_shrunk(seed: int, kind: str, command: Path) -> None:
    small = shrink(random_model(seed), lambda model: judge(model, seed, command).kind == kind)
    print(f"\nseed {seed}, {' '.join(options_for(seed))}: {kind}")
    print(judge(small, seed, command).detail[:600], onnx.printer.to_text(small), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--shrink", type=int, default=1, help="how many failures to shrink")
    parser.add_argument("--command", type=Path, default=ROOT / "build" / "release" / "onnxmend")
    args = parser.parse_args()
    ort.set_default_logger_severity(4)

    seeds = range(args.first, args.first + args.count)
    counts: Counter[str] = Counter()
    failures = []
    with ProcessPoolExecutor() as pool:
        verdicts = pool.map(partial(judge_seed, args.command), seeds, chunksize=8)
        for seed, verdict in zip(seeds, verdicts, strict=True):
            counts[verdict.kind] += 1
            if verdict.kind not in PASSING:
                failures.append((seed, verdict.kind))
                detail = " ".join(verdict.detail.split())
                print(f"seed {seed}: {verdict.kind}: {detail[:240]}", flush=True)
    for seed, kind in failures[: args.shrink]:
        show_shrunk(seed, kind, args.command)
    print(", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    # A generator that made no model that runs would pass anything.
    return 1 if failures or 10 * counts["original does not run"] > args.count + 10 else 0


if __name__ == "__main__":
    sys.exit(main())
