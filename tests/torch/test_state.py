"""An export leaves torch, the model and the arguments as they were."""

import contextlib
import warnings

import pytest
import torch
import torchvision  # noqa: F401 (it registers symbolic functions)
from torch import nn

from onnxmend.torch import export
from onnxmend.torch._version import exporter_module

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")


class Restless(nn.Module):
    def __init__(self, fails):
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(), nn.BatchNorm1d(3).eval())
        self.register_buffer("calls", torch.zeros(()))
        self.fails = fails

    def forward(self, x):
        self.calls += 1
        self.noise = torch.rand(1)
        x += 1
        if self.fails and torch.jit.is_tracing():
            raise KeyError("from the model")
        return self.layers(x)


def snapshot(model, x):
    registry = exporter_module("registration", "_internal.registration").registry
    groups = {name: registry.get_function_group(name) for name in registry.all_functions()}
    return {
        "registry": registry,
        "symbolics": {name: [g.get(n) for n in range(9, 21)] for name, g in groups.items()},
        "exporter": dict(vars(exporter_module("_globals", "_globals").GLOBALS)),
        "modes": [module.training for module in model.modules()],
        "attributes": sorted(vars(model)),
        "weights": {name: value.tolist() for name, value in model.state_dict().items()},
        "argument": x.tolist(),
        "random": torch.get_rng_state().tolist(),
        "filters": list(warnings.filters),
        "flags": (torch.is_grad_enabled(), torch.is_autocast_cache_enabled()),
        "tracing": (torch.jit.is_tracing(), torch.onnx.is_in_onnx_export()),
    }


@pytest.mark.parametrize("fails", [False, True])
def test_state_is_kept(fails, path):
    model, x = Restless(fails), torch.randn(4, 3)
    before = snapshot(model, x)
    with pytest.raises(KeyError, match="from the model") if fails else contextlib.nullcontext():
        assert export(model, x, path).verification
    assert snapshot(model, x) == before
    assert path.exists() != fails


def test_the_callers_symbolic_function_is_used_and_stays(module, path):
    calls = []

    def symbolic(g, x, dim, index, source, alpha):
        calls.append(g.opset)
        return g.op("Add", x, source)

    model = module(lambda x: x.index_add(0, torch.arange(3), x))
    torch.onnx.register_custom_op_symbolic("aten::index_add", symbolic, 9)
    try:
        before = snapshot(model, torch.ones(3))["symbolics"]
        assert export(model, torch.rand(3), path).verification
        assert snapshot(model, torch.ones(3))["symbolics"] == before
    finally:
        torch.onnx.unregister_custom_op_symbolic("aten::index_add", 9)
    assert calls == [17]
