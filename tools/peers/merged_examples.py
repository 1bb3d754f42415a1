"""Write TFRecord files whose examples rely on protobuf's rules for merging.

protobuf itself checks that record n says a = n and b = [2n, 3n]. The 7th has no b.
"""

import struct
import sys
import zlib
from pathlib import Path

from tfrecord import example_pb2
from tfrecord.writer import TFRecordWriter


def field(number: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return bytes([number << 3 | 2, len(body)]) + body


def floats(*values: float) -> bytes:
    return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))


def entry(name: bytes, *values: bytes) -> bytes:
    return field(1, field(1, name), *(field(2, value) for value in values))


def examples() -> list[bytes]:
    text = field(1, field(1, b"text"))

    def a(n: int) -> bytes:
        return entry(b"a", floats(n))

    def b(n: int) -> bytes:
        return entry(b"b", floats(2 * n, 3 * n))

    return [
        field(1, entry(b"a", text), b(1), a(1)),
        field(1, a(2)) + field(1, b(2)),
        field(1, a(9), b(9)) + field(1, b(3), a(3)),
        field(1, a(4), entry(b"b", floats(8), floats(12))),
        field(1, a(5), entry(b"b", floats(10) + floats(15))),
        field(1, a(6), entry(b"b", floats(9) + text, floats(12, 18))),
        field(1, a(7), b(7), entry(b"b")),
        field(1, field(1, field(1, b"b"), field(2, floats(8)), field(1, b"a")), b(8)),
    ]


def main() -> None:
    records = b""
    for n, example in enumerate(examples(), 1):
        parsed = example_pb2.Example.FromString(example).features.feature
        assert list(parsed["a"].float_list.value) == [n]
        assert list(parsed["b"].float_list.value) == ([] if n == 7 else [2 * n, 3 * n])
        for part in (struct.pack("<Q", len(example)), example):
            records += part + TFRecordWriter.masked_crc(part)
    folder = Path(sys.argv[1]) / "merged"
    folder.mkdir(exist_ok=True)
    (folder / "plain.tfrecord").write_bytes(records)
    # Each of these has another header.
    for level, window in ((0, 15), (3, 15), (6, 15), (9, 15), (2, 9), (9, 12)):
        zipper = zlib.compressobj(level, wbits=window)
        packed = zipper.compress(records) + zipper.flush()
        (folder / f"zlib-{level}-{window}.tfrecord").write_bytes(packed)


if __name__ == "__main__":
    main()
