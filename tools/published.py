"""Repairs full-size models for TensorRT for RTX, builds each, and compares it in ONNX Runtime.

Usage, from the project's root: ./dev runtimes --published [NAME...]

The models are kept in build/published. Prints the manual's table, and exits with 1 if a model does
not build, or if its outputs are further from the original's than its kind allows and than twice
what ONNX Runtime's own optimizer does to them.
"""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from check_float16 import open_rounding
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

    start = time.perf_counter()
    line = [command, "fix", source, "-o", output, "-q", "--target", "tensorrt-rtx", *case.flags]
    status = subprocess.run(list(map(str, line))).returncode
    seconds = time.perf_counter() - start
    mended = open_rounding(output)
    names = [value.name for value in original.get_outputs()]
    left = {value.name: feeds[value.name] for value in mended.get_inputs()}
    # The builder takes the inputs' sizes from these.
    for i, array in enumerate(left.values()):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), f"{data}/input_{i}.pb")
    expected = original.run(names, feeds)

    def error_of(arrays: list[Any]) -> float:
        pairs = zip(expected, arrays, strict=True)
        return max(float(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in pairs)

    error = error_of(mended.run(names, left))
    own_error = error_of(ort.InferenceSession(source).run(names, feeds))
    refusal = builder.attempt(output, [], SECONDS_PER_BUILD).refusal
    built = "builds" if refusal is None else f"refused: {refusal[:300]}"
    flags = f"`{' '.join(case.flags)}`" if case.flags else ""
    print(
        f"| {name} | {flags} | {seconds:.2f} | {built} | {error:.1g} | {own_error:.1g} |",
        flush=True,
    )
    return status == 0 and refusal is None and error <= max(case.norm_error, 2 * own_error)


def main() -> int:
    ort.set_default_logger_severity(4)
    builder = Adapter(adapters.find("tensorrt-rtx"))
    print("| Model | Options | `fix`, s | TensorRT for RTX | Norm error | The optimizer's |")
    print("|---" * 6 + "|")
    passed = [measure(sys.argv[1], name, builder) for name in sys.argv[2:] or MODELS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
