"""Write src/text/unicode_tables.inc, by asking the tokenizers library about characters.

That library mixes several versions of Unicode, so no published table gives its ids.
Categories and upper case, which it does not use, are Python's.
src/text/unicode.cpp describes the encoding.
"""

import sys
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

import tokenizers
from charsmap import charsmap
from tokenizers import Regex, normalizers, pre_tokenizers

DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+-"
HANGUL = range(0xAC00, 0xD7A4)
ACUTE = "\u0301"

# Outside these planes' assigned parts, neighbours are alike, so a sample is enough.
CHARACTERS = [
    chr(code)
    for code in range(0x110000)
    if not 0xD800 <= code < 0xE000
    and (code < 0x34000 or code >> 12 == 0xE0 or code % 0x1000 in (0, 0xFFE))
]

nfd = normalizers.NFD().normalize_str
nfkd = normalizers.NFKD().normalize_str
nfc = normalizers.NFC().normalize_str


def bert(clean: bool, strip: bool) -> Callable[[str], str]:
    normalizer = normalizers.BertNormalizer(clean, False, strip, False)
    return lambda text: str(normalizer.normalize_str(text))


def matches(pattern: str) -> Callable[[str], bool]:
    remove = normalizers.Replace(Regex(pattern), "").normalize_str
    return lambda c: bool(remove(c) == "")


def properties() -> dict[str, Callable[[str], bool]]:
    clean, strip = bert(True, False), bert(False, True)
    by_space = pre_tokenizers.WhitespaceSplit().pre_tokenize_str
    by_bert = pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    by_word = pre_tokenizers.Whitespace().pre_tokenize_str
    strip_marks = normalizers.StripAccents().normalize_str
    # Each grapheme of under 6 bytes becomes one X, and a longer one an X for each
    # of its characters. So the length shows where graphemes end.
    table = charsmap({bytes([byte]): "X" for byte in range(1, 256)})
    crosses = normalizers.Precompiled(table).normalize_str

    def extends(c: str) -> bool:
        return len(crosses("a" + c)) == 1

    return {
        "Space": lambda c: not by_space(c),
        "Invisible": lambda c: clean(c) == "",
        "Punctuation": lambda c: len(by_bert(f"a{c}a")) == 3,
        "Letter": matches(r"\p{L}"),
        "Number": matches(r"\p{N}"),
        "Word": lambda c: len(by_word(f"a{c}a")) == 1,
        "Mark": lambda c: strip_marks(c) == "",
        "Accent": lambda c: strip(c) == "",
        "Extends": extends,
        "Prepends": lambda c: len(crosses(c + "a" + ACUTE * 2)) == 4,
        "StandsAlone": lambda c: len(crosses(c + ACUTE * 2)) == 2,
        "Picture": lambda c: len(crosses("\xa9\u200d" + c)) == 3 and not extends(c),
    }


def edges(has: Callable[[str], bool]) -> list[list[int]]:
    """The code points at which a property starts or stops."""
    found: list[list[int]] = []
    for c in CHARACTERS:
        if has(c) != (len(found) % 2 == 1):
            found.append([ord(c)])
    return found


def changes(new: Callable[[str], str], old: Callable[[str], str]) -> list[list[int]]:
    return [
        [ord(c), *map(ord, new(c))]
        for c in CHARACTERS
        if ord(c) not in HANGUL and new(c) != old(c)
    ]


def combining_classes() -> list[list[int]]:
    def is_reordered(c: str) -> bool:
        text = f"\u0345{c}\u0334"
        return bool(nfd(text) != text)

    return [
        [ord(c), unicodedata.combining(c)]
        for c in CHARACTERS
        if nfd(c) == c and is_reordered(c)
    ]


def compositions() -> list[list[int]]:
    rows = []
    for c in CHARACTERS:
        parts = unicodedata.decomposition(c).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            pair = [int(part, 16) for part in parts]
            if nfc("".join(map(chr, pair))) == c:
                rows.append([ord(c), *pair])
    return rows


def categories() -> list[list[int]]:
    """The first code point of each run, and the letters of its general category."""
    rows: list[list[int]] = []
    for code in range(0x110000):
        letters = [*map(ord, unicodedata.category(chr(code)).replace("Cn", ""))]
        if not rows or rows[-1][1:] != letters:
            rows.append([code, *letters])
    return rows


def simple_upper(c: str) -> str:
    return next(one for one in (c.upper(), c.title(), c) if len(one) == 1)


def number(value: int) -> str:
    rest = 2 * value if value >= 0 else -2 * value - 1
    text = ""
    while rest >= 32:
        text += DIGITS[32 + rest % 32]
        rest //= 32
    return text + DIGITS[rest]


def declaration(name: str, rows: Iterable[list[int]]) -> str:
    above: dict[int, int] = {}
    text = ""
    for row in rows:
        text += number(len(row))
        for column, value in enumerate(row):
            text += number(value - above.get(column, 0))
            above[column] = value
    lines = [f'\n    "{text[at : at + 92]}"' for at in range(0, len(text), 92)]
    return f"constexpr char k{name}Table[] ={''.join(lines)};\n"


def main() -> None:
    tables = {name: edges(has) for name, has in properties().items()}
    tables["Lowercase"] = changes(normalizers.Lowercase().normalize_str, str)
    tables["Canonical"] = changes(nfd, str)
    tables["Compatible"] = changes(nfkd, nfd)
    tables["Combining"] = combining_classes()
    tables["Composition"] = compositions()
    tables["Category"] = categories()
    tables["Uppercase"] = changes(simple_upper, str)
    heading = (
        "// Made by tools/peers/unicode_tables.py from tokenizers "
        f"{tokenizers.__version__}. Do not edit.\n// clang-format off\n"
    )
    body = "".join(declaration(name, rows) for name, rows in tables.items())
    Path(sys.argv[1]).write_text(heading + body)


if __name__ == "__main__":
    main()
