"""Write ONNX files as other libraries export them, with those libraries' answers.

"scikit-learn" are small, and "hub" downloads two public models from
huggingface.co.
"""

import argparse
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
