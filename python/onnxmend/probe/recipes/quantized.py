"""ONNX's quantized operators. A result may be off by one step."""

from ..recipe import WITH_AXES, Form, Shape, data, each, fixed, weight
from .layers import Forms, windows

SCALES = [0.1, 0.2, 0.3, 0.4]


def linear(scale: str, zero: str, low: float) -> Forms:
    def forms(s: Shape) -> list[Form]:
        def form(scales: object, zeros: object, **more: object) -> Form:
            return Form(**{scale: scales, zero: zeros}, **more)

        return [
            Form(data(fixed(s), low), 0.1, 0),
            form(0.1, 3),
            form(0.1, None),
            form([0.1], [0]),
            form(SCALES, [0] * 4, axis=1),
            form(SCALES, [0] * 4),
            form(SCALES[:2], [0] * 2, axis=0),
            form(SCALES, [0] * 4, axis=-3),
            Form(data((2, 4), low), [SCALES[:2]] * 2, [[0, 0]] * 2, axis=1, block_size=2),
            Form(saturate=0),
            form(0.1, None, output_dtype=5),
        ]

    return forms


def convolution(s: Shape) -> list[Form]:
    kernel = [2] * (len(s) - 2)
    return [
        Form(data(fixed(s, 1)), 0.1, 2, weight((6, 4, *kernel)), 0.2, 0, 0.3, 9),
        *windows(s),
        Form(B=weight((6,))),
        Form(w_scale=[0.1, 0.2] * 3, w_zero_point=[0] * 6),
        Form(w_zero_point=1),
    ]


RECIPES = [
    *each(
        "QuantizeLinear",
        linear("y_scale", "y_zero_point", 0),
        (4, 0, *WITH_AXES[1:]),
        types={"T2": "int8", "T3": "int8"},
        slack=1,
    ),
    *each(
        "DequantizeLinear",
        linear("x_scale", "x_zero_point", -2),
        (4, 0, *WITH_AXES[1:]),
        types={"T": "int8", "T1": "int8"},
    ),
    *each("DynamicQuantizeLinear", lambda s: [Form(data(s), outputs=3)], (4, 1, 2), slack=1),
    *each(
        "MatMulInteger",
        lambda s: [
            Form(data(fixed(s, -1)), weight((fixed(s)[-1], 3))),
            Form(a_zero_point=2, b_zero_point=1),
            Form(a_zero_point=2, b_zero_point=[1, 0, 2]),
        ],
        (2, 3, 4),
    ),
    *each(
        "ConvInteger",
        lambda s: [
            Form(data(fixed(s, 1)), weight((6, 4, *[2] * (len(s) - 2)))),
            Form(x_zero_point=2, w_zero_point=1),
            *windows(s),
        ],
        (4, 3),
    ),
    *each(
        "QLinearMatMul",
        lambda s: [Form(data(fixed(s, -1)), 0.1, 2, weight((fixed(s)[-1], 3)), 0.2, 1, 0.3, 9)],
        (2, 3),
        slack=1,
        follows={"T3": "T1"},
    ),
    *each("QLinearConv", convolution, (4, 3), slack=1, follows={"T3": "T1"}),
]
