"""Write the rarer operators across their settings, with a peer's answers.

Each family is one model, with a node for each setting. The peer is ONNX Runtime,
or ONNX's reference for opsets and ranks that the former lacks.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from case_files import write_case
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from operator_uses import Array, Use, attention, newest, sampling, signals
from operator_uses_fused import fused_attention, fused_layers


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
