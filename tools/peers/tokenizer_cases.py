"""Write tokenisers, with texts and the tokens that the tokenizers library gives them.

By default they are tiny, and trained here. With --real they are published models', and
get every code point. Each has a folder, in which cases.jsonl has a case on each line.
"""

import json
import random
import shutil
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from charsmap import charsmap
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

REAL = {
    "sentence-transformers/all-MiniLM-L6-v2": "tokenizer.json",
    "sentence-transformers/all-mpnet-base-v2": "tokenizer.json",
    "google-bert/bert-base-multilingual-cased": "tokenizer.json",
    "dslim/bert-base-NER": "vocab.txt",
    "FacebookAI/roberta-base": "tokenizer.json",
    "FacebookAI/xlm-roberta-base": "tokenizer.json",
    "openai-community/gpt2": "tokenizer.json",
    "google-t5/t5-small": "tokenizer.json",
}

SENTENCES = [
    "The ferry leaves the harbour at 9:45, and it isn't waiting for anyone.",
    "We'll be sailing; they've sailed. I'm sure she'd say you're late, DON'T run!",
    "Anna Meyer met Omar in Lisbon, then flew to New York for 1,200 euros (€).",
    "Ça coûte très cher: naïve café, Straße, İstanbul, ΟΔΥΣΣΕΥΣ, привет.",
    "渡し船は港を出ます。 배가 항구를 떠납니다. नमस्ते दुनिया ﬁne ½ ™",
]
ODDITIES = [
    *" \t\n\r\x0b\x1c\x7f\x85\xa0\xad\u200b\u200d\u2003\u3000\ufeff\ufffd\ufe0f▁Ġ",
    *"\u0301\u0323\u0327\u0344\u0345\u0600\u1100\u1161\u11a8\uff9e\uff76©😀🇫",
    *["  ", "   ", "\r\n", "'s", "'S", "'ll", "##", "....", "0000", "aaaaa", "``"],
    *["[CLS]", "[MASK]", "[mask]", "[UNK]", "<s>", "</s>", "<mask>", "<unk>", "<ma"],
    *["Ahoy", "ahoy", "<|endoftext|>", "<extra_id_1>", "x" * 101],
]


def random_texts(count: int) -> Iterator[str]:
    rng = random.Random(1)
    words = " ".join(SENTENCES).split()
    marks = [chr(c) for c in range(0x2100) if unicodedata.combining(chr(c))]

    def part() -> str:
        return rng.choice(
            [
                rng.choice(words),
                " " + rng.choice(words),
                rng.choice(ODDITIES),
                rng.choice(ODDITIES),
                rng.choice(marks),
                chr(rng.randrange(1, rng.choice([0x80, 0x600, 0x3400, 0xD800]))),
                chr(rng.randrange(0xF900, 0x20000)),
            ]
        )

    for _ in range(count):
        yield "".join(part() for _ in range(rng.randrange(12)))


def every_code_point() -> Iterator[str]:
    codes = [c for c in range(1, 0x110000) if not 0xD800 <= c < 0xE000]
    for at in range(0, len(codes), 64):
        yield " ".join(f"a{c}b {c}" for c in map(chr, codes[at : at + 64]))


def write_cases(folder: Path, tokenizer: Tokenizer, texts: list[str]) -> None:
    """Every fourth text also goes in a pair, and is cut short."""
    cases = [([text], 10**6) for text in texts]
    cases += [(texts[i : i + 1 + i % 3 % 2], 6 + i % 23) for i in range(0, 2000, 4)]
    tokenizer.no_padding()
    with (folder / "cases.jsonl").open("w", encoding="utf-8") as file:
        for parts, most in cases:
            if not parts:
                break
            tokenizer.enable_truncation(most)
            found = tokenizer.encode(*parts)
            case = {"texts": parts, "max_length": most, "ids": found.ids}
            if len(parts) == 2:
                case["types"] = found.type_ids
            if not loses_its_place(tokenizer, parts):
                case["offsets"] = [at for span in found.offsets for at in span]
            line = json.dumps(case, ensure_ascii=False, separators=(",", ":"))
            print(line, file=file)


def loses_its_place(tokenizer: Tokenizer, parts: list[str]) -> bool:
    """The library's offsets slip if Precompiled drops the start of a run of text."""
    if "Precompiled" not in str(tokenizer.normalizer):
        return False
    starts = [run[:1] for part in parts for run in part.split(">") if run]
    return any(not tokenizer.normalizer.normalize_str(c) for c in starts)


def wordpiece() -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = norm.BertNormalizer()
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    trainer = trainers.WordPieceTrainer(vocab_size=250, special_tokens=specials)
    tokenizer.train_from_iterator(SENTENCES, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [("[CLS]", 2), ("[SEP]", 3)]
    )
    tokenizer.add_tokens([AddedToken("AHOY", single_word=True, rstrip=True)])
    return tokenizer


def byte_level() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = norm.NFC()
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=360,
        special_tokens=["<s>", "<pad>", "</s>", AddedToken("<mask>", lstrip=True)],
        initial_alphabet=pre.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator([*SENTENCES, "aaaaaaa ...... 00000"], trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


def plain_bpe() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True))
    tokenizer.normalizer = norm.Sequence(
        [norm.Replace("``", '"'), norm.NFKD(), norm.StripAccents(), norm.Lowercase()]
    )
    tokenizer.pre_tokenizer = pre.Whitespace()
    trainer = trainers.BpeTrainer(
        vocab_size=250,
        special_tokens=["<unk>"],
        continuing_subword_prefix="##",
        end_of_word_suffix="</w>",
    )
    tokenizer.train_from_iterator(SENTENCES, trainer)
    return tokenizer


def unigram() -> Tokenizer:
    table = {"™": "TM", "\r": " ", "\xa0": " ", "\x7f": "", "e\u0301": "é", "©": "c"}
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer = norm.Sequence(
        [
            norm.Precompiled(charsmap({k.encode(): v for k, v in table.items()})),
            norm.NFKC(),
            norm.Strip(left=False),
            norm.Replace(Regex(" {2,}"), " "),
        ]
    )
    tokenizer.pre_tokenizer = pre.Metaspace()
    trainer = trainers.UnigramTrainer(
        vocab_size=200, special_tokens=["<s>", "</s>", "<unk>"], unk_token="<unk>"
    )
    tokenizer.train_from_iterator(SENTENCES * 2, trainer)
    tokenizer.post_processor = processors.BertProcessing(("</s>", 1), ("<s>", 0))
    return tokenizer


def write_tiny(root: Path) -> None:
    for make in (wordpiece, byte_level, plain_bpe, unigram):
        folder = root / make.__name__.replace("_", "-")
        folder.mkdir(parents=True, exist_ok=True)
        make().save(str(folder / "tokenizer.json"), pretty=False)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        write_cases(folder, tokenizer, [*SENTENCES, *random_texts(75)])


def write_real(root: Path) -> None:
    from transformers import BertTokenizer

    texts = [*SENTENCES, *random_texts(20000), *every_code_point()]
    for repo, name in REAL.items():
        folder = root / repo.split("/")[1]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(hf_hub_download(repo, name), folder / name)
        if name == "vocab.txt":
            config = "tokenizer_config.json"
            shutil.copyfile(hf_hub_download(repo, config), folder / config)
            tokenizer = BertTokenizer.from_pretrained(folder).backend_tokenizer
        else:
            tokenizer = Tokenizer.from_file(str(folder / name))
        write_cases(folder, tokenizer, texts)


if __name__ == "__main__":
    write = write_real if "--real" in sys.argv else write_tiny
    write(Path(sys.argv[1]) / "tokenizers")
