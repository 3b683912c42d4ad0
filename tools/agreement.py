"""Measures how often `onnxmend check` and a real runtime agree, before and after `fix`.

A case is a folder in ONNX's test layout: model.onnx, test_data_set_N/, and perhaps a case.json with
`flags`, `atol` and `rtol`. The two agree unless the runtime raises an error where `check` finds no
blocker, or computes the right values where `check` says "refused". Exits with 1 if `fix` made a
model worse.
"""

import argparse
import hashlib
import json
import queue
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnxmend import adapters
from onnxmend.probe.runtimes import Adapter
from onnxmend.probe.statements import gist

# "right", "wrong" or "refused", and why. What is only loaded counts as right.
Verdict = tuple[str, str]
SECONDS_PER_MODEL = 600
PLAIN_TYPES = range(onnx.TensorProto.FLOAT, onnx.TensorProto.UINT64 + 1)
BY_CHANCE = {"Bernoulli", "Dropout", "Multinomial", "RandomNormalLike", "RandomUniformLike"}


def read_tensors(folder: Path, kind: str) -> list[Any]:
    paths = sorted(folder.glob(f"{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


class Case:
    def __init__(self, folder: Path) -> None:
        self.folder, self.model = folder, folder / "model.onnx"
        settings = folder / "case.json"
        self.settings = json.loads(settings.read_text()) if settings.exists() else {}
        self.data = sorted(folder.glob("test_data_set_*"))
        graph = onnx.load(self.model).graph
        weights = {weight.name for weight in graph.initializer}
        inputs = [value for value in graph.input if value.name not in weights]
        self._names = [value.name for value in inputs]
        # Only plain tensors pass through every runtime's Python interface.
        self._runs = bool(self.settings) or all(
            value.type.tensor_type.elem_type in PLAIN_TYPES for value in (*inputs, *graph.output)
        )
        self._is_random = not self.settings and any(n.op_type in BY_CHANCE for n in graph.node)

    def judge(self, runtime: Adapter, model: Path) -> Verdict:
        data = self.data if self._runs else []
        samples = [dict(zip(self._names, read_tensors(d, "input"), strict=False)) for d in data]
        answer = runtime.attempt(model, samples, SECONDS_PER_MODEL)
        if answer.refusal is not None:
            return "refused", gist(answer.refusal)
        for folder, outputs in zip(data, answer.outputs or [], strict=False):
            for k, pair in enumerate(zip(outputs, read_tensors(folder, "output"), strict=False)):
                if fault := self._difference(*pair):
                    return "wrong", f"{folder.name}, output {k}: {fault}"
        return "right", ""

    def _difference(self, got: Any, want: Any) -> str:
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
        if want.dtype.kind != "f":
            return "" if self._is_random or np.array_equal(got, want) else "other values"
        rtol, atol = self.settings.get("rtol", 1e-3), self.settings.get("atol", 1e-5)
        if self._is_random or np.allclose(got, want, rtol, atol, equal_nan=True):
            return ""
        return f"off by {np.abs(got.astype(float) - want).max():.3g}"


class Verdicts:
    """Asks the runtime about each distinct file only once, also across runs."""

    def __init__(self, adapter: Path, file: Path, jobs: int) -> None:
        self._file, self._lock = file, threading.Lock()
        lines = file.read_text().splitlines() if file.exists() else []
        self._known = {key: tuple(verdict) for key, verdict in map(json.loads, lines)}
        self._idle: queue.SimpleQueue[Adapter] = queue.SimpleQueue()
        for _ in range(jobs):
            self._idle.put(Adapter(adapter))

    def of(self, case: Case, model: Path) -> Verdict:
        key = f"{case.folder.name} {hashlib.sha256(model.read_bytes()).hexdigest()}"
        if key not in self._known:
            runtime = self._idle.get()
            try:
                self._known[key] = case.judge(runtime, model)
            finally:
                self._idle.put(runtime)
            with self._lock, self._file.open("a") as file:
                file.write(json.dumps([key, self._known[key]]) + "\n")
        return self._known[key]


def blockers(line: list[Any]) -> list[dict[str, str]]:
    done = subprocess.run([*line, "--json"], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        return [{"severity": "refused", "rule": "error", "detail": done.stderr.strip()}]
    return [f for f in json.loads(done.stdout)["findings"] if f["severity"] != "warning"]


def disagreement(found: list[dict[str, str]], verdict: Verdict) -> str:
    refusals = [finding for finding in found if finding["severity"] == "refused"]
    if verdict[0] == "refused" and not found:
        return f"MISSED {verdict[1]}"
    if verdict[0] == "right" and refusals:
        return f"WORKS despite {refusals[0]['rule']}: {refusals[0].get('detail')}"
    return ""


def measure(folder: Path, verdicts: Verdicts, args: argparse.Namespace) -> Counter[str]:
    case = Case(folder)
    target = ["--target", args.target or args.runtime]
    counts = Counter(models=1)
    with tempfile.TemporaryDirectory() as scratch:
        # A compiler takes the inputs' sizes from the data beside the model.
        for data in case.data:
            Path(scratch, data.name).symlink_to(data.resolve())
        repaired = Path(scratch, "model.onnx")
        flags = [*case.settings.get("flags", []), *args.flag]
        after = blockers([args.onnxmend, "fix", case.model, "-o", repaired, *target, *flags])
        before = blockers([args.onnxmend, "check", case.model, "--passes=none", *target])
        states = [
            verdicts.of(case, m if m.exists() else case.model) for m in (case.model, repaired)
        ]
    for stage, found, verdict in zip(("before", "after"), (before, after), states, strict=True):
        counts[f"{stage}: right"] += verdict[0] == "right"
        complaint = disagreement(found, verdict)
        counts[f"{stage}: agree"] += not complaint
        if verdict[0] == "wrong" and not found:
            counts[f"{stage}: wrong, with no blocker"] += 1
            complaint = f"DIFFERS {verdict[1]}"
        if stage == "after" and found and args.blocked and not complaint:
            complaint = (
                f"BLOCKED {found[0]['rule']}: {found[0].get('detail')} [{' '.join(verdict)}]"
            )
        if complaint:
            print(f"{stage} {folder.name} {complaint}\n", end="")
    if states[0][0] == "right" and states[1][0] != "right":
        counts["made worse"] += 1
        print(f"after {folder.name} WORSE {states[1][1]}\n", end="")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", help=f"{', '.join(adapters.NAMES)}, or an adapter's file")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--target", help="by default the runtime's name")
    parser.add_argument("--flag", action="append", default=[], help="for `fix`")
    parser.add_argument("--onnxmend", default="build/release/onnxmend")
    parser.add_argument("--only", default="*", help="a glob on the cases' names")
    parser.add_argument("--blocked", action="store_true", help="also list what `fix` leaves")
    parser.add_argument("--cache", type=Path, help="keeps the runtime's verdicts")
    args = parser.parse_args()

    found = (model.parent for folder in args.folders for model in folder.rglob("model.onnx"))
    cases = sorted(case for case in found if case.match(args.only))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        verdicts = Verdicts(adapters.find(args.runtime), args.cache or Path(scratch, "cache"), 2)
        counts = sum(pool.map(lambda case: measure(case, verdicts, args), cases), Counter[str]())
    print(args.target or args.runtime)
    for name, count in sorted(counts.items(), reverse=True):
        print(f"  {name:<32}{count:>6}{count / len(cases):>8.1%}")
    return 1 if counts["made worse"] or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
