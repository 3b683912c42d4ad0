"""ONNX Runtime on the CPU, with its optimizer on as in a default session."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime

ONLY_FATAL_ERRORS = 4


def load(path: Path, optimizes: bool = True) -> Callable[[dict[str, Any]], list[Any]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = ONLY_FATAL_ERRORS
    options.intra_op_num_threads = 1
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    session.disable_fallback()
    return lambda inputs: list(session.run(None, inputs))
