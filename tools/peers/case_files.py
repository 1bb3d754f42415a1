"""How a peer and R hand each other a model's inputs and answers.

A file holds arrays one after another. Each is its rank and sizes as int32, and
then float32 values in R's order.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]


def write_arrays(path: Path, arrays: Arrays) -> None:
    with path.open("wb") as file:
        for values in arrays:
            file.write(np.array([values.ndim, *values.shape], "<i4").tobytes())
            file.write(values.astype("<f4").tobytes(order="F"))


def read_arrays(path: Path) -> Arrays:
    arrays = []
    with path.open("rb") as file:
        while len(rank := np.fromfile(file, "<i4", 1)) > 0:
            shape = np.fromfile(file, "<i4", rank[0])
            values = np.fromfile(file, "<f4", int(shape.prod()))
            arrays.append(values.reshape(shape, order="F"))
    return arrays


def write_case(folder: Path, name: str, given: Arrays, answers: Arrays) -> None:
    write_arrays(folder / f"{name}.input", given)
    write_arrays(folder / f"{name}.expected", answers)
