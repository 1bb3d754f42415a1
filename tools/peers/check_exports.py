"""Check the ONNX files that ferry wrote in a folder, against ferry's answers.

A second argument is the tolerance, for models that round their values to codes.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from case_files import read_arrays
from numpy.typing import NDArray

TOLERANCE = 1e-4


def as_numbers(answers: list[Any], i: int) -> NDArray[Any]:
    """A ZipMap becomes a matrix, and a text label its place among the map's keys."""
    answer = answers[i]
    if isinstance(answer, list):
        return np.array([list(row.values()) for row in answer])
    if answer.dtype == object:
        return np.array([list(answers[-1][0]).index(label) for label in answer])
    return np.asarray(answer)


def largest_error(path: Path) -> float:
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    ports = onnx.load(path, load_external_data=False).graph.input
    feed = {
        port.name: values.astype(
            onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        )
        for port, values in zip(ports, read_arrays(path.with_suffix(".input")))
    }
    answers = session.run(None, feed)
    errors = []
    for i, expected in enumerate(read_arrays(path.with_suffix(".expected"))):
        actual = as_numbers(answers, i).astype("float64")
        known = ~np.isnan(expected)
        if actual.shape != expected.shape or (np.isnan(actual) == known).any():
            raise ValueError(f"Output {i + 1} differs in shape, or in its NaNs.")
        largest = np.abs(expected[known]).max(initial=1e-30)
        errors.append(float(np.abs(actual - expected)[known].max(initial=0) / largest))
    return max(errors)


def main() -> None:
    onnxruntime.set_default_logger_severity(3)
    paths = sorted(Path(sys.argv[1]).glob("*.onnx"))
    tolerance = float(sys.argv[2]) if len(sys.argv) > 2 else TOLERANCE
    failed = 0
    for path in paths:
        try:
            error = largest_error(path)
            print(f"{path.stem:26} {error:10.1e}")
            failed += not error < tolerance
        except Exception as cause:
            print(f"{path.stem:26} {cause}")
            failed += 1
    print(f"ferry's exports: {len(paths) - failed} passed, {failed} failed")
    sys.exit(failed > 0 or not paths)


if __name__ == "__main__":
    main()
