"""ONNX Runtime's fused operators across their settings. "ms." is their domain."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from operator_uses import Array, Use, floats, ints, longs


def fused_attention() -> Iterator[Use]:
    flags = ints([[0, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
    masks = [None, flags, ints([5, 3]), ints([5, 4, 1, 0]), ints(floats(2, 5, 5) > -1)]
    projection: list[Array | None] = [floats(2, 5, 6), floats(6, 24) / 3, floats(24)]
    for mask, causal in product(masks, [0, 1]):
        settings: dict[str, Any] = {"num_heads": 2, "unidirectional": causal}
        yield Use("ms.Attention", [*projection, mask], settings)
        inputs = [floats(2, 5, 8), floats(2, 5, 8), floats(2, 5, 4), floats(20)]
        if mask is None or mask.shape != (4,):
            yield Use(
                "ms.MultiHeadAttention",
                [*inputs, mask, floats(1, 2, 5, 5)],
                {**settings, "scale": 0.3},
            )
    yield Use(
        "ms.Attention",
        [*projection, flags, None, floats(2, 1, 5, 5)],
        {"num_heads": 2, "qkv_hidden_sizes": [6, 6, 12], "mask_filter_value": -3.0},
    )
    yield Use(
        "ms.Attention", [*projection, None, floats(2, 2, 2, 3, 4)], settings, (0, 1)
    )
    yield Use(
        "ms.MultiHeadAttention",
        [
            *inputs[:2],
            floats(2, 5, 8),
            None,
            None,
            None,
            floats(2, 2, 3, 4),
            floats(2, 2, 3, 4),
        ],
        settings,
        (0, 1, 2),
    )
    yield Use(
        "ms.MultiHeadAttention",
        [floats(2, 3, 8), floats(2, 2, 5, 4), floats(2, 2, 5, 4), floats(24)],
        {"num_heads": 2},
    )
    tables = [floats(9, 8), floats(9, 8)]
    for interleaved, positions in product(
        [0, 1], [longs([2]), longs([[0, 1, 2], [5, 3, 8]])]
    ):
        yield Use(
            "ms.RotaryEmbedding",
            [floats(2, 3, 32), positions, *tables],
            {"interleaved": interleaved},
        )
        yield Use(
            "ms.RotaryEmbedding",
            [floats(2, 2, 3, 20), positions, *tables],
            {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 16},
        )
    options: list[dict[str, Any]] = [
        {},
        {"do_rotary": 1, "local_window_size": 2},
        {"softcap": 1.5, "smooth_softmax": 1, "do_rotary": 1, "rotary_interleaved": 1},
    ]
    # The new tokens, the cache's length, and each example's last position.
    steps = [(3, 0, [2, 2]), (1, 4, [4, 2]), (2, 4, [5])]
    for option, (length, past, last) in product(options, steps):
        batch = len(last)
        rest = [
            *floats(2, batch, 2, past, 16),
            ints(last),
            ints(past + length),
            *(tables if option else []),
        ]
        settings = {"num_heads": 4, "kv_num_heads": 2, **option}
        yield Use(
            "ms.GroupQueryAttention",
            [floats(batch, length, 64), *floats(2, batch, length, 32), *rest],
            settings,
            (0, 1, 2),
        )
        yield Use(
            "ms.GroupQueryAttention",
            [floats(batch, length, 128), None, None, *rest],
            settings,
            (0, 1, 2),
        )
    extras = [longs([[3, 7]]), floats(1, 4, 2, 6), floats(4)]
    yield Use(
        "ms.GroupQueryAttention",
        [floats(1, 2, 128), None, None, *rest, *extras],
        settings,
        (0, 1, 2),
    )


def fused_layers() -> Iterator[Use]:
    x = floats(2, 3, 4)
    yield Use("ms.Gelu", [x])
    yield Use("ms.BiasGelu", [x, floats(4)])
    yield Use("ms.FastGelu", [x, floats(4)])
    yield Use("ms.QuickGelu", [x])
    yield Use(
        "ms.SkipLayerNormalization",
        [x, floats(3, 4), *floats(3, 4)],
        {"epsilon": 0.1},
        (0, 3),
    )
    yield Use(
        "ms.SkipSimplifiedLayerNormalization",
        [x, floats(2, 3, 4), *floats(2, 4)],
        {"epsilon": 0.1},
        (0, 3),
    )
    yield Use("SimplifiedLayerNormalization", [x, floats(3, 4)], {"axis": 1})
    ids = ints([[1, 0, 1], [1, 1, 0]])
    yield Use(
        "ms.EmbedLayerNormalization",
        [ids, 1 - ids, *floats(3, 5, 4), *floats(2, 4), ids, ints([[4, 2, 0]])],
        {},
        (0, 1, 2),
    )
    for flips in product([0, 1], repeat=4):
        settings: dict[str, Any] = dict(
            zip(["transA", "transB", "transBatchA", "transBatchB"], flips)
        )
        yield Use(
            "ms.FusedMatMul", [*floats(2, 3, 3, 3, 3)], {**settings, "alpha": 0.5}
        )
    yield Use("ms.FusedMatMul", [x, floats(5, 4)], {"transB": 1})
    for name, numbers in {
        "Relu": [],
        "Sigmoid": [],
        "LeakyRelu": [0.2],
        "HardSigmoid": [0.3, 0.4],
        "Clip": [-1.0, 0.5],
    }.items():
        settings = {
            "activation": name,
            "activation_params": numbers or None,
            "pads": [1, 1, 1, 1],
        }
        yield Use(
            "ms.FusedConv",
            [floats(2, 2, 4, 4), floats(3, 2, 3, 3), floats(3), floats(2, 3, 4, 4)],
            settings,
        )
        settings = dict(zip(["activation_alpha", "activation_beta"], numbers))
        if name != "Clip":
            yield Use(
                "ms.FusedGemm",
                [floats(2, 4), floats(3, 4), floats(3)],
                {**settings, "activation": name, "transB": 1},
            )
