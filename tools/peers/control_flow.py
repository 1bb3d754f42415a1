"""Write loops, scans, sequences and functions, with ONNX Runtime's answers.

The folder is laid out as ONNX's own test cases are.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper, parser

RANDOM = np.random.default_rng(1)
FIXTURES = Path(__file__).with_name("control_flow.txt")


def sparse_model() -> onnx.ModelProto:
    """The text format has no sparse tensors."""

    def sparse(name: str, indices: ArrayLike) -> onnx.SparseTensorProto:
        values = numpy_helper.from_array(np.array([2, 3], "float32"), name)
        places = numpy_helper.from_array(np.array(indices, "int64"))
        return helper.make_sparse_tensor(values, places, [2, 3])

    model = parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]>
        sparse (float[2, 3] x) => (float[2, 3] y) { y = Sum(x, weight, constant) }"""
    )
    model.graph.sparse_initializer.append(sparse("weight", [[0, 1], [1, 2]]))
    constant = helper.make_node(
        "Constant", [], ["constant"], sparse_value=sparse("", [0, 4])
    )
    model.graph.node.insert(0, constant)
    return model


def models() -> list[onnx.ModelProto]:
    """A blank line ends each. One that names no opset has 17."""
    texts = FIXTURES.read_text().split("\n\n")
    head = '<ir_version: 8, opset_import: ["": 17]>\n'
    return [
        *(parser.parse_model(("" if "ir_version" in t else head) + t) for t in texts),
        sparse_model(),
    ]


def made_up(declared: onnx.TypeProto) -> object:
    """Integers count down from 3. Open sizes differ among a sequence's items."""
    if declared.HasField("optional_type"):
        return made_up(declared.optional_type.elem_type)
    if declared.HasField("sequence_type"):
        return [made_up(declared.sequence_type.elem_type) for _ in range(4)]
    shape = [
        size.dim_value or int(RANDOM.integers(1, 5))
        for size in declared.tensor_type.shape.dim
    ]
    kind = helper.tensor_dtype_to_np_dtype(declared.tensor_type.elem_type)
    if kind.kind == "f":
        return np.asarray(RANDOM.uniform(-1, 1, shape), kind)
    return (3 - np.arange(np.prod(shape))).reshape(shape).astype(kind)


def write_values(
    stem: Path, ports: Iterable[onnx.ValueInfoProto], values: list[Any]
) -> None:
    for i, (port, value) in enumerate(zip(ports, values)):
        message: Any
        if port.type.HasField("optional_type"):
            message = numpy_helper.from_optional(value)
        elif port.type.HasField("sequence_type"):
            message = numpy_helper.from_list(value)
        else:
            message = numpy_helper.from_array(value)
        Path(f"{stem}_{i}.pb").write_bytes(message.SerializeToString())


def main() -> None:
    onnxruntime.set_default_logger_severity(3)
    for model in models():
        graph = model.graph
        data = Path(sys.argv[1], "control", graph.name, "test_data_set_0")
        data.mkdir(parents=True, exist_ok=True)
        onnx.save(model, data.parent / "model.onnx")
        given = {port.name: made_up(port.type) for port in graph.input}
        session = onnxruntime.InferenceSession(model.SerializeToString())
        write_values(data / "input", graph.input, list(given.values()))
        write_values(data / "output", graph.output, session.run(None, given))


if __name__ == "__main__":
    main()
