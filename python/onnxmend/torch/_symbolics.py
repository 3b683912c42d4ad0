"""Decides for each traced operator who translates it: the exporter, or onnxmend afterwards."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from ._index_put import index_put, without_traced_sizes
from ._nodes import Context, Symbolic, constant, forget_sizes, items, keep, rank
from ._version import exporter_module

Condition = Callable[[list[torch.Value]], bool]


def _always(inputs: list[torch.Value]) -> bool:
    return True


def _is_set(*positions: int) -> Condition:
    """Whether one of these arguments may be other than None or False."""
    return lambda inputs: any(constant(inputs[i]) != 0 for i in positions if i < len(inputs))


def _has_several_indices(inputs: list[torch.Value]) -> bool:
    return sum(not index.node().mustBeNone() for index in items(inputs[1])) > 1


# Where the exporter raises nothing, and writes a graph that computes something else.
MISTRANSLATED: dict[str, Condition] = {
    # With ceil_mode, PyTorch drops a last window that starts in the padding.
    **{f"aten::max_pool{n}d{s}": _is_set(5) for n in "123" for s in ("", "_with_indices")},
    # The same, and the divisors: that of an overhanging window, and divisor_override.
    **{f"aten::avg_pool{n}d": _is_set(4, 6) for n in "123"},
    # It flattens the indices into one, which is wrong for negative ones.
    "aten::index": _has_several_indices,
    # It counts a repeated index once.
    "aten::index_add": _always,
    # GridSample takes only images before opset 20.
    "aten::grid_sampler": lambda inputs: rank(inputs[0]) != 4,
    # `aligned` is lost, in one direction or the other.
    "torchvision::roi_align": _always,
}


def _is_stock(symbolic: Symbolic) -> bool:
    return (getattr(symbolic, "__module__", "") or "").split(".")[0] in ("torch", "torchvision")


@dataclass(frozen=True)
class _Translator:
    """Stands in for the registry's group of functions for one operator."""

    name: str
    registered: Any

    def get(self, opset: int) -> Symbolic:
        stock = self.registered.get(opset) if self.registered else None
        if stock is not None and not _is_stock(stock):
            return stock  # type: ignore[no-any-return]

        def translate(g: Context, *inputs: torch.Value, **attributes: Any) -> Any:
            results = self._try(stock, g, list(inputs), attributes) if stock else None
            if results is None:
                results = keep(g, self.name, inputs, attributes)
            forget_sizes(g, results)
            return results

        return translate

    def _try(
        self, stock: Symbolic, g: Context, inputs: list[torch.Value], attributes: dict[str, Any]
    ) -> Any:
        if self.name == "aten::index_put":
            return index_put(g, stock, *inputs)
        if self.name == "aten::expand_as":
            inputs = [without_traced_sizes(inputs[0]), *inputs[1:]]
        if self.name in MISTRANSLATED and MISTRANSLATED[self.name](inputs):
            return None
        try:
            return stock(g, *inputs, **attributes)
        except Exception:
            # They give up with errors of every type. The nodes made so far are dead code.
            return None


class _Registry:
    """A view of the exporter's registry, which itself stays as it is."""

    def __init__(self, registry: Any) -> None:
        self._registry = registry

    def __getattr__(self, name: str) -> Any:
        return getattr(self._registry, name)

    def get_function_group(self, name: str) -> Any:
        group = self._registry.get_function_group(name)
        is_structure = name.startswith(("prim::", "onnx::"))
        return group if is_structure else _Translator(name, group)


@contextmanager
def keeping_operators() -> Iterator[None]:
    """Makes the exporter write an operator as it is, where it would fail or be wrong.

    Its own ATen fallback does not serve: that misses most failures, and drops operands.
    """
    registration: Any = exporter_module("registration", "_internal.registration")
    registry = registration.registry
    registration.registry = _Registry(registry)
    try:
        yield
    finally:
        registration.registry = registry
