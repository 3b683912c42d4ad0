"""A graph under construction, whose values know their type and which of their sizes are equal."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
BOOL, UINT8 = TensorProto.BOOL, TensorProto.UINT8

# A number, or a name that equal sizes share.
Size = int | str


@dataclass(frozen=True)
class Value:
    name: str
    dtype: int
    shape: tuple[Size, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass
class Scope:
    random: random.Random
    opset: int
    counter: Iterator[int] = field(default_factory=itertools.count)
    depth: int = 0
    # What later steps may read: float tensors, and int64 scalars computed from sizes.
    tensors: list[Value] = field(default_factory=list)
    numbers: list[Value] = field(default_factory=list)
    flags: list[Value] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)

    def inner(self) -> "Scope":
        lists = (list(self.tensors), list(self.numbers), list(self.flags))
        return Scope(self.random, self.opset, self.counter, self.depth + 1, *lists)

    def fresh(self) -> str:
        return f"v{next(self.counter)}"

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def emit(self, op: str, inputs: Sequence[Value | None], count: int, **given: Any) -> list[str]:
        outputs = [self.fresh() for _ in range(count)]
        names = [value.name if value else "" for value in inputs]
        self.nodes.append(helper.make_node(op, names, outputs, **given))
        return outputs

    def op(
        self,
        op: str,
        *inputs: Value | None,
        dtype: int | None = None,
        shape: Sequence[Size] | None = None,
        **attributes: Any,
    ) -> Value:
        """The result is like the first input, unless stated."""
        first = inputs[0]
        assert first
        (name,) = self.emit(op, inputs, 1, **attributes)
        return Value(name, dtype or first.dtype, first.shape if shape is None else tuple(shape))

    def constant(self, data: Any, dtype: int = INT64) -> Value:
        array = np.array(data, helper.tensor_dtype_to_np_dtype(dtype))
        (name,) = self.emit("Constant", [], 1, value=numpy_helper.from_array(array))
        return Value(name, dtype, array.shape)

    def weight(self, *shape: int) -> Value:
        """Quarters, so that sums and products are exact and comparisons never hang on rounding."""
        values = [self.random.randint(-6, 6) / 4 for _ in range(int(np.prod(shape)))]
        return self.constant(np.reshape(values, shape), FLOAT)

    def with_axes(self, op: str, x: Value, axes: list[int], since: int, **more: Any) -> Value:
        if self.opset >= since:
            return self.op(op, x, self.constant(axes), **more)
        return self.op(op, x, axes=axes, **more)

    def unsqueeze(self, x: Value, axis: int) -> Value:
        return self.with_axes(
            "Unsqueeze", x, [axis], 13, shape=resized(x.shape, axis, 1, keep=True)
        )

    def reduce(self, op: str, x: Value, axes: list[int], keep: bool = False) -> Value:
        sizes = enumerate(x.shape)
        shape = [1 if i in axes else size for i, size in sizes if keep or i not in axes]
        return self.with_axes(
            op, x, axes, 13 if op == "ReduceSum" else 18, keepdims=keep, shape=shape
        )

    def cast(self, x: Value, dtype: int) -> Value:
        return self.op("Cast", x, to=dtype, dtype=dtype)

    def shape_of(self, x: Value) -> Value:
        return self.op("Shape", x, dtype=INT64, shape=[x.rank])

    def size_of(self, x: Value, axis: int) -> Value:
        return self.op("Gather", self.shape_of(x), self.constant(axis), shape=[])

    def vector(self, *parts: Value | int) -> Value:
        pieces = [self.constant([p]) if isinstance(p, int) else self.unsqueeze(p, 0) for p in parts]
        return self.op("Concat", *pieces, axis=0, shape=[len(parts)])

    def graph(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> onnx.GraphProto:
        """As a subgraph, which declares ranks for its inputs and only types for its outputs."""
        copies = [self.op("Identity", value) for value in outputs]
        return helper.make_graph(
            self.nodes,
            self.fresh(),
            [helper.make_tensor_value_info(v.name, v.dtype, [None] * v.rank) for v in inputs],
            [helper.make_tensor_value_info(v.name, v.dtype, None) for v in copies],
        )


def resized(shape: Sequence[Size], axis: int, size: Size, keep: bool = False) -> list[Size]:
    """With `size` in place of that axis, or before it."""
    return [*shape[:axis], size, *shape[axis + (not keep) :]]
