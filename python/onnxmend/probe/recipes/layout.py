"""Operators that make, reshape, cut, join and resize tensors."""

import numpy as np

from ..recipe import ANY_RANK, WITH_AXES, Form, Shape, TypeOf, data, each, fixed, weight
from .elementwise import along

END = 2**63 - 1


def reshape(s: Shape) -> list[Form]:
    return [
        Form(data(s), shape=[1, -1]),
        Form(shape=[0, -1, 2]),
        Form(shape=[-1]),
        Form(data(fixed(s)), shape=[6, 40]),
        Form(data((1,)), shape=np.zeros(0, int)),
        Form(allowzero=1),
    ]


def slices(s: Shape) -> list[Form]:
    return [
        Form(data(s), starts=[1], ends=[3], axes=[len(s) - 1]),
        Form(axes=[0]),
        Form(axes=[1]),
        Form(axes=[-2]),
        Form(starts=[1] * len(s), ends=[3] * len(s), axes=None),
        Form(starts=[-3], ends=[-1]),
        Form(ends=[END]),
        Form(starts=[0, 1], ends=[2, 99], axes=[1, 2]),
        Form(steps=[1]),
        Form(ends=[5], steps=[2]),
        Form(starts=[3], ends=[0], steps=[-1]),
        Form(starts=[-1], ends=[-END], steps=[-2]),
    ]


def split(s: Shape) -> list[Form]:
    last = len(s) - 1
    size = fixed(s)[last]
    return [
        Form(data(fixed(s, last)), split=[1, size - 1], axis=last, outputs=2),
        Form(axis=-1),
        Form(data(fixed(s, 0)), split=[1, 1], axis=0),
        Form(data(fixed(s)), split=[1, 2, 1], axis=1, outputs=3),
        Form(data((*s[:last], 6)), split=None),
        Form(data((*s[:last], 6)), split=None, num_outputs=2),
        Form(data((*s[:last], 7)), split=None, num_outputs=2),
    ]


def pad(s: Shape) -> list[Form]:
    def amounts(axis: int, before: int = 1, after: int = 2) -> list[int]:
        pads = [0] * (2 * len(s))
        pads[axis], pads[axis + len(s)] = before, after
        return pads

    last = len(s) - 1
    return [
        Form(data(s), pads=amounts(last, 1, 1)),
        Form(pads=amounts(0)),
        Form(pads=amounts(min(1, last))),
        Form(pads=amounts(last, -1, 1)),
        Form(constant_value=3),
        Form(value=3),
        *(Form(mode=mode) for mode in ("reflect", "edge", "wrap")),
        Form(pads=[1, 2], axes=[2]),
        Form(pads=[1, 2], axes=[-1]),
    ]


def resize(s: Shape) -> list[Form]:
    def scales(*last: float) -> list[float]:
        return ([1.0] * len(s) + list(last))[-len(s) :]

    plain = scales(2, 3) if len(s) > 3 else scales(2)
    odd = scales(1.5, 0.8)
    sized = {"X": data(fixed(s, *range(min(2, len(s))))), "scales": None}
    coordinates = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    box = [0, 0, 0.1, 0.2, 1, 1, 0.9, 0.7]
    sizes = [2, 4, 9, 7]
    return [
        Form(data(s), scales=plain),
        Form(roi=np.zeros(0)),
        Form(scales=odd),
        Form(**sized, sizes=sizes),
        *(
            Form(mode=mode, coordinate_transformation_mode=name)
            for mode in ("linear", "cubic")
            for name in [*coordinates, "half_pixel_symmetric"]
        ),
        *(
            Form(**sized, sizes=sizes, mode=mode, coordinate_transformation_mode=name)
            for mode in ("linear", "cubic")
            for name in coordinates
        ),
        *(
            Form(scales=scales(1.75, 2.2), nearest_mode=rounding, coordinate_transformation_mode=c)
            for c in ("half_pixel", "asymmetric", "tf_half_pixel_for_nn")
            for rounding in roundings
        ),
        Form(**sized, sizes=[2, 4, 8, 8], coordinate_transformation_mode="align_corners"),
        Form(mode="linear"),
        Form(mode="linear", scales=odd),
        Form(mode="cubic", cubic_coeff_a=-0.5),
        Form(mode="cubic", exclude_outside=1),
        Form(mode="linear", scales=scales(0.5, 0.6), antialias=1),
        Form(mode="cubic", scales=scales(0.5, 0.6), antialias=1),
        Form(scales=[2, 3], axes=[2, 3]),
        Form(**sized, sizes=[9, 7], axes=[2, 3]),
        *(
            Form(**sized, sizes=[9, 7], axes=[2, 3], keep_aspect_ratio_policy=policy)
            for policy in ("not_larger", "not_smaller")
        ),
        Form(
            **sized,
            sizes=sizes,
            roi=box,
            mode="linear",
            coordinate_transformation_mode="tf_crop_and_resize",
        ),
    ]


RECIPES = [
    *each("Reshape", reshape, ANY_RANK),
    *each("Flatten", lambda s: [Form(data(s)), *along(s), Form(axis=len(s))], WITH_AXES),
    *each(
        "Squeeze",
        lambda s: [
            Form(data((*s[1:], 1)), axes=[len(s) - 1]),
            Form(axes=[-1]),
            Form(data((1, s[1], 1, s[3 % len(s)])), axes=[0, 2]) if len(s) > 1 else Form(),
            Form(data((*fixed(s)[1:], 1)), axes=None),
        ],
        WITH_AXES,
    ),
    *each(
        "Unsqueeze",
        lambda s: [Form(data(s), axes=[0]), *(Form(axes=a) for a in ([1], [-1], [0, 4], [3, 1]))],
        (3, 0, 1, 2, 4, 5),
    ),
    *each(
        "Transpose",
        lambda s: [
            Form(data(s), perm=[*range(1, len(s)), 0]),
            Form(perm=[0, 2, 3, 1]),
            Form(perm=None),
        ],
        WITH_AXES,
    ),
    *each(
        "Concat",
        lambda s: [
            Form(data(s), data(s), axis=len(s) - 1),
            *along(s),
            Form(data(s), None),
            Form(data(s), data(s), data(s)),
            Form(data(fixed(s)), weight(s)),
        ],
        WITH_AXES,
    ),
    *each("Split", split, WITH_AXES),
    *each("Slice", slices, WITH_AXES),
    *each("Pad", pad, WITH_AXES),
    *each(
        "Expand",
        lambda s: [
            Form(data((*s[1:], 1)[: len(s)]), shape=[*[1] * (len(s) - 1), 3]),
            Form(shape=[2, *[1] * (len(s) - 1), 3]),
            Form(shape=[3]),
        ],
        ANY_RANK,
    ),
    *each(
        "Tile",
        lambda s: [Form(data(s), [*[1] * (len(s) - 1), 2]), Form(repeats=[2, 1, 3, 1])],
        WITH_AXES,
    ),
    *each(
        "Shape",
        lambda s: [Form(data(s)), Form(start=1), Form(end=2), Form(start=-2), Form(end=-1)],
        WITH_AXES,
    ),
    *each("Size", lambda s: [Form(data(s))], ANY_RANK),
    *each("Range", lambda s: [Form(1, 9, 2), Form(9, 1, -2)], types={"T": "int64"}),
    *each("ConstantOfShape", lambda s: [Form([2, 3], value=TypeOf("T2", 1)), Form(value=None)]),
    *each(
        "EyeLike",
        lambda s: [Form(data(s), dtype=TypeOf("T2")), Form(k=1), Form(k=-1), Form(dtype=None)],
        (2,),
    ),
    *each(
        "Trilu",
        lambda s: [
            Form(data((*s[:-2], 6, 4))),
            Form(upper=0),
            Form(k=0),
            Form(k=1),
            Form(k=-1, upper=0),
        ],
        (4, 2, 3, 5),
    ),
    *each("DepthToSpace", lambda s: [Form(data((s[0], 8, *s[2:])), blocksize=2), Form(mode="CRD")]),
    *each("SpaceToDepth", lambda s: [Form(data((*s[:3], 4)), blocksize=2), Form(mode="CRD")]),
    *each(
        "CenterCropPad",
        lambda s: [Form(data(s), [3, 2, 8]), Form(shape=[3], axes=[1]), Form(shape=[3], axes=[-1])],
        (3,),
    ),
    *each("Resize", resize, WITH_AXES, types={"T2": "float"}),
    *each("Upsample", lambda s: [Form(data(s), scales=[1, 1, 2, 3]), Form(mode="linear")]),
    *each(
        "RandomNormal RandomUniform",
        lambda s: [Form(shape=[2, 3], dtype=TypeOf("T")), Form(seed=1)],
        slack=np.inf,
    ),
    *each(
        "Bernoulli RandomNormalLike RandomUniformLike",
        lambda s: [Form(data(s, 0, 1)), Form(seed=1), Form(dtype=11)],
        slack=np.inf,
    ),
    *each("Multinomial", lambda s: [Form(data(s, 0, 1)), Form(sample_size=3)], (2,), slack=np.inf),
]
