"""Runs models in ONNX Runtime, and prints what it finds as JSON.

Usage: probe.py MODEL EXPECTED.npz    its nodes, and whether its outputs are right; the first model
                                      that is probed writes EXPECTED.npz
       probe.py --race MODEL...       for each heat, each model's latency
"""

import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

Array = np.ndarray[Any, Any]
# A race has at least, and at most, so many heats, and starts no further one after so many seconds.
FEWEST_HEATS, MOST_HEATS, SECONDS = 3, 12, 60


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
    noise = np.random.default_rng(0)
    # A speech model's noise is turned off, and its lengths and speed are plain.
    plain = {"scales": [0.0, 1.0, 0.0], "input_lengths": [free], "speed": [1.0]}
    values = plain.get(
        value.name, noise.integers(0, 2, shape) if is_integer else noise.random(shape)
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
    timed.run()
    if not stored.exists():
        np.savez(stored, *timed.outputs)
    return {"nodes": nodes, "right": all(map(agree, timed.outputs, np.load(stored).values()))}


def heat(models: list[Path]) -> list[float]:
    """Their best times. They run in turns, so that the machine's drift meets all."""
    # Two sessions of one model differ too, so each heat loads afresh, in another order.
    sessions = {model: Timed(model) for model in random.sample(models, len(models))}
    times: dict[Path, list[float]] = {model: [] for model in models}
    turns, spent = 0, 0.0
    while spent < (30 if turns < 4 else 3):
        for model, session in sessions.items():
            times[model].append(session.run())
        turns, spent = turns + 1, sum(map(sum, times.values()))
    return [min(own) for own in times.values()]


def race(models: list[Path]) -> list[list[float]]:
    random.seed(0)
    heats: list[list[float]] = []
    end = time.monotonic() + SECONDS
    while len(heats) < (MOST_HEATS if time.monotonic() < end else FEWEST_HEATS):
        heats.append(heat(models))
    return heats


def main() -> None:
    if sys.argv[1] == "--race":
        print(json.dumps(race([Path(name) for name in sys.argv[2:]])))
    else:
        print(json.dumps(probe(Path(sys.argv[1]), Path(sys.argv[2]))))


if __name__ == "__main__":
    main()
