"""Write a tiny random model of each Hugging Face family, with its peer's answers.

Each folder gets a file `case.arrays`: the graph's inputs, and then its output.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from case_files import write_arrays
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijk"]
TEXTS = ["a b c d e f", "k", "j i z h"]
LAYERS = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = {**LAYERS, "vocab_size": len(WORDS), "max_position_embeddings": 12}
BERT = {**TEXT, "intermediate_size": 12}
PATCHES = {**LAYERS, "num_hidden_layers": 1, "patch_size": 4}
RESNET = {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1]}
LABELS = {"id2label": {0: "low", 1: "middle", 2: "high"}}
GELUS = ["10", "accurate", "fast", "new", "python", "python_tanh", "pytorch_tanh"]
ACTIVATIONS = [
    *("gelu", *(f"gelu_{kind}" for kind in GELUS)),
    *("hardswish", "leaky_relu", "linear", "mish", "quick_gelu", "relu", "relu2"),
    *("relu6", "sigmoid", "silu", "swish", "tanh"),
]

# Each has its class in transformers, and its settings.
TEXT_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "bert-old-names": ("BertForMaskedLM", BERT),
    "bert-sharded": (
        "BertForSequenceClassification",
        {**BERT, **LABELS, "layer_norm_eps": 0.1},
    ),
    "bert-tokens-float16": ("BertForTokenClassification", {**BERT, **LABELS}),
    "distilbert-bfloat16": (
        "DistilBertForSequenceClassification",
        {
            **TEXT,
            **LABELS,
            "hidden_dim": 12,
            "activation": "relu",
            "problem_type": "multi_label_classification",
        },
    ),
    "roberta-regression": (
        "RobertaForSequenceClassification",
        {**BERT, "num_labels": 1, "problem_type": "regression", "type_vocab_size": 1},
    ),
    "xlm-roberta": ("XLMRobertaModel", {**BERT, "pad_token_id": 0}),
    "mpnet-score": (
        "MPNetForSequenceClassification",
        {**BERT, "num_labels": 1, "max_position_embeddings": 142},
    ),
}

# These also have their image processor, and its settings.
IMAGE_MODELS: dict[str, tuple[str, dict[str, Any], str, dict[str, Any]]] = {
    "vit": (
        "ViTForImageClassification",
        {**PATCHES, **LABELS, "intermediate_size": 12, "image_size": [8, 32]},
        "ViT",
        # For this shape, Pillow resizes the height first.
        {"size": {"height": 8, "width": 32}},
    ),
    "vit-bare": (
        "ViTModel",
        {**PATCHES, "intermediate_size": 12, "image_size": 8, "qkv_bias": False},
        "DeiT",
        {"size": 11, "crop_size": 8, "image_mean": [0.1, 0.2, 0.3]},
    ),
    "dinov2-swiglu": (
        "Dinov2ForImageClassification",
        {**PATCHES, **LABELS, "image_size": 20, "use_swiglu_ffn": True},
        "Bit",
        {"size": 15, "crop_size": 12},
    ),
    "dinov2-bare": (
        "Dinov2Model",
        {**PATCHES, "image_size": 8, "mlp_ratio": 2},
        "Bit",
        {"size": 40, "crop_size": {"height": 12, "width": 16}, "do_normalize": False},
    ),
    "resnet": (
        "ResNetForImageClassification",
        {**RESNET, **LABELS, "hidden_sizes": [8, 12], "depths": [1, 2]},
        "ConvNext",
        {"size": 21},
    ),
    "resnet-basic": (
        "ResNetModel",
        {**RESNET, "layer_type": "basic", "hidden_act": "silu"},
        "ConvNext",
        {"size": 16, "crop_pct": 0.7},
    ),
    "resnet-early-stride": (
        "ResNetModel",
        {
            **RESNET,
            "hidden_sizes": [12],
            "depths": [1],
            "downsample_in_bottleneck": True,
            "downsample_in_first_stage": True,
        },
        "ConvNext",
        {"size": 24},
    ),
}


def randomize(model: torch.nn.Module) -> torch.nn.Module:
    """Fresh biases are zero and fresh weights tiny, which would hide mistakes."""
    torch.manual_seed(1)
    for name, values in model.state_dict().items():
        if name.endswith("running_var"):
            values.uniform_(0.5, 2)
        elif values.is_floating_point():
            values.normal_(std=0.5)
    return model.eval()


def save_model(
    folder: Path, class_name: str, settings: dict[str, Any]
) -> torch.nn.Module:
    """Gives the model as transformers reads it back."""
    kind = getattr(transformers, class_name)
    model = randomize(kind(kind.config_class(**settings)))
    width = folder.name.split("-")[-1]
    if width in ("float16", "bfloat16"):
        model = model.to(getattr(torch, width))
    shard_size = "4KB" if folder.name.endswith("sharded") else "1GB"
    model.save_pretrained(folder, max_shard_size=shard_size)
    if folder.name.endswith("old-names"):
        make_old(folder / "model.safetensors")
    return kind.from_pretrained(folder, dtype=torch.float32)


def make_old(path: Path) -> None:
    """Old checkpoints have other names, stray integers and unaligned data."""
    tensors = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): x
        for name, x in load_file(path).items()
    }
    tensors["bert.embeddings.position_ids"] = torch.arange(12)[None]
    save_file(tensors, path, {"format": "pt"})
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    path.write_bytes((end - 7).to_bytes(8, "little") + data[8:end] + b" " + data[end:])


def write_vocabulary(folder: Path) -> None:
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")


def token_inputs(config: transformers.PreTrainedConfig) -> dict[str, torch.Tensor]:
    length = config.max_position_embeddings - 2
    mask = (torch.arange(length) < torch.tensor([[length], [3], [length - 2]])).long()
    ids = torch.randint(2, len(WORDS), mask.shape, generator=torch.manual_seed(2))
    ids[mask == 0] = config.pad_token_id
    # A text may spell out the padding token, which shifts RoBERTa's positions.
    ids[2, 2] = config.pad_token_id
    inputs = {"input_ids": ids, "attention_mask": mask}
    if config.model_type == "bert":
        inputs["token_type_ids"] = mask * (torch.arange(length) > 1)
    return inputs


def write_case(folder: Path, inputs: list[Any], output: torch.Tensor) -> None:
    write_arrays(folder / "case.arrays", [x.numpy() for x in (*inputs, output)])


def write_text_models(root: Path) -> None:
    for name, (class_name, settings) in TEXT_MODELS.items():
        model = save_model(root / name, class_name, settings)
        inputs = token_inputs(model.config)
        if class_name.endswith("ForMaskedLM"):
            model = model.base_model
        write_case(root / name, list(inputs.values()), model(**inputs)[0])
        if "bert" in name.split("-")[0] and "roberta" not in name:
            write_vocabulary(root / name)


def write_activations(root: Path) -> None:
    answers = []
    for name in ACTIVATIONS:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            root / "bert-sharded", hidden_act=name
        )
        answers.append(model(**token_inputs(model.config)).logits.numpy())
    write_arrays(root / "activations.arrays", answers)
    (root / "activations.txt").write_text("\n".join(ACTIVATIONS) + "\n")


def write_image_models(root: Path) -> None:
    pixels = np.random.default_rng(1).integers(256, size=(29, 38, 3), dtype=np.uint8)
    # Hard edges make a cubic overshoot.
    pixels[8:20, 10:30] = 255 * (np.arange(20)[:, None] // 4 % 2)
    photo = Image.fromarray(pixels)
    photo.save(root / "photo.png")
    for name, (class_name, settings, kind, steps) in IMAGE_MODELS.items():
        model = save_model(root / name, class_name, settings)
        processor = getattr(transformers, f"{kind}ImageProcessorPil")(**steps)
        processor.save_pretrained(root / name)
        given = processor(photo, return_tensors="pt").pixel_values
        write_case(root / name, [given], model(given)[0])


def write_sentence_model(folder: Path, later: list[Any], **settings: object) -> None:
    with tempfile.TemporaryDirectory() as source:
        save_model(Path(source), "BertModel", {**BERT, "num_hidden_layers": 1})
        write_vocabulary(Path(source))
        steps = [modules.Transformer(source), *map(randomize, later)]
        model = SentenceTransformer(modules=steps, device="cpu", **settings)
        model.save(str(folder), create_model_card=False)
    model = SentenceTransformer(str(folder), device="cpu")
    prompt = model.prompts.get(model.default_prompt_name, "")
    tokens = model.tokenizer(
        [prompt + text for text in TEXTS], padding=True, return_tensors="pt"
    )
    inputs = [tokens[x] for x in ("input_ids", "attention_mask", "token_type_ids")]
    write_case(folder, inputs, model.encode(TEXTS, convert_to_tensor=True))


def write_sentence_models(root: Path) -> None:
    write_sentence_model(
        root / "sentence-mean", [modules.Pooling(8), modules.Normalize()]
    )
    write_sentence_model(
        root / "sentence-every-module",
        [
            modules.Pooling(8, modules.Pooling.POOLING_MODES[::-1]),
            modules.Dense(48, 7, use_residual=True),
            modules.Dropout(),
            modules.LayerNorm(7),
            modules.Dense(7, 6, bias=False, activation_function=torch.nn.GELU()),
            modules.Normalize(),
        ],
        truncate_dim=5,
        prompts={"query": "c d "},
        default_prompt_name="query",
    )


def main() -> None:
    root = Path(sys.argv[1]) / "hub"
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad():
        write_text_models(root)
        write_activations(root)
        write_image_models(root)
        write_sentence_models(root)
    for path in root.rglob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text())) + "\n")


if __name__ == "__main__":
    main()
