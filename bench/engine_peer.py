"""Serves the R benchmarks: times another engine once for each line on standard input.

A line is "load", or the number of rows to run in each call. The first line that
it prints is its version, and each later one the seconds that something took.
Before that it writes the inputs and their answers as a case.
"""

import argparse
import functools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from case_files import write_case
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
Runner = Callable[[Inputs], list[NDArray[Any]]]


class OnnxRuntime:
    def __init__(self, args: argparse.Namespace) -> None:
        import onnxruntime

        self.version = f"ONNX Runtime {onnxruntime.__version__}"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = args.threads
        self.open = functools.partial(onnxruntime.InferenceSession, args.model, options)

    def load(self, _: Inputs) -> Runner:
        return functools.partial(self.open().run, None)


class OpenVino:
    """Is told the exact shapes, and reads its inputs where they lie."""

    def __init__(self, args: argparse.Namespace) -> None:
        import openvino

        self.version = f"OpenVINO {openvino.__version__.split('-')[0]}"
        self.core = openvino.Core()
        self.path = args.model
        # Left alone, it would take bfloat16 wherever the processor has it.
        self.settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if args.bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": args.threads,
            "PERFORMANCE_HINT": "LATENCY",
        }

    def load(self, given: Inputs) -> Runner:
        model = self.core.read_model(self.path)
        model.reshape({name: list(values.shape) for name, values in given.items()})
        compiled = self.core.compile_model(model, "CPU", self.settings)
        request = compiled.create_infer_request()
        return lambda x: list(
            request.infer(x, share_inputs=True, share_outputs=True).values()
        )


ENGINES: dict[str, Callable[[argparse.Namespace], Any]] = {
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
}


def random_inputs(path: Path, rows: int, length: int) -> Inputs:
    """Integers are tokens, their mask or their types. Open axes have `length`."""
    random = np.random.default_rng(1)
    given: Inputs = {}
    for port in onnx.load(path, load_external_data=False).graph.input:
        declared = port.type.tensor_type
        shape = (rows, *(axis.dim_value or length for axis in declared.shape.dim[1:]))
        if declared.elem_type == onnx.TensorProto.FLOAT:
            given[port.name] = random.standard_normal(shape, np.float32)
        elif "mask" in port.name or "type" in port.name:
            given[port.name] = np.full(shape, "mask" in port.name, np.int64)
        else:
            given[port.name] = random.integers(1000, 5000, shape)
    return given


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    kept = work()  # so that freeing it is not timed
    seconds = time.perf_counter() - start
    del kept
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("model", type=Path)
    parser.add_argument("rows", type=int)
    parser.add_argument("threads", type=int)
    parser.add_argument("--length", type=int, default=128, help="of open axes")
    parser.add_argument("--bfloat16", action="store_true", help="for OpenVINO")
    args = parser.parse_args()

    engine = ENGINES[args.engine](args)
    given = random_inputs(args.model, args.rows, args.length)
    run = engine.load(given)
    write_case(args.model.parent, args.model.stem, list(given.values()), run(given))
    print(engine.version, flush=True)

    def run_in_chunks(rows: int) -> None:
        for first in range(0, args.rows, rows):
            run({name: x[first : first + rows] for name, x in given.items()})

    def load_and_run() -> object:
        fresh = engine.load(given)
        return fresh, fresh(given)

    for line in sys.stdin:
        if line.strip() == "load":
            print(seconds_of(load_and_run), flush=True)
        else:
            # The first run wakes its threads and fills the caches, as ferry's does.
            run_in_chunks(int(line))
            print(seconds_of(functools.partial(run_in_chunks, int(line))), flush=True)


if __name__ == "__main__":
    main()
