"""Write two tiny files that have ONNX's numeric operators for classical models.

"sklearn-classical" is many models side by side, with ONNX Runtime's answers.
"double-tree" has one split at 0.1 and one on a set, for float64.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from case_files import write_case
from classical_models import WIDTH, Recipe, convert, make_outcome, make_rows
from onnx import TensorProto, helper, numpy_helper
from sklearn import ensemble, impute, linear_model, neighbors, preprocessing, svm
from sklearn.pipeline import make_pipeline

OPSETS = {"": 18, "ai.onnx.ml": 3, "com.microsoft": 1}


def small_recipes() -> list[Recipe]:
    prepared = make_pipeline(
        impute.SimpleImputer(missing_values=3.0),
        preprocessing.StandardScaler(),
        ensemble.RandomForestClassifier(2, max_depth=2),
    )
    return [
        Recipe(prepared, "two"),
        Recipe(
            ensemble.GradientBoostingRegressor(n_estimators=2, max_depth=2), "number"
        ),
        Recipe(linear_model.LogisticRegression(), "three"),
        Recipe(linear_model.LinearRegression(), "numbers"),
        Recipe(svm.SVC(probability=True), "three"),
        Recipe(svm.SVC(kernel="poly", coef0=0.5), "codes"),
        Recipe(svm.SVR(kernel="sigmoid"), "number"),
        Recipe(neighbors.KNeighborsRegressor(2), "number", options={"optim": "cdist"}),
        Recipe(preprocessing.Normalizer("max"), "two"),
        Recipe(preprocessing.Binarizer(threshold=0.5), "two"),
    ]


def save(graph: onnx.GraphProto, opsets: dict[str, int], path: Path) -> None:
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=10), path)


def write_models(folder: Path) -> None:
    joined = helper.make_node(
        "FeatureVectorizer",
        ["X", "X"],
        ["joined"],
        domain="ai.onnx.ml",
        inputdimensions=[WIDTH + 1, 2],
    )
    graph = helper.make_graph(
        [joined],
        "classical",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, WIDTH])],
        [helper.make_tensor_value_info("joined", TensorProto.FLOAT, [None, WIDTH + 3])],
    )
    x = make_rows(18, False).astype("float32")
    for i, recipe in enumerate(small_recipes()):
        recipe.estimator.fit(x, make_outcome(x, recipe.outcome))
        part = onnx.compose.add_prefix_graph(
            convert(recipe, x).graph, f"{i}", rename_inputs=False
        )
        graph.node.extend(part.node)
        graph.initializer.extend(part.initializer)
        graph.output.extend(part.output)
    path = folder / "sklearn-classical.onnx"
    save(graph, OPSETS, path)
    given = make_rows(9, False).astype("float32")
    answers = onnxruntime.InferenceSession(path).run(None, {"X": given})
    write_case(folder, path.stem, [given], answers)


def write_double_tree(folder: Path) -> None:
    """1 if x <= 0.1 or is missing, else 2 if x is 0.3 or 0.7, else 3."""
    node = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=[0],
        nodes_featureids=[0, 0],
        nodes_modes=numpy_helper.from_array(np.array([0, 6], "uint8")),
        nodes_splits=numpy_helper.from_array(np.array([0.1, 0])),
        membership_values=numpy_helper.from_array(np.array([0.7, 0.3, np.nan])),
        nodes_missing_value_tracks_true=[1, 0],
        nodes_trueleafs=[1, 1],
        nodes_truenodeids=[0, 1],
        nodes_falseleafs=[0, 1],
        nodes_falsenodeids=[1, 2],
        leaf_targetids=[0, 0, 0],
        leaf_weights=numpy_helper.from_array(np.array([1.0, 2, 3])),
    )
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, [None, 1])
        for name in "xy"
    )
    graph = helper.make_graph([node], "tree", [x], [y])
    save(graph, {"": 18, "ai.onnx.ml": 5}, folder / "double-tree.onnx")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.random.seed(1)
    write_models(Path(sys.argv[1]))
    write_double_tree(Path(sys.argv[1]))
