"""The versions of an operator: ONNX's own from `onnx`, and com.microsoft's from `onnxruntime`."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import onnx
from onnxruntime.capi import _pybind_state

CONTRIBUTED = "com.microsoft"
# Versions that opset 7 replaced are rare, and no oracle runs them.
OLDEST_OPSET = 7
NEWEST_OPSET = min(onnx.defs.onnx_opset_version(), 29)


@dataclass(frozen=True)
class Parameter:
    name: str
    # A type variable, or a fixed type such as "tensor(int64)".
    variable: str
    is_variadic: bool
    is_optional: bool


@dataclass(frozen=True, eq=False)
class Signature:
    domain: str
    op_type: str
    # The opsets in which this version holds.
    opsets: range
    inputs: list[Parameter]
    outputs: list[Parameter]
    # Each attribute's kind, such as "INTS", and its default.
    attributes: dict[str, tuple[str, Any]]
    types: dict[str, list[str]]

    @property
    def version(self) -> int:
        return self.opsets.start

    @property
    def main_variable(self) -> str:
        """What `type` means in a profile's condition."""
        variables = [parameter.variable for parameter in self.inputs + self.outputs]
        return "T" if "T" in variables else variables[0]

    def input(self, position: int) -> Parameter:
        return self.inputs[min(position, len(self.inputs) - 1)]


def _default(attribute: Any) -> Any:
    value = getattr(attribute, "default_value", None)
    return onnx.helper.get_attribute_value(value) if value is not None and value.type else None


def _read(schema: Any, opsets: range) -> Signature:
    def parameters(formals: Any) -> list[Parameter]:
        return [
            Parameter(
                p.name,
                getattr(p, "type_str", None) or p.typeStr,
                p.option.name == "Variadic",
                p.option.name == "Optional",
            )
            for p in formals
        ]

    types = {c.type_param_str: list(c.allowed_type_strs) for c in schema.type_constraints}
    inputs, outputs = parameters(schema.inputs), parameters(schema.outputs)
    types |= {p.variable: [p.variable] for p in inputs + outputs if p.variable not in types}
    return Signature(
        schema.domain,
        schema.name,
        opsets,
        inputs,
        outputs,
        {name: (a.type.name, _default(a)) for name, a in schema.attributes.items()},
        {v: re.findall(r"(?<!\()tensor\((\w+)\)", " ".join(names)) for v, names in types.items()},
    )


@functools.cache
def _schemas() -> dict[str, list[Any]]:
    schemas = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            schemas[schema.name].append(schema)
    for schema in _pybind_state.get_all_operator_schema():
        if schema.domain == CONTRIBUTED:
            schemas[f"{CONTRIBUTED}::{schema.name}"].append(schema)
    return schemas


def standard_operators() -> list[str]:
    return sorted(name for name in _schemas() if "::" not in name)


def versions_of(operator: str) -> list[Signature]:
    """Oldest first. Empty if the installed packages don't know the operator."""
    schemas = sorted(_schemas().get(operator, []), key=lambda schema: schema.since_version)
    ends = [schema.since_version for schema in schemas[1:]] + [NEWEST_OPSET + 1]
    return [
        _read(schema, range(schema.since_version, end))
        for schema, end in zip(schemas, ends, strict=False)
        if not schema.deprecated and end > OLDEST_OPSET
    ]
