"""Write seeded Torch7 networks of cudnn's layers, with the answers of two peers.

torchfile reads each file back, and PyTorch's functions run it. OpenCV must give the
same. torch7_models.lua covers the other modules, with Torch7 itself.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
import torchfile
from case_files import write_case
from numpy.typing import NDArray
from torch7_files import Lua, Module, save

RANDOM = np.random.default_rng(1)


def normal(*shape: int, spread: float = 0.1) -> NDArray[np.float32]:
    return RANDOM.normal(0, spread, shape).astype(np.float32)


def module(name: str, **fields: Lua) -> Module:
    return Module(name, fields)


def holding(name: str, *modules: Module, **fields: Lua) -> Module:
    return module(name, modules=list(modules), **fields)


def chain(*modules: Module) -> Module:
    return holding("nn.Sequential", *modules)


def window(name: str, side: int, stride: int, pad: int, **fields: Lua) -> Module:
    return module(
        name, kW=side, kH=side, dW=stride, dH=stride, padW=pad, padH=pad, **fields
    )


def conv(
    given: int, made: int, side: int, stride: int = 1, pad: int = 0, groups: int = 1
) -> Module:
    weight = normal(
        made, given // groups, side, side, spread=(2 * groups / given) ** 0.5 / side
    )
    sizes = {"nInputPlane": given, "nOutputPlane": made, "groups": groups}
    return window(
        "cudnn.SpatialConvolution",
        side,
        stride,
        pad,
        weight=weight,
        bias=normal(made),
        **sizes,
    )


def batch_norm(planes: int, spread: str = "running_var") -> Module:
    fields = {
        spread: 1 + np.abs(normal(planes)),
        "running_mean": normal(planes),
        "eps": 1e-5,
    }
    scaling = {"weight": 0.7 + normal(planes), "bias": normal(planes), "affine": True}
    return module("nn.SpatialBatchNormalization", train=False, **fields, **scaling)


def relu() -> Module:
    return module("cudnn.ReLU", inplace=True)


def classifier(width: int) -> list[Module]:
    linear = module(
        "nn.Linear", weight=normal(10, width, spread=width**-0.5), bias=normal(10)
    )
    return [module("nn.View", size=(width,), numElements=width, numInputDims=3), linear]


def residual(given: int, made: int, *branch: Module) -> Module:
    shortcut = module("nn.Identity") if given == made else conv(given, made, 1, 2)
    fork = holding("nn.ConcatTable", chain(*branch), shortcut)
    return chain(fork, module("nn.CAddTable", inplace=True), relu())


def resnet() -> Module:
    layers = [conv(3, 64, 7, 2, 3), batch_norm(64), relu()]
    layers.append(window("nn.SpatialMaxPooling", 3, 2, 1, ceil_mode=False))
    for given, made in [(64, 64), (64, 128), (128, 128), (128, 256), (256, 256)]:
        first = conv(given, made, 3, made // given, 1)
        second = conv(made, made, 3, 1, 1)
        layers.append(
            residual(
                given, made, first, batch_norm(made), relu(), second, batch_norm(made)
            )
        )
    pool = window("cudnn.SpatialAveragePooling", 4, 1, 0, ceil_mode=False)
    return chain(*layers, pool, *classifier(256))


def alexnet() -> Module:
    pool = window("cudnn.SpatialMaxPooling", 3, 2, 0, ceil_mode=True)
    response = module("cudnn.SpatialCrossMapLRN", size=5, alpha=0.1, beta=0.75, k=1)
    layers = [
        conv(3, 32, 7, 2),
        relu(),
        response,
        pool,
        conv(32, 64, 5, 1, 2, 2),
        relu(),
        pool,
    ]
    dropout = module("nn.Dropout", p=0.5, v2=True)
    return chain(*layers, dropout, *classifier(64 * 7 * 7), module("cudnn.SoftMax"))


def inception() -> Module:
    branches = [
        conv(16, 8, 1),
        chain(conv(16, 4, 1), relu(), conv(4, 8, 3)),
        conv(16, 8, 5),
    ]
    mixed = holding("nn.DepthConcat", *branches, dimension=2)
    dropout = module("nn.SpatialDropout", p=0.2, v2=False)
    return chain(
        conv(3, 16, 4, 4), batch_norm(16, "running_std"), relu(), mixed, dropout
    )


def stylizer() -> Module:
    sides = dict.fromkeys(["pad_l", "pad_r", "pad_t", "pad_b"], 4)
    scaling = {"weight": 1 + normal(8), "bias": normal(8)}
    norm = module("nn.InstanceNormalization", nOutput=8, eps=1e-5, **scaling)
    fields = {
        "nInputPlane": 8,
        "nOutputPlane": 3,
        "adjW": 1,
        "adjH": 1,
        "bias": normal(3),
    }
    grow = window(
        "nn.SpatialFullConvolution", 3, 2, 1, weight=normal(8, 3, 3, 3), **fields
    )
    start = [
        module("nn.SpatialReflectionPadding", **sides),
        conv(3, 8, 3, 2, 1),
        norm,
        relu(),
    ]
    end = [module("nn.MulConstant", constant_scalar=150), module("nn.TotalVariation")]
    return chain(*start, module("nn.ShaveImage", size=2), grow, module("nn.Tanh"), *end)


def centred(parts: list[torch.Tensor]) -> torch.Tensor:
    gaps = [max(part.shape[-1] for part in parts) - part.shape[-1] for part in parts]
    padded = [
        F.pad(part, [gap // 2, gap - gap // 2] * 2) for part, gap in zip(parts, gaps)
    ]
    return torch.cat(padded, 1)


def forward(layer: Lua, x: Lua) -> Lua:
    def field(key: str) -> Lua:
        value = (layer._obj or {}).get(key.encode())
        return torch.tensor(value).double() if isinstance(value, np.ndarray) else value

    kind = layer.torch_typename().decode().split(".")[1]
    weights = field("weight"), field("bias")
    steps = field("dW"), field("padW")
    if kind == "Sequential":
        for child in field("modules"):
            x = forward(child, x)
        return x
    if kind in ("ConcatTable", "DepthConcat"):
        parts = [forward(child, x) for child in field("modules")]
        return parts if kind == "ConcatTable" else centred(parts)
    if kind == "SpatialBatchNormalization":
        variance = field("running_var")
        variance = (
            field("running_std") ** -2 - field("eps") if variance is None else variance
        )
        return F.batch_norm(
            x, field("running_mean"), variance, *weights, eps=field("eps")
        )
    functions: dict[str, Callable[[], Lua]] = {
        "CAddTable": lambda: sum(x),
        "Dropout": lambda: x,
        "Identity": lambda: x,
        "InstanceNormalization": lambda: F.instance_norm(x, None, None, *weights),
        "Linear": lambda: F.linear(x, *weights),
        "MulConstant": lambda: x * field("constant_scalar"),
        "ReLU": lambda: x.relu(),
        "ShaveImage": lambda: F.pad(x, [-field("size")] * 4),
        "SoftMax": lambda: x.softmax(1),
        "SpatialAveragePooling": lambda: F.avg_pool2d(x, field("kW"), *steps),
        "SpatialConvolution": lambda: F.conv2d(x, *weights, *steps, 1, field("groups")),
        "SpatialCrossMapLRN": lambda: F.local_response_norm(
            x, field("size"), field("alpha")
        ),
        "SpatialDropout": lambda: x * (1 - field("p")),
        "SpatialFullConvolution": lambda: F.conv_transpose2d(
            x, *weights, *steps, field("adjW")
        ),
        "SpatialMaxPooling": lambda: F.max_pool2d(
            x, field("kW"), *steps, 1, field("ceil_mode")
        ),
        "SpatialReflectionPadding": lambda: F.pad(x, [field("pad_l")] * 4, "reflect"),
        "Tanh": lambda: x.tanh(),
        "TotalVariation": lambda: x,
        "View": lambda: x.reshape(-1, field("numElements")),
    }
    return functions[kind]()


def write_network(folder: Path, name: str, network: Module) -> None:
    path = folder / f"{name}.t7"
    save(path, network)
    given = normal(2, 3, 64, 64, spread=1)
    answer = forward(torchfile.load(str(path)), torch.tensor(given).double()).numpy()
    second = cv2.dnn.readNetFromTorch(str(path))
    second.setInput(given)
    error = np.abs(second.forward() - answer).max() / np.abs(answer).max()
    print(f"{name}: OpenCV differs from PyTorch by {error:.1e}")
    if not error < 1e-4:
        raise SystemExit("The peers disagree.")
    write_case(folder, name, [given], [answer])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    target = parser.parse_args().folder
    target.mkdir(parents=True, exist_ok=True)
    for make in resnet, alexnet, inception, stylizer:
        write_network(target, f"torch7-{make.__name__}", make())
