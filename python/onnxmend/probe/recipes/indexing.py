"""Operators that pick or place elements by index, or by their values."""

import numpy as np

from ..recipe import (
    ANY_RANK,
    WITH_AXES,
    Form,
    Operand,
    Shape,
    data,
    each,
    fed,
    fixed,
    indices,
    weight,
)
from .elementwise import along

REDUCTIONS = ("none", "add", "mul", "max", "min")
BOXES = [[0, 0, 2, 2], [0, 0.2, 2, 2.2], [3, 3, 5, 5], [3.1, 3, 5.1, 5], [7, 7, 8, 9]]
SCORES = [0.9, 0.75, 0.6, 0.95, 0.2]


def gather(s: Shape) -> list[Form]:
    return [
        Form(data(s), [1, 0, 1], axis=len(s) - 1),
        *along(s),
        Form(indices=1),
        Form(indices=1, axis=0),
        Form(indices=[[1, 0], [0, 1]]),
        Form(indices=[-1, 0]),
        Form(indices=-1),
        Form(weight((5, 3)), indices(s[:2], 0, 4), axis=0),
    ]


def scatter_elements(s: Shape) -> list[Form]:
    def along_axis(axis: int, low: int = 0) -> Form:
        shape = list(s)
        shape[axis] = 1
        return Form(data(s), indices(tuple(shape), low, low + 1), data(tuple(shape)), axis=axis)

    repeated, single = (*s[:-1], 2), (*fixed(s)[:-1], 1)
    return [
        along_axis(len(s) - 1),
        *(along_axis(axis) for axis in dict.fromkeys([0, min(1, len(s) - 1), -1])),
        Form(data(fixed(s)), Operand(single, values=range(-2, 0), is_constant=True), data(single)),
        Form(reduction="none"),
        *(
            Form(indices=indices(repeated, 0, 1), updates=data(repeated), reduction=reduction)
            for reduction in REDUCTIONS[1:]
        ),
    ]


def scatter_nd(s: Shape) -> list[Form]:
    return [
        Form(data(s), fed([[1], [0]]), data((2, *s[1:]))),
        Form(indices=fed([[1] * len(s), [0] * len(s)]), updates=data((2,))),
        Form(indices=fed([[[1]], [[0]]]), updates=data((2, 1, *s[1:]))),
        Form(indices=[[-1], [0]]),
        Form(reduction="none"),
        *(Form(indices=fed([[1], [1]]), reduction=reduction) for reduction in REDUCTIONS[1:]),
    ]


def top_k(s: Shape) -> list[Form]:
    distinct = Operand(s, values=range(100))
    return [
        Form(distinct, K=[2], k=2, outputs=2),
        *along(s),
        Form(largest=0),
        Form(K=[1], sorted=0),
    ]


def suppression(s: Shape) -> list[Form]:
    return [
        Form(fed([BOXES]), fed([[SCORES]]), [4], [0.5], [0.1]),
        Form(score_threshold=None),
        Form(scores=fed([[np.subtract(SCORES, 0.7)]]), score_threshold=[-9.0]),
        Form(max_output_boxes_per_class=[2**63 - 1]),
        Form(max_output_boxes_per_class=4, iou_threshold=0.5, score_threshold=0.1),
        Form(center_point_box=1),
        Form(fed([BOXES, BOXES]), fed([[SCORES, SCORES[::-1]]] * 2)),
    ]


def roi_align(s: Shape) -> list[Form]:
    # One reaches beyond the image, and one is smaller than a cell.
    boxes = fed([[0.3, 0.6, 3.7, 4.9], [1.2, 1.1, 1.6, 1.9], [-2.7, 2.0, 2.0, 9.5]])
    sizes = {"output_height": 2, "output_width": 3}
    return [
        Form(
            data(s),
            boxes,
            fed([0, 1, 1]),
            **sizes,
            sampling_ratio=2,
            coordinate_transformation_mode="half_pixel",
        ),
        Form(coordinate_transformation_mode="output_half_pixel"),
        Form(sampling_ratio=0),
        Form(spatial_scale=0.5),
        Form(mode="max"),
    ]


def grid_sample(s: Shape) -> list[Form]:
    modes = ("linear", "bilinear", "nearest", "cubic", "bicubic")
    return [
        Form(data(s), data((s[0], *[3] * (len(s) - 2), len(s) - 2), -1.3, 1.3)),
        *(Form(mode=mode) for mode in modes),
        Form(align_corners=1),
        *(
            Form(padding_mode=padding, mode=mode)
            for padding in ("border", "reflection")
            for mode in (None, "nearest", "cubic", "bicubic")
        ),
    ]


def loss(s: Shape) -> list[Form]:
    return [
        Form(data(fixed(s, 1)), indices((s[0], *s[2:]), 0, 3)),
        *(Form(reduction=reduction) for reduction in ("none", "sum")),
        Form(ignore_index=1),
        Form(weight=weight((4,), 0.1)),
        Form(weights=weight((4,), 0.1)),
        Form(outputs=2),
    ]


RECIPES = [
    *each("Gather", gather, WITH_AXES),
    *each(
        "GatherElements",
        lambda s: [
            Form(data(s), indices(s, 0, 1), axis=len(s) - 1),
            *along(s),
            Form(data(fixed(s)), Operand(fixed(s), values=range(-2, 2), is_constant=True)),
        ],
        WITH_AXES,
    ),
    *each(
        "GatherND",
        lambda s: [
            Form(data(s), indices((3, 1), 0, 1)),
            Form(indices=indices((3, len(s)), 0, 1)),
            Form(indices=indices((2, 3, 2), 0, 1)),
            Form(indices=[[-1]]),
            Form(indices=indices((s[0], 3, 1), 0, 1), batch_dims=1),
        ],
        WITH_AXES,
    ),
    *each("Scatter ScatterElements", scatter_elements, WITH_AXES),
    *each("ScatterND", scatter_nd, WITH_AXES),
    *each(
        "TensorScatter",
        lambda s: [
            Form(data(fixed(s, 0)), data((2, s[1], 2, s[3])), fed([1, 3])),
            Form(data((2, 6, 5)), data((2, 2, 5))),
            Form(write_indices=None),
            Form(mode="circular", write_indices=fed([5, 3])),
        ],
    ),
    *each(
        "OneHot",
        lambda s: [
            Form(indices(s, 0, 2), 3, [0, 1]),
            Form(values=[2, 5]),
            Form(axis=0),
            Form(axis=1),
            Form(axis=-2),
            Form(depth=[3]),
        ],
        (2, 0, 1, 3, 4),
        types={"T1": "int64", "T2": "int64"},
    ),
    *each("TopK", top_k, (3, 1, 2, 4, 5, 6)),
    *each("NonZero", lambda s: [Form(indices(s, 0, 1))], ANY_RANK[:1] + ANY_RANK[2:]),
    *each(
        "Compress",
        lambda s: [Form(data(s), fed([0, 1]), axis=0), Form(axis=-1), Form(axis=None)],
        (4, 1, 2),
    ),
    *each(
        "Unique",
        lambda s: [
            Form(indices(s, 0, 2)),
            Form(outputs=4),
            Form(outputs=4, sorted=0),
            Form(indices((6, 2), 0, 1), axis=0, outputs=4),
            Form(indices((2, 6), 0, 1), axis=-1, outputs=4),
        ],
        (1, 2, 3),
    ),
    *each(
        "ReverseSequence",
        lambda s: [
            Form(data(fixed(s, 0, 1)), fed([1, 2, 2, 1])),
            Form(data(fixed(s, 0)), fed([3, 1]), batch_axis=0, time_axis=1),
        ],
        (3, 2, 4),
    ),
    *each("NonMaxSuppression", suppression),
    *each("RoiAlign", roi_align),
    *each(
        "MaxRoiPool",
        lambda s: [
            Form(data(s), fed([[0, 0, 1, 3, 4], [1, 1, 1, 4, 5]]), pooled_shape=[2, 2]),
            Form(spatial_scale=0.5),
        ],
    ),
    *each("GridSample", grid_sample, (4, 3, 5)),
    *each(
        "AffineGrid",
        lambda s: [
            Form(data((2, 2, 3)), [2, 3, 4, 5]),
            Form(align_corners=1),
            Form(data((2, 3, 4)), [2, 3, 4, 5, 3]),
        ],
    ),
    *each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", loss, (2, 3, 4, 5)),
]
