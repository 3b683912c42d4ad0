"""A small graph in ONNX's text syntax, for what one node cannot show."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from .models import Ground, draw, make_model, numpy_type, type_name
from .recipe import Operand
from .trials import Trial


@dataclass(frozen=True)
class Scene:
    # The start of the statement that the profile gets: "operator If", "rule uneven-if" or a trait.
    subject: str
    # The graph without its name. Its outputs need no types.
    text: str
    # The oldest in which the text is right.
    opset: int = 13
    # For each sample, the free sizes and the inputs that are not random, by name. Other sizes are 2
    # and then 3, and a boolean scalar is true and then false.
    samples: list[dict[str, Any]] = field(default_factory=lambda: [{}, {}])
    # If not, it is only loaded, and its outputs must have types.
    runs: bool = True
    needs_oracle: bool = True
    # What follows the graph: local functions.
    functions: str = ""

    def stage(self, ground: Ground) -> Trial | None:
        """None if the runtime's opsets are too old for it."""
        opset = min(ground.opsets, key=lambda opset: abs(opset - self.opset))
        if opset < self.opset > 13:
            return None
        functions = self.functions.replace("OPSET", str(opset))
        parsed = onnx.parser.parse_model(f"<ir_version: 8> probe {self.text} {functions}")
        model = make_model(parsed.graph, opset, ground)
        # A runtime may read a model by what wrote it.
        model.producer_name = "pytorch"
        model.functions.extend(parsed.functions)
        if functions:
            model.ir_version = max(model.ir_version, 8)
        samples = [self._inputs(model.graph, k, given) for k, given in enumerate(self.samples)]
        if not ground.has_dynamic_shapes:
            samples = [s for s in samples if _shapes_of(s) == _shapes_of(samples[0])]
            for value in model.graph.input if self.runs else []:
                dims = value.type.tensor_type.shape.dim
                for dim, size in zip(dims, samples[0][value.name].shape, strict=False):
                    dim.dim_value = size
        return Trial(model, samples if self.runs else [], needs_oracle=self.needs_oracle)

    def _inputs(self, graph: onnx.GraphProto, k: int, given: dict[str, Any]) -> dict[str, Any]:
        inputs = {}
        for value in graph.input if self.runs else []:
            tensor = value.type.tensor_type
            dtype = type_name(tensor.elem_type)
            shape = [d.dim_value or given.get(d.dim_param, 2 + k) for d in tensor.shape.dim]
            if value.name in given:
                inputs[value.name] = np.array(given[value.name], numpy_type(dtype))
            elif dtype == "bool" and np.prod(shape) == 1:
                inputs[value.name] = np.full(shape, k == 0)
            elif dtype in ("float", "double", "float16", "bool"):
                inputs[value.name] = draw(Operand(tuple(shape)), dtype, value.name)
            else:
                inputs[value.name] = draw(Operand(tuple(shape), values=range(2)), dtype, value.name)
        return inputs


def _shapes_of(inputs: dict[str, Any]) -> list[tuple[int, ...]]:
    return [array.shape for array in inputs.values()]
