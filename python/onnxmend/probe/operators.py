"""Tries one operator: its plain form in each version, and then one change at a time."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import onnx

from .induction import Observation
from .models import Choice, Ground, Probe, build, type_name
from .recipe import Recipe, shape_of
from .signatures import Signature, versions_of
from .trials import Bench, Trial

MOST_HANGS = 3
# The others are tried only where they are all that an operator is for, as in a Cast.
EVERYDAY_TYPES = {"float", "float16", "bfloat16", "double", "bool", "string"}
EVERYDAY_TYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
NOT_DRAWN = {"complex64", "complex128"}


class Survey:
    def __init__(self, recipe: Recipe, bench: Bench, ground: Ground) -> None:
        self._recipe, self._bench, self._ground = recipe, bench, ground
        self.seen: list[tuple[Observation, Trial]] = []
        self._hangs = 0

    def run(self) -> list[tuple[Observation, Trial]]:
        versions = [
            signature
            for signature in versions_of(self._recipe.operator)
            if set(signature.opsets) & set(self._ground.opsets)
        ]
        plain = Choice(self._recipe.ranks[0])
        newer: Signature | None = None
        for signature in reversed(versions):
            if newer:
                # Types and ranks rarely depend on the version, but attributes do.
                works = self._try(signature, plain, None)
                if works and _arguments(signature) != _arguments(newer):
                    self._vary_arguments(signature, plain, in_full=False)
                newer = signature
            elif working := self._explore(signature, plain):
                plain, newer = working, signature
        return self.seen

    def _explore(self, signature: Signature, plain: Choice) -> Choice | None:
        """Tries every change, around a form that works if there is one. Returns that form."""
        if not self._try(signature, plain, None):
            changes = self._changes(signature, plain)
            found = next((c for c in changes if self._try(signature, c, plain)), None)
            if not found:
                return None
            # What else has failed so far may have failed for the plain form's reason.
            self.seen = [each for each in self.seen if each[0].version != signature.version]
            self._try(signature, found, None)
            self._try(signature, plain, found)
            plain = found
        for choice in self._types_and_ranks(signature, plain):
            self._try(signature, choice, plain)
        self._vary_arguments(signature, plain, in_full=True)
        return plain

    def _changes(self, signature: Signature, plain: Choice) -> Iterator[Choice]:
        yield replace(plain, spelt=_with_defaults(signature))
        yield replace(
            plain, types={v: "float16" for v, names in signature.types.items() if "float" in names}
        )
        yield from self._variants(plain)
        yield from self._types_and_ranks(signature, plain)
        probe = self._build(signature, plain)
        for name, state in (probe.supplied if probe else {}).items():
            yield _with_state(plain, name, "literal" if state == "fed" else "fed")

    def _variants(self, plain: Choice) -> Iterator[Choice]:
        count = len(self._recipe.forms(shape_of(plain.rank)))
        yield plain
        yield from (replace(plain, variants=(*plain.variants, k)) for k in range(1, count))

    def _types_and_ranks(self, signature: Signature, plain: Choice) -> Iterator[Choice]:
        probe = self._build(signature, plain)
        converts = "Cast" in signature.op_type or "uantize" in signature.op_type
        own = probe.types if probe else {}
        for variable, now in own.items():
            for name in sorted(set(signature.types[variable]) - NOT_DRAWN):
                if not converts and name not in EVERYDAY_TYPES:
                    continue
                yield replace(plain, types=plain.types | {variable: name})
                # A runtime may need variables to agree that the standard lets differ.
                alike = [v for v in own if own[v] == now and name in signature.types[v]]
                yield replace(plain, types=plain.types | dict.fromkeys(alike, name))
        yield from (replace(plain, rank=rank) for rank in self._recipe.ranks)

    def _vary_arguments(self, signature: Signature, plain: Choice, in_full: bool) -> None:
        others = _with_defaults(signature) - plain.spelt
        if not self._try(signature, replace(plain, spelt=others), plain):
            for name in sorted(_with_defaults(signature)):
                self._try(signature, replace(plain, spelt=plain.spelt ^ {name}), plain)
        self._try(signature, replace(plain, may_be_empty=in_full), plain)
        toggled: set[str] = set()
        counts: set[object] = set()
        for choice in self._variants(plain):
            probe = self._build(signature, choice)
            if not probe:
                continue
            if not self._try(signature, choice, plain):
                # It may fail only where the runtime can read a constant.
                constants = [name for name, state in probe.supplied.items() if state == "literal"]
                for name in constants if in_full else []:
                    self._try(signature, _with_state(choice, name, "fed"), plain)
                continue
            if in_full and probe.features["operands"] not in counts:
                self._try(signature, replace(choice, names_absent_inputs=True), choice)
                counts.add(probe.features["operands"])
            if self._ground.has_dynamic_shapes and (in_full or choice == plain):
                dynamic = replace(choice, is_dynamic=True)
                if self._try(signature, dynamic, choice) and in_full:
                    self._try(signature, replace(dynamic, may_be_empty=True), dynamic)
            for name in sorted(probe.supplied.keys() - toggled):
                self._supply_otherwise(signature, choice, name, probe.supplied)
            toggled |= probe.supplied.keys()

    def _supply_otherwise(
        self, signature: Signature, choice: Choice, name: str, others: dict[str, str]
    ) -> None:
        """From the hardest way to the easiest, until one works."""
        now = others[name]
        ways = ["fed", "sized", "folded"] if now == "literal" else ["literal"]
        if now == "literal" and not self._try(signature, _with_state(choice, name, "fed"), choice):
            # It may fail only beside other inputs that are constant.
            self._try(signature, replace(choice, supplied=dict.fromkeys(others, "fed")), choice)
        for state in ways:
            is_possible = state != "sized" or self._ground.has_dynamic_shapes
            if is_possible and self._try(signature, _with_state(choice, name, state), choice):
                return

    def _is_new(self, trial: Trial) -> bool:
        earlier = (other for _, other in self.seen if len(other.samples) == len(trial.samples))
        return all(other.model != trial.model for other in earlier)

    def _build(self, signature: Signature, choice: Choice) -> Probe | None:
        return build(self._recipe, signature, choice, self._ground)

    def _try(self, signature: Signature, choice: Choice, origin: Choice | None) -> bool:
        probe = self._build(signature, choice) if self._hangs < MOST_HANGS else None
        result = self._bench.ask(probe.trial) if probe else None
        if probe and not result and origin and origin.types != choice.types:
            # No oracle has this type, but a change of type cannot have made the model invalid.
            with contextlib.suppress(onnx.shape_inference.InferenceError):
                typed = onnx.shape_inference.infer_shapes(probe.trial.model, True, True)
                result = self._bench.ask(replace(probe.trial, model=typed, needs_oracle=False))
        if not probe or not result:
            return False
        if not self._is_new(probe.trial):
            return result.works
        self._hangs += result.has_hung
        features = dict(probe.features)
        for parameter, number in zip(signature.outputs, result.output_types, strict=False):
            if parameter.variable != signature.main_variable and "(" not in parameter.variable:
                features.setdefault(parameter.variable, frozenset([type_name(number)]))
        before = self._build(signature, origin) if origin else None
        old = before.features if before else probe.features
        varied = [name for name, entries in probe.features.items() if old.get(name) != entries]
        # A change of type or rank also changes the constants and lists that go with it.
        if origin and origin.types != choice.types:
            varied = [name for name in varied if name == "type" or name in signature.types]
        if origin and origin.rank != choice.rank:
            varied = [name for name in varied if name == "rank"]
        varied.sort(key=lambda name: name.endswith((".rank", "operands")))
        observation = Observation(signature.version, features, result, tuple(varied))
        self.seen.append((observation, probe.trial))
        return result.works


def _with_defaults(signature: Signature) -> frozenset[str]:
    return frozenset(name for name, (_, value) in signature.attributes.items() if value is not None)


def _with_state(choice: Choice, name: str, state: str) -> Choice:
    return replace(choice, supplied=choice.supplied | {name: state})


def _arguments(signature: Signature) -> object:
    return [parameter.name for parameter in signature.inputs], signature.attributes
