"""OpenCV's `dnn` module on the CPU."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx

cv2.setNumThreads(1)


def load(path: Path) -> Callable[[dict[str, Any]], list[Any]]:
    net = cv2.dnn.readNetFromONNX(str(path))
    # It only logs a model that it cannot load, and says why at the first use.
    if net.empty():
        net.setInput(np.zeros(1, np.float32))
    outputs = [value.name for value in onnx.load(path, load_external_data=False).graph.output]

    def run(inputs: dict[str, Any]) -> list[Any]:
        for name, array in inputs.items():
            # Or the last of three axes would count as an image's channels.
            net.setInput(cv2.Mat(array.copy(), wrap_channels=False), name)
        return [np.array(output) for output in net.forward(outputs)]

    return run
