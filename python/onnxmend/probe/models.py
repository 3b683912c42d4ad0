"""Builds the model of one node from a recipe, and lists what a profile can ask about that node."""

import functools
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from .recipe import Free, Operand, Recipe, TypeOf, shape_of
from .signatures import Signature
from .trials import Trial

# The entries that each subject of a condition has.
Features = dict[str, frozenset[Any]]
NUMPY_TYPES = ["float", "float16", "double", "bool", "int8", "uint8", "int16", "uint16", "int32"]
NUMPY_TYPES += ["uint32", "int64", "uint64", "complex64", "complex128", "string"]
PLAIN_TYPES = ["float", "int64", "int32", "uint8", "int8", "bool"]
# What a condition sees of a constant.
MOST_ENTRIES = 64
# How an input is supplied, and what a condition calls that.
STATES = {
    "literal": {"literal"},
    "folded": {"folded"},
    "sized": {"computed"},
    "fed": {"computed", "data"},
}


@dataclass(frozen=True)
class Ground:
    """What the runtime takes whatever the operator is."""

    opsets: range
    ir_version: int
    most_axes: int = 64
    has_dynamic_shapes: bool = True
    refused_types: frozenset[str] = frozenset()
    # Types that work inside a model, but that its inputs and outputs or NumPy cannot have.
    inner_types: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Choice:
    rank: int
    # Applied to the plain form in this order.
    variants: tuple[int, ...] = ()
    # The attributes that are written out though they have their default.
    spelt: frozenset[str] = frozenset()
    types: dict[str, str] = field(default_factory=dict)
    # Keys of STATES, by the input's name.
    supplied: dict[str, str] = field(default_factory=dict)
    # Optional inputs at the end get an empty name, and are not left off.
    names_absent_inputs: bool = False
    is_dynamic: bool = False
    # The first free size is 0: in a further sample, if the shapes are dynamic.
    may_be_empty: bool = False


@dataclass(frozen=True)
class Probe:
    trial: Trial
    features: Features
    # The type of each variable, and the state of each input, that could be varied.
    types: dict[str, str]
    supplied: dict[str, str]


def type_number(name: str) -> int:
    return int(getattr(onnx.TensorProto, name.upper()))


def type_name(number: int) -> str:
    return str(onnx.TensorProto.DataType.Name(number)).lower()


def numpy_type(name: str) -> Any:
    return helper.tensor_dtype_to_np_dtype(type_number(name))


def carrier_of(name: str) -> str:
    """The plain type that holds values of this one at the model's interface."""
    return "int32" if "int" in name or name == "bool" else "float"


def make_model(graph: onnx.GraphProto, opset: int, ground: Ground) -> onnx.ModelProto:
    imports = [helper.make_opsetid("", opset)]
    usual = max(4, helper.find_min_ir_version_for(imports, ignore_unknown=True))
    imports += [helper.make_opsetid(d, 1) for d in sorted({n.domain for n in graph.node} - {""})]
    return helper.make_model(graph, opset_imports=imports, ir_version=min(usual, ground.ir_version))


def draw(operand: Operand, dtype: str, name: str) -> Any:
    """The operand's values, the same on every run."""
    if operand.values is not None and not isinstance(operand.values, range):
        return _as_type(np.array(operand.values), dtype)
    count = int(np.prod(operand.shape))
    order = np.random.RandomState(zlib.crc32(name.encode())).permutation(count)
    values: NDArray[Any]
    if operand.values is not None:
        values = operand.values.start + order % len(operand.values)
    elif dtype == "bool":
        values = order % 3 == 0
    elif "int" in dtype:
        # Small, so that products fit; but enough for few ties along an axis.
        most = 1 if dtype.endswith("int2") else 7 if dtype.endswith("int4") else 4 * operand.high
        least = 1 if operand.low > 0 else 0 if dtype[0] == "u" or operand.low == 0 else -most
        values = least + (order + 1) % max(int(most - least) + 1, 1)
    else:
        values = operand.low + (operand.high - operand.low) * (order + 0.37) / max(count, 1)
    return _as_type(np.reshape(values, operand.shape), dtype)


def _as_type(values: Any, dtype: str) -> Any:
    return (values.astype(str) if dtype == "string" else values).astype(numpy_type(dtype))


@functools.cache
def _positions(signature: Signature) -> dict[str, int]:
    return {parameter.name: i for i, parameter in enumerate(signature.inputs)}


def _bind(recipe: Recipe, signature: Signature, choice: Choice, growth: int | None) -> Any:
    """The inputs by position and the other arguments by name, or None if the version lacks one."""
    forms = recipe.forms(shape_of(choice.rank, growth))
    if max(choice.variants, default=0) >= len(forms):
        return None
    inputs: dict[int, Any] = {}
    named: dict[str, Any] = {}
    for form in [forms[k] for k in (0, *choice.variants)]:
        inputs |= dict(enumerate(form.inputs))
        for name, value in form.named.items():
            if name in _positions(signature):
                inputs[_positions(signature)[name]] = value
            elif name in signature.attributes or name == "outputs":
                named[name] = value
            elif form is not forms[0] and value is not None:
                return None
    for position, value in list(inputs.items()):
        if value is None:
            del inputs[position]
        elif not isinstance(value, Operand):
            inputs[position] = Operand((), values=value, is_constant=True)
    required = (i for i, p in enumerate(signature.inputs) if not p.is_optional)
    named = {name: value for name, value in named.items() if value is not None}
    has_outputs = signature.outputs[-1].is_variadic or named.get("outputs", 1) <= len(
        signature.outputs
    )
    return (inputs, named) if has_outputs and all(i in inputs for i in required) else None


class _Graph:
    def __init__(self, ground: Ground, is_dynamic: bool) -> None:
        self.proto = helper.make_graph([], "probe", [], [])
        self.feeds: dict[str, Any] = {}
        self._ground, self._is_dynamic = ground, is_dynamic

    def node(self, op_type: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.proto.node.append(helper.make_node(op_type, inputs, [output], output, **attributes))
        return output

    def constant(self, name: str, array: Any) -> str:
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name

    def is_inner(self, dtype: str) -> bool:
        return dtype in self._ground.inner_types

    def feed(self, name: str, array: Any, shape: list[int | str]) -> str:
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.proto.input.append(helper.make_tensor_value_info(name, dtype, shape))
        self.feeds[name] = array
        return name

    def supply(self, name: str, operand: Operand, array: Any, dtype: str, state: str) -> str:
        if state == "literal":
            return self.constant(name, array)
        if state == "fed":
            sizes = operand.shape or array.shape
            shape = [n.name if self._is_dynamic and isinstance(n, Free) else int(n) for n in sizes]
            if not self.is_inner(dtype):
                return self.feed(name, array, shape)
            self.feed(f"{name}_in", array.astype(numpy_type(carrier_of(dtype))), shape)
            return self.node("Cast", [f"{name}_in"], name, to=type_number(dtype))
        if state == "folded":
            zero = self.constant(f"{name}_zero", np.zeros((), array.dtype))
        else:
            # Zero, but only the size of an input says so.
            other = self.feed(f"{name}_other", np.zeros(3, np.float32), ["length"])
            sizes_of = self.node("Shape", [other], f"{name}_sizes")
            first = self.constant(f"{name}_first", np.array(0))
            size = self.node("Gather", [sizes_of, first], f"{name}_size")
            zero = self.node("Div", [size, self.constant(f"{name}_by", np.array(99))], f"{name}_0")
            if dtype != "int64":
                zero = self.node("Cast", [zero], f"{name}_zero", to=type_number(dtype))
        return self.node("Add", [self.constant(f"{name}_value", array), zero], name)


def _entries(value: Any) -> frozenset[Any]:
    items = np.ravel(value).tolist()
    texts = (item.decode() if isinstance(item, bytes) else item for item in items)
    return frozenset(float(f"{x:.6g}") if isinstance(x, float) else x for x in texts)


def _layout_features(features: Features, shapes: list[tuple[int, ...]]) -> Features:
    rank = len(shapes[0])
    axes = [a for name in ("axis", "axes") for a in features.get(name, []) if isinstance(a, int)]
    places = {
        "last" if a in (-1, rank - 1) else "first" if a in (0, -rank) else "inner" for a in axes
    }
    derived = {"rank": frozenset([rank])} | ({"along": frozenset(places)} if places else {})
    try:
        whole = np.broadcast_shapes(*shapes)
    except ValueError:
        return derived
    stretched = [i for i, shape in enumerate(shapes) if shape != whole and shape != ()]
    kinds = {"first" if i == 0 else "other" for i in stretched}
    return derived | {"broadcast": frozenset(kinds or ["none"])}


def _build(
    recipe: Recipe, signature: Signature, choice: Choice, ground: Ground, growth: int | None
) -> Probe | None:
    if not (bound := _bind(recipe, signature, choice, growth)):
        return None
    operands, named = bound
    types: dict[str, str] = {}

    def type_of(variable: str) -> str:
        allowed = signature.types[variable]
        leader = recipe.follows.get(variable)
        wishes = [choice.types.get(variable), recipe.types.get(variable), *PLAIN_TYPES, *allowed]
        if leader in signature.types:
            return type_of(leader)
        return types.setdefault(variable, next(name for name in wishes if name in allowed))

    graph = _Graph(ground, choice.is_dynamic)
    features: Features = {p.name: frozenset(["absent"]) for p in signature.inputs}
    names, shapes, supplied = [""] * (max(operands, default=-1) + 1), [], {}
    for position, operand in sorted(operands.items()):
        parameter = signature.input(position)
        dtype = type_of(parameter.variable)
        array = draw(operand, dtype, f"x{position}")
        state = "literal" if operand.is_constant else "fed"
        is_first = position < len(signature.inputs)
        if is_first:
            state = supplied[parameter.name] = choice.supplied.get(parameter.name, state)
            is_read = state in ("literal", "folded") and array.size <= MOST_ENTRIES
            is_listed = is_read and operand.values is not None and dtype != "string"
            features[parameter.name] = frozenset(STATES[state]) | _entries(
                array if is_listed else []
            )
            features[f"{parameter.name}.rank"] = frozenset([array.ndim])
            features[parameter.variable] = frozenset([dtype])
        names[position] = graph.supply(f"x{position}", operand, array, dtype, state)
        shapes.append(array.shape)

    names += [""] * (len(signature.inputs) - len(names)) if choice.names_absent_inputs else []
    count = named.pop("outputs", 1)
    node = helper.make_node(signature.op_type, names, [], "probe", domain=signature.domain)
    for name, (kind, default) in signature.attributes.items():
        value = named.get(name, default)
        if name in choice.spelt and value is not None:
            named[name] = value
        if isinstance(value, TypeOf):
            dtype = type_of(value.variable)
            features[value.variable] = frozenset([dtype])
            filled = numpy_helper.from_array(_as_type(np.full(1, value.filled_with or 0), dtype))
            value = type_number(dtype) if value.filled_with is None else filled
        elif value is not None and kind in ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS"):
            features[name] = _entries(np.array(value, float) if "FLOAT" in kind else value)
        if name not in named:
            features[name] = features.get(name, frozenset()) | {"absent"}
        else:
            features.setdefault(name, frozenset())
            value = np.array(value, float).tolist() if "FLOAT" in kind else value
            number = getattr(onnx.AttributeProto, kind)
            node.attribute.append(helper.make_attribute(name, value, attr_type=number))
    if signature.outputs[0].variable in choice.types:
        features[signature.outputs[0].variable] = frozenset(
            [type_of(signature.outputs[0].variable)]
        )

    casts = []
    for i in range(count):
        variable = signature.outputs[min(i, len(signature.outputs) - 1)].variable
        only = signature.types[variable] if len(signature.types[variable]) == 1 else [None]
        known = types.get(recipe.follows.get(variable, variable), only[0])
        node.output.append(f"y{i}_out" if known and graph.is_inner(known) else f"y{i}")
        graph.proto.output.append(helper.make_empty_tensor_value_info(f"y{i}"))
        casts += [(f"y{i}", carrier_of(known))] if known and graph.is_inner(known) else []
    graph.proto.node.append(node)
    for name, dtype in casts:
        graph.node("Cast", [f"{name}_out"], name, to=type_number(dtype))

    if not graph.feeds:
        # Few runtimes expect a model without inputs.
        graph.node("Relu", [graph.feed("unrelated", np.ones(2, np.float32), [2])], "also")
        graph.proto.output.append(helper.make_empty_tensor_value_info("also"))

    is_beyond = max(map(len, shapes), default=0) > ground.most_axes
    if is_beyond or ground.refused_types & set(types.values()):
        return None
    features |= _layout_features(features, shapes) if shapes else {}
    features["last-input"] = frozenset(["unnamed" if names[-1:] == [""] else "named"])
    features["shapes"] = frozenset(["dynamic" if choice.is_dynamic else "static"])
    features["operands"], features["results"] = frozenset([len(names)]), frozenset([count])
    if signature.main_variable in features:
        features["type"] = features.pop(signature.main_variable)
    is_coarse = any(name not in NUMPY_TYPES for name in types.values())
    usable = [opset for opset in signature.opsets if opset in ground.opsets]
    # The opset of most models, if this version is current there.
    model = make_model(graph.proto, min(usable, key=lambda opset: abs(opset - 17)), ground)
    trial = Trial(model, [graph.feeds], max(recipe.slack, 0.2 if is_coarse else 0))
    if any(name not in [*NUMPY_TYPES, *ground.inner_types] for name in types.values()):
        # No Cast makes such values, and NumPy cannot hand them over: the model is only loaded.
        trial = Trial(onnx.shape_inference.infer_shapes(model), [])
    return Probe(trial, features, types, supplied)


def build(recipe: Recipe, signature: Signature, choice: Choice, ground: Ground) -> Probe | None:
    """None if this version of the operator, or the runtime as a whole, has no such form."""
    is_empty = choice.may_be_empty and not choice.is_dynamic
    probe = _build(recipe, signature, choice, ground, None if is_empty else 0)
    if probe and choice.may_be_empty:
        features = probe.features
        reduces_all = signature.op_type.startswith("Reduce") and "absent" in features["axes"]
        is_along = reduces_all or "first" in features.get("along", [])
        features["shapes"] |= {"empty-along" if is_along else "empty"}
    if not probe or not choice.is_dynamic:
        inputs = probe.trial.samples[0].values() if probe and probe.trial.samples else []
        return None if is_empty and all(array.size for array in inputs) else probe
    if not probe.trial.samples:
        return None
    # One model must serve each size, and the first input must be the one that changes.
    first = probe.trial.samples[0]
    name = next((name for name in ("x0", "x0_in") if name in first), None)
    for growth in (2, None) if choice.may_be_empty else (2,):
        other = _build(recipe, signature, choice, ground, growth)
        if not name or not other or other.trial.model != probe.trial.model:
            return None
        if first[name].shape == other.trial.samples[0][name].shape:
            return None
        probe.trial.samples.extend(other.trial.samples)
    return probe
