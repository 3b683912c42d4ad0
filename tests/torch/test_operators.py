"""Operators that the exporter lacks, gives up on, or mistranslates."""

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import deform_conv2d, roi_align

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")


def write(statement):
    def function(x, i):
        x = x * 2
        exec(statement, {"x": x, "i": i, "y": x + 1, "torch": torch})
        return x

    return function


def boxes(x):
    return F.pad(x[0, 0, :, :4].abs().cumsum(1), (1, 0))


WRITES = [
    "x[i] = y[0]",
    "x[:, i] = y[0, 0]",
    "x[:, i, 1] = y[:, :2, 0]",
    "x[:, 1, i] = y[:, 0, :2]",
    "x[1, :, i] = y[0, :, :1]",
    "x[:, i, i] = y[:, :2, 0]",
    "x[i, 1:3] = 5",
    "x[:, 1] = y[:, 0]",
    "x[..., 1:3] = y[0, 0, 0, :2]",
    "x[y > 1] = 0",
    "x[y > 1] = y[y > 1]",
    "x[y[:, :, 0, 0] > 1] = y[0, 0]",
    "x[y[:, 0, 0, 0] > 1, :] = y[0]",
    "x[:, y[0, :, 0, 0] > 1] = y[0, 0]",
    "x[:, i[:, None]] = y[:, :2, None]",
    "x.index_put_((i * 0,), y[:2], accumulate=True)",
]
CASES = {
    **{statement: write(statement) for statement in WRITES},
    "max_pool ceil_mode": lambda x, i: F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
    "avg_pool ceil_mode": lambda x, i: F.avg_pool2d(x, 3, 3, 1, ceil_mode=True),
    "avg_pool divisor": lambda x, i: F.avg_pool2d(x, 2, divisor_override=3),
    "adaptive pool": lambda x, i: F.adaptive_avg_pool2d(x, (2, 3)),
    "negative indices": lambda x, i: x[i, i],
    "repeated index_add": lambda x, i: x.index_add(0, i * 0, x[:2]),
    "volume grid_sample": lambda x, i: F.grid_sample(x[None], x[None, ..., :3], align_corners=True),
    "string argument": lambda x, i: x.index_reduce(0, i.abs(), x[:2] * 2, "amax"),
    "no symbolic": lambda x, i: torch.cummax(x, 2).values,
    "sizes after a kept node": lambda x, i: F.adaptive_max_pool2d(torch.cummax(x, 2).values, 2),
    "unaligned roi_align": lambda x, i: roi_align(x, boxes(x), 2, aligned=False),
    "deform_conv2d": lambda x, i: deform_conv2d(x[:, :2], x[:, 1:3], torch.ones(1, 2, 1, 1)),
}


@pytest.mark.parametrize("case", CASES)
def test_operator(case, module, export_cleanly, agrees, path):
    def inputs(*shape):
        return torch.randn(shape), torch.tensor([-1, 1])

    # The sum keeps `i` an input in every case.
    model = module(lambda x, i: CASES[case](x, i) + i.sum())
    export_cleanly(
        model,
        inputs(3, 4, 4, 6),
        dynamic_axes={"input_0": [0, 2, 3]},
        samples=[inputs(4, 4, 5, 7)],
    )
    agrees(path, model, *inputs(5, 4, 8, 5))
