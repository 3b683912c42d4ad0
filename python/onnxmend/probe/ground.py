"""What holds whatever the operator is: opsets, IR versions, ranks, dynamic shapes and types."""

import bisect
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx

from .models import NUMPY_TYPES, Ground, carrier_of, numpy_type, type_name, type_number
from .runtimes import ProbeError
from .scene import Scene
from .signatures import NEWEST_OPSET, OLDEST_OPSET, versions_of
from .statements import claim
from .trials import Bench, Result

# A runtime may lack any one operator.
SIMPLEST = ["Relu(x)", "Add(x, x)", "Sigmoid(x)", "Identity(x)"]
MOST_AXES = 10
LARGEST_K = 8192
NOT_ASKED = Result("refused")


class GroundSurvey:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.ground = Ground(range(1, NEWEST_OPSET + 1), onnx.IR_VERSION)
        self._node = SIMPLEST[0]

    def statements(self) -> list[str]:
        """Also fills in `ground`."""
        return [*self._versions(), *self._shapes(), *self._types(), *self._top_k()]

    def _ask(self, text: str, opset: int = 13, runs: bool = True) -> Result:
        trial = Scene("", text, opset, runs=runs).stage(self.ground)
        return (trial and self._bench.ask(trial)) or NOT_ASKED

    def _simplest(self, shape: str = "1, 2, 3, 4", opset: int = 13, ir: int = 0) -> Result:
        ground = replace(self.ground, opsets=range(opset, opset + 1))
        trial = Scene("", f"(float[{shape}] x) => (y) {{ y = {self._node} }}").stage(ground)
        assert trial
        trial.model.ir_version = ir or trial.model.ir_version
        return self._bench.ask(trial) or NOT_ASKED

    def _versions(self) -> Iterator[str]:
        usual = sorted(range(OLDEST_OPSET, NEWEST_OPSET + 1), key=lambda opset: abs(opset - 13))
        starts = ((node, opset) for opset in usual for node in SIMPLEST)
        first = self._simplest()
        for self._node, self._opset in starts:
            if first.has_hung or self._simplest(opset=self._opset).works:
                break
        if first.has_hung or not self._simplest(opset=self._opset).works:
            raise ProbeError(
                f"the runtime takes no model at all. Of one Relu, the result is: {first.message}"
            )
        versions = range(4, onnx.IR_VERSION + 1)
        newest = max(ir for ir in versions if self._simplest(opset=self._opset, ir=ir).works)
        self.ground = replace(self.ground, ir_version=newest)
        read = [n for n in range(1, NEWEST_OPSET + 1) if self._simplest(opset=n).works]
        self.ground = replace(self.ground, opsets=range(read[0], read[-1] + 1))
        yield f"opsets {read[0]}-{read[-1]}"
        if newest < onnx.IR_VERSION:
            yield f"ir-version {newest}"

    def _shapes(self) -> Iterator[str]:
        dynamic = self._simplest("n, 2, 3, 4", self._opset)
        if not dynamic.works:
            self.ground = replace(self.ground, has_dynamic_shapes=False)
            yield claim("rule dynamic-input", dynamic)
        shapes = (", ".join(["1"] * (rank - 1) + ["2"]) for rank in range(5, MOST_AXES + 1))
        for rank, shape in enumerate(shapes, 4):
            if not (result := self._simplest(shape, self._opset)).works:
                self.ground = replace(self.ground, most_axes=rank)
                yield f"limit rank {rank}"
                yield claim("rule rank", result)
                return

    def _types(self) -> Iterator[str]:
        working = ["float"]
        for name in map(type_name, sorted(onnx.TensorProto.DataType.values())[2:]):
            casts = [s.version for s in versions_of("Cast") if name in s.types["T2"]]
            opset, plain = max(casts[:1] + [13]), carrier_of(name)
            if opset not in self.ground.opsets and name in NUMPY_TYPES:
                opset = self._opset
            to, back = f"Cast<to = {type_number(name)}>", f"Cast<to = {type_number(plain)}>"
            inner = self._ask(f"({plain}[2, 4] x) => (y) {{ t = {to}(x) y = {back}(t) }}", opset)
            ends = self._interface(name, opset)
            if not (inner.works or all(e.works for e in ends) or self._is_dequantized(name)):
                self.ground = replace(self.ground, refused_types=self.ground.refused_types | {name})
                yield claim(f"type {name}", inner if inner.message else ends[0])
                continue
            working.append(name)
            for statement, end in zip(("input", "output"), ends, strict=True):
                if not end.works:
                    yield claim(f"{statement} {name}", end)
            is_plain = name in NUMPY_TYPES and all(end.works for end in ends)
            if inner.works and not is_plain:
                self.ground = replace(self.ground, inner_types=self.ground.inner_types | {name})
        yield f"type {' '.join(working)} works"

    def _interface(self, name: str, opset: int) -> list[Result]:
        """As an input and as an output. What NumPy cannot hold is only loaded."""
        plain, runs = carrier_of(name), name in NUMPY_TYPES
        passed = self._ask(
            f"({name}[2, 4] x) => ({name}[2, 4] y) {{ y = Identity(x) }}", opset, runs
        )
        if passed.works:
            return [passed, passed]
        return [
            self._ask(
                f"({a}[2, 4] x) => ({b}[2, 4] y) {{ y = Cast<to = {type_number(b)}>(x) }}",
                opset,
                runs,
            )
            for a, b in ((name, plain), (plain, name))
        ]

    def _is_dequantized(self, name: str) -> bool:
        """Some runtimes take a type only for weights."""
        for signature in versions_of("DequantizeLinear"):
            if name in signature.types[signature.inputs[0].variable]:
                packed = onnx.numpy_helper.from_array(np.zeros(4, numpy_type(name))).raw_data
                zeros = ",".join(["0"] * min(len(packed), 4))
                text = f"""(float[4] x) => (y) <{name}[4] w = {{{zeros}}}, float s = {{2}}>
                           {{ d = DequantizeLinear(w, s) y = Add(x, d) }}"""
                return self._ask(text, max(signature.version, 13)).works
        return False

    def _top_k(self) -> Iterator[str]:
        def takes(k: int) -> bool:
            text = f"""(float[1, {LARGEST_K}] x) => (y) <int64[1] k = {{{k}}}>
                       {{ y, places = TopK(x, k) }}"""
            return self._ask(text).works

        if takes(LARGEST_K) or not takes(1):
            return
        most = bisect.bisect(range(1, LARGEST_K), False, key=lambda k: not takes(k))
        yield f"limit top-k {most}"
