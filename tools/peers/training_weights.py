"""Compare the weights that training.R saved with those that PyTorch reached.

An error is relative to how far PyTorch moved that tensor. Only tensors that the
exporter left under their own names can be compared.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

TOLERANCE = 2e-3


def weights_in(path: Path) -> dict[str, NDArray[Any]]:
    tensors = onnx.load(path).graph.initializer
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def errors_of(record: Path) -> dict[str, float]:
    start = weights_in(record.with_suffix("").with_suffix(".onnx"))
    ours = weights_in(record.with_suffix(".onnx"))
    errors = {}
    for name, theirs in np.load(record).items():
        if name not in ours or name not in start or ours[name].shape != theirs.shape:
            continue
        known = ~np.isnan(theirs)
        moved = np.linalg.norm((theirs - start[name])[known])
        if moved > 0:
            errors[name] = float(np.linalg.norm((ours[name] - theirs)[known]) / moved)
    return errors


def main() -> None:
    records = sorted(Path(sys.argv[1]).glob("*.npz"))
    failed = 0
    for record in records:
        errors = errors_of(record)
        worst = max(errors, key=errors.__getitem__)
        print(f"{record.stem:26} {len(errors):3} tensors {errors[worst]:9.1e} {worst}")
        failed += not all(error < TOLERANCE for error in errors.values())
    print(len(records) - failed, "passed,", failed, "failed")
    sys.exit(failed > 0 or not records)


if __name__ == "__main__":
    main()
