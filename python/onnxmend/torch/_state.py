"""Puts back what running and exporting a model would change."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def restoring(mapping: dict[str, Any]) -> Iterator[None]:
    saved = dict(mapping)
    try:
        yield
    finally:
        for key in mapping.keys() - saved.keys():
            del mapping[key]
        mapping.update(saved)


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        yield
    finally:
        # An override of `train` may have work to undo, such as merging weights.
        model.train(modes[model])
        for module, mode in modes.items():
            if module.training != mode:
                module.train(mode)


@contextmanager
def _restoring_values(tensor: torch.Tensor) -> Iterator[None]:
    saved = tensor.detach().clone()
    try:
        yield
    finally:
        if tensor.shape != saved.shape:
            tensor.data = saved
        elif not torch.equal(tensor, saved):
            tensor.data.copy_(saved)


@contextmanager
def without_effects(model: torch.nn.Module, inputs: Iterable[torch.Tensor]) -> Iterator[None]:
    """For one run, so that each starts from the same attributes, buffers and random state."""
    tensors = [*model.parameters(), *model.buffers(), *inputs]
    gpus = sorted({tensor.device.index for tensor in tensors if tensor.is_cuda})
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(gpus))
        for module in model.modules():
            if not isinstance(module, torch.jit.ScriptModule):
                for mapping in (vars(module), module._buffers):
                    stack.enter_context(restoring(mapping))
        for buffer in model.buffers():
            if buffer.layout == torch.strided:
                stack.enter_context(_restoring_values(buffer))
        yield
