"""Runs an adapter in a process of its own, for the prober and for `verify --runtime`.

    python _serve.py ADAPTER.py

Standard input is a socket. A message is the length of a JSON object as eight bytes, the object, and
then the bytes of the tensors that it lists under "tensors". The server speaks first, when it has
read the adapter, and then answers each of these:

    {"load": PATH}        with {"runs": false if the runtime only builds}
    {"tensors": INPUTS}   with {"tensors": OUTPUTS}, each named by its position

Any answer may be {"error": TEXT} instead. This file needs nothing but NumPy.
"""

import importlib.util
import json
import socket
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

Named = list[tuple[str, Any]]


def send(channel: socket.socket, head: dict[str, Any], tensors: Iterable[tuple[str, Any]]) -> None:
    listed, payload = [], []
    for name, array in tensors:
        entry = {"name": name, "shape": array.shape, "type": array.dtype.name}
        if array.dtype.kind in "OSU":
            texts = [x.decode() if isinstance(x, bytes) else str(x) for x in array.ravel()]
            listed.append(entry | {"type": "string", "strings": texts})
        else:
            listed.append(entry | {"size": array.nbytes})
            payload.append(array.tobytes())
    text = json.dumps(head | {"tensors": listed}).encode()
    channel.sendall(b"".join([len(text).to_bytes(8, "little"), text, *payload]))


def take(channel: socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (piece := channel.recv(min(size - len(data), 1 << 20))):
            raise EOFError
        data += piece
    return data


def receive(channel: socket.socket) -> tuple[dict[str, Any], Named]:
    head = json.loads(take(channel, int.from_bytes(take(channel, 8), "little")))
    tensors = []
    for entry in head.pop("tensors", []):
        if entry["type"] == "string":
            array = np.array(entry["strings"], object)
        else:
            if entry["type"] not in np.sctypeDict:
                importlib.import_module("ml_dtypes")
            array = np.frombuffer(take(channel, entry["size"]), entry["type"])
        tensors.append((entry["name"], array.reshape(entry["shape"])))
    return head, tensors


def read_adapter(path: Path) -> Any:
    # Last, since an adapter is often named after the package that it imports.
    sys.path[:] = [*sys.path[1:], str(path.parent)]
    loader = importlib.machinery.SourceFileLoader("onnxmend_adapter", str(path))
    spec = importlib.machinery.ModuleSpec(loader.name, loader, origin=str(path))
    spec.has_location = True
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    if not callable(getattr(module, "load", None)):
        raise TypeError("it does not define `load(path)`")
    return module.load


def flattened(outputs: Any) -> Named:
    if not isinstance(outputs, list | tuple):
        raise TypeError(f"the adapter gave a {type(outputs).__name__}, not a list of outputs")
    items = [output if isinstance(output, list) else [output] for output in outputs]
    return [(str(i), np.asarray(item)) for i, output in enumerate(items) for item in output]


def describe(error: BaseException) -> dict[str, Any]:
    is_plain = type(error) in (RuntimeError, Exception) or "." in repr(type(error))
    return {"error": str(error) if is_plain and str(error) else f"{type(error).__name__}: {error}"}


def serve(adapter: Path) -> None:
    channel = socket.socket(fileno=0)
    sys.dont_write_bytecode = True
    try:
        load = read_adapter(adapter)
    except (Exception, SystemExit) as error:
        return send(channel, describe(error), [])
    send(channel, {}, [])
    run: Any = None
    while True:
        try:
            head, tensors = receive(channel)
        except EOFError:
            return
        try:
            if "load" in head:
                run = None
                run = load(Path(head["load"]))
                send(channel, {"runs": run is not None}, [])
            else:
                send(channel, {}, flattened(run(dict(tensors))))
        except (Exception, SystemExit) as error:
            send(channel, describe(error), [])


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
