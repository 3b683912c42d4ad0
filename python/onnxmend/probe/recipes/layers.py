"""Convolutions, pools, products, normalizations, recurrent layers and attention."""

from collections.abc import Callable
from typing import Any

from ..recipe import SPATIAL, WITH_AXES, Form, Shape, data, each, fed, fixed, indices, weight

Forms = Callable[[Shape], list[Form]]


def windows(s: Shape) -> list[Form]:
    n = len(s) - 2
    return [
        Form(strides=[2] * n),
        Form(pads=[1] * (2 * n)),
        Form(pads=[0] * n + [1] * n, strides=[2] * n),
        Form(dilations=[1] * n, strides=[1] * n, pads=[0] * (2 * n)),
        Form(dilations=[2] * n),
        *(Form(auto_pad=mode, strides=[2] * n) for mode in ("SAME_UPPER", "SAME_LOWER", "VALID")),
    ]


def convolution(is_transposed: bool) -> Forms:
    def forms(s: Shape) -> list[Form]:
        kernel = [2] * (len(s) - 2)
        channels = (4, 6) if is_transposed else (6, 4)
        return [
            Form(data(fixed(s, 1)), weight((*channels, *kernel)), kernel_shape=kernel),
            *windows(s),
            Form(B=weight((6,))),
            Form(kernel_shape=None),
            Form(W=weight((4, 2, *kernel)), group=2),
            Form(W=weight((4, 1, *kernel)), group=4),
            Form(strides=kernel, output_padding=[1] * len(kernel)),
            Form(data(fixed(s)), strides=kernel, output_shape=[13, 11]),
        ]

    return forms


def pool(s: Shape) -> list[Form]:
    n = len(s) - 2
    padded = {"pads": [1] * (2 * n), "kernel_shape": [3] * n}
    return [
        Form(data(s), kernel_shape=[2] * n),
        *windows(s),
        Form(ceil_mode=1, strides=[2] * n),
        Form(count_include_pad=1, **padded),
        Form(outputs=2),
        Form(outputs=2, storage_order=1),
        Form(p=1),
        Form(p=3),
    ]


def deformable(s: Shape) -> list[Form]:
    n = len(s) - 2
    taps = 2**n
    x, places = data(fixed(s, *range(1, len(s)))), [size - 1 for size in fixed(s)[2:]]
    padded = [size + 2 for size in places]
    return [
        Form(x, weight((6, 4, *[2] * n)), data((s[0], taps * n, *places)), kernel_shape=[2] * n),
        Form(B=weight((6,))),
        Form(B=weight((6,)), mask=data((s[0], taps, *places), 0, 1)),
        Form(offset=data((s[0], 2 * taps * n, *places)), offset_group=2),
        Form(W=weight((6, 2, *[2] * n)), group=2),
        Form(offset=data((s[0], taps * n, *padded)), pads=[1] * (2 * n)),
    ]


def matmul(s: Shape) -> list[Form]:
    inner = fixed(s)[-1]
    return [
        Form(data(fixed(s, -1)), data((*s[:-2], inner, 3))),
        Form(B=weight((inner, 3))),
        Form(B=data((inner, 3))),
        Form(B=data((inner,))),
        Form(B=data((1, *s[1:-2], inner, 3))),
        Form(data((inner,))),
        Form(data((inner,)), data((2, inner, 3))),
        Form(data((3, inner))),
    ]


def gemm(s: Shape) -> list[Form]:
    return [
        Form(data((s[0], 4)), weight((4, 3)), weight((3,))),
        Form(B=data((4, 3)), C=None),
        *(Form(C=c) for c in (None, weight(()), weight((1,)), weight((1, 3)), data((s[0], 3)))),
        Form(C=data((s[0], 1))),
        Form(data((4, s[0])), transA=1),
        Form(B=weight((3, 4)), transB=1),
        Form(alpha=2),
        Form(beta=2),
    ]


def normalization(s: Shape) -> list[Form]:
    def over(axis: int) -> dict[str, Any]:
        shape = fixed(s)[axis:]
        return {"X": data((*s[:axis], *shape)), "axis": axis}

    def weights(axis: int) -> list[Any]:
        return [data(fixed(s)), weight(fixed(s)[axis:])]

    return [
        Form(data(fixed(s, -1)), weight(fixed(s)[-1:]), axis=-1),
        Form(B=weight(fixed(s)[-1:])),
        *(Form(*weights(axis), **over(axis)) for axis in dict.fromkeys([0, len(s) - 1, -2, 1])),
        Form(epsilon=0.1),
        Form(outputs=3),
    ]


def recurrent(gates: int, activations: list[str]) -> Forms:
    def forms(s: Shape) -> list[Form]:
        steps, batch = s[2], s[0]

        def weights(directions: int) -> list[Any]:
            shapes = [(3 * gates, 4), (3 * gates, 3), (6 * gates,)]
            return [data((steps, batch, 4)), *(weight((directions, *shape)) for shape in shapes)]

        state = data((1, batch, 3))
        return [
            Form(*weights(1), hidden_size=3, activations=activations),
            Form(outputs=2),
            Form(outputs=3),
            Form(B=None),
            Form(direction="reverse"),
            Form(*weights(2), direction="bidirectional", activations=None),
            Form(*weights(2), direction="bidirectional", activations=activations * 2),
            Form(initial_h=state),
            Form(initial_h=state, initial_c=state),
            Form(data((steps, 2, 4)), sequence_lens=fed([3, 5])),
            Form(P=weight((1, 9))),
            Form(clip=0.2),
            Form(input_forget=1),
            Form(linear_before_reset=1),
            Form(activations=None),
            Form(activations=["Relu"] * len(activations)),
            Form(data((batch, steps, 4)), layout=1),
        ]

    return forms


def attention(s: Shape) -> list[Form]:
    batch, queries, keys = s[0], s[3], s[2]

    def heads(count: int, length: int) -> Any:
        return data((batch, count, length, 8))

    packed = [data((batch, length, 32)) for length in (queries, keys, keys)]
    return [
        Form(heads(4, queries), heads(4, keys), heads(4, keys)),
        Form(*packed, q_num_heads=4, kv_num_heads=4),
        Form(packed[0], *[data((batch, keys, 16))] * 2, q_num_heads=4, kv_num_heads=2),
        Form(*packed[:2], data((batch, keys, 24)), q_num_heads=4, kv_num_heads=4),
        Form(K=heads(2, keys), V=heads(2, keys)),
        Form(V=data((batch, 4, keys, 6))),
        Form(attn_mask=data((queries, keys))),
        Form(attn_mask=data((batch, 4, queries, keys))),
        Form(past_key=heads(4, 3), past_value=heads(4, 3), outputs=3),
        Form(data((2, 4, queries, 8)), *[data((2, 4, keys, 8))] * 2, nonpad_kv_seqlen=fed([3, 5])),
        Form(is_causal=1),
        Form(scale=0.1),
        Form(softcap=1),
        Form(softmax_precision=1),
        Form(left_window_size=2),
        *(
            Form(past_key=heads(4, 3), past_value=heads(4, 3), outputs=4, qk_matmul_output_mode=k)
            for k in range(4)
        ),
    ]


def rotary(s: Shape) -> list[Form]:
    batch, length = s[0], s[2]
    return [
        Form(data((batch, 4, length, 8)), *[weight((9, 4))] * 2, indices((batch, length), 0, 8)),
        Form(data((batch, length, 32)), num_heads=4),
        Form(interleaved=1),
        Form(cos_cache=weight((9, 2)), sin_cache=weight((9, 2)), rotary_embedding_dim=4),
        Form(
            cos_cache=data((batch, length, 4)),
            sin_cache=data((batch, length, 4)),
            position_ids=None,
        ),
    ]


PER_CHANNEL = weight((4,))

RECIPES = [
    *each("Conv", convolution(False), SPATIAL),
    *each("ConvTranspose", convolution(True), SPATIAL),
    *each("DeformConv", deformable, SPATIAL[:3]),
    *each("AveragePool LpPool MaxPool", pool, SPATIAL[:3]),
    *each(
        "GlobalAveragePool GlobalLpPool GlobalMaxPool",
        lambda s: [Form(data(s)), Form(p=3)],
        SPATIAL[:3],
    ),
    *each(
        "MaxUnpool",
        lambda s: [
            Form(
                data((1, 1, 2, 2)), fed([[[[0, 3], [9, 15]]]]), kernel_shape=[2, 2], strides=[2, 2]
            ),
            Form(output_shape=[1, 1, 5, 5]),
        ],
    ),
    *each(
        "Col2Im",
        lambda s: [
            Form(data((s[0], 8, 12)), [4, 5], [2, 2]),
            Form(data((s[0], 8, 4)), strides=[2, 2]),
            Form(data((s[0], 8, 30)), pads=[1, 1, 1, 1]),
            Form(data((s[0], 8, 6)), dilations=[2, 2]),
        ],
    ),
    *each("MatMul", matmul, (4, 1, 2, 3, 5, 6)),
    *each("Gemm", gemm),
    *each(
        "Einsum",
        lambda s: [
            Form(data(s), data((s[0], s[2], 3)), equation="bij,bjk->bik"),
            Form(data(s), None, equation="ijk->ki"),
            Form(data(s), data(s), data(s), equation="ijk,ijk,ijk->ij"),
        ],
        (3,),
    ),
    *each("Det", lambda s: [Form(data((*s[:-2], 3, 3)))], (3, 2, 4)),
    *each(
        "BatchNormalization",
        lambda s: [
            Form(data(fixed(s, 1)), PER_CHANNEL, PER_CHANNEL, PER_CHANNEL, weight((4,), 0.5)),
            Form(epsilon=0.1),
            Form(training_mode=1, outputs=3),
        ],
        (4, 2, 3, 5, 6),
    ),
    *each(
        "InstanceNormalization",
        lambda s: [Form(data(fixed(s, 1)), PER_CHANNEL, PER_CHANNEL), Form(epsilon=0.1)],
        SPATIAL,
    ),
    *each(
        "GroupNormalization",
        lambda s: [
            Form(data(fixed(s, 1)), PER_CHANNEL, PER_CHANNEL, num_groups=2),
            Form(epsilon=0.1),
        ],
        SPATIAL[:3],
    ),
    *each("LayerNormalization RMSNormalization", normalization, WITH_AXES),
    *each("MeanVarianceNormalization", lambda s: [Form(data(s)), Form(axes=[2, 3])]),
    *each(
        "LRN",
        lambda s: [Form(data(fixed(s, 1)), size=3, alpha=0.5), Form(beta=0.5), Form(bias=2)],
    ),
    *each(
        "Dropout",
        lambda s: [
            Form(data(s)),
            Form(ratio=0.25),
            Form(ratio=0.25, training_mode=False),
            Form(ratio=0, training_mode=True),
            Form(ratio=0, training_mode=False, outputs=2),
        ],
        (4, 1, 2),
    ),
    *each("RNN", recurrent(1, ["Tanh"])),
    *each("GRU", recurrent(3, ["Sigmoid", "Tanh"])),
    *each("LSTM", recurrent(4, ["Sigmoid", "Tanh", "Tanh"])),
    *each("Attention", attention, follows={"T2": "T1", "U": "T1"}),
    *each("RotaryEmbedding", rotary),
    *each(
        "CausalConvWithState",
        lambda s: [
            Form(data(fixed(s, 1)), weight((4, 1, 3)), outputs=2),
            Form(bias=PER_CHANNEL),
            Form(past_state=data((s[0], 4, 2))),
            Form(activation="silu"),
        ],
        (3,),
    ),
    *each(
        "LinearAttention",
        lambda s: [
            Form(
                *[data((s[0], s[2], 8), -0.5, 0.5)] * 3,
                q_num_heads=2,
                kv_num_heads=2,
                update_rule="linear",
                outputs=2,
            )
        ],
    ),
]
