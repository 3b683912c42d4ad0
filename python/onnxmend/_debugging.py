"""reduce and diff: for a fault that no rule knows."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _core
from ._api import AnyModel, FilePath, Samples, in_form_of, load, pack_samples
from ._runtime import open_session


@dataclass(frozen=True, kw_only=True)
class Reduction:
    """`model` is as in the result of `fix`. `str()` gives what the command prints."""

    model: Any = field(repr=False)
    failure: str
    tries: int
    nodes_before: int
    nodes_after: int
    listing: str
    workaround: str
    notes: list[str]
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text.rstrip("\n")


@dataclass(frozen=True, kw_only=True)
class Diff:
    """Each list holds sentences, in which the first model comes before the second."""

    same: bool
    interface: list[str]
    opsets: list[str]
    operators: list[str]
    weights: list[str]
    places: list[str]
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text.rstrip("\n")


def _fields(text: str, document: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(document)
    del fields["format"]
    return fields | {"_text": text}


def reduce(
    model: AnyModel,
    output: FilePath | None = None,
    *,
    command: str | None = None,
    runtime: FilePath | None = None,
    test: Callable[[Path], str | None] | None = None,
    match: str | None = None,
    target: FilePath | None = None,
    anonymize: bool = False,
    timeout: float | None = None,
    inputs: Samples | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    norm_tol: float | None = None,
    seed: int = 0,
) -> Reduction:
    """Shrinks a model while one of `command`, `runtime` and `test` fails on it in the same way.

    `test` gets a model's path, and returns how it fails, or None. Each smaller model is written to
    `output` at once, so an interruption keeps the best so far.
    """
    exists = output is not None and Path(output).exists()
    if output and exists and isinstance(model, str | os.PathLike) and Path(output).samefile(model):
        raise ValueError("`output` must not be the model, since it is written again and again")
    if inputs is not None and runtime is None:
        raise ValueError("`inputs` needs a `runtime`")

    def keep(smaller: _core.Model) -> None:
        if output is not None:
            smaller.save(output, None)

    options = {"command": command, "runtime": runtime, "match": match, "target": target}
    numbers = {"timeout": timeout, "atol": atol, "rtol": rtol, "norm_tol": norm_tol, "seed": seed}
    text = json.dumps({**options, **numbers, "anonymize": anonymize}, default=os.fspath)
    samples = pack_samples(inputs)
    small, texts = load(model).reduce(text, open_session, samples, keep, test, sys.executable)
    keep(small)
    result = in_form_of(model, small) if output is None else Path(output)
    return Reduction(model=result, **_fields(*texts))


def diff(first: AnyModel, second: AnyModel) -> Diff:
    """What differs between two models, whatever their nodes and inner values are named."""
    return Diff(**_fields(*load(first).diff(load(second))))
