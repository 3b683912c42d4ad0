"""Shows how the time of `fix` grows from 20,000 to 200,000 nodes.

Usage: scaling.py ONNXMEND
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx

HEADER = """<ir_version: 8, opset_import: ["": 17, "org.pytorch.aten": 1]>
g (float[n, 4] v0) => (float[n, 4] y)
<int64[1] one = {1}, int64[1, 1] last = {1}, int64[1] four = {4}, float alpha = {0.25}> {
"""

# Each link leads from v{i} to v{j}.
LINKS = {
    "squeeze guards": """
        u{i} = Unsqueeze(v{i}, one) s{i} = Shape(u{i})
        d{i} = Gather(s{i}, one) c{i} = Equal(d{i}, one)
        r{i} = If(c{i}) <then_branch = t () => (float[] t{i}) {{ t{i} = Squeeze(u{i}, one) }},
                         else_branch = e () => (float[] e{i}) {{ e{i} = Identity(u{i}) }}>
        v{j} = Sin(r{i})""",
    "ScatterND shape computations": """
        s{i} = Shape(v{i}) t{i} = ScatterND(s{i}, last, four)
        r{i} = Reshape(v{i}, t{i}) v{j} = Sin(r{i})""",
    "ATen nodes": """
        v{j} = org.pytorch.aten.ATen <operator = "lerp"> (v{i}, v0, alpha)""",
    "uses of one value": """
        r{i} = Identity(v0) v{j} = Add(v{i}, r{i})""",
}


def write_chain(link: str, nodes: int, path: Path) -> None:
    count = nodes // link.count("} = ")
    body = "".join(link.format(i=i, j=i + 1) for i in range(count))
    onnx.save(onnx.parser.parse_model(f"{HEADER}{body} y = Neg(v{count}) }}"), path)


def processor_seconds(job: Callable[[], object]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    job()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    print("| Chain of | 20,000 nodes, s | 200,000 nodes, s | Growth |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.onnx"
        fix = [
            sys.argv[1],
            "fix",
            str(model),
            "-o",
            f"{scratch}/out.onnx",
            "-q",
            "-t",
            "tensorrt-8.6",
        ]
        for name, link in LINKS.items():
            times = []
            for nodes in (20_000, 200_000):
                write_chain(link, nodes, model)
                times.append(
                    min(
                        processor_seconds(lambda: subprocess.run(fix, check=True)) for _ in range(2)
                    )
                )
            print(
                f"| {name} | {times[0]:.2f} | {times[1]:.2f} | {times[1] / times[0]:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
