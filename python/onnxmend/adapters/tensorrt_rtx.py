"""TensorRT for RTX. It builds an engine without a GPU, and the engine is not run."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorrt_rtx as trt

GUESSED_SIZE = 64


class Complaints(trt.ILogger):  # type: ignore[misc,unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(message)


COMPLAINTS = Complaints()
BUILDER = trt.Builder(COMPLAINTS)


def samples_of(folder: Path, position: int, tensor: Any) -> list[Any]:
    """What the input holds in the test data beside the model, or else a guess."""
    files = sorted(folder.glob(f"test_data_set_*/input_{position}.pb"))
    guess = [n if n >= 0 else GUESSED_SIZE if axis else 1 for axis, n in enumerate(tensor.shape)]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(f)) for f in files] or [np.ones(guess)]


def load(path: Path) -> None:
    COMPLAINTS.errors.clear()
    network = BUILDER.create_network(0)
    parser = trt.OnnxParser(network, COMPLAINTS)
    if not parser.parse_from_file(str(path)):
        coded = [error for error in COMPLAINTS.errors if "Error Code" in error]
        own = [parser.get_error(i).desc() for i in range(parser.num_errors)]
        own = ["the parser does not support it" if text == "false" else text for text in own]
        raise RuntimeError(next(iter(coded + own + COMPLAINTS.errors), "the parser gave no reason"))

    tensors = [network.get_input(i) for i in range(network.num_inputs)]
    samples = [samples_of(Path(path).parent, i, tensor) for i, tensor in enumerate(tensors)]
    usual = max(
        range(min(map(len, samples), default=1)),
        key=lambda k: (all(s[k].size for s in samples), sum(s[k].size for s in samples)),
    )
    profile = BUILDER.create_optimization_profile()
    for tensor, arrays in zip(tensors, samples, strict=True):
        if tensor.is_shape_tensor or -1 in tensor.shape:
            rows = np.array([a.ravel() if tensor.is_shape_tensor else a.shape for a in arrays], int)
            state = profile.set_shape_input if tensor.is_shape_tensor else profile.set_shape
            state(tensor.name, rows.min(0).tolist(), rows[usual].tolist(), rows.max(0).tolist())
    config = BUILDER.create_builder_config()
    config.add_optimization_profile(profile)
    if BUILDER.build_serialized_network(network, config) is None:
        raise RuntimeError(next(iter(COMPLAINTS.errors), "the builder gave no reason"))
