"""Write, with pyarrow, small files of the types that R cannot make.

tests/testthat/test-score-arrow.R knows what they hold.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def features(rows: int) -> dict[str, list[float]]:
    ids = range(1, rows + 1)
    return {
        "a": [i % 17 / 4 for i in ids],
        "b": [-(i % 5) / 2 for i in ids],
        "c": [float(i % 3) for i in ids],
        "d": [i % 101 / 16 for i in ids],
    }


def write_ipc(table: pa.Table, path: Path) -> None:
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write(table)


def write_both(table: pa.Table, path: Path) -> None:
    pq.write_table(table, path.with_suffix(".parquet"), row_group_size=1)
    write_ipc(table, path.with_suffix(".arrows"))


def extensions() -> pa.Table:
    uuids = pa.array([b"0123456789abcdef", b"fedcba9876543210"], pa.uuid())
    opaque = pa.opaque(pa.int64(), "tally", "ferry")
    return pa.table(
        {
            "uuid": uuids,
            "json": pa.array(['{"n": 1}', None], pa.json_()),
            "uuids": pa.ListArray.from_arrays([0, 2, 2], uuids),
            "flag": pa.array([1, 0], pa.int8()).cast(pa.bool8()),
            "opaque": pa.array([7, 8]).cast(opaque),
            **features(2),
        }
    )


def tensors(dtype: str, permutation: list[int] | None) -> pa.Array:
    """Two tensors of 2 x 3 x 4 that count up in row-major order, however stored.

    Arrow's format says that logical axis i is stored axis permutation[i].
    """
    logical = np.arange(48, dtype=dtype).reshape(2, 2, 3, 4)
    stored = logical.transpose(0, *(1 + np.argsort(permutation or [0, 1, 2])))
    values = pa.array(stored.ravel())
    kind = pa.fixed_shape_tensor(values.type, stored.shape[1:], permutation=permutation)
    storage = pa.FixedSizeListArray.from_arrays(values, 24)
    return pa.ExtensionArray.from_storage(kind, storage)


def views() -> pa.Table:
    texts = pa.array(["setosa", "a text too long to be inlined"], pa.string_view())
    return pa.table(
        {
            "text": texts,
            "bytes": texts.cast(pa.binary_view()),
            "texts": pa.LargeListArray.from_arrays([0, 0, 2], texts),
            "coded": pa.DictionaryArray.from_arrays(pa.array([1, 0], "uint32"), texts),
            **features(2),
        }
    )


def dictionaries() -> pa.Table:
    """Each chunk has its own 100 values, so that together they outgrow their codes."""
    codes = pa.array(range(100), pa.int8())
    chunks = [
        pa.DictionaryArray.from_arrays(
            codes, [f"{i + 1:06d}" for i in range(n, n + 100)]
        )
        for n in (0, 100, 200)
    ]
    lists = [pa.ListArray.from_arrays(range(101), chunk) for chunk in chunks]
    return pa.table(
        {
            "id": pa.chunked_array(chunks),
            "ids": pa.chunked_array(lists),
            **features(300),
        }
    )


def main() -> None:
    folder = Path(sys.argv[1]) / "arrow"
    folder.mkdir(exist_ok=True)
    write_both(extensions(), folder / "extensions")
    pq.write_table(extensions(), folder / "extensions-bare.parquet", store_schema=False)
    described = extensions().drop_columns(["uuids", "flag", "opaque"])
    pq.write_table(described, folder / "described.parquet")
    write_both(pa.table({"x": tensors("float32", None)}), folder / "tensors")
    write_both(pa.table({"x": tensors("float16", [2, 0, 1])}), folder / "tensors-half")
    write_both(pa.table({"x": tensors("int32", [1, 2, 0])}), folder / "tensors-whole")
    flat = pa.array(np.roll(np.arange(48.0), 24))
    lists = pa.ListViewArray.from_arrays([24, 0], [24, 24], flat)
    write_ipc(pa.table({"x": lists}), folder / "tensors-viewed.arrows")
    write_ipc(views(), folder / "views.arrows")
    coded = dictionaries()
    pq.write_table(coded, folder / "groups.parquet", row_group_size=100)
    pq.write_table(coded, folder / "overflow.parquet")
    write_ipc(coded, folder / "replaced.arrows")


if __name__ == "__main__":
    main()
