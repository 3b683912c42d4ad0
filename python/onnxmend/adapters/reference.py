"""ONNX's reference evaluator."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx.reference


def load(path: Path) -> Callable[[dict[str, Any]], list[Any]]:
    evaluator = onnx.reference.ReferenceEvaluator(onnx.load(path))
    return lambda inputs: list(evaluator.run(None, inputs))
