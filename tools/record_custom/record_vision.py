"""Records the CPU kernels of torchvision 0.14 and mmcv-full 1.7."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torchvision
from cases import Family, boxes, distinct, noise, pooled, turned
from mmcv import _ext
from torch import Tensor

IMAGE = "float[n,2,h,w] x"
NMS = "float[n,4] boxes; float[n] scores"


def candidates(run: int) -> list[Tensor]:
    rows = boxes([12, 30, 0][run])
    rows[:3] = rows[:3].flip(1)
    return [rows, distinct(len(rows)) - 0.5]


def deformed(run: int) -> list[Tensor]:
    """For a 2 x 3 kernel in two groups, at strides (2, 1), padding (1, 0) and dilation (1, 2)."""
    images, height, width = [(1, 3, 6), (2, 2, 5)][run]
    out = (height // 2 + 1, width - 4)
    x, weight = noise(images, 4, height, width), noise(2, 2, 2, 3)
    return [x, noise(images, 24, *out), distinct(images, 12, *out), weight, noise(2)]


def mmcv_roi_align(x: Tensor, rois: Tensor, *settings: Any) -> Tensor:
    height, width, scale, ratio, aligned, mode = settings
    y, *places = (x.new_zeros(len(rois), x.shape[1], height, width) for _ in range(3))
    _ext.roi_align_forward(x, rois, y, *places, height, width, scale, ratio, mode == "avg", aligned)
    return y


def mmcv_rotated(x: Tensor, rois: Tensor, height: int, width: int, *rest: Any) -> Tensor:
    y = x.new_zeros(len(rois), x.shape[1], height, width)
    _ext.roi_align_rotated_forward(x, rois, y, height, width, *rest)
    return y


def mmcv_modulated(
    x: Tensor, offset: Tensor, mask: Tensor, weight: Tensor, bias: Tensor, *_: Any
) -> Tensor:
    y = x.new_zeros(len(x), len(weight), *offset.shape[2:])
    spare = x.new_empty(0), x.new_empty(0)
    _ext.modulated_deform_conv_forward(
        x, weight, bias, spare[0], offset, mask, y, spare[1], 2, 3, 2, 1, 1, 0, 1, 2, 2, 2, True
    )
    return y


def mmcv_plain(x: Tensor, offset: Tensor, weight: Tensor, *_: Any) -> Tensor:
    y = x.new_zeros(len(x), len(weight), *offset.shape[2:])
    _ext.deform_conv_forward(
        x, weight, offset, y, x.new_empty(0), x.new_empty(0), 3, 2, 1, 2, 0, 1, 2, 1, 2, 2, 1
    )
    return y


def mmcv_soft_nms(rows: Tensor, scores: Tensor, *settings: Any) -> list[Tensor]:
    found = rows.new_zeros(len(rows), 5)
    kept = _ext.softnms(rows, scores, found, *settings)
    return [found[: len(kept)], kept]


def carafe(x: Tensor, masks: Tensor, window: int, groups: int, scale: float) -> Tensor:
    taps = torch.nn.functional.unfold(x, window, padding=window // 2)
    taps = torch.nn.functional.interpolate(taps.unflatten(2, x.shape[2:]), scale_factor=scale)
    weighted = taps.unflatten(1, (groups, -1, window**2)) * masks.unflatten(1, (groups, 1, -1))
    return weighted.sum(3).flatten(1, 2)


def corner_pool(x: Tensor, mode: int) -> Tensor:
    axis = 2 + mode // 2
    return x.cummax(axis)[0] if mode % 2 else x.flip(axis).cummax(axis)[0].flip(axis)


def first_output(name: str, *arguments: Any) -> Tensor:
    result = getattr(torch.ops.torchvision, name)(*arguments)
    return result if isinstance(result, Tensor) else result[0]


def pick(make: Any, order: list[int], run: int) -> list[Tensor]:
    tensors = make(run)
    return [tensors[i] for i in order]


def record_torchvision() -> None:
    family = Family("torchvision")

    def add(name: str, signature: str, make: Any, runs: int = 3, **settings: Any) -> None:
        oracle = partial(first_output, name)
        family.add(f"torchvision.{name}", signature, make, oracle, settings, True, runs)

    add("nms", NMS, candidates, threshold=0.3)
    sizes: dict[str, Any] = dict(scale=0.5, height=2, width=3)
    for ratio, aligned in (-1, True), (2, False):
        add("roi_align", f"{IMAGE}; float[r,5] rois", pooled, **sizes, ratio=ratio, aligned=aligned)
        add(
            "ps_roi_align",
            "float[n,12,h,w] x; float[r,5] rois",
            partial(pooled, channels=12),
            **sizes,
            ratio=ratio,
        )
    add("roi_pool", f"{IMAGE}; float[r,5] rois", pooled, **sizes)
    add("ps_roi_pool", "float[n,12,h,w] x; float[r,5] rois", partial(pooled, channels=12), **sizes)
    for use_mask in False, True:
        add(
            "deform_conv2d",
            "float[n,4,h,w] x; float[2,2,2,3] weight; float[n,24,p,q] offset; "
            "float[n,12,p,q] mask; float[2] bias",
            partial(pick, deformed, [0, 3, 1, 2, 4]),
            2,
            sh=2,
            sw=1,
            ph=1,
            pw=0,
            dh=1,
            dw=2,
            groups=2,
            offset_groups=2,
            use_mask=use_mask,
        )
    family.save()


def record_mmcv() -> None:
    family = Family("mmcv")
    for offset in 0, 1:
        family.add(
            "mmcv.NonMaxSuppression",
            NMS,
            candidates,
            _ext.nms,
            dict(iou_threshold=0.3, offset=offset),
        )
    for ratio, aligned in (0, True), (2, True), (0, False), (3, False):
        pooling = dict(
            output_height=2,
            output_width=3,
            spatial_scale=0.5,
            sampling_ratio=ratio,
            aligned=aligned,
        )
        for mode in "avg", "max":
            family.add(
                "mmcv.MMCVRoiAlign",
                f"{IMAGE}; float[r,5] rois",
                pooled,
                mmcv_roi_align,
                dict(pooling, mode=mode),
            )
        family.add(
            "mmcv.MMCVRoIAlignRotated",
            f"{IMAGE}; float[r,6] rois",
            partial(pooled, rows=partial(turned, degree=0.02)),
            mmcv_rotated,
            dict(pooling, clockwise=ratio > 0),
        )
    window = dict(stride=[2, 1], padding=[1, 0], dilation=[1, 2], groups=2, deform_groups=2)
    start = "float[n,4,h,w] x; float[n,24,p,q] offset"
    family.add(
        "mmcv.MMCVModulatedDeformConv2d",
        f"{start}; float[n,12,p,q] mask; float[2,2,2,3] weight; float[2] bias",
        deformed,
        mmcv_modulated,
        window,
        runs=2,
    )
    family.add(
        "mmdeploy.MMCVDeformConv2d",
        f"{start}; float[2,2,2,3] weight",
        partial(pick, deformed, [0, 1, 3]),
        mmcv_plain,
        dict(window, padding=[1, 1, 0, 0]),
        runs=2,
    )
    for method in range(3):
        softness = dict(
            iou_threshold=0.2, sigma=0.5, min_score=0.15, method=method, offset=method % 2
        )
        family.add(
            "mmcv.SoftNonMaxSuppression",
            NMS,
            lambda run: [boxes(9 * run), distinct(9 * run)],
            mmcv_soft_nms,
            softness,
        )
    family.add(
        "mmcv.MMCVCARAFE",
        "float[1,4,h,w] x; float[1,18,p,q] masks",
        lambda run: [noise(1, 4, 2 - run, 2), noise(1, 18, 4 - 2 * run, 4)],
        carafe,
        dict(kernel_size=3, group_size=2, scale_factor=2.0),
        runs=2,
    )
    for name in "cummax", "cummin":
        family.add(
            f"mmcv.{name}",
            "float[2,n] x",
            lambda run: [noise(2, 1 + 5 * run).round()],
            getattr(torch, name),
            dict(dim=1),
            runs=2,
        )
    for edge in range(4):
        family.add(
            "mmcv.MMCVCornerPool",
            "float[1,1,h,w] x",
            lambda run: [noise(1, 1, 1 + 4 * run, 6 - 4 * run)],
            corner_pool,
            dict(mode=edge),
            runs=2,
        )
    family.add(
        "mmcv.MMCVCornerPool",
        "float[n,1,5,2] x",
        lambda run: [noise(1 + run, 1, 5, 2)],
        corner_pool,
        dict(mode=0),
        runs=2,
    )
    family.save()


if __name__ == "__main__":
    assert torchvision.extension._has_ops()
    record_torchvision()
    record_mmcv()
