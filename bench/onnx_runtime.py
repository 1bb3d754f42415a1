"""Serves bench/speed.R: runs ONNX Runtime once for each line on standard input.

The first line that it prints is its version, and each later one the seconds
that a run took. Before that it writes the input and its answer as a case.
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
    feed = {"input": np.random.default_rng(1).standard_normal(shape, np.float32)}
    (answer,) = session.run(None, feed)
    write_case(args.model.parent, args.model.stem, [feed["input"]], [answer])
    print(onnxruntime.__version__, flush=True)

    for _ in sys.stdin:
        # The first run wakes its threads and fills the caches, as ferry's does.
        session.run(None, feed)
        start = time.perf_counter()
        session.run(None, feed)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
