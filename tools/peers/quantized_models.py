"""Write quantised models as ONNX Runtime's tools make them, with its answers.

"fixtures" are the smallest. "operators" are single layers with rare settings, and
"hub" downloads a public model from huggingface.co. "exports" checks the files that
quantized_compare.R then saved.
"""

import argparse
import json
import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from case_files import Arrays, read_arrays, write_case
from numpy.typing import NDArray
from onnxruntime import quantization
from quantized_operators import Feed, make_model, operator_models

CNN = """
  a = Conv<pads=[1,1,1,1]>(x, w1, b1)
  b = Relu(a)
  c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b)
  d = Conv<pads=[1,1,1,1], group=8>(c, w2)
  e = LeakyRelu<alpha=0.1>(d)
  f = Conv<pads=[1,1,1,1]>(e, w3, b3)
  g = Add(f, c)
  h = Sigmoid(g)
  i = Mul(g, h)
  j = Concat<axis=1>(i, c)
  k = AveragePool<kernel_shape=[2,2]>(j)
  l = GlobalAveragePool(k)
  m = Flatten(l)
  n = Gemm<transB=1>(m, w4, b4)
  y = Softmax<axis=1>(n)
"""
CNN_WEIGHTS = {
    "w1": (8, 3, 3, 3),
    "b1": (8,),
    "w2": (8, 1, 3, 3),
    "w3": (8, 8, 3, 3),
    "b3": (8,),
    "w4": (20, 16),
    "b4": (20,),
}
DENSE = "a = MatMul(x, w1) b = Add(a, b1) c = Relu(b) y = MatMul(c, w2)"
DENSE_WEIGHTS = {"w1": (40, 24), "b1": (24,), "w2": (24, 12)}
UPWARD = "a = ConvTranspose<strides=[2,2]>(x, w1) b = Relu(a) y = Conv(b, w2)"
UPWARD_WEIGHTS = {"w1": (3, 24, 2, 2), "w2": (4, 24, 3, 3)}
SERIES = """
  ids = Cast<to=7>(x)
  a = Gather(table, ids)
  b = Transpose<perm=[1,0,2]>(a)
  all, last = LSTM<hidden_size=12, direction="bidirectional">(b, w, r)
  y = Transpose<perm=[1,0,2]>(last)
"""
SERIES_WEIGHTS = {"table": (50, 32), "w": (2, 48, 32), "r": (2, 48, 12)}
TEXTS = [
    "A ferry crosses the strait twice a day.",
    "It is late.",
    "Yes",
    "The quick brown fox jumps over the lazy dog.",
    "This is an example sentence",
    "Each sentence is converted",
    "I loved the film, though the ending dragged on for far too long.",
    "Interest rates rose again in March.",
    "How do I bake sourdough bread at home?",
    "Hello world",
]

random = np.random.default_rng(1)


def answers_of(path: Path, feed: Feed, optimises: bool = False) -> Arrays:
    options = onnxruntime.SessionOptions()
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(0)
    answers: Arrays = onnxruntime.InferenceSession(path, options).run(None, feed)
    return answers


class Family:
    """One float network, of which quantised forms are written."""

    def __init__(
        self,
        folder: Path,
        body: str,
        shapes: dict[str, Any],
        given: NDArray[Any],
        rank: int,
    ) -> None:
        self.folder = folder
        self.feed = {"x": given.astype("float32")}
        self.weights = {
            name: random.normal(0, 1.5 / np.sqrt(np.prod(shape[1:])), shape)
            for name, shape in shapes.items()
        }
        self.parts = (body, self.weights, given.shape[1:], rank)

    def answer(self, name: str) -> None:
        answers = answers_of(self.folder / f"{name}.onnx", self.feed)
        write_case(self.folder, name, [self.feed["x"]], answers)

    def static(self, name: str, **settings: object) -> None:
        batches = iter([self.feed])

        class Reader:
            def get_next(self) -> Feed | None:
                return next(batches, None)

        path = self.folder / f"{name}.onnx"
        quantization.quantize_static(
            make_model(*self.parts), path, Reader(), **settings
        )
        self.answer(name)

    def dynamic(self, name: str, **settings: object) -> None:
        path = self.folder / f"{name}.onnx"
        quantization.quantize_dynamic(make_model(*self.parts), path, **settings)
        self.answer(name)

    def in_blocks(self, name: str, **settings: object) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(
            make_model(*self.parts), block_size=16, **settings
        )
        quantizer.process()
        onnx.save(quantizer.model.model, self.folder / f"{name}.onnx")
        self.answer(name)

    def optimise(self, source: str, name: str) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(2)
        options.optimized_model_filepath = str(self.folder / f"{name}.onnx")
        onnxruntime.InferenceSession(self.folder / f"{source}.onnx", options)
        self.answer(name)


def write_networks(folder: Path, are_all: bool) -> None:
    kinds = quantization.QuantType
    styles = quantization.QuantFormat
    cnn = Family(folder, CNN, CNN_WEIGHTS, random.normal(size=(5, 3, 6, 6)), 2)
    dense = Family(folder, DENSE, DENSE_WEIGHTS, random.normal(size=(6, 40)), 2)
    cnn.static("cnn-qdq", per_channel=True)
    # With all 8 bits, ONNX Runtime's sums of uint8 times int8 overflow on some CPUs.
    cnn.static(
        "cnn-qoperator",
        quant_format=styles.QOperator,
        activation_type=kinds.QUInt8,
        reduce_range=True,
    )
    dense.dynamic("dense-dynamic", per_channel=True, reduce_range=True)
    dense.in_blocks("dense-nbits")
    dense.in_blocks("dense-int4", quant_format=styles.QDQ, is_symmetric=True)
    if not are_all:
        return
    cnn.static("cnn-qdq-16", activation_type=kinds.QUInt16, weight_type=kinds.QInt16)
    cnn.static("cnn-qdq-4", weight_type=kinds.QInt4, per_channel=True)
    cnn.static("cnn-qdq-contrib", extra_options={"UseQDQContribOps": True})
    cnn.static("cnn-qdq-float-weights", extra_options={"AddQDQPairToWeight": True})
    cnn.static("cnn-qoperator-signed", quant_format=styles.QOperator, per_channel=True)
    cnn.dynamic("cnn-dynamic", weight_type=kinds.QUInt8)
    cnn.static("cnn-qdq-7", reduce_range=True)
    cnn.optimise("cnn-qdq-7", "cnn-qdq-optimised")
    dense.static("dense-qoperator", quant_format=styles.QOperator, per_channel=True)
    dense.optimise("dense-dynamic", "dense-dynamic-optimised")
    dense.in_blocks("dense-nbits-symmetric", is_symmetric=True)
    upward = Family(folder, UPWARD, UPWARD_WEIGHTS, random.normal(size=(3, 3, 5, 5)), 4)
    upward.static("upward-qdq")
    series = Family(folder, SERIES, SERIES_WEIGHTS, random.integers(50, size=(4, 7)), 3)
    series.dynamic("series-dynamic")
    series.dynamic("series-dynamic-channels", per_channel=True, reduce_range=True)
    series.static("series-qdq", op_types_to_quantize=["Gather"])
    series.in_blocks("series-nbits", op_types_to_quantize=("Gather",))


def write_operators(folder: Path) -> None:
    for name, model, given in operator_models():
        path = folder / f"{name}.onnx"
        onnx.save(model, path)
        write_case(folder, name, [given], answers_of(path, {"x": given}))


def write_hub(folder: Path) -> None:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    repo = "Xenova/all-MiniLM-L6-v2"
    path = folder / "minilm-int8.onnx"
    shutil.copy(hf_hub_download(repo, "onnx/model_quantized.onnx"), path)
    shutil.copy(hf_hub_download(repo, "tokenizer.json"), folder / "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding()

    def feed_for(texts: list[str]) -> Feed:
        tokens = tokenizer.encode_batch(texts)
        return {
            "input_ids": np.array([each.ids for each in tokens]),
            "attention_mask": np.array([each.attention_mask for each in tokens]),
            "token_type_ids": np.array([each.type_ids for each in tokens]),
        }

    def write_batch(name: str, texts: list[str]) -> None:
        feed = feed_for(texts)
        write_case(folder, name, list(feed.values()), answers_of(path, feed, True))

    write_batch("minilm-int8", TEXTS[:1])
    (folder / "batches").mkdir(exist_ok=True)
    for count in range(2, len(TEXTS) + 1):
        write_batch(f"batches/{count:02}", TEXTS[:count])
    alone = {
        text: answers_of(path, feed_for([text]), True)[0].tolist() for text in TEXTS
    }
    (folder / "texts.json").write_text(json.dumps(alone))


def check_exports(folder: Path) -> None:
    """ONNX Runtime must give the same answer from ferry's export as from its source."""
    sources = sorted(folder.glob("*.onnx"))
    for source in sources:
        ports = onnx.load(source).graph.input
        feed = {
            port.name: values.astype(
                onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            )
            for port, values in zip(ports, read_arrays(source.with_suffix(".input")))
        }
        np.testing.assert_array_equal(
            answers_of(folder / "exports" / source.name, feed)[0],
            answers_of(source, feed)[0],
            source.name,
        )
    print(f"ferry's exports: {len(sources)} answer as their sources do")


def main() -> None:
    writers = {
        "fixtures": lambda folder: write_networks(folder, False),
        "networks": lambda folder: write_networks(folder, True),
        "operators": write_operators,
        "hub": write_hub,
        "exports": check_exports,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kinds", nargs="+", choices=list(writers))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    for kind in args.kinds:
        writers[kind](args.folder)


if __name__ == "__main__":
    main()
