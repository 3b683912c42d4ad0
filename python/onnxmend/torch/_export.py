"""export: the eager runs, the trace, the repair, and what the caller must be told."""

from __future__ import annotations

import dataclasses
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import onnx
import torch

from .._api import FilePath, FixOptions, Result, fix
from .._options import Options, to_json
from .._runtime import import_onnxruntime
from ._calls import Call
from ._interface import (
    DynamicAxes,
    Tensors,
    check_sample,
    check_unique,
    choose_names,
    find_unvaried,
    name_axes,
)
from ._state import evaluating, without_effects
from ._trace import trace

if TYPE_CHECKING:
    from typing_extensions import Unpack


def export(
    model: torch.nn.Module,
    args: Any,
    path: FilePath,
    *,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: DynamicAxes | None = None,
    samples: Sequence[Any] = (),
    verify: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
    external_data: bool | None = None,
    **options: Unpack[Options],
) -> Result[Path]:
    """Traces `model(*args, **kwargs)` in eval mode, mends the graph, and writes it to `path`.

    `args` that is not a tuple is the only argument. The tensors in the arguments and in the result,
    at any depth, are the inputs and outputs. The names and `dynamic_axes` are as in
    `torch.onnx.export`. See Options for `target`, `opset` and the rest, and `fix` for
    `external_data`.

    The result is compared with the eager model on `args` and on `samples`, a list of further `args`
    or, if there are `kwargs`, of (args, kwargs) pairs. If they differ, nothing is written and
    VerificationError is raised. It warns if it cannot tell, if no sample varies a dynamic axis, if
    an input is dropped, and if blockers remain.
    """
    to_json(options)
    calls = [Call.of(args, kwargs), *_read_samples(samples, paired=bool(kwargs))]
    _check_model(model, calls[0])
    if verify:
        import_onnxruntime()
    elif len(calls) > 1:
        raise ValueError("`samples` are for verifying, but `verify` is False")

    names = choose_names("input", input_names, len(calls[0].tensors()))
    with evaluating(model), tempfile.TemporaryDirectory(prefix="onnxmend-") as folder:
        # On the traced values alone, an input that has become a constant would not show.
        if verify and len(calls) == 1 and _takes(model, nudged := calls[0].nudged()):
            calls.append(nudged)
        inputs = [_name_inputs(names, call, calls[0]) for call in calls]
        outputs = _run_eagerly(model, calls, output_names)
        check_unique([*names, *outputs[0]])
        axes = name_axes(dynamic_axes or {}, {**inputs[0], **outputs[0]})
        for index, sample in enumerate(inputs[1:]):
            check_sample(f"samples[{index}]", sample, inputs[0], axes)

        traced = Path(folder, "traced.onnx")
        trace(model, calls[0], traced, names, list(outputs[0]), axes)
        how = cast(FixOptions, {**options, "external_data": external_data})
        used = _read_input_names(traced)
        if verify:
            inputs = [{name: sample[name] for name in names if name in used} for sample in inputs]
            how["inputs"], how["expect"] = _to_numpy(inputs), _to_numpy(outputs)
            how["atol"], how["rtol"] = atol, rtol
        result = fix(traced, path, **how)
    if dropped := [name for name in names if name not in used]:
        message = f"{path} has no input {', '.join(dropped)}: it is unused, or traced as a constant"
        warnings.warn(message, stacklevel=2)
    return _disclose(result, find_unvaried(inputs, axes))


def _read_samples(samples: Sequence[Any], *, paired: bool) -> list[Call]:
    if not isinstance(samples, list | tuple):
        raise TypeError(f"`samples` takes a list, not a {type(samples).__name__}")
    if not paired:
        return [Call.of(sample) for sample in samples]
    for sample in samples:
        if not (isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[1], Mapping)):
            raise TypeError("with `kwargs`, each of `samples` is a pair (args, kwargs)")
    return [Call.of(*sample) for sample in samples]


def _check_model(model: torch.nn.Module, call: Call) -> None:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        raise TypeError(f"a {type(model).__name__} cannot be traced; export its `module`")
    if any(map(torch.nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
        raise ValueError("the model has lazy modules without weights yet; run it once first")
    if not call.tensors():
        raise TypeError(
            "the arguments hold no tensor, not in tuples, lists, dicts or dataclasses either"
        )
    is_flat = not call.kwargs and all(isinstance(arg, torch.Tensor) for arg in call.args)
    if isinstance(model, torch.jit.ScriptModule) and not is_flat:
        raise TypeError("a ScriptModule can be exported only with positional tensors as arguments")


def _name_inputs(names: Sequence[str], call: Call, traced: Call) -> Tensors:
    tensors, places = call.tensors(), traced.tensors()
    if tensors.keys() != places.keys():
        raise ValueError(
            f"a sample has tensors at {', '.join(tensors) or 'no place'}, "
            f"but the traced call at {', '.join(places)}"
        )
    return {name: tensors[place] for name, place in zip(names, places, strict=True)}


def _takes(model: torch.nn.Module, call: Call) -> bool:
    try:
        _run_eagerly(model, [call], None)
    except Exception:
        return False
    return True


def _run_eagerly(
    model: torch.nn.Module, calls: Sequence[Call], given_names: Sequence[str] | None
) -> list[Tensors]:
    runs = []
    for call in calls:
        inputs = call.copy_tensors()
        with without_effects(model, inputs):
            # A copy, since an output may be a buffer that is about to be restored.
            runs.append([tensor.detach().cpu().clone() for tensor in call.run(model, inputs)])
    counts = [len(run) for run in runs]
    if len(set(counts)) > 1 or not counts[0]:
        raise ValueError(f"a graph needs a fixed number of outputs, but the model gives {counts}")
    names = choose_names("output", given_names, counts[0])
    return [dict(zip(names, run, strict=True)) for run in runs]


def _read_input_names(path: Path) -> set[str]:
    return {value.name for value in onnx.load(str(path), load_external_data=False).graph.input}


def _to_numpy(samples: Iterable[Tensors]) -> list[dict[str, Any]]:
    return [{name: t.detach().cpu().numpy() for name, t in sample.items()} for sample in samples]


def _disclose(result: Result[Path], unvaried: Sequence[str]) -> Result[Path]:
    """Warns the caller of `export` of all that makes a written model less than it seems."""
    if result.report.blockers:
        warnings.warn(f"{result.model} still has blockers:\n{result.report}", stacklevel=3)
    verification = result.verification
    if verification and unvaried:
        note = f"not covered: other sizes of {', '.join(unvaried)}; give `samples` that vary them"
        warnings.warn(f"{result.model} is verified in part; {note}", stacklevel=3)
        verification = dataclasses.replace(
            verification, notes=(*verification.notes, note), _text=f"{verification}\n{note}"
        )
    return dataclasses.replace(result, verification=verification)
