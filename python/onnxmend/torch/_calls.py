"""A model's nested arguments and results, as the flat lists of tensors that ONNX has."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, MutableMapping):
        mapping = copy.copy(value)
        for key, item in value.items():
            mapping[key] = _map_leaves(item, change)
        return mapping
    if isinstance(value, list | tuple):
        items = [_map_leaves(item, change) for item in value]
        kind: Any = type(value)
        return kind(*items) if hasattr(value, "_fields") else kind(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(record, field.name, _map_leaves(getattr(value, field.name), change))
        return record
    return change(value)


def _leaves(value: Any, path: str) -> dict[str, Any]:
    """By their paths, such as `args[0]['image']`, in the order of `_map_leaves`."""
    if isinstance(value, MutableMapping):
        parts = {f"[{key!r}]": item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        parts = {f"[{index}]": item for index, item in enumerate(value)}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {f".{f.name}": getattr(value, f.name) for f in dataclasses.fields(value)}
    else:
        return {path: value}
    return {k: v for step, part in parts.items() for k, v in _leaves(part, path + step).items()}


@dataclass(frozen=True)
class Call:
    """Its tensors are the graph's inputs. All else is fixed at the export."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @staticmethod
    def of(args: Any, kwargs: Mapping[str, Any] | None = None) -> Call:
        return Call(args if type(args) is tuple else (args,), dict(kwargs or {}))

    def tensors(self) -> dict[str, torch.Tensor]:
        leaves = _leaves(self.args, "args") | _leaves(self.kwargs, "kwargs")
        return {path: leaf for path, leaf in leaves.items() if isinstance(leaf, torch.Tensor)}

    def copy_tensors(self) -> tuple[torch.Tensor, ...]:
        return tuple(tensor.detach().clone() for tensor in self.tensors().values())

    def nudged(self) -> Call:
        """With other floats. Whole numbers stay, since they may be indices or sizes."""

        def nudge(leaf: Any) -> Any:
            if not (isinstance(leaf, torch.Tensor) and leaf.is_floating_point()):
                return leaf
            return torch.where(leaf == leaf.float().round(), leaf, leaf * 0.9).detach()

        return Call(*_map_leaves((self.args, self.kwargs), nudge))

    def run(self, model: torch.nn.Module, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Calls the model with `tensors` in the places of its own."""
        supply = iter(tensors)
        args, kwargs = _map_leaves(
            (self.args, self.kwargs),
            lambda leaf: next(supply) if isinstance(leaf, torch.Tensor) else leaf,
        )
        results = _leaves(model(*args, **kwargs), "result")
        return [_as_output(path, leaf) for path, leaf in results.items() if leaf is not None]


def _as_output(path: str, leaf: object) -> torch.Tensor:
    # A size is a tensor in a trace, and a number outside of one.
    if isinstance(leaf, torch.Tensor | int | float):
        return leaf if isinstance(leaf, torch.Tensor) else torch.tensor(leaf)
    raise TypeError(
        f"the model's {path} is a {type(leaf).__name__}; it must return tensors, "
        "which may be in tuples, lists, dicts and dataclasses"
    )


class FlatModel(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, call: Call) -> None:
        super().__init__()
        self.model = model
        self.call = call
        self.training = False

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.call.run(self.model, tensors))
