"""Write Resize on many sizes and scales, where PyTorch and ONNX Runtime agree.

Settings that PyTorch lacks have ONNX Runtime's answer alone.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from case_files import write_case
from numpy.typing import NDArray
from onnx import helper, numpy_helper

# ONNX's mode, coordinates and rounding, and then PyTorch's mode if it has one.
SETTINGS = [
    ("nearest", "asymmetric", "floor", "nearest"),
    ("nearest", "asymmetric", "ceil", None),
    ("nearest", "half_pixel", "round_prefer_floor", None),
    ("nearest", "half_pixel", "round_prefer_ceil", None),
    ("nearest", "align_corners", "round_prefer_floor", None),
    ("linear", "half_pixel", "floor", "bilinear"),
    ("linear", "align_corners", "floor", "bilinear"),
    ("cubic", "align_corners", "floor", "bicubic"),
]

# An input's width, and then a scale or, if that is an int, the output's width.
FEW: list[tuple[int, float]] = [
    *itertools.product([15], [0.3, 0.6, 1.05, 1.1, 4 / 3, 1.7]),
    (14, 2),
    (156, 100),
]
MANY: list[tuple[int, float]] = [
    *itertools.product(
        [4, 7, 10, 15, 33, 64], [k / 20 for k in range(6, 70)] + [1 / 3, 4 / 3]
    ),
    *itertools.product([3, 14, 26, 62, 156], range(1, 201, 3)),
]


def model_of(
    nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], width: int
) -> onnx.ModelProto:
    """Its outputs are those of its Resize nodes."""
    outputs = [node.output[0] for node in nodes if node.op_type == "Resize"]
    graph = helper.make_graph(
        nodes,
        "resizes",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 1, 1, width])],
        [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in outputs
        ],
        weights,
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9
    )


def torch_agrees(
    x: NDArray[np.float32],
    change: float,
    mode: str,
    aligns: bool,
    answer: NDArray[np.float32],
) -> bool:
    own = torch.nn.functional.interpolate(
        torch.from_numpy(x),
        size=(1, change) if isinstance(change, int) else None,
        scale_factor=None if isinstance(change, int) else (1, change),
        mode=mode,
        align_corners=aligns or None,
    ).numpy()
    return bool(own.shape == answer.shape and np.allclose(own, answer, atol=1e-4))


def write_resizes(folder: Path, changes: list[tuple[int, float]]) -> None:
    longest = max(width for width, _ in changes)
    # A gentle curve, since the peers' own coordinates are only as exact as float32.
    x = np.sqrt(np.arange(1, longest + 1, dtype=np.float32)).reshape(1, 1, 1, longest)
    widths = sorted({width for width, _ in changes})
    weights = [
        numpy_helper.from_array(np.arange(width), f"i{width}") for width in widths
    ]
    nodes = [
        helper.make_node("Gather", ["x", f"i{n}"], [f"x{n}"], axis=3) for n in widths
    ]
    answers: list[NDArray[np.float32]] = []
    for (width, change), setting in itertools.product(changes, SETTINGS):
        mode, coordinates, rounding, torch_mode = setting
        name = f"y{len(answers)}"
        is_size = isinstance(change, int)
        target = numpy_helper.from_array(
            np.array([1, 1, 1, change], np.int64 if is_size else np.float32),
            f"{name}-target",
        )
        node = helper.make_node(
            "Resize",
            ["x", "", *([""] if is_size else []), target.name],
            [name],
            mode=mode,
            coordinate_transformation_mode=coordinates,
            nearest_mode=rounding,
        )
        part = x[..., :width]
        alone = model_of([node], [target], width).SerializeToString()
        answer = onnxruntime.InferenceSession(alone).run(None, {"x": part})[0]
        aligns = coordinates == "align_corners"
        if torch_mode is None or torch_agrees(part, change, torch_mode, aligns, answer):
            node.input[0] = f"x{width}"
            nodes.append(node)
            weights.append(target)
            answers.append(answer)
    print(
        f"The peers agree on {len(answers)} of {len(changes) * len(SETTINGS)} resizes."
    )
    onnx.save(model_of(nodes, weights, longest), folder / "onnx-resizes.onnx")
    write_case(folder, "onnx-resizes", [x], answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--many", action="store_true")
    arguments = parser.parse_args()
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write_resizes(arguments.folder, MANY if arguments.many else FEW)


if __name__ == "__main__":
    main()
