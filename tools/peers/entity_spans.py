"""Write the spans that transformers' pipeline finds, for entity_spans.R to compare."""

import json
import sys
from pathlib import Path

import transformers
from tokenizer_cases import SENTENCES

REPO = "dslim/bert-base-NER"
TEXTS = [
    *SENTENCES,
    "",
    "🙂 Zoë Kravitz-Oyelaran left the Massachusetts Institute of Technology for Köln.",
    "Paris London Berlin: the EU's French and German envoys met Xi  Jinping.",
]


def main() -> None:
    find = transformers.pipeline(
        "token-classification", REPO, aggregation_strategy="simple", device="cpu"
    )
    spans = [
        {
            ".row": row,
            ".start": int(span["start"]) + 1,
            ".end": int(span["end"]),
            ".text": text[span["start"] : span["end"]],
            ".class": span["entity_group"],
            ".prob": float(span["score"]),
        }
        for row, text in enumerate(TEXTS, 1)
        for span in find(text)
    ]
    listing = {"repo": REPO, "texts": TEXTS, "spans": spans}
    Path(sys.argv[1]).write_text(json.dumps(listing))


if __name__ == "__main__":
    main()
