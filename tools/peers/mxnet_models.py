"""Write seeded MXNet checkpoints, with MXNet's own answers.

"layers" are small networks that between them use each translated setting.
"zoo" are Gluon's ResNets and MobileNets.

Run "layers" with MXNET_MKLDNN_ENABLED=0 and MXNET_SUBGRAPH_BACKEND=NONE. On
images, MKL-DNN's SoftmaxOutput disagrees with MXNet's own kernel and its docs.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import mxnet as mx
import numpy as np
from case_files import write_case
from mxnet import sym

SMALL = (3, 4, 9, 11)
ZOO = ["resnet18_v1", "resnet18_v2", "resnet50_v1", "mobilenet1.0", "mobilenetv2_1.0"]


def side_by_side(parts: list[sym.Symbol]) -> sym.Symbol:
    return sym.concat(*[sym.flatten(part) for part in parts])


def poolings(x: sym.Symbol) -> Iterator[sym.Symbol]:
    windows = [(2, 2, 0), (3, 2, 1), (2, 2, 1), (3, 3, 1)]
    kinds = [("max", True), ("avg", True), ("avg", False)]
    for (k, s, p), (kind, padded), rounding in product(
        windows, kinds, ["valid", "full"]
    ):
        # A window wholly in the padding would swamp the rest, or give NaN.
        if rounding == "full" and p + s > k and (kind == "max" or not padded):
            continue
        yield sym.Pooling(
            x,
            kernel=(k, k),
            stride=(s, s),
            pad=(p, p),
            pool_type=kind,
            count_include_pad=padded,
            pooling_convention=rounding,
        )
    empty = {"kernel": (2, 2), "stride": (3, 3), "pad": (1, 1)}
    yield sym.Pooling(x, pooling_convention="full", **empty) * 1e-19 * 1e-19
    yield sym.Pooling(x, kernel=(3, 2))
    yield sym.Pooling(x, kernel=(1, 1), global_pool=True, pool_type="avg")
    yield sym.Pooling(x, global_pool=True)


def weighted(x: sym.Symbol) -> Iterator[sym.Symbol]:
    y = sym.Convolution(x, kernel=(3, 2), stride=(2, 1), pad=(1, 0), num_filter=3)
    yield sym.LeakyReLU(y, act_type="prelu")
    yield sym.Convolution(x, kernel=(3, 3), dilate=(2, 3), num_filter=2, no_bias=True)
    yield sym.Convolution(x, kernel=(3, 3), num_group=2, num_filter=6)
    yield sym.Convolution(x, kernel=(3, 3), num_group=4, num_filter=4, stride=(2, 2))
    yield sym.BatchNorm(y)
    yield sym.BatchNorm(y, fix_gamma=False, eps=2e-5)
    yield sym.FullyConnected(sym.Dropout(y), num_hidden=2)
    yield sym.FullyConnected(y, num_hidden=3, flatten=False)


def activations(x: sym.Symbol) -> Iterator[sym.Symbol]:
    x = sym.Pooling(x, kernel=(3, 3), stride=(4, 4), pool_type="avg") * 6
    for kind in ["relu", "sigmoid", "tanh", "softrelu", "softsign"]:
        yield sym.Activation(x, act_type=kind)
    for kind in ["leaky", "elu", "selu", "gelu"]:
        yield sym.LeakyReLU(x, act_type=kind)
    yield sym.softmax(x, axis=1, temperature=2.0)
    yield sym.log_softmax(x)
    yield sym.SoftmaxActivation(x, mode="channel")
    yield sym.SoftmaxOutput(x)
    yield sym.SoftmaxOutput(x, multi_output=True)
    yield sym.SoftmaxOutput(x, preserve_shape=True)
    yield sym.LogisticRegressionOutput(x)
    yield sym.LinearRegressionOutput(x)


def arithmetic(x: sym.Symbol) -> Iterator[sym.Symbol]:
    x = sym.Pooling(x, kernel=(3, 3), stride=(4, 4), pool_type="avg")
    positive = sym.abs(x) + 1
    mean = sym.mean(x, axis=(1, 3), keepdims=True)
    yield from [2 - x, x - 2, 2 / positive, x / positive, x * x, positive**1.5, -x]
    yield from [sym.maximum(x, 0.1), sym.minimum(x, 0.1), sym.clip(x, -0.1, 0.2)]
    yield from [sym.sqrt(positive), sym.log(positive), sym.exp(x), sym.square(x)]
    yield from [sym.sin(x), sym.cos(x), sym.erf(x), sym.add_n(x, x, positive)]
    yield from [sym.broadcast_sub(x, mean), sym.broadcast_maximum(x, mean)]
    yield from [sym.sum(x, axis=2), sym.max(x, axis=-1), sym.BlockGrad(x)]
    yield sym.transpose(sym.reshape(x, (0, -1, 3)), axes=(0, 2, 1))
    for mode in ["constant", "edge", "reflect"]:
        widths = (0, 0, 0, 0, 1, 0, 2, 1)
        yield sym.pad(x, mode=mode, pad_width=widths, constant_value=0.5)


def write_layers(folder: Path) -> None:
    given = mx.nd.random.normal(shape=SMALL)
    for family in [poolings, weighted, activations, arithmetic]:
        network = side_by_side(list(family(sym.var("data"))))
        executor = network.simple_bind(mx.cpu(), grad_req="null", data=SMALL)
        weights = {
            name: array
            for name, array in executor.arg_dict.items()
            if name != "data" and not name.endswith("label")
        }
        for array in weights.values():
            array[:] = mx.nd.random.normal(0, 0.3, array.shape)
        for array in executor.aux_dict.values():
            array[:] = mx.nd.random.uniform(0.01, 1, array.shape)
        answer = executor.forward(is_train=False, data=given)[0]
        name = f"mxnet-{family.__name__}"
        mx.model.save_checkpoint(
            str(folder / name), 0, network, weights, executor.aux_dict
        )
        write_case(folder, name, given.asnumpy(), answer.asnumpy())


def write_zoo(folder: Path) -> None:
    given = mx.nd.random.normal(shape=(2, 3, 224, 224))
    for model in ZOO:
        network = mx.gluon.model_zoo.vision.get_model(model)
        network.initialize(mx.init.Xavier(magnitude=2))
        # Passes in training mode give the batch norms real statistics.
        with mx.autograd.train_mode():
            for _ in range(30):
                network(given).wait_to_read()
        network.hybridize()
        answer = network(given)
        network.export(str(folder / f"mxnet-{model}"))
        write_case(folder, f"mxnet-{model}", given.asnumpy(), answer.asnumpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=["layers", "zoo"])
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    mx.random.seed(1)
    np.random.seed(1)
    {"layers": write_layers, "zoo": write_zoo}[args.kind](args.folder)


if __name__ == "__main__":
    main()
