"""Write what transformers and sentence-transformers make of texts and photos.

The models are real ones, of each family and head. hub_compare.R reads the answers.
Name some repositories after the folder to run only those.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from case_files import Arrays, write_arrays
from PIL import Image
from sentence_transformers import CrossEncoder, SentenceTransformer
from sklearn.datasets import load_sample_images

TEXTS = [
    "Angela Merkel flew from Berlin to New York, for a meeting at the UN.",
    "dull",
    "",
    "It's not bad at all: naïve, café-sized and  oddly spaced…",
    "東京は晴れです。 Привет, мир! 🙂",
    "Text can spell out <pad>, [PAD], <mask> and [SEP].",
    # Longer than any of the models takes.
    " ".join(f"Sentence {i} says little, and says it slowly." for i in range(70)),
]
QUERIES = [
    "Who went to New York?",
    "Is it good?",
    "x",
    "café",
    "天気",
    "?",
    "How long?",
]


def write_photos(folder: Path) -> list[Path]:
    """Wide and tall, large and small, with margins that are odd."""
    china, flower = (Image.fromarray(x) for x in load_sample_images().images)
    photos = {
        "china.jpg": china,
        "flower.jpg": flower,
        "tall.png": flower.crop((150, 0, 451, 427)),
        "small.png": china.resize((131, 90)),
        "grey.jpg": china.convert("L"),
    }
    for name, photo in photos.items():
        photo.save(folder / name)
    return [folder / name for name in photos]


def embed(repo: str, _photos: list[Path]) -> Arrays:
    return [SentenceTransformer(repo, device="cpu").encode(TEXTS)]


def rank(repo: str, _photos: list[Path]) -> Arrays:
    model = CrossEncoder(repo, device="cpu", activation_fn=torch.nn.Identity())
    return [model.predict(list(zip(QUERIES, TEXTS, strict=True)))[:, None]]


Peer = Callable[[str, list[Path]], Arrays]


def from_texts(kind: type[transformers.AutoModel]) -> Peer:
    """Gives an array for each text, since they differ in length."""

    def answer(repo: str, _photos: list[Path]) -> Arrays:
        tokenizer = transformers.AutoTokenizer.from_pretrained(repo)
        model = kind.from_pretrained(repo)
        inputs = (tokenizer(x, truncation=True, return_tensors="pt") for x in TEXTS)
        return [model(**tokens)[0].numpy() for tokens in inputs]

    return answer


def from_photos(kind: type[transformers.AutoModel]) -> Peer:
    def answer(repo: str, photos: list[Path]) -> Arrays:
        processor = transformers.AutoImageProcessor.from_pretrained(repo, backend="pil")
        images = [Image.open(path).convert("RGB") for path in photos]
        inputs = processor(images, return_tensors="pt")
        return [kind.from_pretrained(repo)(**inputs)[0].numpy()]

    return answer


BARE = from_texts(transformers.AutoModel)
PHOTO_CLASSES = from_photos(transformers.AutoModelForImageClassification)

# Each repository, with what it is given and its peer.
MODELS: dict[str, tuple[str, Peer]] = {
    "sentence-transformers/all-MiniLM-L6-v2": ("texts", embed),
    "sentence-transformers/all-mpnet-base-v2": ("texts", embed),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": ("texts", embed),
    "cross-encoder/ms-marco-MiniLM-L6-v2": ("pairs", rank),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": (
        "texts",
        from_texts(transformers.AutoModelForSequenceClassification),
    ),
    "dslim/bert-base-NER": (
        "each text",
        from_texts(transformers.AutoModelForTokenClassification),
    ),
    "google-bert/bert-base-uncased": ("each text", BARE),
    "FacebookAI/roberta-base": ("each text", BARE),
    "FacebookAI/xlm-roberta-base": ("each text", BARE),
    "Xenova/all-MiniLM-L6-v2": (
        "each text",
        lambda _, photos: BARE("sentence-transformers/all-MiniLM-L6-v2", photos),
    ),
    "google/vit-base-patch16-224": ("photos", PHOTO_CLASSES),
    "microsoft/resnet-50": ("photos", PHOTO_CLASSES),
    "facebook/dinov2-small": ("photos", from_photos(transformers.AutoModel)),
}


def labels_of(repo: str) -> list[str]:
    config = transformers.AutoConfig.from_pretrained(repo)
    classifies = any(name.endswith("Classification") for name in config.architectures)
    count = config.num_labels if classifies and config.num_labels > 1 else 0
    return [config.id2label[i] for i in range(count)]


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    photos = write_photos(folder)
    cases = []
    for repo in sys.argv[2:] or MODELS:
        takes, peer = MODELS[repo]
        file = repo.replace("/", "--") + ".expected"
        with torch.no_grad():
            write_arrays(folder / file, peer(repo, photos))
        labels = labels_of(repo)
        cases.append({"repo": repo, "takes": takes, "file": file, "labels": labels})
    names = [path.name for path in photos]
    listing = {"texts": TEXTS, "queries": QUERIES, "photos": names, "cases": cases}
    (folder / "cases.json").write_text(json.dumps(listing))


if __name__ == "__main__":
    main()
