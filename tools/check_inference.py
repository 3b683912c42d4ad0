"""Compares inferred types and shapes with the stored outputs of ONNX's backend tests.

Usage: check_inference.py ONNXMEND

Each model loses its declared output types, and gets them back from `fix --passes annotate-shapes`.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

BACKEND_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data"
GRADES = ("fully known", "rank known", "less known", "contradicted")


def grade(inferred: onnx.TypeProto.Tensor, stored: onnx.TensorProto) -> str:
    sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in inferred.shape.dim]
    if inferred.elem_type not in (0, stored.data_type):
        return "contradicted"
    if not inferred.HasField("shape"):
        return "less known"
    if len(sizes) != len(stored.dims) or any(
        a not in (None, b) for a, b in zip(sizes, stored.dims, strict=True)
    ):
        return "contradicted"
    return "rank known" if None in sizes else "fully known"


def grade_case(command: str, case: Path) -> list[str]:
    model = onnx.load(case / "model.onnx")
    tensors = [
        i for i, output in enumerate(model.graph.output) if output.type.HasField("tensor_type")
    ]
    for output in model.graph.output:
        output.ClearField("type")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        onnx.save(model, path)
        done = subprocess.run(
            [command, "fix", path, "-o", path, "--passes", "annotate-shapes", "--quiet"]
        )
        if done.returncode not in (0, 1):
            raise RuntimeError(f"{case.name}: exit {done.returncode}")
        outputs = onnx.load(path).graph.output
    grades = [
        grade(
            outputs[i].type.tensor_type, onnx.load_tensor(case / f"test_data_set_0/output_{i}.pb")
        )
        for i in tensors
    ]
    for fault in {"contradicted", "less known"}.intersection(grades):
        print(f"{fault}: {case.name}")
    return grades


def main() -> int:
    cases = sorted(data.parent for data in BACKEND_TESTS.rglob("test_data_set_0"))
    with ThreadPoolExecutor(2) as pool:
        count = Counter(
            g for grades in pool.map(lambda c: grade_case(sys.argv[1], c), cases) for g in grades
        )
    shares = ", ".join(f"{count[g]} {g} ({count[g] / count.total():.1%})" for g in GRADES)
    print(f"{len(cases)} models, {count.total()} tensor outputs: {shares}")
    return 1 if count["contradicted"] else 0


if __name__ == "__main__":
    sys.exit(main())
