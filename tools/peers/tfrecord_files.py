"""Write small TFRecord files with TensorFlow. tests/testthat knows what they hold."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf


def numbers(row: int) -> dict[str, object]:
    floats = {"a": row % 17 / 4, "b": -(row % 5) / 2, "d": row % 101 / 16}
    if row == 9:
        del floats["b"]
    features = {
        name: {"float_list": {"value": [value]}} for name, value in floats.items()
    }
    return {
        **features,
        "c": {"int64_list": {"value": [row % 3]}},
        "id": {"bytes_list": {"value": [f"{row:06d}".encode()]}},
        "big": {"int64_list": {"value": [-(2**62) - row]}},
        "tensor": {"float_list": {"value": [row + i for i in range(6)]}},
    }


def picture(row: int) -> dict[str, object]:
    pixels = (np.arange(4 * 6 * 3).reshape(4, 6, 3) * row % 256).astype(np.uint8)
    encoded = b"not an image" if row == 3 else tf.io.encode_png(pixels).numpy()
    return {
        "image/encoded": {"bytes_list": {"value": [encoded]}},
        "image/mask": {"bytes_list": {"value": [b"\xff\xfe"]}},
        "label": {"int64_list": {"value": [10 * row]}},
    }


def write(path: Path, rows: list[dict[str, object]], compression: str = "") -> None:
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for row in rows:
            example = tf.train.Example(features={"feature": row})
            writer.write(example.SerializeToString(deterministic=True))


def main() -> None:
    folder = Path(sys.argv[1])
    rows = [numbers(row) for row in range(1, 41)]
    write(folder / "numbers.tfrecord", rows)
    write(folder / "numbers-gzip.records", rows, "GZIP")
    write(folder / "numbers-zlib.records", rows, "ZLIB")
    write(folder / "pictures.tfrecord", [picture(row) for row in range(1, 6)])


if __name__ == "__main__":
    main()
