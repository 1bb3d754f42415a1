"""Serves the R benchmarks: times ONNX Runtime once for each line on standard input.

A line is "load", or the number of rows to run in each call. The first line that
it prints is its version, and each later one the seconds that something took.
Before that it writes the input and its answer as a case.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from case_files import write_case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("rows", type=int)
    parser.add_argument("threads", type=int)
    args = parser.parse_args()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(args.model, options)
    shape = (args.rows, *session.get_inputs()[0].shape[1:])
    given = np.random.default_rng(1).standard_normal(shape, np.float32)
    (answer,) = session.run(None, {"input": given})
    write_case(args.model.parent, args.model.stem, [given], [answer])
    print(onnxruntime.__version__, flush=True)

    def run_in_chunks(rows: int) -> None:
        for first in range(0, args.rows, rows):
            session.run(None, {"input": given[first : first + rows]})

    for line in sys.stdin:
        loads = line.strip() == "load"
        # The first run wakes its threads and fills the caches, as ferry's does.
        if not loads:
            run_in_chunks(int(line))
        start = time.perf_counter()
        fresh = onnxruntime.InferenceSession(args.model, options) if loads else None
        fresh.run(None, {"input": given}) if fresh else run_in_chunks(int(line))
        seconds = time.perf_counter() - start
        del fresh
        print(seconds, flush=True)


if __name__ == "__main__":
    main()
