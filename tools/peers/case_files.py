"""How a peer hands a model's input and its own answer to R."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def write_array(path: Path, values: NDArray[np.float32]) -> None:
    """Writes rank and sizes as int32, then float32 values in R's order."""
    header = np.array([values.ndim, *values.shape], "<i4")
    path.write_bytes(header.tobytes() + values.astype("<f4").tobytes(order="F"))


def write_case(
    folder: Path, name: str, given: NDArray[np.float32], answer: NDArray[np.float32]
) -> None:
    write_array(folder / f"{name}.input", given)
    write_array(folder / f"{name}.expected", answer)
