"""Runs the TorchScript exporter, for a file that may hold foreign operators."""

import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from ._calls import Call, FlatModel
from ._state import restoring, without_effects
from ._symbolics import keeping_operators
from ._version import exporter_module, torch_release

# The newest that torch 1.13 writes. What came later is kept as ATen and lowered.
OPSET = 17

_exporter_lock = threading.Lock()


@contextmanager
def _borrowing_exporter() -> Iterator[None]:
    settings = exporter_module("_globals", "_globals").GLOBALS
    with _exporter_lock, restoring(vars(settings)), warnings.catch_warnings():
        # The caller did not choose this exporter. The tracer's warnings are about their model.
        warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"torch\.|onnxmend")
        warnings.filterwarnings("ignore", "The shape inference of .* is missing")
        # The exporter switches the cache off, and leaves it so if the model raises.
        caches = torch.is_autocast_cache_enabled()
        try:
            yield
        finally:
            torch.set_autocast_cache_enabled(caches)


def trace(
    model: torch.nn.Module,
    call: Call,
    path: Path,
    input_names: Sequence[str],
    output_names: Sequence[str],
    dynamic_axes: Mapping[str, Mapping[int, str]],
) -> None:
    """Weights past 2 GiB go into files beside `path`."""
    inputs = call.copy_tensors()
    choice: dict[str, Any] = {"dynamo": False} if torch_release() >= (2, 5) else {}
    # torch 1.x checks the file after writing it, and objects to things that the repair removes.
    objections = getattr(torch.onnx.errors, "CheckerError", ())
    with (
        _borrowing_exporter(),
        keeping_operators(),
        without_effects(model, inputs),
        suppress(objections),  # type: ignore[arg-type, unused-ignore]
    ):
        torch.onnx.export(
            model if isinstance(model, torch.jit.ScriptModule) else FlatModel(model, call),
            inputs,
            str(path),
            opset_version=OPSET,
            input_names=list(input_names),
            output_names=list(output_names),
            dynamic_axes={name: dict(axes) for name, axes in dynamic_axes.items()},
            keep_initializers_as_inputs=False,
            do_constant_folding=False,
            **choice,
        )
