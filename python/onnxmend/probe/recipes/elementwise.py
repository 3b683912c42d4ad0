"""Elementwise operators, reductions and those that work along one axis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..recipe import (
    ANY_RANK,
    WITH_AXES,
    Form,
    Operand,
    Shape,
    TypeOf,
    data,
    each,
    fed,
    fixed,
    weight,
)

Forms = Callable[[Shape], list[Form]]


def unary(low: float = -2, high: float = 2, **variant: Any) -> Forms:
    return lambda s: [Form(data(s, low, high)), *(Form(**{k: v}) for k, v in variant.items())]


def binary(first: Callable[[Shape], Operand] = data, other_low: float = -2, **plain: Any) -> Forms:
    def forms(s: Shape) -> list[Form]:
        def pair(a: Shape, b: Shape, make: Callable[..., Operand] = data) -> Form:
            return Form(first(a), make(b, other_low, 2))

        channels = fixed(s, 1) if len(s) > 1 else s
        return [
            Form(first(s), data(s, other_low), **plain),
            pair(s, ()),
            pair(s, (), weight),
            pair((), s),
            pair(s, s[-1:]),
            pair(s[-1:], s),
            pair((*s[:-1], 1), (1, *s[1:])),
            pair(channels, (*channels[1:2], *[1] * (len(s) - 2)), weight),
        ]

    return forms


def variadic(s: Shape) -> list[Form]:
    return [*binary()(s), Form(data(s), data(s), data(s)), Form(data(s), None)]


def along(s: Shape, **more: Any) -> list[Form]:
    """The variants of `axis`."""
    return [Form(axis=axis, **more) for axis in dict.fromkeys([0, 1, len(s) - 1, -1, -2, -len(s)])]


def reduction(low: float) -> Forms:
    return lambda s: [
        Form(data(s, low), axes=[len(s) - 1]),
        *(Form(axes=axes) for axes in ([0], [1], [-1], [-2], [0, 2], [2, 3], None)),
        Form(keepdims=0),
        Form(keepdims=0, axes=[1]),
        Form(keepdims=0, axes=None),
        Form(noop_with_empty_axes=1, axes=None),
        Form(noop_with_empty_axes=1),
    ]


def extremum(s: Shape) -> list[Form]:
    ties = Operand(s, values=range(3))
    return [
        Form(data(s), axis=len(s) - 1),
        *along(s),
        Form(keepdims=0),
        Form(ties, select_last_index=1),
    ]


def scan(s: Shape) -> list[Form]:
    flags = [Form(exclusive=1), Form(reverse=1), Form(exclusive=1, reverse=1)]
    return [Form(data(s, -1, 1), axis=len(s) - 1), *along(s), *flags]


def where(s: Shape) -> list[Form]:
    return [
        Form(data(s), data(s), data(s)),
        Form(X=data(())),
        Form(X=weight(()), Y=weight(())),
        Form(Y=data(s[-1:])),
        Form(data(s[-1:])),
        Form(data(())),
    ]


SPECIAL = fed([[1.0, np.inf, -np.inf], [np.nan, 0.0, -2.0]])

RECIPES = [
    *each(
        "Abs Asinh Atan BitwiseNot Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish Identity Mish Neg "
        "Not Relu Sigmoid Sign Sin Sinh Softplus Softsign Tanh",
        unary(),
        ANY_RANK,
    ),
    *each("Acos Asin Atanh Log1p Tan", unary(-0.9, 0.9), ANY_RANK),
    *each("Log Reciprocal Sqrt", unary(0.1), ANY_RANK),
    *each("Acosh", unary(1.1), ANY_RANK),
    *each("Round", lambda s: [Form(data(s)), Form(fed([0.5, 1.5, 2.5, -0.5]))], ANY_RANK),
    *each("Celu Elu LeakyRelu Swish ThresholdedRelu", unary(alpha=0.3), ANY_RANK),
    *each("HardSigmoid", unary(-4, 4, alpha=0.3, beta=0.6), ANY_RANK),
    *each("Selu", unary(alpha=2, gamma=3), ANY_RANK),
    *each("Shrink", unary(bias=1, lambd=1.5), ANY_RANK),
    *each("Gelu", unary(approximate="tanh"), ANY_RANK),
    *each("IsNaN", lambda s: [Form(SPECIAL)]),
    *each("IsInf", lambda s: [Form(SPECIAL), Form(detect_negative=0), Form(detect_positive=0)]),
    *each(
        "Clip",
        lambda s: [
            Form(data(s), min=0, max=1),
            Form(min=None),
            Form(max=None),
            Form(min=None, max=None),
            Form(min=-1),
        ],
        ANY_RANK,
    ),
    *each("Cast", lambda s: [Form(data(s, 0), to=TypeOf("T2"))], ANY_RANK, types={"T2": "int32"}),
    *each(
        "CastLike",
        lambda s: [Form(data(s, 0), data((1,)))],
        (4, 0, 1),
        types={"T2": "int32"},
    ),
    *each("BitCast", lambda s: [Form(data(s), to=TypeOf("T2"))], types={"T2": "int32"}),
    *each(
        "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul "
        "Or Xor",
        binary(),
        ANY_RANK,
    ),
    # The standard does not say what an unsigned difference below 0 is.
    *each("Sub", binary(first=lambda s: Operand(s, values=range(9, 20))), ANY_RANK),
    *each("Div", binary(other_low=0.5), ANY_RANK),
    *each("Pow", binary(lambda s: data(s, 0.5), 0.5), ANY_RANK),
    *each("Mod", binary(other_low=0.5, fmod=1), ANY_RANK),
    *each("Mod", binary(other_low=0.5), ANY_RANK, types={"T": "int64"}),
    *each(
        "BitShift",
        lambda s: [*binary(other_low=0, direction="RIGHT")(s), Form(direction="LEFT")],
        ANY_RANK,
    ),
    *each("GeGLU SwiGLU", lambda s: [Form(data(s), data(s))]),
    *each("Max Mean Min Sum", variadic, ANY_RANK),
    *each(
        "PRelu",
        lambda s: [
            Form(data(fixed(s, 1)), weight((4, *[1] * (len(s) - 2)))),
            Form(slope=weight((1,))),
            Form(data(fixed(s)), weight(fixed(s)[-1:])),
            Form(data(fixed(s)), weight(fixed(s))),
        ],
        (4, 2, 3, 5),
    ),
    *each("Where", where, ANY_RANK),
    *each(
        "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum "
        "ReduceSumSquare",
        reduction(-2),
        WITH_AXES,
    ),
    *each("ReduceLogSum", reduction(0.1), WITH_AXES),
    *each(
        "ReduceProd",
        lambda s: [Form(data(s, 0.5, 1.2), axes=[len(s) - 1]), *reduction(0)(s)[1:]],
        WITH_AXES,
    ),
    *each("ArgMax ArgMin", extremum, WITH_AXES),
    *each("CumProd CumSum", scan, WITH_AXES),
    *each(
        "Hardmax LogCumSumExp LogSoftmax Softmax",
        lambda s: [Form(data(s), axis=len(s) - 1), *along(s), Form(axis=None)],
        WITH_AXES,
    ),
    *each("LpNormalization", lambda s: [Form(data(s)), *along(s), Form(p=1)], WITH_AXES),
]
