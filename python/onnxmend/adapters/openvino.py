"""OpenVINO on the CPU, in full precision."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Importing OpenVINO would also import its converter, which reports usage statistics.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

CORE = openvino.Core()
SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    "INFERENCE_NUM_THREADS": 1,
}


def load(path: Path) -> Callable[[dict[str, Any]], list[Any]]:
    compiled = CORE.compile_model(str(path), "CPU", SETTINGS)

    def run(inputs: dict[str, Any]) -> list[Any]:
        # It drops an input that nothing reads, and may rename one that passes to an output.
        feeds = {}
        for position, port in enumerate(compiled.inputs):
            names = [*port.get_names(), port.get_node().get_friendly_name()]
            name = next((name for name in names if name in inputs), list(inputs)[position])
            feeds[position] = inputs[name].copy()
        return list(compiled(feeds).to_tuple())

    return run
