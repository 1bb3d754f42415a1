"""Writes Fashion-MNIST's training images as TFRecord shards, sorted by class.

The folder "png" gets them as encoded images, and "floats" as lists of numbers.
"""

import argparse
import gzip
import io
from pathlib import Path

import numpy as np
from PIL import Image
from tfrecord.writer import TFRecordWriter

SHARDS = 10


def read_idx(path: Path, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def as_png(pixels: np.ndarray) -> tuple[object, str]:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "png")
    return stream.getvalue(), "byte"


def as_floats(pixels: np.ndarray) -> tuple[object, str]:
    return (pixels.ravel() / 255).tolist(), "float"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=int)
    args = parser.parse_args()
    images = read_idx(args.dataset / "train-images-idx3-ubyte.gz", 16)
    images = images.reshape(-1, 28, 28)
    labels = read_idx(args.dataset / "train-labels-idx1-ubyte.gz", 8)
    order = np.argsort(labels[: args.rows], kind="stable")
    for form, feature in {"png": as_png, "floats": as_floats}.items():
        (args.folder / form).mkdir(parents=True)
        for number, rows in enumerate(np.array_split(order, SHARDS)):
            shard = TFRecordWriter(str(args.folder / form / f"{number}.tfrecord"))
            for row in rows:
                label = (int(labels[row]), "int")
                shard.write({"image": feature(images[row]), "label": label})
            shard.close()


if __name__ == "__main__":
    main()
