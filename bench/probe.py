"""Prints a model's node count, its latency in ONNX Runtime, and whether its outputs are right.

Usage: probe.py MODEL EXPECTED.npz    (the first model that is probed writes EXPECTED.npz)
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

Array = np.ndarray[Any, Any]


def count_nodes(graph: onnx.GraphProto) -> int:
    subgraphs = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    own = [node for node in graph.node if node.op_type != "Constant"]
    return len(own) + sum(map(count_nodes, subgraphs))


def make_input(value: ort.NodeArg) -> Array:
    is_integer = "int" in value.type
    free = 16 if is_integer else 320
    shape = [
        size if isinstance(size, int) else 1 if axis == 0 else free
        for axis, size in enumerate(value.shape)
    ]
    random = np.random.default_rng(0)
    # A speech model's noise is turned off, and its lengths and speed are plain.
    plain = {"scales": [0.0, 1.0, 0.0], "input_lengths": [free], "speed": [1.0]}
    values = plain.get(
        value.name, random.integers(0, 2, shape) if is_integer else random.random(shape)
    )
    return np.asarray(values, dtype=np.int64 if is_integer else np.float32)


def agree(actual: Array, expected: Array) -> bool:
    scale = float(np.abs(expected).max(initial=0))
    return actual.shape == expected.shape and np.allclose(
        actual, expected, rtol=1e-3, atol=1e-3 * scale
    )


def main() -> None:
    model, stored = map(Path, sys.argv[1:])
    nodes = count_nodes(onnx.load(model, load_external_data=False).graph)
    ort.set_seed(0)
    session = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    feeds = {value.name: make_input(value) for value in session.get_inputs()}
    outputs = session.run(None, feeds)
    times: list[float] = []
    while len(times) < 2 or sum(times) < 1:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    if not stored.exists():
        np.savez(stored, *outputs)
    right = all(map(agree, outputs, np.load(stored).values()))
    print(json.dumps({"nodes": nodes, "latency": min(times), "right": right}))


if __name__ == "__main__":
    main()
