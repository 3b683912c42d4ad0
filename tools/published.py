"""Repairs full-size models for TensorRT for RTX, builds each, and compares it in ONNX Runtime.

Usage, from the project's root: ./dev runtimes --published [NAME...]

The models are kept in build/published. Prints the manual's table, and exits with 1 if a model does
not build or its outputs are further from the original's than its kind allows.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from float16 import open_rounding
from published_models import MODELS

from onnxmend import adapters
from onnxmend.probe.runtimes import Adapter

FOLDER = Path("build/published")
SECONDS_PER_BUILD = 1200


def measure(command: str, name: str, builder: Adapter) -> bool:
    case = MODELS[name]
    source, output = FOLDER / name / "model.onnx", FOLDER / name / "mended.onnx"
    (data := source.parent / "test_data_set_0").mkdir(parents=True, exist_ok=True)
    if not source.exists():
        case.make(source)
    feeds = case.inputs()
    original = open_rounding(source)
    # The builder takes the inputs' sizes from these.
    for i, value in enumerate(original.get_inputs()):
        onnx.save_tensor(onnx.numpy_helper.from_array(feeds[value.name]), f"{data}/input_{i}.pb")

    start = time.perf_counter()
    line = [command, "fix", source, "-o", output, "-q", "--target", "tensorrt-rtx", *case.flags]
    status = subprocess.run(line).returncode
    seconds = time.perf_counter() - start
    mended = open_rounding(output)
    names = [value.name for value in original.get_outputs()]
    pairs = zip(original.run(names, feeds), mended.run(names, feeds), strict=True)
    error = max(float(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in pairs)
    refusal = builder.attempt(output, [], SECONDS_PER_BUILD).refusal
    built = "builds" if refusal is None else f"refused: {refusal[:300]}"
    print(f"| {name} | {' '.join(case.flags)} | {seconds:.2f} | {built} | {error:.0e} |", flush=True)
    return status == 0 and refusal is None and error <= case.norm_error


def main() -> int:
    ort.set_default_logger_severity(4)
    builder = Adapter(adapters.find("tensorrt-rtx"))
    print("| Model | Options | `fix`, s | TensorRT for RTX | Norm error |\n|---|---|---|---|---|")
    passed = [measure(sys.argv[1], name, builder) for name in sys.argv[2:] or MODELS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
