"""Times the repair of detectors, and compares the results with the originals in ONNX Runtime.

Usage: detectors.py ONNXMEND FOLDER

FOLDER holds cases in ONNX's test layout, each with an optional case.json that lists `flags`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime as ort

Job = Callable[[], object]


def median_seconds(jobs: list[Job], repeats: int) -> list[float]:
    """Takes the jobs in turn, so that a change in the machine's load meets them all alike."""
    samples: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, times in zip(jobs, samples, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in samples]


def count_nodes(graph: onnx.GraphProto) -> int:
    subgraphs = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    return len(graph.node) + sum(map(count_nodes, subgraphs))


def inference(model: Path, case: Path) -> Job:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feeds = {
        value.name: onnx.numpy_helper.to_array(
            onnx.load_tensor(case / f"test_data_set_0/input_{i}.pb")
        )
        for i, value in enumerate(session.get_inputs())
    }
    return lambda: session.run(None, feeds)


def measure(command: str, case: Path, output: Path) -> str:
    source = case / "model.onnx"
    facts = json.loads((case / "case.json").read_text()) if (case / "case.json").exists() else {}

    def fix(target: str) -> Job:
        arguments = [
            command,
            "fix",
            source,
            "-o",
            output,
            "-q",
            "-t",
            target,
            *facts.get("flags", []),
        ]
        return lambda: subprocess.run(arguments)

    def load_in_python() -> object:
        return subprocess.run(
            [sys.executable, "-c", "import onnx, sys; onnx.load(sys.argv[1])", source]
        )

    peer, *ours = median_seconds([load_in_python, fix("tensorrt-8.6"), fix("onnxruntime")], 5)
    nodes = [count_nodes(onnx.load(path).graph) for path in (source, output)]
    latency = "does not load"
    if not facts.get("original_in_ort", "").startswith("refused"):
        before, after = median_seconds([inference(source, case), inference(output, case)], 40)
        latency = f"{after / before:.2f}"
    times = f"{max(ours):.3f} | {max(ours) / peer:.2f}"
    return f"| {case.name} | {times} | {nodes[0]} | {nodes[1]} | {latency} |"


def main() -> None:
    command, folder = sys.argv[1:]
    print("| Model | `fix`, s | against `onnx.load` | Nodes before | after | Latency ratio |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for model in sorted(Path(folder).glob("*/model.onnx")):
            print(measure(command, model.parent, Path(scratch) / "model.onnx"), flush=True)


if __name__ == "__main__":
    main()
