"""fix, check and verify. Each releases the GIL, and leaves the model that it is given alone."""

from __future__ import annotations

import functools
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypedDict, TypeVar, overload

from . import _core
from ._options import Options, Shapes, spell_shapes, to_json
from ._reports import Report, Verification, read_report, read_verification
from ._runtime import USUAL_TIME_LIMIT, import_onnxruntime, open_session
from ._tensors import Packed, pack, pack_all

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...
    def ParseFromString(self, serialized: bytes, /) -> object: ...


FilePath = str | os.PathLike[str]
AnyModel = FilePath | bytes | ModelProto
Samples = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""Arrays by name, or a list of such."""

Proto = TypeVar("Proto", bound=ModelProto)
Form = TypeVar("Form", covariant=True)


class Comparing(TypedDict, total=False):
    inputs: Samples | None
    atol: float | None
    rtol: float | None
    norm_tol: float | None
    seed: int
    runtime: FilePath | None
    timeout: float | None


class FixOptions(Options, Comparing, total=False):
    verify: bool
    expect: Samples | None
    external_data: bool | None


@dataclass(frozen=True)
class Result(Generic[Form]):
    model: Form
    report: Report
    verification: Verification | None = None


class VerificationError(_core.Error):
    """The repaired model gives other outputs, so it was neither written nor returned."""

    def __init__(self, verification: Verification) -> None:
        super().__init__(verification)
        self.verification = verification


def load(model: AnyModel) -> _core.Model:
    if isinstance(model, str | os.PathLike):
        return _core.Model.load(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return _core.Model.parse(bytes(model))
    if not hasattr(model, "SerializeToString"):
        raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")
    try:
        data = model.SerializeToString()
    except Exception as error:
        raise _core.Error(
            f"cannot serialize the ModelProto ({error}); one over 2 GiB must be given as a file"
        ) from error
    return _core.Model.parse(data)


def _as_list(samples: Samples | None) -> list[Mapping[str, Any]]:
    return [samples] if isinstance(samples, Mapping) else list(samples or [])


def pack_samples(
    inputs: Samples | None, expect: Samples | None = None
) -> list[tuple[dict[str, Packed], dict[str, list[Packed]]]]:
    fed = _as_list(inputs)
    if inputs is not None and not fed:
        raise ValueError("`inputs` holds no sample")
    if expect is not None and not (expect and all(_as_list(expect))):
        raise ValueError("`expect` has a sample without an output, or no sample")
    expected = _as_list(expect) or [{}] * len(fed)
    if len(expected) != len(fed):
        raise ValueError(f"`expect` has {len(expected)} samples, but `inputs` has {len(fed)}")
    return [
        (
            {name: pack(value) for name, value in given.items()},
            {name: pack_all(value) for name, value in wanted.items()},
        )
        for given, wanted in zip(fed, expected, strict=True)
    ]


def in_form_of(given: AnyModel, model: _core.Model) -> Any:
    """A new ModelProto if `given` is one, and otherwise bytes."""
    if isinstance(given, str | os.PathLike | bytes | bytearray | memoryview):
        return model.serialize()
    proto = type(given)()
    proto.ParseFromString(model.serialize())
    return proto


def _compare(
    first: _core.Model,
    second: _core.Model,
    how: Comparing,
    *,
    expect: Samples | None = None,
    input_shapes: Shapes | None = None,
    repair: str | None = None,
) -> Verification:
    import_onnxruntime()
    samples = pack_samples(how.get("inputs"), expect)
    if samples and input_shapes:
        raise ValueError("`input_shapes` is for random inputs, but there are `inputs`")
    seconds = USUAL_TIME_LIMIT if (limit := how.get("timeout")) is None else limit
    if not seconds > 0:
        raise ValueError("`timeout` must be a positive number of seconds")
    runtime = None if (given := how.get("runtime")) is None else os.fspath(given)
    tolerances = (how.get("atol"), how.get("rtol"), how.get("norm_tol"))
    drawing = (how.get("seed", 0), spell_shapes(input_shapes))
    settings = (*tolerances, *drawing, repair, runtime, sys.executable, seconds)
    opener = functools.partial(open_session, seconds=seconds)
    texts = _core.compare(first, second, opener, samples, *settings)
    return read_verification(*texts)


@overload
def fix(model: AnyModel, output: FilePath, **options: Unpack[FixOptions]) -> Result[Path]: ...
@overload
def fix(
    model: FilePath | bytes, output: None = None, **options: Unpack[FixOptions]
) -> Result[bytes]: ...
@overload
def fix(model: Proto, output: None = None, **options: Unpack[FixOptions]) -> Result[Proto]: ...


def fix(model: AnyModel, output: FilePath | None = None, **options: Any) -> Result[Any]:
    """Repairs a model. Blockers that remain are in the result's report, and raise nothing.

    The result's `model` is the path `output` if that is given, a new ModelProto if `model` is one,
    and otherwise bytes. `external_data` forces a file's weights out of it or into it.

    `verify=True`, `inputs` or `expect` (the framework's outputs for `inputs`) compares the result
    with the original first, and raises VerificationError if they differ. If it cannot tell, it
    warns, and the result's `verification` is false. `runtime`, the tolerances, `seed` and `timeout`
    tune the comparison as in `verify`. With `float16`, ranges are measured on `inputs`. See Options
    for the rest.
    """
    how: Any = {key: options.pop(key) for key in Comparing.__annotations__ if key in options}
    expect, external_data = options.pop("expect", None), options.pop("external_data", None)
    asks = (how.get("inputs"), how.get("runtime"), expect)
    verifies = options.pop("verify", False) or any(each is not None for each in asks)
    if not verifies and (tuning := [key for key, value in how.items() if value is not None]):
        raise ValueError(f"`{tuning[0]}` is for verifying; add `verify=True`")
    if external_data and output is None:
        raise ValueError("external data needs an `output` path")
    repair = to_json(Options(**options))  # type: ignore[typeddict-item]

    mended = load(model)
    original = mended.clone() if verifies else None
    report = read_report(*mended.mend(repair, open_session, pack_samples(how.get("inputs"))))
    verification = None
    if original is not None:
        verification = _compare(original, mended, how, expect=expect, repair=repair)
        if verification.verdict == "different":
            raise VerificationError(verification)
        if not verification:
            warnings.warn(f"the repaired model is not verified:\n{verification}", stacklevel=2)

    if output is not None:
        mended.save(output, external_data)
        return Result(Path(output), report, verification)
    return Result(in_form_of(model, mended), report, verification)


def check(model: AnyModel, **options: Unpack[Options]) -> Report:
    """Lists what the target would refuse or misread, and whether `fix` repairs it."""
    return read_report(*load(model).check(to_json(options)))


def verify(
    first: AnyModel,
    second: AnyModel,
    *,
    inputs: Samples | None = None,
    input_shapes: Shapes | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    seed: int = 0,
    runtime: FilePath | None = None,
    norm_tol: float | None = None,
    timeout: float | None = None,
) -> Verification:
    """Whether `second` gives the outputs of `first` in the `onnxruntime` package.

    Without `inputs`, they are random by `seed`, at several sizes or at `input_shapes`. Floats agree
    if |a - b| <= atol + rtol * |a|; the defaults follow the narrowest float in use. With
    `runtime`, such as "openvino" or an adapter's file, `second` must give them there too. An
    output also agrees if its whole error, relative to its norm, is within `norm_tol`. A run may
    take `timeout` seconds.
    """
    how = Comparing(inputs=inputs, atol=atol, rtol=rtol, seed=seed, runtime=runtime)
    how |= Comparing(norm_tol=norm_tol, timeout=timeout)
    return _compare(load(first), load(second), how, input_shapes=input_shapes)
