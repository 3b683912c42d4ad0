"""Records the TensorRT plugins of NVIDIA and MMDeploy.

They run only on a GPU, so these are plain loops that follow their definitions. Needs torchvision.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from cases import Family, boxes, distinct, noise, rois
from torch import Tensor
from torchvision.ops import box_iou, roi_align

# score, class, box
Found = tuple[float, int, int]


def greedy(ranked: list[Found], suppresses: Callable[[Found, Found], bool]) -> list[Found]:
    kept: list[Found] = []
    for found in sorted(ranked, reverse=True):
        if not any(suppresses(better, found) for better in kept):
            kept.append(found)
    return kept


def box_of(table: Tensor, found: Found) -> Tensor:
    return table[found[2], found[1] % table.shape[1]]


def overlap(table: Tensor, a: Found, b: Found) -> float:
    return float(box_iou(box_of(table, a)[None], box_of(table, b)[None]))


def candidates(scores: Tensor, background: int) -> Iterator[list[Found]]:
    for label, column in enumerate(scores.T.tolist()):
        if label != background:
            yield sorted(((s, label, i) for i, s in enumerate(column)), reverse=True)


def padded(tables: Tensor, kept: list[list[Found]], slots: int, nothing: int) -> list[Tensor]:
    """The counts, boxes, scores, classes and indices."""
    rows = torch.zeros(len(kept), slots, 7)
    rows[..., 5:] = nothing
    for image, survivors in enumerate(kept):
        for slot, found in enumerate(survivors[:slots]):
            rows[image, slot] = torch.cat([box_of(tables[image], found), torch.tensor(found)])
    counts = torch.tensor([[min(len(survivors), slots)] for survivors in kept]).int()
    return [counts, rows[..., :4], rows[..., 4], rows[..., 5], rows[..., 6]]


def efficient_nms(rows: Tensor, scores: Tensor, *rest: Any) -> list[Tensor]:
    *anchors, least, iou, slots, background, logits, coding, agnostic = rest
    rows = rows[:, :, None] if rows.dim() == 3 else rows
    if anchors:
        centre, size = anchors[0][:, :, None].split(2, -1)
        rows = torch.cat([rows[..., :2] * size + centre, rows[..., 2:].exp() * size], -1)
    if coding:
        rows = torch.cat([rows[..., :2] - rows[..., 2:] / 2, rows[..., :2] + rows[..., 2:] / 2], -1)

    def suppresses(table: Tensor, a: Found, b: Found) -> bool:
        return bool((agnostic or a[1] == b[1]) and overlap(table, a, b) >= iou)

    kept = [
        greedy(
            [f for c in candidates(s, background) for f in c if f[0] >= least],
            partial(suppresses, table),
        )
        for table, s in zip(rows, scores.sigmoid() if logits else scores, strict=True)
    ]
    counts, corners, best, classes, _ = padded(rows, kept, slots, 0)
    return [counts, corners, best, classes.int()]


def batched_nms(rows: Tensor, scores: Tensor, *settings: Any) -> list[Tensor]:
    _, background, _, top, slots, least, iou, normalized, clip = settings

    def suppresses(table: Tensor, a: Found, b: Found) -> bool:
        return bool(overlap(table + torch.tensor([0, 0, 1, 1]) * (not normalized), a, b) > iou)

    kept = []
    for table, s in zip(rows, scores, strict=True):
        entering = ([f for f in c[:top] if f[0] > least] for c in candidates(s, background))
        survivors = (f for c in entering for f in greedy(c, partial(suppresses, table)))
        kept.append(sorted(survivors, reverse=True))
    return padded(rows.clamp(0, 1) if clip else rows, kept, slots, -1)


def mmdeploy_nms(rows: Tensor, scores: Tensor, *settings: Any) -> list[Tensor]:
    _, corners, best, classes, index = batched_nms(rows, scores, None, *settings[:6], True, False)
    if rows.shape[2] > 1:
        index = torch.where(index < 0, index, classes * rows.shape[1] + index)
    return [torch.cat([corners, best[..., None]], -1), classes.long(), index.int()]


def multi_level(rows: Tensor, fine: Tensor, coarse: Tensor, *settings: Any) -> Tensor:
    height, width, strides, ratio, factor, finest, aligned = settings
    result = fine.new_zeros(len(rows), fine.shape[1], height, width)
    for i, row in enumerate(rows):
        centre, size = (row[1:3] + row[3:]) / 2, row[3:] - row[1:3]
        level = min(max(math.floor(math.log2(size.prod().sqrt() / finest + 1e-6)), 0), 1)
        half = ((size + 1) * factor - 1) / 2 if factor > 0 else size / 2
        roi = torch.cat([row[:1], centre - half, centre + half])[None]
        result[i] = roi_align(
            [fine, coarse][level], roi, (height, width), 1 / strides[level], ratio, aligned
        )
    return result


def pyramid(rows: Tensor, *rest: Any) -> Tensor:
    *levels, scale, size, (height, width), swap, plus, transform, ratio = rest
    limit = torch.tensor([width, height] * 2)
    result = rows.new_zeros(*rows.shape[:2], levels[0].shape[1], size, size)
    for image, i in torch.ones(rows.shape[:2]).nonzero().tolist():
        box = rows[image, i, [1, 0, 3, 2] if swap else [0, 1, 2, 3]].clamp(min=0).minimum(limit)
        area = (box[2:] - box[:2] + plus).prod()
        x = levels[sum(int(area > scale**2 * 4**k) for k in (-1, 0, 1))][image, None]
        cells = torch.tensor(x.shape[:1:-1])
        low, high = (box / limit * cells.repeat(2) - 0.5 * (transform == 2)).split(2)
        counts = [ratio or max(math.ceil(side / size), 1) for side in high - low]
        places = [
            low[k] + (high - low)[k] * (torch.arange(size * n) + 0.5) / (size * n)
            for k, n in enumerate(counts)
        ]
        grid = (torch.stack(torch.meshgrid(*places, indexing="xy"), -1) + 0.5) / cells * 2 - 1
        samples = F.grid_sample(x, grid[None], padding_mode="border", align_corners=False)
        result[image, i] = F.adaptive_avg_pool2d(samples, size)
    return result


def deformable_attention(
    value: Tensor, shapes: Tensor, starts: Tensor, places: Tensor, weights: Tensor
) -> Tensor:
    result = value.new_zeros(*places.shape[:3], value.shape[3])
    for image, query, head, level, point in torch.ones_like(weights).nonzero().tolist():
        height, width = shapes[level].tolist()
        x = value[image, starts[level] :, head][: height * width].T.reshape(1, -1, height, width)
        at = (image, query, head, level, point)
        sample = F.grid_sample(x, places[at].reshape(1, 1, 1, 2) * 2 - 1, align_corners=False)
        result[image, query, head] += weights[at] * sample.flatten()
    return result.flatten(2)


def grid_priors(anchors: Tensor, rows: Tensor, columns: Tensor, down: int, across: int) -> Tensor:
    cells = [(x * across, y * down) for y in range(len(rows)) for x in range(len(columns))]
    return torch.cat([anchors + torch.tensor(cell * 2) for cell in cells])


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> list[Tensor]:
    weights = (query @ key.mT / math.sqrt(query.shape[2]) + mask).softmax(2)
    return [weights @ value, weights]


def detections(columns: list[int], run: int) -> list[Tensor]:
    images, count = [(1, 10), (2, 8), (2, 1)][run]
    return [
        boxes(images, count, *columns).abs().sort(-1)[0] + torch.tensor([0, 0, 2, 2]),
        distinct(images, count, 3),
    ]


def anchored(run: int) -> list[Tensor]:
    rows, scores = detections([], run)
    return [noise(*rows.shape, spread=0.3), scores * 4 - 2, rows[:1]]


def record_tensorrt() -> None:
    family = Family("tensorrt")
    scores = "float[b,n,3] scores"
    for columns, background, coding, agnostic in (
        ([], -1, 0, False),
        ([3], 0, 1, False),
        ([1], 2, 0, True),
        ([3], -1, 0, True),
    ):
        settings = dict(
            score_threshold=0.25,
            iou_threshold=0.3,
            max_output_boxes=7,
            background_class=background,
            score_activation=False,
            box_coding=coding,
            class_agnostic=agnostic,
        )
        shape = ",".join(map(str, [*columns, 4]))
        family.add(
            "TRT.EfficientNMS_TRT",
            f"float[b,n,{shape}] boxes; {scores}",
            partial(detections, columns),
            efficient_nms,
            settings,
        )
    family.add(
        "EfficientNMS_TRT",
        f"float[b,n,4] boxes; {scores}; float[1,n,4] anchors",
        anchored,
        efficient_nms,
        dict(settings, score_activation=True, box_coding=1, class_agnostic=False),
    )
    for own, top, normalized in (1, 6, False), (3, 50, True):
        settings = dict(
            shareLocation=own == 1,
            backgroundLabelId=own - 2,
            numClasses=3,
            topK=top,
            keepTopK=6,
            scoreThreshold=0.1,
            iouThreshold=0.3,
            isNormalized=normalized,
            clipBoxes=normalized,
        )
        family.add(
            "BatchedNMSDynamic_TRT",
            f"float[b,n,{own},4] boxes; {scores}",
            partial(detections, [own]),
            lambda *a: batched_nms(*a)[:4],
            settings,
        )

    def levels(run: int) -> list[Tensor]:
        return [boxes(1 + run, 5, reach=18), *(noise(1 + run, 1, 6 - k, 7 - k) for k in range(4))]

    signature = "float[b,r,4] rois; " + "; ".join(f"float[b,1,h{k},w{k}] p{k}" for k in range(4))
    for transform, ratio in (2, 0), (1, 2):
        pooling = dict(
            fpn_scale=5,
            pooled_size=2,
            image_size=[20, 24],
            roi_coords_swap=ratio > 0,
            roi_coords_plusone=ratio > 0,
            roi_coords_transform=transform,
            sampling_ratio=ratio,
        )
        family.add("PyramidROIAlign_TRT", signature, levels, pyramid, pooling, runs=2)
    family.add(
        "TRT.ROIAlign_TRT",
        "float[1,2,h,w] x; float[r,4] rois; int32[r] images",
        lambda run: [noise(1, 2, 5, 6 + run), boxes(2 + run), torch.zeros(2 + run).int()],
        lambda x, rows, _, aligned, *rest: roi_align(x, [rows], rest[:2], rest[2], 0, aligned),
        dict(
            coordinate_transformation_mode=False, output_height=2, output_width=3, spatial_scale=0.5
        ),
        runs=2,
    )
    family.save()


def record_mmdeploy() -> None:
    family = Family("mmdeploy")

    def add(
        name: str, signature: str, make: Any, oracle: Any, runs: int = 2, **settings: Any
    ) -> None:
        family.add(f"mmdeploy.{name}", signature, make, oracle, settings, runs=runs)

    for own, top in (1, 5), (3, 6), (3, 5000):
        add(
            "TRTBatchedNMS",
            f"float[b,n,{own},4] boxes; float[b,n,3] scores",
            partial(detections, [own]),
            mmdeploy_nms,
            3,
            background_label_id=own - 2,
            num_classes=3,
            topk=top,
            keep_topk=5,
            score_threshold=0.1,
            iou_threshold=0.3,
            is_normalized=False,
            clip_boxes=False,
            return_index=True,
        )
    for factor, ratio, aligned in (-1.0, 0, True), (1.5, 2, False):
        add(
            "MMCVMultiLevelRoiAlign",
            "float[r,5] rois; float[2,1,h,w] fine; float[2,1,p,q] coarse",
            lambda run: [rois([6, 0][run], 2), noise(2, 1, 6, 7), noise(2, 1, 3, 4)],
            multi_level,
            output_height=2,
            output_width=3,
            featmap_strides=[2.0, 4.0],
            sampling_ratio=ratio,
            roi_scale_factor=factor,
            finest_scale=3,
            aligned=aligned,
        )
    for corners in False, True:
        add(
            "TRTBicubicInterpolate",
            "float[1,1,h,w] x",
            lambda run: [noise(1, 1, 2 + run, 3)],
            lambda x, scales, corners: F.interpolate(x, None, scales, "bicubic", corners),
            scale_factor=[2.0, 3.0],
            align_corners=corners,
        )
    add(
        "GatherTopk",
        "float[a,2,n,3] x; int32[a,2,k] indices",
        lambda run: [noise(1 + run, 2, 4 + run, 3), torch.randint(4, (1 + run, 2, 2)).int()],
        lambda x, i: x.gather(2, i.long()[..., None].expand(-1, -1, -1, 3)),
    )
    add(
        "GridPriorsTRT",
        "float[2,4] anchors; int64[h] rows; int64[w] columns",
        lambda run: [boxes(2), torch.zeros(2 + run).long(), torch.zeros(3 - run).long()],
        grid_priors,
        stride_h=8,
        stride_w=4,
    )
    add(
        "ScaledDotProductAttentionTRT",
        "float[b,s,4] q; float[b,t,4] k; float[b,t,4] v; float[s,t] mask",
        lambda run: [noise(1 + run, 2, 4), *noise(2, 1 + run, 3 + run, 4), noise(2, 3 + run)],
        attention,
    )
    add(
        "MMCVMultiScaleDeformableAttention",
        "float[b,s,2,3] value; int64[2,2] shapes; int64[2] starts; "
        "float[b,q,2,2,2,2] places; float[b,q,2,2,2] weights",
        lambda run: [
            noise(1 + run, 8, 2, 3),
            torch.tensor([[2 + run, 3 - run], [1, 2]]),
            torch.tensor([0, 6]),
            distinct(1 + run, 2, 2, 2, 2, 2),
            noise(1 + run, 2, 2, 2, 2),
        ],
        deformable_attention,
    )
    add(
        "TRTInstanceNormalization",
        "float[1,2,n] x; float[2] scale; float[2] bias",
        lambda run: [noise(1, 2, 3 + run), noise(2), noise(2)],
        lambda x, scale, bias, eps: F.instance_norm(x, weight=scale, bias=bias, eps=eps),
        epsilon=0.01,
    )
    family.save()


if __name__ == "__main__":
    record_tensorrt()
    record_mmdeploy()
