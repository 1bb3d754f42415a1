"""Quantised layers with the settings that ONNX Runtime's tools seldom write."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]
Case = tuple[str, onnx.ModelProto, NDArray[Any]]

random = np.random.default_rng(2)


def make_model(
    body: str, weights: Feed, example: Sequence[int], rank: int
) -> onnx.ModelProto:
    """From x to y, which has `rank` axes. Weights that are float64 become float32."""
    sizes = ",".join(["N", *map(str, example)])
    result = ",".join(["N"] + ["?"] * (rank - 1))
    imports = '"": 21, "com.microsoft": 1' if "com.microsoft" in body else '"": 21'
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]>"
        f"network (float[{sizes}] x) => (float[{result}] y) {{ {body} }}"
    )
    for i, node in enumerate(model.graph.node):
        node.name = f"layer{i}"
    used = {name for node in model.graph.node for name in node.input}
    for name, values in weights.items():
        stored = values.astype("float32") if values.dtype == "float64" else values
        if name in used:
            model.graph.initializer.append(onnx.numpy_helper.from_array(stored, name))
    return model


def codes(*shape: int) -> NDArray[Any]:
    return random.integers(256, size=shape, dtype="uint8")


def scales(*shape: int) -> NDArray[Any]:
    return random.uniform(0.002, 0.004, shape)


def operator_models() -> Iterator[Case]:
    def case(
        name: str, body: str, example: Sequence[int], rank: int, **own: NDArray[Any]
    ) -> Case:
        weights = {"s": np.array(0.03), "z": np.array(120, "uint8"), **own}
        if "(q" in body:
            body = f"q = QuantizeLinear(x, s, z) {body}"
        if "r = " in body:
            body += " y = DequantizeLinear(r, t, u)"
            weights = {"t": np.array(0.05), "u": np.array(99, "uint8"), **weights}
        model = make_model(body.replace("@", "com.microsoft."), weights, example, rank)
        return name, model, random.normal(size=(3, *example)).astype("float32")

    columns = {"w": codes(300, 21), "ws": scales(21), "wz": codes(21) // 8 + 112}
    for bits in [2, 4, 8]:
        layer = f"y = @MatMulNBits<K=90, N=21, bits={bits}, block_size=32>"
        blocks = {"w": codes(21, 3, 4 * bits), "ws": scales(21, 3), "b": scales(21)}
        zeros = codes(21, -(-3 * bits // 8))
        yield case(
            f"nbits-{bits}", f'{layer}(x, w, ws, "", "", b)', [2, 90], 3, **blocks
        )
        yield case(
            f"nbits-{bits}-zeros", f"{layer}(x, w, ws, wz)", [90], 2, wz=zeros, **blocks
        )
        if bits == 4:
            zeros = scales(21, 3) * 2500
            yield case(
                "nbits-real-zeros",
                f"{layer}(x, w, ws, wz)",
                [90],
                2,
                wz=zeros,
                **blocks,
            )
        rows = "a = Abs(x) i = Cast<to=7>(a)"
        layer = f"{rows} y = @GatherBlockQuantized<bits={bits}, block_size=16>"
        table = {
            "w": codes(9, 6 * bits),
            "ws": scales(9, 3),
            "wz": codes(9, -(-3 * bits // 8)),
        }
        yield case(f"gather-{bits}", f"{layer}(w, i, ws)", [5], 3, **table)
        yield case(f"gather-{bits}-zeros", f"{layer}(w, i, ws, wz)", [5], 3, **table)
    body = "p = MatMulInteger(q, w, z, wz) y = Cast<to=1>(p)"
    yield case("matmul-integer", body, [2, 300], 3, **columns)
    body = "p = ConvInteger<group=2, pads=[1,2]>(q, w, z, z) y = Cast<to=1>(p)"
    yield case("conv-integer", body, [200, 6], 3, w=codes(6, 100, 3))
    body = "y = @MatMulIntegerToFloat(q, w, s, ws, z, wz, ws)"
    yield case("matmul-to-float", body, [2, 300], 3, **columns)
    body = "y = @DynamicQuantizeMatMul(x, w, ws, wz, ws)"
    yield case("dynamic-matmul", body, [2, 300], 3, **columns)
    bias = random.integers(-9999, 9999, 21, "int32")
    body = "@QGemm<alpha=0.5>(q, s, z, w, ws, wz, b"
    yield case("qgemm-to-float", f"y = {body})", [300], 2, b=bias, **columns)
    yield case("qgemm", f"r = {body}, t, u)", [300], 2, b=bias, **columns)
    body = "k = Transpose<perm=[0,2,1]>(q) r = QLinearMatMul(q, s, z, k, s, z, t, u)"
    yield case("qlinear-attention", body, [4, 3], 3)
    window = "kernel_shape=[2,3], pads=[1,1,0,0]"
    for name, layer in {
        "pool-last": f"QLinearAveragePool<{window}, channels_last=1>",
        "global-pool-last": "QLinearGlobalAveragePool<channels_last=1>",
        "softmax-old": "QLinearSoftmax<axis=2, opset=11>",
        "softmax-new": "QLinearSoftmax<axis=2, opset=13>",
    }.items():
        step = np.array(1 / 256 if "softmax" in name else 0.01)
        zero = np.array(0 if "softmax" in name else 128, "uint8")
        yield case(name, f"r = @{layer}(q, s, z, t, u)", [4, 5, 3], 4, t=step, u=zero)
    body = (
        "c = Greater(x, s) k = Identity(q) r = @QLinearWhere(c, q, s, z, k, t, u, t, u)"
    )
    yield case("where", body, [7], 2)
