"""The operators of com.microsoft that exporters, optimizers and quantizers write."""

from collections.abc import Callable, Sequence
from typing import Any

from ..recipe import Form, Operand, Recipe, Shape, data, each, fed, fixed, indices, weight
from ..signatures import CONTRIBUTED

HIDDEN = weight((16,))
BYTES = range(256)


def contributed(names: str, forms: Callable[[Shape], Sequence[Form]], **more: Any) -> list[Recipe]:
    return each(" ".join(f"{CONTRIBUTED}::{name}" for name in names.split()), forms, **more)


def tokens(s: Shape, width: int = 16) -> Operand:
    return data((s[0], s[2], width), -1, 1)


def group_query_attention(s: Shape) -> list[Form]:
    def step(length: int, past: int) -> dict[str, Any]:
        cache = data((1, 2, past, 16)) if past else None
        return {
            "query": data((1, length, 64)),
            "key": data((1, length, 32)),
            "value": data((1, length, 32)),
            "past_key": cache,
            "past_value": cache,
            "seqlens_k": fed([length + past - 1]),
            "total_sequence_length": fed(length + past),
        }

    tables = {"cos_cache": weight((9, 8)), "sin_cache": weight((9, 8)), "do_rotary": 1}
    return [
        Form(**step(1, 3), num_heads=4, kv_num_heads=2, outputs=3),
        Form(**step(3, 0)),
        Form(data((1, 1, 128)), key=None, value=None),
        Form(**tables),
        Form(**tables, rotary_interleaved=1),
        Form(scale=0.1),
        Form(softcap=1),
        Form(local_window_size=2),
    ]


def matmul_nbits(s: Shape) -> list[Form]:
    def packed(*shape: int) -> Operand:
        return Operand(shape, values=BYTES, is_constant=True)

    sizes = {"K": 64, "N": 4, "block_size": 32}
    return [
        Form(tokens(s, 64), packed(4, 2, 16), weight((8,), 0.01, 0.1), **sizes, bits=4),
        Form(zero_points=packed(4)),
        Form(bias=weight((4,))),
        Form(B=packed(4, 2, 32), bits=8),
    ]


QUANTIZED = {"types": dict.fromkeys(["T", "T1", "T2", "T8", "TA", "TB", "TYZ", "TV"], "uint8")}

RECIPES = [
    *contributed("Gelu", lambda s: [Form(data(s))]),
    *contributed("QuickGelu", lambda s: [Form(data(s), alpha=1.702), Form(alpha=1)]),
    *contributed("FastGelu", lambda s: [Form(tokens(s)), Form(bias=HIDDEN)]),
    *contributed("BiasGelu", lambda s: [Form(tokens(s), HIDDEN)]),
    *contributed(
        "SkipLayerNormalization SkipSimplifiedLayerNormalization",
        lambda s: [
            Form(tokens(s), tokens(s), HIDDEN, epsilon=1e-5),
            Form(beta=HIDDEN),
            Form(bias=HIDDEN),
        ],
    ),
    *contributed(
        "EmbedLayerNormalization",
        lambda s: [
            Form(
                *[indices((s[0], 6), 0, 1)] * 2,
                *[weight((rows, 16)) for rows in (5, 6, 2)],
                HIDDEN,
                HIDDEN,
                epsilon=1e-5,
                outputs=2,
            )
        ],
    ),
    *contributed(
        "Attention",
        lambda s: [
            Form(tokens(s), weight((16, 48)), weight((48,)), num_heads=2),
            Form(data((2, 6, 16)), mask_index=fed([4, 6])),
            Form(data((2, 3, 16)), mask_index=fed([[1, 1, 0], [1, 1, 1]])),
            Form(unidirectional=1),
            Form(scale=0.1),
        ],
    ),
    *contributed(
        "MultiHeadAttention",
        lambda s: [
            Form(data((s[0], s[1], 16)), tokens(s), tokens(s), num_heads=2),
            Form(bias=weight((48,))),
            Form(attention_bias=data((s[0], 2, s[1], s[2]))),
            Form(unidirectional=1),
            Form(scale=0.1),
        ],
    ),
    *contributed("GroupQueryAttention", group_query_attention, follows={"T_CACHE": "T"}),
    *contributed(
        "RotaryEmbedding",
        lambda s: [
            Form(data((s[0], 2, s[2], 8)), indices((s[0], s[2]), 0, 8), *[weight((9, 4))] * 2),
            Form(tokens(s)),
            Form(position_ids=fed([1])),
            Form(interleaved=1),
        ],
    ),
    *contributed(
        "FusedMatMul",
        lambda s: [
            Form(tokens(s), data((s[0], 16, 3))),
            Form(alpha=0.5),
            Form(B=tokens(s), transB=1),
            Form(B=tokens(s), transA=1),
        ],
    ),
    *contributed(
        "FusedGemm",
        lambda s: [
            Form(data((s[0], 16)), weight((16, 3)), weight((3,)), activation="Relu"),
            Form(activation="Tanh"),
            Form(activation="LeakyRelu", activation_alpha=0.1),
        ],
    ),
    *contributed(
        "FusedConv",
        lambda s: [
            Form(data(fixed(s, 1)), weight((6, 4, 2, 2)), weight((6,)), activation="Relu"),
            Form(activation="Sigmoid"),
            Form(activation="Clip", activation_params=[0, 1]),
        ],
    ),
    *contributed("GridSample", lambda s: [Form(data(s), data((s[0], 3, 3, 2), -1, 1))]),
    *contributed("Trilu", lambda s: [Form(data(s), upper=1), Form(upper=0), Form(k=1)]),
    *contributed("Inverse", lambda s: [Form(fed([[2, 1], [1, 3]]))]),
    *contributed("CDist", lambda s: [Form(data((s[0], 3)), data((4, 3)), metric="euclidean")]),
    *contributed("ExpandDims", lambda s: [Form(data(s), 1)]),
    *contributed("GatherND", lambda s: [Form(data(s), indices((3, 1), 0, 1))]),
    *contributed("Range", lambda s: [Form(fed(1), 9, 2)]),
    *contributed("MatMulNBits", matmul_nbits, types={"T2": "uint8", "T3": "uint8"}),
    *contributed(
        "QuantizeLinear", lambda s: [Form(data(s), 0.1, 0)], types={"T2": "int8"}, slack=1
    ),
    *contributed("DequantizeLinear", lambda s: [Form(data(s), 0.1, 0)], types={"T1": "int8"}),
    *contributed(
        "QLinearAdd QLinearMul",
        lambda s: [Form(data(s), 0.1, 2, data(s), 0.2, 1, 0.3, 9)],
        **QUANTIZED,
        slack=1,
    ),
    *contributed(
        "QLinearSigmoid", lambda s: [Form(data(s), 0.1, 2, 0.01, 0)], **QUANTIZED, slack=1
    ),
    *contributed(
        "QLinearLeakyRelu",
        lambda s: [Form(data(s), 0.1, 2, 0.1, 9, alpha=0.1)],
        **QUANTIZED,
        slack=1,
    ),
    *contributed(
        "QLinearSoftmax",
        lambda s: [Form(data(s), 0.1, 2, 1 / 256, 0, axis=-1, opset=13)],
        **QUANTIZED,
        slack=1,
    ),
    *contributed(
        "QLinearAveragePool QLinearGlobalAveragePool",
        lambda s: [Form(data(s), 0.1, 2, 0.1, 9, kernel_shape=[2, 2])],
        **QUANTIZED,
        slack=1,
    ),
    *contributed(
        "QGemm",
        lambda s: [
            Form(data((s[0], 16)), 0.1, 2, weight((16, 3)), 0.2, 1, y_scale=0.3, y_zero_point=9)
        ],
        **QUANTIZED,
        slack=1,
    ),
    *contributed(
        "DynamicQuantizeMatMul",
        lambda s: [Form(tokens(s), weight((16, 3)), 0.1, 1)],
        types={"T2": "uint8"},
        slack=0.05,
    ),
    *contributed(
        "MatMulIntegerToFloat",
        lambda s: [Form(tokens(s), weight((16, 3)), 0.1, 0.2, 2, 1)],
        **QUANTIZED,
    ),
]
