"""Puts one model to the runtime, and says what came of it."""

import hashlib
import json
import shutil
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx

from .. import adapters
from .runtimes import Adapter, Inputs, ProbeError, Runtime

Verdict = Literal["works", "refused", "misread"]
# By the size of a float in bytes.
TOLERANCES = {1: 0.3, 2: 0.03, 4: 0.001, 8: 0.001}
SECONDS_FOR_ORACLE = 20
LEAST_PATIENCE = 5
JOURNAL_MARK = "onnxmend.probe journal "


@dataclass(frozen=True)
class Trial:
    """A model whose outputs may be untyped, and the inputs to run it on."""

    model: onnx.ModelProto
    samples: list[Inputs]
    # By how much values may differ, where rounding or chance decides them.
    slack: float = 0
    # If not, its outputs have types, and their values are not compared.
    needs_oracle: bool = True


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    message: str = ""
    has_hung: bool = False
    # Whether values were compared, and ONNX's numbers of the outputs' types.
    has_run: bool = False
    output_types: tuple[int, ...] = ()

    @property
    def works(self) -> bool:
        return self.verdict == "works"


class Journal:
    """The results so far, in a file that lets an interrupted run go on."""

    def __init__(self, path: Path, identity: str) -> None:
        self._results: dict[str, Result | None] = {}
        self._lock = threading.Lock()
        self.has_run = False
        lines = path.read_text(errors="replace").split("\n") if path.exists() else []
        if any(lines) and not lines[0].startswith(JOURNAL_MARK):
            raise ProbeError(f"'{path}' is no journal, and would be overwritten")
        identity = JOURNAL_MARK + identity
        # The last line is empty, or was cut off.
        kept = lines[1:-1] if lines[:1] == [identity] else []
        for key, fields in map(json.loads, kept):
            self._keep(key, fields and Result(**fields))
        path.write_text("".join(line + "\n" for line in [identity, *kept]))
        self._path = path

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    def __len__(self) -> int:
        return len(self._results)

    def __contains__(self, key: str) -> bool:
        return key in self._results

    def __getitem__(self, key: str) -> Result | None:
        return self._results[key]

    def __setitem__(self, key: str, result: Result | None) -> None:
        with self._lock, self._path.open("a") as file:
            self._keep(key, result)
            file.write(json.dumps([key, result and asdict(result)]) + "\n")

    def _keep(self, key: str, result: Result | None) -> None:
        self._results[key] = result
        self.has_run |= bool(result and result.has_run)


def difference(got: list[Any], wanted: list[Any], slack: float, tolerance: float) -> str:
    """Empty if the outputs agree."""
    if len(got) != len(wanted):
        return "another number of outputs"
    for a, b in zip(got, wanted, strict=True):
        if a.shape != b.shape:
            return "another shape"
        if a.dtype != b.dtype:
            return "another type"
        if slack == np.inf:
            continue
        if b.dtype.kind == "O":
            agrees = np.array_equal(a, b)
        else:
            is_float = "float" in b.dtype.name
            share = max(TOLERANCES[b.itemsize], tolerance) if is_float else 0
            agrees = np.allclose(a.astype(float), b.astype(float), share, share + slack, True)
        if not agrees:
            return "other values"
    return ""


def _key_of(trial: Trial) -> str:
    digest = hashlib.sha256(trial.model.SerializeToString())
    for inputs in trial.samples:
        for array in inputs.values():
            digest.update(onnx.numpy_helper.from_array(array).SerializeToString())
    return digest.hexdigest()[:24]


def _declare_outputs(model: onnx.ModelProto, outputs: list[list[Any]]) -> None:
    is_static = all(
        size.HasField("dim_value")
        for value in model.graph.input
        for size in value.type.tensor_type.shape.dim
    )
    inferred = onnx.shape_inference.infer_shapes(model).graph.output
    for value, known, array in zip(model.graph.output, inferred, outputs[0], strict=True):
        sizes = [size.dim_value or None for size in known.type.tensor_type.shape.dim]
        if sizes != list(array.shape) or not is_static:
            sizes = [None] * array.ndim
        dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, dtype, sizes))


class Bench:
    """One runtime beside the two oracles, for one thread."""

    def __init__(self, runtime: Runtime, journal: Journal, seconds: float, tolerance: float):
        self._runtime, self._journal = runtime, journal
        self._most_seconds, self._tolerance = seconds, tolerance
        self._slowest: float | None = None
        self._oracles = [Adapter(adapters.FOLDER / n) for n in ("_oracle.py", "reference.py")]
        self._folder = Path(tempfile.mkdtemp(prefix="onnxmend-probe-"))
        self._is_closed = False

    def close(self) -> None:
        """May come from another thread."""
        self._is_closed = True
        for runtime in (self._runtime, *self._oracles):
            runtime.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def ask(self, trial: Trial) -> Result | None:
        """None if no oracle runs the model, which then proves nothing."""
        key = _key_of(trial)
        if key not in self._journal:
            result = self._measure(trial)
            if self._is_closed:
                raise KeyboardInterrupt
            self._journal[key] = result
        return self._journal[key]

    def _measure(self, trial: Trial) -> Result | None:
        model = onnx.ModelProto()
        model.CopyFrom(trial.model)
        path = self._write(model, [])
        opinions = (
            oracle.attempt(path, trial.samples, SECONDS_FOR_ORACLE).outputs
            for oracle in self._oracles
        )
        wanted = next((o for o in opinions if o is not None), None) if trial.needs_oracle else []
        if wanted is None or any(len(o) != len(model.graph.output) for o in wanted):
            return None
        if wanted:
            _declare_outputs(model, wanted)
        types = tuple(value.type.tensor_type.elem_type for value in model.graph.output)

        started = time.monotonic()
        answer = self._runtime.attempt(
            self._write(model, trial.samples), trial.samples, self._patience()
        )
        if answer.refusal is not None:
            message = answer.refusal.replace(str(path), "the model")
            return Result("refused", message[-2000:], answer.has_hung, output_types=types)
        self._slowest = max(self._slowest or 0, time.monotonic() - started)
        if not answer.outputs or not wanted:
            return Result("works", output_types=types)
        fault = self._fault(answer.outputs, wanted, trial)
        # Where the oracles disagree, the standard is read in two ways.
        if fault and any(o and not self._fault(answer.outputs, o, trial) for o in opinions):
            fault = ""
        return Result("misread" if fault else "works", fault, has_run=True, output_types=types)

    def _fault(self, got: list[list[Any]], wanted: list[list[Any]], trial: Trial) -> str:
        pairs = zip(got, wanted, strict=True)
        return max((difference(a, b, trial.slack, self._tolerance) for a, b in pairs), default="")

    def _patience(self) -> float:
        if self._slowest is None:
            return self._most_seconds
        return min(self._most_seconds, max(LEAST_PATIENCE, 20 * self._slowest))

    def _write(self, model: onnx.ModelProto, samples: list[Inputs]) -> Path:
        """In ONNX's layout for tests, since a compiler may need the inputs' sizes."""
        case = self._folder / "case"
        shutil.rmtree(case, ignore_errors=True)
        case.mkdir()
        (case / "model.onnx").write_bytes(model.SerializeToString())
        for k, inputs in enumerate(samples):
            (case / f"test_data_set_{k}").mkdir()
            for i, (name, array) in enumerate(inputs.items()):
                data = onnx.numpy_helper.from_array(array, name).SerializeToString()
                (case / f"test_data_set_{k}" / f"input_{i}.pb").write_bytes(data)
        return case / "model.onnx"
