"""Write seeded MXNet checkpoints, with MXNet's own answers.

"plain" and "mkldnn" are small networks that between them use each setting.
"zoo" are Gluon's ResNets and MobileNets.
"public" are only the answers, for the real checkpoints under FERRY_SHARED or ../shared.

MXNet 1.9.1 has two sets of CPU kernels, and each has faults. MKL-DNN's
SoftmaxOutput disagrees with the docs on images. The plain set gets dilated
deconvolution wrong, and fails on a second RNN. So run "plain" and "public" with
MXNET_MKLDNN_ENABLED=0 and MXNET_SUBGRAPH_BACKEND=NONE, and the rest without.
"""

import argparse
import os
from pathlib import Path

import mxnet as mx
import numpy as np
from case_files import write_case
from mxnet import gluon, sym
from mxnet_layers import MKLDNN_FAMILIES, PLAIN_FAMILIES, SMALL, Families

ZOO = ["resnet18_v1", "resnet18_v2", "resnet50_v1", "mobilenet1.0", "mobilenetv2_1.0"]

# The shape of each one's input, and the largest value in it.
PUBLIC = {
    "r-capsnet-gputrained": ((2, 1, 28, 28), 255),
    "r-finfindr-1.9": ((1, 3, 20, 26), 1),
    "r-finfindr-bn": ((1, 3, 20, 26), 1),
    "r-mlp-iris": ((5, 4), 8),
}


def write_network(folder: Path, name: str, network: sym.Symbol, packed: bool) -> None:
    """With `packed`, weights are stored as float16 or sparse, each kind in turn."""
    given = mx.nd.random.normal(shape=SMALL)
    executor = network.simple_bind(mx.cpu(), grad_req="null", data=SMALL)
    weights = {}
    for key, array in executor.arg_dict.items():
        array[:] = 0
        if key == "data" or key.endswith(("label", "state", "state_cell")):
            continue
        values = mx.nd.random.normal(0, 0.3, array.shape)
        if packed and array.ndim == 2:
            values = values * (values > 0)
            values[1] = 0
            values = values.tostype("csr" if array.shape[0] == 3 else "row_sparse")
        elif packed:
            values = values.astype("float16")
        array[:] = values.tostype("default").astype("float32")
        weights[key] = values
    for array in executor.aux_dict.values():
        array[:] = mx.nd.random.uniform(0.01, 1, array.shape)
    answers = executor.forward(is_train=False, data=given)
    mx.model.save_checkpoint(str(folder / name), 0, network, weights, executor.aux_dict)
    write_case(folder, name, [given.asnumpy()], [one.asnumpy() for one in answers])


def write_gluon(
    folder: Path, name: str, network: gluon.HybridBlock, given: mx.nd.NDArray
) -> None:
    network.hybridize()
    answer = network(given)
    network.export(str(folder / name))
    write_case(folder, name, [given.asnumpy()], [answer.asnumpy()])


def write_families(folder: Path, families: Families) -> None:
    for family in families:
        network = sym.Group(list(family(sym.var("data"))))
        write_network(folder, f"mxnet-{family.__name__}", network, False)


def write_plain(folder: Path) -> None:
    write_families(folder, PLAIN_FAMILIES)
    hidden = sym.FullyConnected(sym.max(sym.var("data"), 3), num_hidden=3)
    write_network(
        folder, "mxnet-packed", sym.FullyConnected(hidden, num_hidden=4), True
    )


def write_mkldnn(folder: Path) -> None:
    write_families(folder, MKLDNN_FAMILIES)
    text = gluon.nn.HybridSequential()
    text.add(
        gluon.nn.Embedding(11, 4),
        gluon.rnn.LSTM(3, 2, layout="NTC", bidirectional=True, input_size=4),
        gluon.rnn.GRU(3, layout="NTC", input_size=6),
        gluon.nn.LayerNorm(),
        gluon.nn.Dense(2),
    )
    text.initialize(mx.init.Normal(0.5))
    write_gluon(
        folder,
        "mxnet-text",
        text,
        mx.nd.random.randint(0, 11, (3, 5)).astype("float32"),
    )


def write_zoo(folder: Path) -> None:
    given = mx.nd.random.normal(shape=(2, 3, 224, 224))
    for model in ZOO:
        network = gluon.model_zoo.vision.get_model(model)
        network.initialize(mx.init.Xavier(magnitude=2))
        # Passes in training mode give the batch norms real statistics.
        with mx.autograd.train_mode():
            for _ in range(30):
                network(given).wait_to_read()
        write_gluon(folder, f"mxnet-{model}", network, given)


def write_public(folder: Path) -> None:
    shared = Path(os.environ.get("FERRY_SHARED") or "../shared")
    for name, (shape, largest) in PUBLIC.items():
        (params,) = (shared / "mxnet-checkpoints" / name).glob("*-[0-9]*.params")
        prefix, iteration = str(params.with_suffix("")).rsplit("-", 1)
        network, weights, statistics = mx.model.load_checkpoint(prefix, int(iteration))
        shapes = {key: array.shape for key, array in weights.items()}
        executor = network.simple_bind(mx.cpu(), grad_req="null", data=shape, **shapes)
        executor.copy_params_from(weights, statistics)
        given = mx.nd.random.uniform(0, largest, shape)
        (answer,) = executor.forward(is_train=False, data=given)
        write_case(folder, name, [given.asnumpy()], [answer.asnumpy()])


def main() -> None:
    writers = {
        "plain": write_plain,
        "mkldnn": write_mkldnn,
        "zoo": write_zoo,
        "public": write_public,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=writers)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    mx.random.seed(args.seed)
    np.random.seed(args.seed)
    writers[args.kind](args.folder)


if __name__ == "__main__":
    main()
