"""Export seeded transformers to ONNX, with PyTorch's own answers.

Each has its published widths, but two layers and a small vocabulary. A name may
end in a way of exporting:

  (none)    the TorchScript exporter at opset 17, with fused attention
  -opset13  the same, with attention and layer norm written out
  -dynamo   the newer exporter
  -opset23  the same, with the standard's Attention
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers as hf
from case_files import write_case
from torch import nn
from torch_models import drop_stack_traces

EXAMPLES = 2
WORDS = 5000  # the benchmark draws its tokens below this
Inputs = dict[str, torch.Tensor]


def tokens() -> Inputs:
    mask = torch.ones(EXAMPLES, 128, dtype=torch.int64)
    mask[1, 100:] = 0
    return {"input_ids": torch.randint(5, WORDS, mask.shape), "attention_mask": mask}


def numbers(name: str, *shape: int) -> Callable[[], Inputs]:
    return lambda: {name: torch.randn(EXAMPLES, *shape)}


class Recipe(NamedTuple):
    config: Any
    inputs: Callable[[], Inputs]
    build: Callable[[Any], nn.Module] = hf.AutoModel.from_config


def recipes() -> dict[str, Recipe]:
    photo = numbers("pixel_values", 3, 224, 224)
    small = {"hidden_size": 384, "num_attention_heads": 6, "num_hidden_layers": 2}
    text = {"vocab_size": WORDS, "bos_token_id": 1, "eos_token_id": 2}
    return {
        "distilbert": Recipe(hf.DistilBertConfig(n_layers=2, **text), tokens),
        "gpt2": Recipe(hf.GPT2Config(n_layer=2, use_cache=False, **text), tokens),
        "t5-encoder": Recipe(
            hf.T5Config(
                num_layers=2, feed_forward_proj="gated-gelu", d_ff=1024, **text
            ),
            tokens,
            hf.T5EncoderModel,
        ),
        "llama": Recipe(
            hf.LlamaConfig(
                num_key_value_heads=2,
                intermediate_size=1024,
                use_cache=False,
                **small,
                **text,
            ),
            tokens,
        ),
        "vit": Recipe(hf.ViTConfig(intermediate_size=1536, **small), photo),
        "dinov2": Recipe(hf.Dinov2Config(image_size=518, **small), photo),
        "swin": Recipe(hf.SwinConfig(depths=[2, 2], num_heads=[3, 6]), photo),
        "whisper-encoder": Recipe(
            hf.WhisperConfig(encoder_layers=2),
            numbers("input_features", 80, 3000),
            hf.models.whisper.modeling_whisper.WhisperEncoder,
        ),
        "wav2vec2": Recipe(
            hf.Wav2Vec2Config(num_hidden_layers=2), numbers("input_values", 32000)
        ),
    }


class HiddenStates(nn.Module):  # type: ignore[misc]
    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network = network
        self.names = names

    def forward(self, *given: torch.Tensor) -> torch.Tensor:
        inputs = dict(zip(self.names, given, strict=True))
        return self.network(**inputs).last_hidden_state


def unsettle(network: nn.Module) -> None:
    """Biases start as 0 and gains as 1, which an exporter may merge or drop."""
    for parameter in network.parameters():
        if parameter.ndim == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))


OPSETS = {"": 17, "opset13": 13, "dynamo": 20, "opset23": 23}


def export(name: str, folder: Path) -> None:
    way = next((way for way in OPSETS if name.endswith(f"-{way}")), "")
    recipe = recipes()[name.removesuffix(f"-{way}")]
    is_dynamo = OPSETS[way] >= 20
    recipe.config._attn_implementation = "eager" if way == "opset13" else None
    torch.manual_seed(1)
    inputs = recipe.inputs()
    given = tuple(inputs.values())
    network = HiddenStates(recipe.build(recipe.config), list(inputs)).eval()
    with torch.no_grad():
        unsettle(network)
        answer = network(*given)
    path = folder / f"{name}.onnx"
    torch.onnx.export(
        network,
        given,
        path,
        input_names=list(inputs),
        output_names=["output"],
        opset_version=OPSETS[way],
        dynamo=is_dynamo,
        external_data=False,
        dynamic_shapes=(tuple({0: "n"} for _ in given),) if is_dynamo else None,
        dynamic_axes=None if is_dynamo else {key: {0: "n"} for key in inputs},
        verbose=False,
    )
    if is_dynamo:
        drop_stack_traces(path)
    write_case(folder, name, [x.numpy() for x in given], [answer.numpy()])


USUAL = [
    "distilbert",
    "distilbert-dynamo",
    "gpt2-opset13",
    "t5-encoder",
    "llama",
    "llama-opset23",
    "vit-opset13",
    "dinov2",
    "swin",
    "whisper-encoder",
    "wav2vec2",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=USUAL)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        export(name, args.folder)


if __name__ == "__main__":
    main()
