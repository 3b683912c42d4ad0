"""Writes samples as the exporters' fallback does, side by side in one model."""

import re
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from samples import Array, Sample

DOMAINS = {"": 17, "org.pytorch.aten": 1, "org.pytorch.prim": 1}


def sample_named_in(text: str) -> int | None:
    """New nodes are named after the one they replace, so messages lead back to a sample."""
    found = re.search(r"sample(\d+)", text)
    return int(found[1]) if found else None


class Batch:
    def __init__(self, samples: dict[int, Sample], dynamic: bool) -> None:
        self.dynamic = dynamic
        self.graph = onnx.GraphProto(name="samples")
        self.feeds: dict[str, Array] = {}
        for number, sample in samples.items():
            self._add_sample(f"sample{number}", sample)

    def model(self) -> onnx.ModelProto:
        imports = [helper.make_opsetid(*item) for item in DOMAINS.items()]
        return helper.make_model(self.graph, ir_version=8, opset_imports=imports)

    def _add_sample(self, name: str, sample: Sample) -> None:
        inputs = [self._add(f"{name}_{key}", value) for key, value in sample.arguments.items()]
        outputs = [f"{name}_out{i}" for i in range(len(sample.results))]
        attributes: dict[str, Any] = {"operator": sample.operator, "overload_name": sample.overload}
        if sample.is_list:
            attributes["_outputs"] = len(outputs)
        self.graph.node.append(
            helper.make_node("ATen", inputs, outputs, name, domain="org.pytorch.aten", **attributes)
        )
        for output, result in zip(outputs, sample.results, strict=True):
            if result is not None:
                # Exporters state a rank even where it varies with the sizes, as after squeeze.
                dtype = helper.np_dtype_to_tensor_dtype(result.dtype)
                declared = helper.make_tensor_value_info(output, dtype, [None] * result.ndim)
                self.graph.output.append(declared)

    def _add(self, name: str, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, np.ndarray):
            sizes = [f"{name}_{i}" if self.dynamic else n for i, n in enumerate(value.shape)]
            dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
            self.graph.input.append(helper.make_tensor_value_info(name, dtype, sizes))
            self.feeds[name] = value
        elif isinstance(value, str):
            self.graph.node.append(helper.make_node("Constant", [], [name], name, value=value))
        elif isinstance(value, list) and not all(isinstance(x, int | float) for x in value):
            items = [self._add(f"{name}_item{i}", item) for i, item in enumerate(value)]
            self.graph.node.append(
                helper.make_node("ListConstruct", items, [name], name, domain="org.pytorch.prim")
            )
        else:
            array = np.array(value, dtype=np.int64 if value == [] else None)
            self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name
