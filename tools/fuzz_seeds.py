"""Fills a folder with small models for the fuzzer to start from.

Usage: fuzz_seeds.py OUT [FOLDER...]    (the examples and ONNX's backend tests are always taken)
"""

import hashlib
import sys
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

ROOT = Path(__file__).resolve().parent.parent
BACKEND_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data"
LARGEST = 8192


def kind_of(model: onnx.ModelProto) -> frozenset[tuple[str, bytes]]:
    """One model of a kind is enough: the mutator makes the others."""
    return frozenset(
        (node.op_type, next((a.s for a in node.attribute if a.name == "operator"), b""))
        for node in model.graph.node
    )


def main() -> None:
    out, *folders = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    seen = set()
    for folder in [*folders, ROOT / "examples", BACKEND_TESTS]:
        for path in sorted([*folder.rglob("*.onnx"), *folder.rglob("model.onnxtxt")]):
            if path.stat().st_size > LARGEST or "_expanded" in path.parent.name:
                continue
            try:
                model = onnx.load(path, load_external_data=False)
            except DecodeError:
                continue
            if (kind := kind_of(model)) not in seen:
                seen.add(kind)
                data = model.SerializeToString()
                (out / hashlib.sha1(data).hexdigest()).write_bytes(data)
    print(f"{len(seen)} seeds in {out}")


if __name__ == "__main__":
    main()
