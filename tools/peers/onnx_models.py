"""Write small ONNX graphs over many operators, with ONNX Runtime's answers."""

import argparse
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from case_files import write_case

SHAPE = (3, 4, 6, 5)

# Each is the opset, the shapes of random weights, and the body of a graph.
GRAPHS: dict[str, tuple[int, dict[str, tuple[int, ...]], str]] = {
    "windows": (
        19,
        {"w1": (6, 2, 3, 2), "b1": (6,), "w2": (6, 1, 3, 3), "g": (6,), "m": (6,)},
        """
        a = Conv <group = 2, auto_pad = "SAME_LOWER"> (x, w1, b1)
        v = Exp (m)
        b = BatchNormalization <epsilon = 0.01> (a, g, b1, m, v)
        c = HardSwish (b)
        d = Conv <group = 6, pads = [2, 1, 2, 1], dilations = [2, 1]> (c, w2)
        e = Add (d, c)
        f = MaxPool <kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1> (e)
        h = AveragePool <kernel_shape = [2, 2], pads = [1, 0, 0, 1]> (f)
        i = GlobalAveragePool (h)
        j = HardSigmoid (i)
        k = Mul (h, j)
        y = Softmax <axis = 1> (k)
        """,
    ),
    "shapes": (
        18,
        {"w": (5, 7), "b": (7,)},
        """
        zero = Constant <value_ints = [0]> ()
        last = Constant <value_ints = [-1]> ()
        first = Constant <value_int = 0> ()
        pads = Constant <value_ints = [0, 1, 0, 2, 0, 0, 1, -2]> ()
        far = Constant <value_ints = [-100]> ()
        back = Constant <value_ints = [-2]> ()
        size = Shape (x)
        n = Gather (size, first)
        rows = Unsqueeze (n, zero)
        target = Concat <axis = 0> (rows, last)
        a = Pad <mode = "reflect"> (x, pads)
        c = MatMul (a, w)
        d = Add (b, c)
        e = Slice (d, last, far, last, back)
        f = Transpose <perm = [0, 3, 1, 2]> (e)
        g = ReduceMax (f, back)
        h = Squeeze (g, back)
        y = Reshape (h, target)
        """,
    ),
    "old-opset": (
        9,
        {"w": (3, 120), "b": (3,), "s": (4, 1, 1)},
        """
        a = Clip <min = -0.5, max = 1.0> (x)
        c = PRelu (a, s)
        d = Softmax <axis = 2> (c)
        e = Dropout <ratio = 0.3> (d)
        f = Flatten (e)
        g = Gemm <transB = 1, alpha = 2.0, beta = 0.5> (f, w, b)
        h = Elu <alpha = 0.7> (g)
        i = Cast <to = 11> (h)
        j = Cast <to = 1> (i)
        y = LogSoftmax (j)
        """,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    random = np.random.default_rng(1)
    given = random.standard_normal(SHAPE, np.float32)
    for name, (opset, weights, body) in GRAPHS.items():
        model = onnx.parser.parse_model(
            f'<ir_version: 9, opset_import: ["" : {opset}]>'
            f"graph_ (float[n, 4, 6, 5] x) => (y) {{ {body} }}"
        )
        for key, shape in weights.items():
            values = random.standard_normal(shape, np.float32) / np.float32(2)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, key))
        path = folder / f"onnx-{name}.onnx"
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        (answer,) = onnxruntime.InferenceSession(path).run(None, {"x": given})
        write_case(folder, path.stem, given, answer)


if __name__ == "__main__":
    main()
