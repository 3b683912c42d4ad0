"""The names and free sizes of the graph's inputs and outputs."""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]
Tensors = Mapping[str, torch.Tensor]


def choose_names(kind: str, given: Sequence[str] | None, count: int) -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"{kind}_names takes a list of names, not a string")
    names = list(given or [])
    if len(names) > count:
        raise ValueError(f"there are {len(names)} {kind}_names for {count} {kind} tensors")
    return names + [f"{kind}_{index}" for index in range(len(names), count)]


def check_unique(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} inputs and outputs have the name {name!r}")


def name_axes(dynamic_axes: DynamicAxes, tensors: Tensors) -> dict[str, dict[int, str]]:
    """The exporter passes over a name or an axis that does not exist, and fixes the size."""
    named: dict[str, dict[int, str]] = {}
    for name, axes in dynamic_axes.items():
        if name not in tensors:
            raise ValueError(f"dynamic_axes names {name!r}; there are {', '.join(tensors)}")
        rank = tensors[name].dim()
        named[name] = {}
        for axis in axes:
            if not -rank <= axis < rank:
                raise ValueError(f"dynamic_axes has axis {axis} for {name!r}, of rank {rank}")
            size = axes[axis] if isinstance(axes, Mapping) else f"{name}_{axis % rank}"
            named[name][axis % rank] = size
    return named


def check_sample(
    label: str, sample: Tensors, traced: Tensors, axes: Mapping[str, Mapping[int, str]]
) -> None:
    for name, tensor in sample.items():
        like, free = traced[name], axes.get(name, {})
        fits = (tensor.dtype, tensor.dim()) == (like.dtype, like.dim()) and all(
            axis in free or size == like.shape[axis] for axis, size in enumerate(tensor.shape)
        )
        if not fits:
            shape = ", ".join(str(free.get(axis, size)) for axis, size in enumerate(like.shape))
            raise ValueError(
                f"{label} has {tensor.dtype} {list(tensor.shape)} for {name!r}, "
                f"which by args and dynamic_axes is {like.dtype} [{shape}]"
            )


def find_unvaried(samples: Sequence[Tensors], axes: Mapping[str, Mapping[int, str]]) -> list[str]:
    """The free sizes of inputs that are the same in every sample."""
    unvaried = [
        size
        for name in samples[0]
        for axis, size in axes.get(name, {}).items()
        if len({sample[name].shape[axis] for sample in samples}) == 1
    ]
    return list(dict.fromkeys(unvaried))
