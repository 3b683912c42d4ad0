"""Runs models in the `onnxruntime` package."""

import os
import threading
from collections.abc import Callable
from types import ModuleType

from ._core import Error
from ._tensors import Packed, pack_all, unpack

Session = Callable[[dict[str, Packed]], dict[str, list[Packed]]]
ONLY_FATAL_ERRORS = 4
USUAL_TIME_LIMIT = 300.0


def import_onnxruntime() -> ModuleType:
    try:
        import onnxruntime
    except ImportError as error:
        raise Error(f"verifying needs `pip install onnxruntime` ({error})") from error
    module: ModuleType = onnxruntime
    return module


def open_session(
    path: os.PathLike[str], optimizes: bool, seconds: float = USUAL_TIME_LIMIT
) -> Session:
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    if not optimizes:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = ONLY_FATAL_ERRORS
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = ort.InferenceSession(os.fspath(path), options, ["CPUExecutionProvider"])
    except ort.capi.onnxruntime_pybind11_state.NotImplemented as error:
        raise NotImplementedError(str(error)) from error
    # Or it would print a failure, and try again.
    session.disable_fallback()
    names = [output.name for output in session.get_outputs()]

    def run(inputs: dict[str, Packed]) -> dict[str, list[Packed]]:
        feeds = {name: unpack(tensor) for name, tensor in inputs.items()}
        how = ort.RunOptions()
        timer = threading.Timer(seconds, setattr, (how, "terminate", True))
        timer.start()
        try:
            results = session.run(names, feeds, how)
        except Exception as error:
            if how.terminate:
                raise TimeoutError(f"the runtime gave no answer in {seconds:g} s") from error
            raise
        finally:
            timer.cancel()
        return {name: pack_all(result) for name, result in zip(names, results, strict=True)}

    return run
