"""Train the bundled Fashion-MNIST network with MXNet 1.9.1.

Writes the checkpoint to the first folder, and to the second a CSV of test
images with MXNet's own predictions, which pack.R turns into an RDS file.
"""

import argparse
import gzip
from pathlib import Path

import mxnet as mx
import numpy as np
from numpy.typing import NDArray

DATASET = Path("/usr/share/datasets/fashion-mnist")
EPOCHS = 5
BATCH = 100
KEPT_IMAGES = 100
REQUIRED_ACCURACY = 0.88


def read_idx(name: str, header_bytes: int) -> NDArray[np.float32]:
    with gzip.open(DATASET / name) as file:
        values = np.frombuffer(file.read(), np.uint8, offset=header_bytes)
    return values.astype(np.float32)


def read_split(name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    images = read_idx(f"{name}-images-idx3-ubyte.gz", 16)
    labels = read_idx(f"{name}-labels-idx1-ubyte.gz", 8)
    return images.reshape(-1, 1, 28, 28), labels


def network() -> mx.sym.Symbol:
    x = mx.sym.var("data") / 255
    for i, filters in enumerate((16, 32), start=1):
        x = mx.sym.Convolution(
            x, kernel=(3, 3), pad=(1, 1), num_filter=filters, name=f"conv{i}"
        )
        x = mx.sym.BatchNorm(x, fix_gamma=False, name=f"norm{i}")
        x = mx.sym.Activation(x, act_type="relu", name=f"relu{i}")
        x = mx.sym.Pooling(
            x, kernel=(2, 2), stride=(2, 2), pool_type="max", name=f"pool{i}"
        )
    x = mx.sym.FullyConnected(x, num_hidden=64, name="dense1")
    x = mx.sym.Activation(x, act_type="relu", name="relu3")
    x = mx.sym.Dropout(x, p=0.2, name="dropout")
    x = mx.sym.FullyConnected(x, num_hidden=10, name="dense2")
    return mx.sym.SoftmaxOutput(x, name="softmax")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint_folder", type=Path)
    parser.add_argument("scratch_folder", type=Path)
    args = parser.parse_args()

    mx.random.seed(1)
    np.random.seed(1)
    module = mx.mod.Module(network())
    module.fit(
        mx.io.NDArrayIter(*read_split("train"), BATCH, shuffle=True),
        optimizer="adam",
        initializer=mx.init.Xavier(),
        num_epoch=EPOCHS,
    )

    images, labels = read_split("t10k")
    predicted = module.predict(mx.io.NDArrayIter(images, labels, BATCH)).asnumpy()
    accuracy = float(np.mean(predicted.argmax(axis=1) == labels))
    print(f"Accuracy on {len(labels)} test images: {accuracy:.4f}")
    if accuracy <= REQUIRED_ACCURACY:
        raise SystemExit("The network is not accurate enough to ship.")

    module.save_checkpoint(str(args.checkpoint_folder / "fashion"), EPOCHS)
    table = np.column_stack([labels, predicted, images.reshape(len(images), -1)])
    np.savetxt(
        args.scratch_folder / "fashion-test.csv",
        table[:KEPT_IMAGES],
        fmt="%.17g",
        delimiter=",",
    )


if __name__ == "__main__":
    main()
