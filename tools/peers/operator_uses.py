"""The standard's rarer operators across their settings, for operator_families.py."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
