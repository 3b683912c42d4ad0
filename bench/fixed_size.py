"""Measures what --fixed-size costs on torchvision's detectors, at 800 by 1,333.

Usage: fixed_size.py ONNXMEND FOLDER

The two models are exported into FOLDER with seeded random weights, unless they are there; that
needs torch and torchvision. If tensorrt_rtx is installed, it also builds each result.
"""

import importlib.util
import json
import math
import os
import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

IMAGE = np.random.default_rng(0).random((3, 800, 1333), dtype=np.float32)
ADAPTER = Path(__file__).parents[1] / "python/onnxmend/adapters/tensorrt_rtx.py"
WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def export(path: Path) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    detection, plain = torchvision.models.detection, {"weights": None, "weights_backbone": None}
    if path.stem == "mask-rcnn-r50":
        model = detection.maskrcnn_resnet50_fpn(box_score_thresh=0.0, **plain)
        outputs = ["boxes", "labels", "scores", "masks"]
    else:
        model = detection.retinanet_resnet50_fpn(score_thresh=0.01, **plain)
        outputs = ["boxes", "scores", "labels"]
    for block in model.modules():
        # Otherwise untrained activations blow up, and no box survives.
        if isinstance(block, torchvision.models.resnet.Bottleneck):
            torch.nn.init.constant_(block.bn3.weight, 0.1)
    for parameter in model.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter) * (parameter.dim() == 1)
    axes = {name: {0: "detections"} for name in outputs} | {"image": {1: "height", 2: "width"}}
    torch.onnx.export(
        model.eval(),
        ([torch.rand(3, 320, 320)],),
        path,
        input_names=["image"],
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def work_of(path: Path) -> tuple[float, float]:
    """From a profiled run: the largest tensor in MB, and the multiply-adds of its layers in G."""
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path)
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options)
    session.run(None, {"image": IMAGE})
    trace = Path(session.end_profiling())
    events = [e["args"] for e in json.loads(trace.read_text()) if "output_size" in e["args"]]
    trace.unlink()
    products = 0
    for event in (e for e in events if e["op_name"] in WEIGHTED and e["output_type_shape"]):
        x, w = (next(iter(each.values())) for each in event["input_type_shape"][:2])
        y = next(iter(event["output_type_shape"][0].values()))
        cells = math.prod(x if event["op_name"] == "ConvTranspose" else y)
        products += cells * (math.prod(w[1:]) if "Conv" in event["op_name"] else x[-1])
    return max(int(event["output_size"]) for event in events) / 1e6, products / 1e9


def take_turns(paths: list[Path]) -> tuple[list[float], list[dict[str, Any]]]:
    sessions = [ort.InferenceSession(path) for path in paths]
    times: list[list[float]] = [[] for _ in paths]
    results: list[dict[str, Any]] = [{} for _ in paths]
    for _ in range(3):
        for i, session in enumerate(sessions):
            start = time.perf_counter()
            arrays = session.run(None, {"image": IMAGE})
            times[i].append(time.perf_counter() - start)
            results[i] = dict(zip((o.name for o in session.get_outputs()), arrays, strict=True))
    return [statistics.median(each) for each in times], results


def convert(command: str, source: Path, output: Path, target: str) -> str:
    line = [command, "fix", f"{source}", "-o", f"{output}", "-q", "--fixed-size", "-t", target]
    line += ["--input-shape", "image=3x800x1333", "--skip", "fuse-layers"]
    start = time.perf_counter()
    # Through `time`, since a child of this process would inherit its peak.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *line], capture_output=True, check=True)
    return f"{time.perf_counter() - start:.2f} s, {int(done.stderr.split()[-1]) / 1024:.0f} MB"


def measure(command: str, source: Path) -> None:
    output = source.with_suffix(".fixed.onnx")
    print(f"{source.stem}: fix takes {convert(command, source, output, 'onnxruntime')}")
    seconds, (before, after) = take_turns([source, output])
    for path, taken in zip((source, output), seconds, strict=True):
        nodes = sum(n.op_type != "Constant" for n in all_nodes(onnx.load(path).graph))
        largest, products = work_of(path)
        print(f"  {nodes} nodes, {largest:.0f} MB at most, {products:.0f} G, {taken:.2f} s")
    assert len(before["boxes"]) > 0, "nothing was detected, so nothing can be compared"
    for name, expected in before.items():
        cut = after[name][tuple(map(slice, after[f"{name}_shape"]))]
        np.testing.assert_allclose(cut, expected, rtol=1e-3, atol=1e-4, err_msg=name)
    print(f"  {seconds[1] / seconds[0]:.2f} times the time; the same {len(before['boxes'])} boxes")
    if importlib.util.find_spec("tensorrt_rtx"):
        taken_by_fix = convert(command, source, output, "tensorrt-rtx")
        runpy.run_path(os.fspath(ADAPTER))["load"](output)
        print(f"  builds in TensorRT for RTX; fix takes {taken_by_fix}")


def main() -> None:
    command, folder = sys.argv[1], Path(sys.argv[2])
    ort.set_default_logger_severity(3)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("mask-rcnn-r50", "retinanet-r50"):
        if not (source := folder / f"{name}.onnx").exists():
            export(source)
        measure(command, source)


if __name__ == "__main__":
    main()
