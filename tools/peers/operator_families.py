"""Write the rarer operators across their settings, with a peer's answers.

Each family is one model, with a node for each setting. The peer is ONNX Runtime,
or ONNX's reference for opsets and ranks that the former lacks.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from case_files import write_case
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Array = NDArray[Any]
random = np.random.default_rng(1)


@dataclass
class Use:
    """One node. Its float32 inputs are fed, and all others are weights."""

    operator: str
    inputs: list[Array | None]
    settings: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[int, ...] = (0,)
    is_for_reference: bool = False


def floats(*shape: int) -> Array:
    return random.standard_normal(shape, np.float32)


def longs(values: ArrayLike) -> Array:
    return np.array(values, np.int64)


def ints(values: ArrayLike) -> Array:
    return np.array(values, np.int32)


def sampling() -> Iterator[Use]:
    modes = ["linear", "nearest", "cubic"]
    for mode, outside, aligns in product(
        modes, ["zeros", "border", "reflection"], [0, 1]
    ):
        settings: dict[str, Any] = {
            "mode": mode,
            "padding_mode": outside,
            "align_corners": aligns,
        }
        yield Use("GridSample", [floats(2, 2, 4, 5), floats(2, 5, 6, 2)], settings)
        if mode != "cubic":
            yield Use(
                "GridSample", [floats(2, 1, 3, 2, 4), floats(2, 2, 3, 2, 3)], settings
            )
    corners = np.sort(floats(5, 2, 2) * 8 + 6, axis=1).reshape(5, 4)
    for mode, origin, ratio in product(
        ["avg", "max"], ["half_pixel", "output_half_pixel"], [0, 2]
    ):
        settings = {
            "mode": mode,
            "coordinate_transformation_mode": origin,
            "sampling_ratio": ratio,
            "spatial_scale": 0.5,
            "output_height": 2,
            "output_width": 3,
        }
        yield Use(
            "RoiAlign", [floats(2, 3, 7, 6), corners, longs([0, 1, 1, 0, 1])], settings
        )
    regions = np.hstack([np.array([[0], [1], [1], [0], [1]], np.float32), corners])
    yield Use(
        "MaxRoiPool",
        [floats(2, 3, 7, 6), regions],
        {"pooled_shape": [2, 3], "spatial_scale": 0.5},
    )
    settings = {
        "group": 2,
        "offset_group": 2,
        "strides": [2, 1],
        "dilations": [1, 2],
        "pads": [1, 0, 1, 2],
    }
    yield Use(
        "DeformConv",
        [
            floats(2, 4, 5, 6),
            floats(6, 2, 3, 2),
            floats(2, 24, 3, 6),
            floats(6),
            floats(2, 12, 3, 6),
        ],
        settings,
    )
    settings = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 2]}
    yield Use("Col2Im", [floats(2, 12, 18), longs([5, 6]), longs([3, 2])], settings)
    places = longs(random.permutation(100)[:16].reshape(2, 2, 2, 2))
    settings = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Use("MaxUnpool", [floats(2, 2, 2, 2), places, longs([2, 2, 5, 5])], settings)
    for aligns, size in product([0, 1], [[2, 1, 3, 4], [2, 1, 2, 3, 4]]):
        yield Use(
            "AffineGrid",
            [floats(2, len(size) - 2, len(size) - 1), longs(size)],
            {"align_corners": aligns},
        )
    yield Use("CenterCropPad", [floats(2, 7, 4), longs([7, 4])], {"axes": [-1, 1]})
    for p in [1, 2, 3]:
        yield Use("GlobalLpPool", [floats(2, 3, 4, 2)], {"p": p})
    for centers in [0, 1]:
        limits = [longs([6]), np.array([0.3], np.float32), np.array([-0.5], np.float32)]
        yield Use(
            "NonMaxSuppression",
            [abs(floats(2, 30, 4)), floats(2, 3, 30), *limits],
            {"center_point_box": centers},
        )


def signals() -> Iterator[Use]:
    for length, parts, inverse in product([1, 5, 8, 12], [1, 2], [0, 1]):
        yield Use(
            "DFT",
            [floats(2, 7, 3, parts), longs(length), longs(1)],
            {"inverse": inverse},
            is_for_reference=True,
        )
    for length, inverse in product([6, 7, 20], [0, 1]):
        yield Use(
            "DFT",
            [floats(2, 6, 1 + inverse), longs(length)],
            {"inverse": inverse, "onesided": 1},
            is_for_reference=True,
        )
    yield Use("STFT", [floats(2, 50, 1), longs(7), floats(12)])
    yield Use("STFT", [floats(2, 50), longs(7), None, longs(16)], {"onesided": 0})
    yield Use(
        "STFT",
        [floats(1, 50, 2), longs(7), floats(10)],
        {"onesided": 0},
        is_for_reference=True,
    )
    for low, bands in [(0, 80), (125, 20)]:
        edges = [np.array(edge, np.float32) for edge in (low, 7600)]
        yield Use("MelWeightMatrix", [longs(bands), longs(400), longs(16000), *edges])
    for name, periodic in product(["Hann", "Hamming", "Blackman"], [0, 1]):
        yield Use(f"{name}Window", [longs(9)], {"periodic": periodic})
    yield Use("Det", [floats(3, 5, 5)])
    for is_sorted in [0, 1]:
        repeats = np.round(floats(2, 12, 1))
        yield Use("Unique", [repeats], {"sorted": is_sorted}, (0, 1, 2, 3))
        yield Use("Unique", [repeats], {"sorted": is_sorted, "axis": 1}, (0, 1, 2, 3))


def attention() -> Iterator[Use]:
    heads: list[Array | None] = [
        floats(2, 4, 3, 6),
        floats(2, 2, 5, 6),
        floats(2, 2, 5, 4),
    ]
    pasts = [floats(2, 2, 2, 6), floats(2, 2, 2, 4)]
    for causal, before, after in product([0, 1], [-1, 1], [-1, 0]):
        settings = {
            "is_causal": causal,
            "left_window_size": before,
            "right_window_size": after,
            "softcap": 2.0,
            "qk_matmul_output_mode": 3,
        }
        yield Use(
            "Attention",
            [*heads, floats(3, 7) > 0.8, *pasts],
            settings,
            (0, 1, 2, 3),
            True,
        )
        yield Use(
            "Attention",
            [*heads, floats(4, 3, 4), None, None, longs([4, 2])],
            settings,
            (0, 3),
            True,
        )
    for mode in ["linear", "circular"]:
        starts = longs([1, 2 if mode == "linear" else 9])
        yield Use(
            "TensorScatter",
            [floats(2, 3, 5, 2), floats(2, 3, 3, 2), starts],
            {"mode": mode},
            is_for_reference=True,
        )


def newest() -> Iterator[Use]:
    def use(
        operator: str, *inputs: Array | None, outputs: int = 1, **settings: object
    ) -> Use:
        return Use(operator, list(inputs), settings, tuple(range(outputs)), True)

    yield use("Expm1", floats(5) * 1e-9)
    yield use("Log1p", floats(5) * 1e-9)
    yield use("GeGLU", floats(2, 5), floats(2, 5), approximate="tanh")
    yield use("SwiGLU", floats(2, 5), floats(2, 5), alpha=0.5)
    yield use("LogCumSumExp", floats(2, 11, 3) * 100, axis=-2)
    yield use("HammingWindow", longs(8))
    yield use("MeanVarianceNormalization", floats(2, 3), axes=[1], epsilon=0.5)
    yield use(
        "CausalConvWithState",
        floats(2, 3, 4),
        floats(3, 1, 3),
        floats(3),
        floats(2, 3, 6),
        dilation=3,
        outputs=2,
    )
    yield use(
        "Gemm",
        floats(2, 4, 3),
        floats(5, 4),
        floats(3, 1),
        transA=1,
        transB=1,
        alpha=0.5,
        beta=2.0,
    )
    yield use("Gemm", floats(4), floats(4, 5))
    yield use(
        "BatchNormalization",
        floats(4, 3, 2),
        *abs(floats(4, 3)),
        training_mode=1,
        outputs=3,
    )
    for flips in [0, 1]:
        yield use(
            "GroupedMatMul",
            floats(2, 4),
            floats(3, 4, 4),
            longs([[2, 0], [1, 1]]),
            floats(3, 4),
            transB=flips,
        )
    yield use(
        "LinearAttention",
        floats(2, 3, 8),
        floats(2, 3, 8),
        floats(2, 3, 12),
        floats(2, 4, 4, 3),
        floats(2, 3, 16),
        floats(2, 3, 4),
        q_num_heads=2,
        kv_num_heads=2,
        v_num_heads=4,
        outputs=3,
    )
    yield use(
        "ScatterElements",
        floats(2, 3),
        longs([[0, 0, 1], [2, 2, 2]]),
        floats(2, 3),
        axis=1,
        reduction="mean",
    )
    yield use(
        "ScatterND", longs([-7, 5]), longs([[0], [0]]), longs([1, 2]), reduction="mean"
    )
    codes = random.integers(0, 3, (2, 11, 3), np.uint8)
    words = random.integers(0, 243, (2, 3), np.uint8)
    yield use("Pack", codes, axis=1, bits=3)
    yield use("Pack", codes, axis=1, radix=3, group_size=5)
    yield use("Unpack", words, longs(7), bits=3)
    yield use("Unpack", words, longs(13), radix=3, group_size=5)
    for direction in ["LEFT", "RIGHT"]:
        shifts = np.array([[0], [3], [8], [-1], [100]], np.int8)
        yield use("BitShift", np.array([-100, 7], np.int8), shifts, direction=direction)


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


def model_of(uses: list[Use], opset: int) -> tuple[onnx.ModelProto, dict[str, Array]]:
    nodes, weights, feed, outputs = [], [], {}, []
    for number, use in enumerate(uses):
        is_fused, _, operator = use.operator.rpartition(".")
        name = f"{number}-{operator}"
        inputs = [
            "" if x is None else f"{name}-in{i}" for i, x in enumerate(use.inputs)
        ]
        for port, x in zip(inputs, use.inputs):
            if x is not None and x.dtype == np.float32 and x.size > 1:
                feed[port] = x
            elif x is not None:
                weights.append(numpy_helper.from_array(x, port))
        results = [
            f"{name}-{i}" if i in use.outputs else ""
            for i in range(use.outputs[-1] + 1)
        ]
        outputs += [
            helper.make_empty_tensor_value_info(port) for port in results if port
        ]
        nodes.append(
            helper.make_node(
                operator,
                inputs,
                results,
                name,
                domain="com.microsoft" if is_fused else "",
                **use.settings,
            )
        )
    ports = [
        helper.make_tensor_value_info(port, 1, x.shape) for port, x in feed.items()
    ]
    graph = helper.make_graph(nodes, "family", ports, outputs, weights)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def answers_of(use: Use, opset: int) -> list[Array]:
    model, feed = model_of([use], opset)
    if use.is_for_reference:
        results = ReferenceEvaluator(model).run(None, feed)
    else:
        results = onnxruntime.InferenceSession(model.SerializeToString()).run(
            None, feed
        )
    return [np.atleast_1d(result) for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    onnxruntime.set_default_logger_severity(3)
    for family, opset in {
        sampling: 21,
        signals: 21,
        attention: 25,
        newest: 29,
        fused_attention: 17,
        fused_layers: 17,
    }.items():
        uses = list(family())
        answers = [answer for use in uses for answer in answers_of(use, opset)]
        model, feed = model_of(uses, opset)
        for port, answer in zip(model.graph.output, answers):
            kind = helper.np_dtype_to_tensor_dtype(answer.dtype)
            port.CopyFrom(helper.make_tensor_value_info(port.name, kind, answer.shape))
        name = f"whole-{family.__name__}"
        onnx.save(model, folder / f"{name}.onnx")
        write_case(folder, name, list(feed.values()), answers)


if __name__ == "__main__":
    main()
