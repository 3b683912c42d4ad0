"""Prints a model's node count, its latency in ONNX Runtime, and whether its outputs are right.

Usage: probe.py MODEL EXPECTED.npz    (the first model that is probed writes EXPECTED.npz)
       probe.py --race MODEL RIVAL    (prints the least, median and greatest ratio of latencies)
"""

import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

Array = np.ndarray[Any, Any]
HEATS = 6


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


class Timed:
    """On one thread, so that sessions do not compete."""

    def __init__(self, model: Path) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.feeds = {value.name: make_input(value) for value in self.session.get_inputs()}
        self.outputs: list[Array] = []

    def run(self) -> float:
        start = time.process_time()
        self.outputs = self.session.run(None, self.feeds)
        return time.process_time() - start


def probe(model: Path, stored: Path) -> dict[str, float]:
    nodes = count_nodes(onnx.load(model, load_external_data=False).graph)
    ort.set_seed(0)
    timed = Timed(model)
    times = [timed.run()]
    outputs = timed.outputs
    while len(times) < 3 or sum(times) < 1:
        times.append(timed.run())
    if not stored.exists():
        np.savez(stored, *outputs)
    right = all(map(agree, outputs, np.load(stored).values()))
    return {"nodes": nodes, "latency": min(times), "right": right}


def heat(first: Path, second: Path) -> float:
    """The ratio of their best times. They run in turns, so that the machine's drift meets both."""
    times: dict[Timed, list[float]] = {Timed(first): [], Timed(second): []}
    for turn, timed in enumerate(itertools.cycle(times)):
        times[timed].append(timed.run())
        if turn >= 5 and sum(times[timed]) > 1:
            break
    first_best, second_best = map(min, times.values())
    return first_best / second_best


def race(model: Path, rival: Path) -> list[float]:
    """Two sessions of one model differ too, so each heat loads afresh, in the other order."""
    ratios = [heat(model, rival) if i % 2 else 1 / heat(rival, model) for i in range(HEATS)]
    return [min(ratios), float(np.median(ratios)), max(ratios)]


def main() -> None:
    first, second = map(Path, sys.argv[-2:])
    print(json.dumps(race(first, second) if sys.argv[1] == "--race" else probe(first, second)))


if __name__ == "__main__":
    main()
