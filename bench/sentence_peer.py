"""Serves bench/text.R: times sentence-transformers for each line on standard input.

A line is the number of sentences to embed. The first line that it prints is its
version, and each later one the seconds that encode() took, at its fastest batch size.
Before that it writes the sentences and their embeddings.
"""

import argparse
import random
import sys
import time
from pathlib import Path

import sentence_transformers
import torch
import transformers
from case_files import write_arrays

BATCH_SIZES = (8, 16, 32, 64)


def sentences_of(words: list[str], count: int) -> list[str]:
    """Most have 5 to 30 words, and a few have over 100, as reviews do."""
    rng = random.Random(1)
    lengths = [min(round(rng.lognormvariate(2.7, 0.8)) + 1, 200) for _ in range(count)]
    return [" ".join(rng.choices(words, k=n)).capitalize() + "." for n in lengths]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("stem", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("threads", type=int)
    args = parser.parse_args()

    transformers.logging.disable_progress_bar()
    torch.set_num_threads(args.threads)
    model = sentence_transformers.SentenceTransformer(args.model, device="cpu")
    tokens = model.tokenizer.convert_ids_to_tokens(range(2000, 12000))
    sentences = sentences_of([word for word in tokens if word.isalpha()], args.count)
    args.stem.with_suffix(".txt").write_text("\n".join(sentences) + "\n")
    write_arrays(args.stem.with_suffix(".arrays"), [model.encode(sentences)])

    def seconds(count: int, batch_size: int) -> float:
        start = time.perf_counter()
        model.encode(sentences[:count], batch_size=batch_size)
        return time.perf_counter() - start

    print(sentence_transformers.__version__, flush=True)
    best: dict[int, int] = {}
    for count in map(int, sys.stdin):
        if count not in best:
            best[count] = min((seconds(count, size), size) for size in BATCH_SIZES)[1]
        print(seconds(count, best[count]), flush=True)


if __name__ == "__main__":
    main()
