"""Calls of ATen operators with PyTorch's results, kept so that checking needs no PyTorch."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


@dataclass
class Sample:
    operator: str
    overload: str
    # In schema order: arrays, numbers, strings, None, and lists of those.
    arguments: dict[str, Any]
    results: list[Array | None]
    # The results are the items of one list.
    is_list: bool
    # False for random and uninitialized results, which have only a type and a shape.
    has_values: bool

    def __str__(self) -> str:
        listed = ", ".join(f"{name}={_brief(value)}" for name, value in self.arguments.items())
        return f"{self.operator}({listed})"


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(_brief, value)) + "]"
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else repr(value)


def save(folder: Path, operator: str, samples: list[Sample]) -> None:
    (folder / f"{operator}.pickle").write_bytes(pickle.dumps(samples))


def load(folder: Path, operator: str) -> list[Sample]:
    path = folder / f"{operator}.pickle"
    return pickle.loads(path.read_bytes()) if path.exists() else []
