"""Runs `fix` on damaged copies of models, and fails on a signal, a hang or a bad exit status.

Half of the copies have damaged bytes and half a damaged graph. Copy number N is the same on every
run with the same seed and folder.
"""

import argparse
import os
import random
import signal
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

MEMORY_KIB = 4 << 20
SECONDS = 10
ACCEPTED = {"exit 0", "exit 1", "exit 2"}
TARGETS = ["onnxruntime", "tensorrt", "tensorrt-8.6", "openvino"]
NUMBERS = [-2, -1, 0, 0, 1, 2, 3, 5, 65536, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 1e30, float("inf"), float("nan")]
OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas()})


def damage_bytes(data: bytes, rng: random.Random) -> bytes:
    damaged = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, length = rng.randrange(len(damaged) + 1), rng.randint(1, 32)
        match rng.randrange(8):
            case 0:
                del damaged[at:]
            case 1:
                del damaged[at : at + length]
            case 2:
                damaged[at:at] = rng.randbytes(length)
            case 3:
                damaged[at : at + length] = rng.choice([b"\0", b"\xff"]) * length
            case _:
                damaged[at : at + 1] = rng.randbytes(1)
    return bytes(damaged)


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def damage_tensor(tensor: onnx.TensorProto, rng: random.Random) -> None:
    if tensor.data_type == tensor.INT64 and len(tensor.raw_data) >= 8 and rng.random() < 0.8:
        raw = bytearray(tensor.raw_data)
        struct.pack_into("<q", raw, 8 * rng.randrange(len(raw) // 8), rng.choice(NUMBERS))
        tensor.raw_data = bytes(raw)
    elif tensor.data_type == tensor.FLOAT and len(tensor.raw_data) >= 4 and rng.random() < 0.7:
        tensor.raw_data = struct.pack("<f", rng.choice(FLOATS)) + tensor.raw_data[4:]
    elif rng.random() < 0.7:
        tensor.dims.append(rng.choice([1, 1, rng.choice(NUMBERS)]))
    else:
        tensor.data_type = rng.randrange(28)


def damage_attribute(attribute: onnx.AttributeProto, rng: random.Random) -> None:
    if rng.random() < 0.1:
        attribute.type = rng.choice(onnx.AttributeProto.AttributeType.values())
    elif attribute.HasField("t"):
        damage_tensor(attribute.t, rng)
    elif attribute.ints and rng.random() < 0.3:
        del attribute.ints[-1]
    elif attribute.ints:
        attribute.ints[rng.randrange(len(attribute.ints))] = rng.choice(NUMBERS)
    elif attribute.HasField("f"):
        attribute.f = rng.choice(FLOATS)
    elif attribute.HasField("s"):
        attribute.s = rng.choice([b"", b"\x1b[2J\xff", attribute.s[1:]])
    else:
        attribute.i = rng.choice(NUMBERS)


def damage_graph(model: onnx.ModelProto, rng: random.Random) -> None:
    places = [(graph, i) for graph in graphs_in(model.graph) for i in range(len(graph.node))]
    if not places:
        return
    graph, position = rng.choice(places)
    node = graph.node[position]
    names = [name for earlier in graph.node[:position] for name in earlier.output]
    names += ["", *(value.name for value in graph.input), *(w.name for w in graph.initializer)]
    inputs = [value.type.tensor_type for value in model.graph.input]
    match rng.randrange(14):
        case 0:
            node.op_type = rng.choice(OPERATORS)
        case 1:
            node.input.append(rng.choice(names))
        case 2 if node.input:
            del node.input[rng.randrange(len(node.input))]
        case 3 | 4 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice(names)
        case 5:
            node.output.append(rng.choice([*names, "extra"]))
        case 6 if model.opset_import:
            rng.choice(model.opset_import).version = rng.choice([*range(1, 27), *NUMBERS])
        case 7 if inputs:
            rng.choice(inputs).elem_type = rng.randrange(28)
        case 8 | 9 if inputs:
            dims = rng.choice(inputs).shape.dim
            dim = rng.choice(dims) if dims and rng.random() < 0.8 else dims.add()
            dim.dim_value = rng.choice(NUMBERS)
        case 10 if graph.initializer:
            damage_tensor(rng.choice(graph.initializer), rng)
        case _ if attributes := [a for each in graph.node for a in each.attribute]:
            damage_attribute(rng.choice(attributes), rng)
        case _:
            del graph.node[position]


def damaged_copy(data: bytes, rng: random.Random) -> bytes:
    if rng.random() < 0.5:
        return damage_bytes(data, rng)
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        return damage_bytes(data, rng)
    for _ in range(rng.randint(1, 4)):
        damage_graph(model, rng)
    return bytes(model.SerializeToString())


def run_fix(command: Path, data: bytes, target: str) -> str:
    """Returns "exit N", "signal N" or "hang"."""
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "in.onnx"
        model.write_bytes(data)
        # The limit is on processor time, so that a busy machine gives no false alarm.
        limited = f'ulimit -v {MEMORY_KIB}; ulimit -t {SECONDS}; ulimit -c 0; exec "$@"'
        fix = [command, "fix", model, "-o", model.with_name("out.onnx"), "--target", target]
        try:
            done = subprocess.run(
                ["sh", "-c", limited, "sh", *map(str, fix)],
                capture_output=True,
                timeout=30 * SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "hang"
    if done.returncode < 0:
        return "hang" if done.returncode == -signal.SIGKILL else f"signal {-done.returncode}"
    return f"exit {done.returncode}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="onnxmend, built without sanitizers")
    parser.add_argument("folder", type=Path, help="searched for *.onnx")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, default=Path("build/damaged"), help="for failures")
    arguments = parser.parse_args()
    models = sorted(arguments.folder.rglob("*.onnx"))
    if not models:
        parser.error(f"there is no model in {arguments.folder}")

    def attempt(number: int) -> str:
        rng = random.Random(f"{arguments.seed}/{number}")
        source, target = rng.choice(models), rng.choice(TARGETS)
        data = damaged_copy(source.read_bytes(), rng)
        outcome = run_fix(arguments.command, data, target)
        if outcome not in ACCEPTED:
            arguments.keep.mkdir(parents=True, exist_ok=True)
            kept = arguments.keep / f"{arguments.seed}-{number}.onnx"
            kept.write_bytes(data)
            print(f"{outcome}: {kept} --target {target}, from {source}", flush=True)
        return outcome

    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = Counter(pool.map(attempt, range(arguments.count)))
    print(", ".join(f"{outcome}: {count}" for outcome, count in sorted(outcomes.items())))
    return 0 if outcomes.keys() <= ACCEPTED else 1


if __name__ == "__main__":
    sys.exit(main())
