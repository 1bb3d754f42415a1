"""Serves bench/data.R: makes its data, and does its jobs with pyarrow and ONNX Runtime.

A job prints the seconds that it took, without those of the imports.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

THREADS = 2
FEATURES = [f"x{i}" for i in range(100)]
FILE_ROWS = 225_000


def make_tables(folder: Path, count: int) -> None:
    random = np.random.default_rng(1)
    for i in range(count):
        columns = {"id": np.arange(i * FILE_ROWS, (i + 1) * FILE_ROWS)}
        values = random.standard_normal((len(FEATURES), FILE_ROWS), np.float32)
        table = pa.table({**columns, **dict(zip(FEATURES, values))})
        pq.write_table(table, folder / f"{i:02d}.parquet", use_dictionary=False)


def make_photos(folder: Path, count: int) -> None:
    from PIL import Image
    from tfrecord.writer import TFRecordWriter

    (folder / "files").mkdir()
    (folder / "records").mkdir()
    random = np.random.default_rng(1)
    for first in range(0, count, 256):
        shard = TFRecordWriter(str(folder / "records" / f"{first:05d}.tfrecord"))
        for i in range(first, min(first + 256, count)):
            # Smooth shapes and some grain, which compress as a photograph does.
            shapes = Image.fromarray(random.integers(256, size=(24, 32, 3), dtype="u1"))
            pixels = np.asarray(shapes.resize((500, 375)), np.float32)
            pixels += random.normal(0, 12, (375, 500, 1))
            path = folder / "files" / f"{i:05d}.jpg"
            Image.fromarray(pixels.clip(0, 255).astype("u1")).save(path, quality=90)
            shard.write({"image/encoded": (path.read_bytes(), "byte")})
        shard.close()


def scan(uri: str) -> None:
    for fragment in ds.dataset(uri).get_fragments():
        fragment.to_table()


def score(uri: str, model: str, dest: Path, batch_size: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    # Its idle threads would take the cores from pyarrow's.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options)
    dest.mkdir()
    scanner = ds.dataset(uri).scanner(batch_size=FILE_ROWS)
    for i, (batch, fragment) in enumerate(scanner.scan_batches()):
        features = batch.select(FEATURES)
        classes = []
        for first in range(0, len(batch), batch_size):
            rows = features.slice(first, batch_size).to_tensor().to_numpy()
            classes.append(session.run(None, {"input": rows})[0].argmax(1))
        scores = {
            "id": batch["id"],
            ".pred_class": np.concatenate(classes) + 1,
            ".file": pa.repeat(Path(fragment.path).name, len(batch)),
            ".row": np.arange(1, len(batch) + 1),
        }
        pq.write_table(pa.table(scores), dest / f"{i}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["tables", "photos", "scan", "score"])
    parser.add_argument("place", help="a folder to fill, or the URI to read")
    parser.add_argument("--count", type=int)
    parser.add_argument("--model")
    parser.add_argument("--dest", type=Path)
    parser.add_argument("--batch", type=int)
    args = parser.parse_args()
    pa.set_cpu_count(THREADS)
    start = time.perf_counter()
    if args.job == "tables":
        make_tables(Path(args.place), args.count)
    elif args.job == "photos":
        make_photos(Path(args.place), args.count)
    elif args.job == "scan":
        scan(args.place)
    else:
        score(args.place, args.model, args.dest, args.batch)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
