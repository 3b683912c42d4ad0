"""Writes through an index, which the exporter rearranges before any symbolic function sees them.

For `x[a:b, 0, i] = v` it has made one index_put on all of `x`: the slice has become a range, the 0
a vector of one, and each index has been viewed as [-1, 1, ...] to get an axis of its own. Its
translation then reshapes `v` where PyTorch broadcasts it, misreads masks, and counts a repeated
index once when it accumulates. So the operands are put back into PyTorch's terms and kept.
"""

from dataclasses import dataclass
from typing import Any

import torch

from .._core import Error
from ._nodes import Context, Symbolic, items, keep, rank


@dataclass(frozen=True)
class _Index:
    value: torch.Value
    origin: torch.Value
    """In the traced graph, before the exporter's view."""
    view_rank: int | None

    @property
    def is_traced(self) -> bool:
        return not _is_made_by_exporter(self.origin)

    @property
    def is_number(self) -> bool:
        return not self.is_traced and self.origin.node().kind() == "aten::unsqueeze"

    @property
    def is_mask(self) -> bool:
        return self.is_traced and self.origin.type().scalarType() in ("Bool", "Byte")


def _is_made_by_exporter(value: torch.Value) -> bool:
    """The tracer gives each tensor its type, and the exporter's passes do not."""
    return isinstance(value.type(), torch.TensorType) and value.type().scalarType() is None


def _read_index(value: torch.Value, traced: torch.Value) -> _Index:
    node = traced.node()
    if _is_made_by_exporter(traced) and node.kind() == "aten::view":
        shape = node.inputsAt(1).toIValue()
        if shape is not None:
            return _Index(value, node.inputsAt(0), len(shape))
    return _Index(value, traced, None)


def _integers(g: Context, values: list[int]) -> torch.Value:
    return g.op("Constant", value_t=torch.tensor(values))


def _positions(g: Context, index: _Index) -> torch.Value:
    """A mask that has been viewed would span more axes than it did."""
    if not index.is_mask or index.view_rank is None:
        return index.value
    flat = g.op("Reshape", index.value, _integers(g, [-1]))
    return g.op("Reshape", g.op("NonZero", flat), _integers(g, [-1] + [1] * (index.view_rank - 1)))


def _list_like(g: Context, listed: torch.Value, values: list[torch.Value]) -> torch.Value:
    result = g.op("prim::ListConstruct", *values)
    result.setType(listed.type())
    return result


def without_traced_sizes(values: torch.Value) -> torch.Value:
    """In `x[a:b] = v`, PyTorch expands `v` to sizes that the trace takes for constants.

    The expand_as that follows needs no such step.
    """
    node = values.node()
    return node.inputsAt(0) if node.kind() == "onnx::Expand" else values


def index_put(
    g: Context,
    stock: Symbolic,
    data: torch.Value,
    listed: torch.Value,
    values: torch.Value,
    *flags: torch.Value,
) -> Any:
    traced = items(g.original_node.inputsAt(1))
    indices = [_read_index(*pair) for pair in zip(items(listed), traced, strict=True)]
    if not any(index.is_traced for index in indices):
        # Slices and numbers alone: `values` has been expanded, and no position repeats.
        return stock(g, data, listed, values, *flags)
    if all(index.is_traced for index in indices):
        return None
    if any(index.is_mask and rank(index.origin) != 1 for index in indices):
        raise Error(
            "the exporter garbles a write through a mask of several axes beside a slice or a "
            f"number; use torch.where instead, at\n{g.original_node.sourceRange()}"
        )

    data_rank, values_rank = rank(data), rank(values)
    is_flattened = any(index.is_traced and rank(index.origin) != 1 for index in indices)
    if is_flattened or data_rank is None or values_rank is None:
        # The exporter flattens every index but the last.
        flat = [index.value for index in indices]
        if indices[-1].view_rank is None:
            flat[-1] = g.op("Reshape", flat[-1], _integers(g, [-1]))
        return stock(g, data, _list_like(g, listed, flat), values, *flags)
    # A number has gained an axis, so `values` needs one there too.
    for index in reversed(indices):
        from_end = data_rank - len(indices) + (index.view_rank or 1)
        if index.is_number and from_end <= values_rank:
            values = g.op("Unsqueeze", values, _integers(g, [values_rank + 1 - from_end]))
            values_rank += 1
    positions = _list_like(g, listed, [_positions(g, index) for index in indices])
    return keep(g, "aten::index_put", [data, positions, values, *flags], {})
