"""Runs PyTorch's op_db, and records the ATen calls that its samples make.

Usage: record.py FOLDER
"""

import hashlib
import pickle
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from samples import Sample, save
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
DTYPES = (torch.float32, torch.int64, torch.bool)
MOST_ELEMENTS = 50_000
# Samples also call operators other than their own, some of them very often. So many of those calls
# are kept for each overload, and so many from each entry of op_db.
MOST_INCIDENTAL = 100
MOST_INCIDENTAL_PER_ENTRY = 25

# As TorchScript numbers them.
ENUMS = {
    **{torch.uint8: 0, torch.int8: 1, torch.int16: 2, torch.int32: 3, torch.int64: 4},
    **{torch.float16: 5, torch.float32: 6, torch.float64: 7, torch.bool: 11},
    **{torch.contiguous_format: 0, torch.preserve_format: 1, torch.channels_last: 2},
    torch.strided: 0,
}


class NotExportable(Exception):
    """Complex, sparse and the like, or too large to be worth the time."""


def plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        if value.dtype not in ENUMS or value.layout not in ENUMS or value.numel() > MOST_ELEMENTS:
            raise NotExportable
        return np.array(value.numpy(force=True), order="C")
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, torch.device):
        return str(value)
    if value not in ENUMS:
        raise NotExportable
    return ENUMS[value]


def flattened(result: Any) -> list[Any]:
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in flattened(item)]
    return [result if result is None else np.asarray(plain(result))]


class Recorder(TorchDispatchMode):
    """In inference mode it sees composite operators whole, and then what they are made of."""

    def __init__(self) -> None:
        super().__init__()
        self.samples: dict[str, dict[bytes, Sample]] = defaultdict(dict)
        self.incidental: Counter[Any] = Counter()
        self.entry: Any = None

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        schema = op._schema
        name = schema.name.removeprefix("aten::")
        is_own = name.strip("_") in self.own_names()
        is_wanted = is_own or (
            self.incidental[op] < MOST_INCIDENTAL
            and self.incidental[op, self.entry.name] < MOST_INCIDENTAL_PER_ENTRY
        )
        arguments = None
        if is_wanted and not any(parameter.is_out for parameter in schema.arguments):
            with suppress(NotExportable):
                arguments = {
                    p.name: plain(args[i] if i < len(args) else kwargs.get(p.name, p.default_value))
                    for i, p in enumerate(schema.arguments)
                }
        is_composite = torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), COMPOSITE)
        if is_composite and not schema.is_mutable:
            with suppress(Exception), self:
                op._op_dk(COMPOSITE, *args, **kwargs)
        seed = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in op.tags else None
        result = op(*args, **kwargs)
        if arguments is None:
            return result

        key = hashlib.sha1(pickle.dumps(arguments)).digest()
        is_random = seed is not None and not torch.equal(seed, torch.get_rng_state())
        with suppress(NotExportable):
            if key not in self.samples[name] and schema.returns:
                self.samples[name][key] = Sample(
                    name,
                    schema.overload_name,
                    arguments,
                    flattened(result),
                    is_list=isinstance(result, list),
                    has_values=not is_random and "empty" not in name,
                )
                self.incidental.update([] if is_own else [op, (op, self.entry.name)])
        return result

    def own_names(self) -> set[str]:
        name = self.entry.name.removeprefix("nn.functional.").replace(".", "_")
        return {name.strip("_"), (self.entry.aten_name or name).strip("_")}


def inputs_of(entry: Any) -> Iterator[Any]:
    for dtype in DTYPES:
        if entry.supports_dtype(dtype, "cpu"):
            torch.manual_seed(0)
            with suppress(Exception):
                yield from entry.sample_inputs("cpu", dtype)


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    recorder = Recorder()
    with torch.inference_mode():
        for recorder.entry in op_db:
            for given in inputs_of(recorder.entry):
                with suppress(Exception), recorder:
                    recorder.entry.op(given.input, *given.args, **given.kwargs)
    partial = folder.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    for name, samples in recorder.samples.items():
        save(partial, name, list(samples.values()))
    partial.rename(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
