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
    "recurrent": (
        14,
        {
            **{"w": (2, 8, 30), "r": (2, 8, 2), "b": (2, 16), "p": (2, 6)},
            **{"gw": (1, 6, 4), "gr": (1, 6, 2), "gb": (1, 12)},
            **{"sw": (1, 3, 2), "sr": (1, 3, 3)},
        },
        """
        merged = Constant <value_ints = [0, 0, -1]> ()
        one = Constant <value_ints = [1]> ()
        spatial = Constant <value_ints = [1, 2, 3]> ()
        two = Constant <value_float = 2.0> ()
        four = Constant <value_float = 4.0> ()
        rows = Reshape (x, merged)
        steps = Transpose <perm = [1, 0, 2]> (rows)
        total = ReduceSum <keepdims = 0> (x, spatial)
        size = Abs (total)
        bounded = Clip (size, two, four)
        lengths = Cast <to = 6> (bounded)
        a = LSTM <hidden_size = 2, direction = "bidirectional", clip = 1.5>
            (steps, w, r, b, lengths, "", "", p)
        c = Transpose <perm = [0, 2, 1, 3]> (a)
        d = Reshape (c, merged)
        e = GRU <hidden_size = 2, direction = "reverse",
            activations = ["HardSigmoid", "LeakyRelu"], activation_alpha = [0.3, 0.2],
            activation_beta = [0.4]> (d, gw, gr, gb, lengths)
        f = Squeeze (e, one)
        "", g = RNN <hidden_size = 3> (f, sw, sr)
        y = Transpose <perm = [1, 0, 2]> (g)
        """,
    ),
    "spreading": (
        19,
        {"w": (4, 2, 3, 2), "b": (4,), "v": (4, 4, 3, 3), "m": (3, 4)},
        """
        scales = Constant <value_floats = [1.0, 1.0, 0.7, 1.4]> ()
        sizes = Constant <value_ints = [5, 4]> ()
        k = Constant <value_ints = [3]> ()
        a = ConvTranspose <group = 2, strides = [2, 1], dilations = [1, 2],
            pads = [1, 0, 2, 1], output_padding = [1, 0]> (x, w, b)
        c = Resize <mode = "linear"> (a, "", scales)
        d = ConvTranspose <auto_pad = "SAME_UPPER", strides = [2, 2]> (c, v)
        e = LpPool <kernel_shape = [2, 3], strides = [2, 2], p = 3> (d)
        f = Resize <mode = "cubic", antialias = 1, axes = [2, 3]> (e, "", "", sizes)
        g = LRN <size = 3, alpha = 0.1> (f)
        h = Einsum <equation = "nc...,oc->n...o"> (g, m)
        y, where = TopK <axis = 1> (h, k)
        """,
    ),
    # What it computes, and the sizes on the way, depend on the data.
    "staged": (
        18,
        {"w": (5, 2)},
        """
        zero = Constant <value_float = 0.0> ()
        flat = Constant <value_ints = [-1]> ()
        total = ReduceSum <keepdims = 0> (x)
        is_positive = Greater (total, zero)
        mask = Greater (x, zero)
        values = Reshape (x, flat)
        chosen = Reshape (mask, flat)
        alias = Identity (x)
        y = If (is_positive) <
            then_branch = yes () => (float[?, ?, ?, ?] a) {
                kept = Compress (values, chosen)
                mean = ReduceMean (kept)
                shifted = Sub (alias, mean)
                a = local.Dense <slope = 0.5> (shifted, w)
            },
            else_branch = no () => (float[?, ?, ?, ?] b) { b = local.Dense (x, w) }>
        """,
    ),
}

FUNCTIONS = """
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Dense <slope: float = 0.1> (x, w) => (y) {
    z = MatMul (x, w)
    y = local.Leak <alpha: float = @slope> (z)
}
<domain: "local", opset_import: ["" : 18]>
Leak <alpha> (x) => (y) {
    z = LeakyRelu <alpha: float = @alpha> (x)
    y = Neg (z)
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    random = np.random.default_rng(1)
    given = random.standard_normal(SHAPE, np.float32)
    for name, (opset, weights, body) in GRAPHS.items():
        local = ', "local" : 1' if "local." in body else ""
        model = onnx.parser.parse_model(
            f'<ir_version: 9, opset_import: ["" : {opset}{local}]>'
            f"graph_ (float[n, 4, 6, 5] x) => (y) {{ {body} }}"
            + (FUNCTIONS if local else "")
        )
        for key, shape in weights.items():
            values = random.standard_normal(shape, np.float32) / np.float32(2)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, key))
        path = folder / f"onnx-{name}.onnx"
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        session = onnxruntime.InferenceSession(path)
        # Row by row, since the staged model takes a whole batch's sum.
        rows = [session.run(None, {"x": row[None]})[0] for row in given]
        write_case(folder, path.stem, [given], [np.concatenate(rows)])


if __name__ == "__main__":
    main()
