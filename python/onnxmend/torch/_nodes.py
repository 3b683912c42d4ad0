"""Reads and writes nodes of the exporter's graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

Context = Any
"""The exporter's GraphContext. Its `original_node` is the traced node that is being translated."""
Symbolic = Callable[..., Any]


def rank(value: torch.Value) -> int | None:
    kind = value.type()
    dimensions: int | None = kind.dim() if isinstance(kind, torch.TensorType) else None
    return dimensions


def constant(value: torch.Value) -> object:
    """A constant's value, 0 for an absent argument, and None for one that is computed."""
    node = value.node()
    if node.mustBeNone():
        return 0
    return node.t("value").tolist() if node.kind() == "onnx::Constant" else None


def items(value: torch.Value) -> list[torch.Value]:
    node = value.node()
    return list(node.inputs()) if node.kind() == "prim::ListConstruct" else [value]


def _operand(g: Context, value: torch.Value) -> torch.Value:
    """The exporter can write neither a device nor a string as an ONNX constant."""
    if isinstance(value.type(), torch._C.DeviceObjType):
        none = g.op("prim::Constant")
        none.setType(torch._C.OptionalType.ofTensor())
        return none
    node = value.node()
    if node.kind() == "onnx::Constant" and node.kindOf("value") == "s":
        return g.op("org.pytorch.prim::Constant", value_s=node.s("value"))
    return value


def keep(
    g: Context, name: str, inputs: Sequence[torch.Value], attributes: Mapping[str, Any]
) -> Any:
    """The traced operator as a foreign node, with all its operands."""
    node = g.original_node
    typed = {f"{key}_{node.kindOf(key)[0]}": value for key, value in attributes.items()}
    namespace, operator = name.split("::")
    if namespace == "aten":
        # The exporter refuses its own name for the domain, but not the one that files have.
        name = "org.pytorch.aten::ATen"
        overload = node.schema().partition("(")[0].partition(".")[2]
        typed |= {"operator_s": operator, "overload_name_s": overload}
    operands = [_operand(g, value) for value in inputs]
    return g.op(name, *operands, outputs=node.outputsSize(), **typed)


def forget_sizes(g: Context, results: Any) -> None:
    """Gives a result of unknown rank the traced type and rank, but not the sizes.

    The exporter would give it the traced sizes too, and later nodes would take them for constants.
    """
    values = results if isinstance(results, list | tuple) else [results]
    for value, traced in zip(values, g.original_node.outputs(), strict=False):
        is_tensor = value is not None and isinstance(value.type(), torch.TensorType)
        if is_tensor and rank(value) is None and (dimensions := rank(traced)) is not None:
            value.setType(traced.type().with_sizes([None] * dimensions))
