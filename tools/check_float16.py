"""Repairs each case with --float16, and runs it with every 16-bit value really rounded.

Usage: check_float16.py ONNXMEND FOLDER...

A case is a folder in ONNX's test layout. Exits with 1 if one that ran no longer does, or if fewer
than 95% of those outside a folder "detectors" are within 2% of each output's peak.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

SHARE_OF_PEAK, LEAST_CLOSE = 0.02, 0.95


def round_each_half(graph: onnx.GraphProto) -> None:
    """ONNX Runtime passes floats from node to node, unless two real float16 nodes part them."""
    declared = (*graph.value_info, *graph.output)
    halves = {v.name for v in declared if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                round_each_half(attribute.g)
        for i, name in enumerate(node.output):
            if name in halves:
                node.output[i] = f"{name} unrounded"
                nodes.append(onnx.helper.make_node("Identity", [node.output[i]], [f"{name} half"]))
                nodes.append(onnx.helper.make_node("Identity", [f"{name} half"], [name]))
    copies = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)


def open_rounding(path: Path) -> Any:
    model = onnx.load(path)
    round_each_half(model.graph)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options)


def share_of_peak(got: Any, want: Any) -> float:
    """The largest error, as a share of the largest finite value."""
    if got.shape != want.shape or want.dtype.kind not in "fiub":
        return 0 if np.array_equal(got, want) else np.inf
    got, want = got.astype(float), want.astype(float)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    with np.errstate(all="ignore"):
        error = np.nan_to_num(np.abs(got - want)[~same], nan=np.inf).max(initial=0)
        return float(error and error / np.abs(want[np.isfinite(want)]).max(initial=0))


def read(folder: Path, kind: str) -> list[Any]:
    paths = sorted(folder.glob(f"{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def worst_error(case: Path, flags: list[str]) -> float | str:
    """Or why the result does not run."""
    settings = json.loads((case / "case.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "model.onnx")
        line = [sys.argv[1], "fix", case / "model.onnx", "-o", output, *settings.get("flags", [])]
        done = subprocess.run([*line, *flags], capture_output=True, text=True)
        if done.returncode:
            return f"exit {done.returncode}: {done.stderr or done.stdout[-300:]}"
        try:
            onnx.checker.check_model(output)
            errors = [0.0]
            sessions = ort.InferenceSession(output), open_rounding(output)
            for data in sorted(case.glob("test_data_set_*")):
                names = (value.name for value in sessions[0].get_inputs())
                feeds = dict(zip(names, read(data, "input"), strict=True))
                for session in sessions:
                    errors += map(share_of_peak, session.run(None, feeds), read(data, "output"))
        except Exception as error:
            return str(error)
    return max(errors)


def judge(case: Path) -> str:
    ort.set_default_logger_severity(4)
    error = worst_error(case, ["--float16"])
    if isinstance(error, float) and error <= SHARE_OF_PEAK:
        return "close"
    if isinstance(error, str) and isinstance(worst_error(case, []), str):
        return "never ran"
    print(f"{case.parent.name}/{case.name}: {error}\n", end="", flush=True)
    return (
        "broken" if isinstance(error, str) else "detector" if "detectors" in case.parts else "far"
    )


def main() -> int:
    cases = sorted(m.parent for folder in sys.argv[2:] for m in Path(folder).rglob("model.onnx"))
    with ProcessPoolExecutor(2) as pool:
        verdicts = dict(zip(cases, pool.map(judge, cases), strict=True))
    others = Counter(verdict for case, verdict in verdicts.items() if "detectors" not in case.parts)
    print(f"all: {dict(Counter(verdicts.values()))}; outside the detectors: {dict(others)}")
    is_close = others["close"] >= LEAST_CLOSE * (others["close"] + others["far"])
    return 0 if cases and is_close and "broken" not in verdicts.values() else 1


if __name__ == "__main__":
    sys.exit(main())
