"""Write ONNX files as other libraries export them, with those libraries' answers.

"scikit-learn" are small. "keras" needs Keras 3, and "hub" downloads two public
models from huggingface.co.
"""

import argparse
import os
import shutil
from pathlib import Path

import numpy as np
from case_files import write_case


def write_scikit_learn(folder: Path) -> None:
    from skl2onnx import to_onnx
    from sklearn.datasets import load_iris
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    iris = load_iris()
    x = iris.data.astype("float32")
    given = x[::15]
    settings = {"hidden_layer_sizes": (6,), "random_state": 1, "max_iter": 3000}
    labels = {
        "names": iris.target_names[iris.target],
        "binary": np.where(iris.target == 1, 7, 3),
    }
    for name, y in labels.items():
        model = make_pipeline(StandardScaler(), MLPClassifier(**settings)).fit(x, y)
        (folder / f"sklearn-{name}.onnx").write_bytes(
            to_onnx(model, x[:1]).SerializeToString()
        )
        answer = model.predict(given)
        # A case holds only numbers, so it has a label's position among the classes.
        label = np.searchsorted(model.classes_, answer) if name == "names" else answer
        write_case(
            folder, f"sklearn-{name}", [given], [label, model.predict_proba(given)]
        )
    model = MLPRegressor(activation="tanh", **settings).fit(x, iris.target)
    (folder / "sklearn-regression.onnx").write_bytes(
        to_onnx(model, x[:1]).SerializeToString()
    )
    write_case(folder, "sklearn-regression", [given], [model.predict(given)[:, None]])


def write_keras(folder: Path) -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    import keras
    from keras import layers

    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    networks = {
        "images": [
            keras.Input((20, 24, 3)),
            layers.Rescaling(2, -1),
            layers.Conv2D(8, 3, strides=2, padding="same", activation="relu"),
            layers.BatchNormalization(),
            layers.SeparableConv2D(6, 3, activation="swish"),
            layers.Conv2DTranspose(5, 3, strides=2),
            layers.MaxPooling2D(),
            layers.UpSampling2D(),
            layers.GlobalAveragePooling2D(),
            layers.Dense(4, activation="softmax"),
        ],
        "series": [
            keras.Input((7, 5)),
            layers.Conv1D(6, 2, padding="causal", activation="elu"),
            layers.LayerNormalization(),
            layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
            layers.GRU(4, unroll=True),  # or else it exports as a Loop
            layers.Dense(2),
        ],
    }
    for name, parts in networks.items():
        model = keras.Sequential(parts)
        given = random.standard_normal((3, *model.input_shape[1:]), np.float32)
        answer = model.predict(given, verbose=0)
        model.export(folder / f"keras-{name}.onnx", format="onnx", verbose=False)
        write_case(folder, f"keras-{name}", [given], [answer])


def write_hub(folder: Path) -> None:
    import timm
    import torch
    from huggingface_hub import hf_hub_download
    from transformers import AutoModel, AutoTokenizer

    source = "sentence-transformers/all-MiniLM-L6-v2"
    shutil.copy(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        folder / "minilm.onnx",
    )
    sentences = ["A ferry crosses the strait twice a day.", "It is late.", "Yes"]
    tokens = AutoTokenizer.from_pretrained(source)(
        sentences, padding=True, return_tensors="pt"
    )
    given = [
        tokens[key].numpy() for key in ["input_ids", "attention_mask", "token_type_ids"]
    ]
    with torch.no_grad():
        answer = AutoModel.from_pretrained(source).eval()(**tokens).last_hidden_state
        write_case(folder, "minilm", given, [answer.numpy()])

        network = timm.create_model(
            "hf_hub:timm/resnet18.a1_in1k", pretrained=True
        ).eval()
        images = torch.randn(3, 3, 224, 224, generator=torch.manual_seed(1))
        write_case(folder, "timm-resnet18", [images.numpy()], [network(images).numpy()])
    # With a fixed batch of two, which ferry must pad for three images.
    torch.onnx.export(
        network, (images[:2],), folder / "timm-resnet18.onnx", verbose=False
    )


def main() -> None:
    writers = {
        "scikit-learn": write_scikit_learn,
        "keras": write_keras,
        "hub": write_hub,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kinds", nargs="+", choices=list(writers))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for kind in args.kinds:
        writers[kind](args.folder)


if __name__ == "__main__":
    main()
