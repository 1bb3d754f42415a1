"""Writes the Keras files that the tests read, as one archive, and the example.

Usage: keras_fixtures.py FIXTURES EXAMPLES
"""

import io
import json
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
import tf_keras
from case_files import write_case
from keras_cases import ROWS, Layer, Model, Tensor, randomise, write
from keras_models import FIXTURES


def copy_group(source: h5py.Group, target: h5py.Group, **storage: object) -> None:
    """With texts of fixed length and lists in parts, as old files have them."""
    for name, value in source.attrs.items():
        if isinstance(value, str):
            target.attrs[name] = np.bytes_(value)
        elif name == "weight_names" and len(value) > 2:
            target.attrs[name + "0"] = value[:2].astype("S")
            target.attrs[name + "1"] = value[2:].astype("S")
        else:
            target.attrs[name] = value.astype("S") if len(value) else value
    for name, item in source.items():
        if isinstance(item, h5py.Group):
            copy_group(item, target.create_group(name), **storage)
        else:
            target.create_dataset(name, data=item[()], **storage)


def write_layouts(folder: Path) -> None:
    """The same model, laid out in HDF5's other ways."""
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    layouts: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
        "classifier-2.old.h5": (
            "classifier-2.h5",
            {"userblock_size": 1024},
            {"dcpl": compact},
        ),
        "deferred-3.new.h5": ("deferred-3.h5", {"libver": "latest"}, {}),
        "chunked.h5": ("deferred-3.h5", {}, {"chunks": True}),
        "compressed.h5": ("deferred-3.h5", {}, {"compression": "gzip"}),
    }
    for name, (original, settings, storage) in layouts.items():
        with (
            h5py.File(folder / original) as source,
            h5py.File(folder / name, "w", **settings) as target,
        ):
            copy_group(source, target, **storage)
    with (folder / "classifier-2.old.h5").open("r+b") as file:
        file.write(b"Notes on the model\n")
    with h5py.File(folder / "linked.h5", "w") as file:
        file["model_weights"] = h5py.ExternalLink("elsewhere.h5", "/")
    with h5py.File(folder / "circular.h5", "w") as file:
        file.create_group("a")["b"] = file["/"]


def rezip(source: Path, target: Path, change: Callable[[str, bytes], bytes]) -> None:
    """Deflated, one folder down, and with Zip64's records."""
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 0  # type: ignore[misc]
    with (
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(f"model/{name}", change(name, old.read(name)))
    zipfile.ZIP64_LIMIT = limit  # type: ignore[misc]


def as_on_windows(name: str, contents: bytes) -> bytes:
    """Keras 2.13 had another name for layers, counted by twos, and used os.sep."""
    if not name.endswith(".h5"):
        return contents
    result = io.BytesIO()
    with h5py.File(io.BytesIO(contents)) as old, h5py.File(result, "w") as new:
        for layer, group in old["layers"].items():
            path = "_layer_checkpoint_dependencies\\" + layer.replace("_1", "_2")
            new.copy(group, path)
    return result.getvalue()


def write_cudnn(folder: Path) -> None:
    """These run only on a GPU, so Keras converts their weights for the answers."""
    layers = tf_keras.layers
    from tf_keras.src.layers.rnn.cudnn_gru import CuDNNGRU
    from tf_keras.src.layers.rnn.cudnn_lstm import CuDNNLSTM

    def stack(lstm: Layer, gru: Layer) -> Model:
        first = lstm(3, return_sequences=True, input_shape=(6, 4))
        return tf_keras.Sequential([first, gru(2)])

    random = np.random.default_rng(1)
    fast, plain = stack(CuDNNLSTM, CuDNNGRU), stack(layers.LSTM, layers.GRU)
    randomise(fast, random)
    fast.save(folder / "cudnn-2.h5")
    plain.load_weights(folder / "cudnn-2.h5")
    given = random.normal(size=(ROWS, 6, 4)).astype("float32")
    write_case(folder, "cudnn-2", [given], [np.asarray(plain(given))])


class Doubled(keras.layers.Layer):  # type: ignore[misc]
    def call(self, x: Tensor) -> Tensor:
        return 2 * x


def write_refused(folder: Path) -> None:
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((3, 2), batch_size=1),
            layers.Lambda(keras.ops.square),
            Doubled(),
            layers.LSTM(1, stateful=True),
        ]
    )
    model.save(folder / "lacking.keras")
    small = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
    small.save_weights(folder / "only.weights.h5")
    x = keras.Input((2,))
    keras.Model(x, layers.Dropout(0.5)(x, training=True)).save(folder / "random.keras")


def with_infinity(name: str, contents: bytes) -> bytes:
    """Python writes Infinity and NaN, which JSON lacks."""
    if name != "config.json":
        return contents
    config = json.loads(contents)
    config["compile_config"] = {"bounds": [-np.inf, np.inf, np.nan]}
    return json.dumps(config).encode()


def write_example(path: Path) -> None:
    """It tells a stripe that runs across an image from one that runs down."""
    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    kinds = random.integers(0, 2, 512)
    images = random.normal(0, 0.1, (512, 8, 8, 1))
    for image, kind in zip(images, kinds):
        image.swapaxes(0, kind)[random.integers(8)] += 1
    layers = [
        keras.Input((8, 8, 1), name="image"),
        keras.layers.Conv2D(4, 3, padding="same", activation="relu", name="edges"),
        keras.layers.GlobalMaxPooling2D(name="strongest"),
        keras.layers.Dense(2, activation="softmax", name="direction"),
    ]
    trained = keras.Sequential(layers)
    trained.compile(keras.optimizers.Adam(0.03), "sparse_categorical_crossentropy")
    trained.fit(images, kinds, epochs=5, verbose=0)
    # Without the optimiser's state.
    keras.Sequential(layers, name="stripes").save(path)


def main(fixtures: Path, examples: Path) -> None:
    folder = Path(tempfile.mkdtemp())
    for name, case in FIXTURES.items():
        for version, module in ((2, tf_keras), (3, keras)):
            write(folder, f"{name}-{version}", case, module)
    write_layouts(folder)
    rezip(folder / "deferred-2.keras", folder / "deferred-2.2-13.keras", as_on_windows)
    rezip(folder / "deferred-3.keras", folder / "deferred-3.zip", with_infinity)
    write_cudnn(folder)
    write_refused(folder)
    # One file of each format and version is enough.
    spares = ["classifier-2.keras", "classifier-3.*", "sentiment-?.h5"]
    for spare in [*spares, "deferred-?.keras", "deferred-2.h5"]:
        for path in folder.glob(spare):
            path.unlink()
    with zipfile.ZipFile(fixtures / "keras.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.iterdir()):
            archive.write(path, path.name, compresslevel=9)
    shutil.rmtree(folder)
    write_example(examples / "stripes.keras")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
