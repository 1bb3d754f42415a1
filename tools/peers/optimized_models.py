"""Write real exports that use the rarer operators, with ONNX Runtime's answers.

"small" are seeded: transformers after ONNX Runtime's optimiser, PyTorch's own
attention, and a detector's head. "hub" downloads a sentence model, which is
optimised and quantised, and a piper voice.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from case_files import Arrays, write_case
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from torchvision import ops

SIZES = {
    "hidden_size": 32,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "intermediate_size": 48,
    "initializer_range": 0.2,
}
MASK = np.array([[1] * 7, [1] * 4 + [0] * 3, [1] * 6 + [0]])
TOKENS = np.random.default_rng(1).integers(0, 50, MASK.shape)


def answer(path: Path, given: Arrays, operators: set[str]) -> None:
    """The model must hold those operators, or the case would prove nothing of them."""
    found = {node.op_type for node in onnx.load(path).graph.node}
    if not operators <= found:
        raise ValueError(f"{path.name} lacks {operators - found}, and has {found}.")
    session = onnxruntime.InferenceSession(path)
    feed = {
        port.name: x.astype("int32") if port.type == "tensor(int32)" else x
        for port, x in zip(session.get_inputs(), given)
    }
    write_case(path.parent, path.stem, given, session.run(None, feed))


class HiddenStates(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, network: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network = network
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.network(**dict(zip(self.names, inputs))).last_hidden_state


def write_optimized(folder: Path) -> None:
    images = np.random.default_rng(1).standard_normal((3, 3, 16, 16), np.float32)
    text = {"input_ids": TOKENS, "attention_mask": MASK}
    models: dict[str, tuple[dict[str, Any], dict[str, Any], set[str]]] = {
        "bert": (
            {"vocab_size": 50},
            {**text, "token_type_ids": TOKENS % 2},
            {"Attention", "EmbedLayerNormalization", "BiasGelu"},
        ),
        "gpt2": (
            {"vocab_size": 50, "use_cache": False},
            text,
            {"SkipLayerNormalization", "FastGelu"},
        ),
        "vit": (
            {"image_size": 16, "patch_size": 4},
            {"pixel_values": images},
            {"SkipLayerNormalization", "BiasGelu"},
        ),
    }
    for kind, (settings, inputs, operators) in models.items():
        config = transformers.AutoConfig.for_model(kind, **SIZES, **settings)
        network = transformers.AutoModel.from_config(
            config, attn_implementation="eager"
        )
        path = folder / f"optimized-{kind}.onnx"
        torch.onnx.export(
            HiddenStates(network, list(inputs)).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            dynamic_axes={name: {0: "batch"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )
        optimize_model(str(path), kind, 4, 32, opt_level=2).save_model_to_file(
            str(path)
        )
        answer(path, list(inputs.values()), operators)


def write_llama(folder: Path) -> None:
    config = transformers.AutoConfig.for_model(
        "llama", **SIZES, vocab_size=50, num_key_value_heads=2, use_cache=False
    )
    network = HiddenStates(
        transformers.AutoModel.from_config(config), ["input_ids", "attention_mask"]
    )
    path = folder / "llama-opset-23.onnx"
    rows = {0: torch.export.Dim.DYNAMIC}
    torch.onnx.export(
        network.eval(),
        (torch.from_numpy(TOKENS), torch.from_numpy(MASK)),
        path,
        dynamic_shapes=((rows, rows),),
        opset_version=23,
        external_data=False,
        verbose=False,
    )
    answer(path, [TOKENS, MASK], {"Attention"})


class Detector(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.features = torch.nn.Conv2d(3, 8, 4, 4)
        self.proposals = torch.nn.Conv2d(8, 5, 1)
        self.classes = torch.nn.Linear(8 * 3 * 3, 4)

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.features(image).relu()
        numbers = (self.proposals(features) * 5).sigmoid().flatten(2)[0].T
        corners = numbers[:, :2] * 24
        boxes = torch.cat([corners, corners + numbers[:, 2:4] * 12], 1)
        boxes = boxes[ops.nms(boxes, numbers[:, 4], 0.3)]
        regions = ops.roi_align(features, [boxes], 3, 0.25, 2, aligned=True)
        return boxes, self.classes(regions.flatten(1)).softmax(1)


def write_small(folder: Path) -> None:
    write_optimized(folder)
    write_llama(folder)
    image = torch.randn(1, 3, 32, 32)
    path = folder / "whole-detector.onnx"
    torch.onnx.export(Detector().eval(), (image,), path, opset_version=17, dynamo=False)
    answer(path, [image.numpy()], {"NonMaxSuppression", "RoiAlign"})


def write_hub(folder: Path) -> None:
    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    path = folder / "optimized-minilm.onnx"
    optimize_model(source, "bert", 12, 384).save_model_to_file(str(path))
    given = [TOKENS + 2000, MASK, 0 * MASK]
    answer(path, given, {"Attention", "EmbedLayerNormalization"})
    quantized = folder / "whole-quantized-minilm.onnx"
    quantize_dynamic(
        path,
        quantized,
        reduce_range=True,
        per_channel=True,
        op_types_to_quantize=["Attention"],
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    answer(quantized, given, {"QAttention"})

    path = folder / "whole-piper.onnx"
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copy(hf_hub_download("rhasspy/piper-voices", voice), path)
    phonemes = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    # The scales of the sound's noise, of its length, and of the lengths' noise.
    scales = np.array([0, 1, 0], np.float32)
    answer(path, [phonemes, np.array([phonemes.size]), scales], {"RandomNormalLike"})


def main() -> None:
    writers = {"small": write_small, "hub": write_hub}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kinds", nargs="+", choices=list(writers))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for kind in args.kinds:
        torch.manual_seed(1)
        writers[kind](args.folder)


if __name__ == "__main__":
    main()
