"""Build the table of a SentencePiece `Precompiled` normaliser."""

import struct

BLOCK = 256
HAS_LEAF = 1 << 8
IS_LEAF = 1 << 31


def charsmap(replacements: dict[bytes, str]) -> bytes:
    """A double-array trie, in which each node's children have a block of their own."""
    prefixes = sorted({key[:n] for key in replacements for n in range(len(key) + 1)})
    blocks = {prefix: BLOCK * (i + 1) for i, prefix in enumerate(prefixes)}
    units = [IS_LEAF] * (BLOCK * (len(prefixes) + 1))
    pool = b""
    for prefix, block in blocks.items():
        label = prefix[-1] if prefix else 0
        place = blocks[prefix[:-1]] ^ label if prefix else 0
        units[place] = (place ^ block) << 10 | label
        if prefix in replacements:
            units[place] |= HAS_LEAF
            units[block] = IS_LEAF | len(pool)
            pool += replacements[prefix].encode() + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + pool
