"""Records Caffe2's operators. Needs PyTorch 1.9, which still has them."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from cases import Family, boxes, distinct, noise, pooled, rois, turned
from torch import Tensor

FAMILY = Family("caffe2")
ANGLES: dict[str, Any] = dict(
    angle_bound_on=True, angle_bound_lo=-180, angle_bound_hi=180, clip_angle_thresh=1.0
)
INFO = torch.tensor([[14.5, 18, 1], [12, 15, 1.5]])


def add(
    name: str, signature: str, make: Any, as_list: int = 0, runs: int = 3, **settings: Any
) -> None:
    kernel = getattr(torch.ops._caffe2, name)
    oracle = (lambda *a: kernel(list(a[:as_list]), *a[as_list:])) if as_list else kernel
    FAMILY.add(f"org.pytorch._caffe2.{name}", signature, make, oracle, settings, runs=runs)


def proposals(run: int) -> list[Tensor]:
    images, height, width = [(1, 3, 4), (2, 2, 3), (1, 1, 1)][run]
    anchors = torch.tensor([[-3.0, -2, 3, 2], [-2, -5, 2, 5]])
    deltas = noise(images, 8, height, width, spread=0.7)
    return [distinct(images, 2, height, width) - 0.5, deltas, INFO[:images], anchors]


def two_levels(run: int) -> list[Tensor]:
    count = [4, 7, 1][run]
    scores = distinct(count + 3)
    return [rois(count, 2), rois(3, 2), scores[:count], scores[count:]]


def transformed(run: int) -> list[Tensor]:
    images, count = [(1, 3), (2, 5), (1, 0)][run]
    return [rois(count, images), noise(count, 8, spread=3), INFO[:images]]


def scored(columns: int, run: int) -> list[Tensor]:
    splits = [[9], [5, 0, 7], [0]][run]
    count = sum(splits)
    # Clipping leaves some boxes without area.
    clipped = (boxes(count, columns, reach=6) - 2).clamp(0, 9)
    clipped[:2, :, 2] = clipped[:2, :, 0]
    return [distinct(count, 4), clipped.reshape(count, 4 * columns), torch.tensor(splits).float()]


def main() -> None:
    image = "float[n,2,h,w] x"
    pooling: dict[str, Any] = dict(order="NCHW", spatial_scale=0.5, pooled_h=2, pooled_w=3)
    for ratio, aligned in (0, True), (2, False), (0, False):
        settings = dict(pooling, sampling_ratio=ratio, aligned=aligned)
        add("RoIAlign", f"{image}; float[r,5] rois", pooled, **settings)
        make = partial(pooled, rows=partial(turned, degree=1))
        add("RoIAlignRotated", f"{image}; float[r,6] rois", make, **settings)
    add(
        "RoIAlign",
        "float[1,h,w,2] x; float[r,4] rois",
        lambda run: [noise(1, 5, 6 + run, 2), boxes(2 + run)],
        runs=2,
        **dict(pooling, order="NHWC", sampling_ratio=1, aligned=True),
    )
    for order, width, height in ("NCHW", 1.5, 3.0), ("NHWC", 2.0, 2.0):
        add(
            "ResizeNearest",
            "float[a,b,c,d] x",
            lambda run: [noise(1, 2, 2 + run, 3)],
            runs=2,
            order=order,
            width_scale=width,
            height_scale=height,
        )

    levels: dict[str, Any] = dict(
        roi_canonical_scale=8, roi_canonical_level=4, roi_max_level=5, roi_min_level=2
    )
    collected = "float[a,5] r0; float[b,5] r1; float[a] s0; float[b] s1"
    limits: dict[str, Any] = dict(rpn_max_level=3, rpn_min_level=2, rpn_post_nms_topN=6)
    add("CollectRpnProposals", collected, two_levels, 4, **limits)
    for legacy in False, True:
        add(
            "CollectAndDistributeFpnRpnProposals",
            collected,
            two_levels,
            4,
            **levels,
            **limits,
            legacy_plus_one=legacy,
        )
        add(
            "DistributeFpnProposals",
            "float[r,5] rois",
            lambda run: [rois([9, 1][run], 2)],
            runs=2,
            **levels,
            legacy_plus_one=legacy,
        )
        add(
            "BBoxTransform",
            "float[r,5] rois; float[r,8] deltas; float[n,3] info",
            transformed,
            weights=[10.0, 9.0, 5.0, 4.0],
            apply_scale=legacy,
            rotated=False,
            **ANGLES,
            legacy_plus_one=legacy,
        )
    for before, after, least, legacy in (
        (10, 4, 0.0, False),
        (0, 0, 2.0, True),
        (6000, 99, 0.0, False),
    ):
        add(
            "GenerateProposals",
            "float[n,2,h,w] scores; float[n,8,h,w] deltas; float[n,3] info; float[2,4] anchors",
            proposals,
            spatial_scale=0.25,
            pre_nms_topN=before,
            post_nms_topN=after,
            nms_thresh=0.3,
            min_size=least,
            **ANGLES,
            legacy_plus_one=legacy,
        )
    for columns, limit, background, legacy in (
        (4, 4, True, False),
        (3, 100, False, False),
        (1, 0, False, True),
        (1, 5, True, False),
    ):
        add(
            "BoxWithNMSLimit",
            f"float[r,4] scores; float[r,{4 * columns}] boxes; float[n] splits",
            partial(scored, columns),
            score_thresh=0.2,
            nms=0.3,
            detections_per_im=limit,
            soft_nms_enabled=False,
            soft_nms_method="linear",
            soft_nms_sigma=0.5,
            soft_nms_min_score_thres=0.001,
            rotated=False,
            cls_agnostic_bbox_reg=columns == 1,
            input_boxes_include_bg_cls=background,
            output_classes_include_bg_cls=background,
            legacy_plus_one=legacy,
        )
    FAMILY.save()


if __name__ == "__main__":
    main()
