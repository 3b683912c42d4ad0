"""Writes tests/data/custom/FAMILY.json: custom nodes, with inputs and their library's outputs."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

DATA = Path(__file__).resolve().parents[2] / "tests" / "data" / "custom"
TYPES = {torch.float32: "float", torch.int32: "int32", torch.int64: "int64"}


def noise(*shape: int, spread: float = 1) -> Tensor:
    return (torch.randn(shape) * spread * 16).round() / 16


def distinct(*shape: int) -> Tensor:
    """Scores in (0, 1) without ties, whose order the libraries leave open."""
    count = torch.Size(shape).numel()
    return ((torch.randperm(count) + 1) * (1023 // (count + 1)) / 1024).reshape(shape)


def boxes(*shape: int, reach: int = 8, size: int = 14) -> Tensor:
    low = torch.randint(-4, 4 * reach, (*shape, 2)) / 4
    return torch.cat([low, low + torch.randint(1, 4 * size, (*shape, 2)) / 4], -1)


def rois(count: int, images: int, rows: Tensor | None = None) -> Tensor:
    image = torch.randint(images, (count, 1)).float()
    return torch.cat([image, boxes(count) if rows is None else rows], 1)


def pooled(run: int, channels: int = 2, rows: Callable[[int], Tensor] = boxes) -> list[Tensor]:
    """Features and rois, of which there are none in the last run."""
    images, count = [(1, 3), (2, 5), (1, 0)][run]
    return [noise(images, channels, 5 + run, 7 - run), rois(count, images, rows(count))]


def turned(count: int, degree: float) -> Tensor:
    return torch.cat([boxes(count).abs() + 0.25, noise(count, 1, spread=60 * degree)], 1)


def encode(tensor: Tensor) -> dict[str, Any]:
    data = [
        float(f"{x:.7g}") if x % 2**-10 else x if x % 1 else int(x)
        for x in tensor.flatten().tolist()
    ]
    return {"type": TYPES[tensor.dtype], "shape": list(tensor.shape), "data": data}


def literal(value: Any) -> str:
    return json.dumps(int(value) if isinstance(value, bool) else value)


class Family:
    def __init__(self, name: str) -> None:
        torch.manual_seed(0)
        self.path = DATA / f"{name}.json"
        self.cases: list[str] = []

    def add(
        self,
        operator: str,
        signature: str,
        make: Callable[[int], Sequence[Tensor]],
        oracle: Callable[..., Any],
        settings: dict[str, Any],
        as_inputs: bool = False,
        runs: int = 3,
    ) -> None:
        """`oracle` gets the tensors that `make` gives for a run, and then the settings."""
        recorded = []
        for run in range(runs):
            inputs = make(run)
            outputs = oracle(*(x.clone() for x in inputs), *settings.values())
            outputs = [outputs] if isinstance(outputs, Tensor) else list(outputs)
            recorded.append([[encode(x) for x in inputs], [encode(y) for y in outputs]])

        names = [parameter.split()[-1] for parameter in signature.split("; ")]
        results = [f"y{i}" for i in range(len(outputs))]
        declared = (
            f"{TYPES[y.dtype]}[{','.join('?' * y.dim())}] y{i}" for i, y in enumerate(outputs)
        )
        if as_inputs:
            names += settings
            items = [
                f"{'double' if isinstance(v, float) else 'int64'} {k} = {{{literal(v)}}}"
                for k, v in settings.items()
            ]
        else:
            items = [f"{k} = {literal(v)}" for k, v in settings.items()]
        listed = f"<{', '.join(items)}>" if items else ""
        node = f"{', '.join(results)} = {operator} {listed * (not as_inputs)} ({', '.join(names)})"
        graph = (
            f"g ({signature.replace(';', ',')}) => ({', '.join(declared)}) {listed * as_inputs} "
            f"{{ {node} }}"
        )
        self.cases.append(json.dumps({"graph": graph, "runs": recorded}, separators=(",", ":")))

    def save(self) -> None:
        self.path.write_text("[\n" + ",\n".join(self.cases) + "\n]\n")
