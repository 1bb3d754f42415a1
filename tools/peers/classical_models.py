"""Write scikit-learn, XGBoost and LightGBM models, with ONNX Runtime's answers.

The inputs are numbers. For trees, many lie exactly on a threshold or just beside
one, and where the library takes missing values, some are NaN.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import (
    cluster,
    decomposition,
    ensemble,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

Array = NDArray[Any]
WIDTH = 6  # the last column holds the codes of categories
RANDOM = np.random.default_rng(1)


@dataclass
class Recipe:
    estimator: Any
    outcome: str
    has_gaps: bool = False
    dtype: str = "float32"
    options: dict[str, Any] = field(default_factory=dict)  # of the converter
    fitting: dict[str, Any] = field(default_factory=dict)


def make_rows(count: int, has_gaps: bool) -> Array:
    x = RANDOM.normal(size=(count, WIDTH)).round(2)
    x[:, -1] = RANDOM.integers(0, 12, count)
    return np.where(has_gaps & (RANDOM.random(x.shape) < 0.1), np.nan, x)


def make_outcome(x: Array, kind: str) -> Array:
    x = np.nan_to_num(x, nan=1.5)
    y: Array = x[:, 0] - x[:, 1] * x[:, 2] + 2 * np.isin(x[:, -1], [1, 4, 7, 9])
    y = y + RANDOM.normal(size=len(y)) / 2
    ranks = y.argsort().argsort()
    outcomes: dict[str, Array] = {
        "number": y,
        "count": np.round(np.exp(y / 3)),
        "numbers": np.column_stack([y, x[:, 3] - y]),
        "two": ranks * 2 // len(y),
        "three": ranks * 3 // len(y),
        "many": ranks * 20 // len(y),
        "names": np.array(["low", "middle", "high"])[ranks * 3 // len(y)],
        "codes": np.array([7, -3])[ranks * 2 // len(y)],
    }
    return outcomes[kind]


def tree_recipes() -> Iterator[tuple[str, Recipe]]:
    forest = ensemble.RandomForestClassifier
    for outcome in ["two", "codes", "names", "many"]:
        yield f"forest-{outcome}", Recipe(forest(10), outcome)
    yield "forest-shallow", Recipe(forest(10, max_depth=4), "many")
    yield "forest-gaps", Recipe(forest(10), "three", has_gaps=True)
    yield "forest-numbers", Recipe(ensemble.RandomForestRegressor(10), "numbers")
    yield "tree-double", Recipe(tree.DecisionTreeClassifier(), "three", dtype="float64")
    yield "tree-integer", Recipe(tree.DecisionTreeRegressor(), "number", dtype="int64")
    yield "extra-trees", Recipe(ensemble.ExtraTreesClassifier(10), "three")
    yield "isolation-forest", Recipe(ensemble.IsolationForest(n_estimators=5), "two")
    yield "adaboost", Recipe(ensemble.AdaBoostClassifier(n_estimators=5), "three")
    yield (
        "adaboost-number",
        Recipe(ensemble.AdaBoostRegressor(n_estimators=5), "number"),
    )
    for outcome in ["two", "three"]:
        boosted = ensemble.GradientBoostingClassifier(n_estimators=10)
        yield f"boosting-{outcome}", Recipe(boosted, outcome)
        boosted = ensemble.HistGradientBoostingClassifier(max_iter=10)
        yield f"histogram-{outcome}", Recipe(boosted, outcome, has_gaps=True)
    boosted = ensemble.GradientBoostingClassifier(n_estimators=10)
    yield "boosting-margins", Recipe(boosted, "two", options={"raw_scores": True})
    yield "boosting-number", Recipe(ensemble.GradientBoostingRegressor(), "number")
    boosted = ensemble.HistGradientBoostingRegressor(max_iter=10)
    yield "histogram-number", Recipe(boosted, "number", has_gaps=True)
    for name, step in {
        "standard": preprocessing.StandardScaler(),
        "range": preprocessing.MinMaxScaler(),
        "binary": preprocessing.Binarizer(threshold=0.5),
    }.items():
        pipeline = make_pipeline(impute.SimpleImputer(), step, forest(10))
        yield f"{name}-forest", Recipe(pipeline, "three", has_gaps=True)


def booster_recipes() -> Iterator[tuple[str, Recipe]]:
    few: dict[str, Any] = {"n_estimators": 10, "n_jobs": 1}
    for outcome in ["two", "three"]:
        yield f"xgboost-{outcome}", Recipe(xgboost.XGBClassifier(**few), outcome, True)
    yield "xgboost-number", Recipe(xgboost.XGBRegressor(**few), "number", True)
    counts = xgboost.XGBRegressor(objective="count:poisson", **few)
    yield "xgboost-count", Recipe(counts, "count", True)
    kinds = ["q"] * (WIDTH - 1) + ["c"]
    sets = xgboost.XGBRegressor(enable_categorical=True, feature_types=kinds, **few)
    yield "xgboost-categories", Recipe(sets, "number", True)
    ranker = xgboost.XGBRegressor(objective="rank:pairwise", **few)
    yield "xgboost-ranks", Recipe(ranker, "three", True)

    few["verbose"] = -1
    for outcome in ["two", "names"]:
        boosted = lightgbm.LGBMClassifier(**few)
        yield f"lightgbm-{outcome}", Recipe(boosted, outcome, True)
    yield "lightgbm-number", Recipe(lightgbm.LGBMRegressor(**few), "number", True)
    grouped = lightgbm.LGBMRegressor(min_data_per_group=5, cat_smooth=1, **few)
    categories = {"categorical_feature": [WIDTH - 1]}
    yield "lightgbm-categories", Recipe(grouped, "number", True, fitting=categories)
    groups = {"group": [40] * 10}
    yield "lightgbm-ranks", Recipe(lightgbm.LGBMRanker(**few), "three", fitting=groups)


def other_recipes() -> Iterator[tuple[str, Recipe]]:
    for outcome in ["codes", "names"]:
        yield f"logistic-{outcome}", Recipe(linear_model.LogisticRegression(), outcome)
        yield f"ridge-{outcome}", Recipe(linear_model.RidgeClassifier(), outcome)
        yield f"linear-svc-{outcome}", Recipe(svm.LinearSVC(), outcome)
        yield f"svc-{outcome}", Recipe(svm.SVC(), outcome)
        yield f"platt-{outcome}", Recipe(svm.SVC(probability=True), outcome)
    yield "linear-numbers", Recipe(linear_model.LinearRegression(), "numbers")
    yield "poisson", Recipe(linear_model.PoissonRegressor(), "count")
    for kernel in ["linear", "poly", "rbf", "sigmoid"]:
        # A smaller nu gives huge coefficients that cancel, which float32 cannot sum.
        machine = svm.NuSVC(
            nu=0.8, kernel=kernel, coef0=0.5, decision_function_shape="ovo"
        )
        yield f"nu-svc-{kernel}", Recipe(machine, "three")
        yield f"svr-{kernel}", Recipe(svm.SVR(kernel=kernel, coef0=0.5), "number")
    yield "linear-svr", Recipe(svm.LinearSVR(), "number")
    yield "one-class", Recipe(svm.OneClassSVM(), "two")
    yield "gaussian-bayes", Recipe(naive_bayes.GaussianNB(), "three")
    yield "bernoulli-bayes", Recipe(naive_bayes.BernoulliNB(), "three")
    cdist = {"optim": "cdist"}
    yield "neighbours", Recipe(neighbors.KNeighborsClassifier(), "three", options=cdist)
    near = neighbors.KNeighborsRegressor(weights="distance")
    yield "neighbours-number", Recipe(near, "number", options=cdist)
    yield "neighbours-scan", Recipe(neighbors.KNeighborsClassifier(), "three")
    yield "k-means", Recipe(cluster.KMeans(4), "two")
    yield "pca", Recipe(decomposition.PCA(3), "two")
    for norm in ["max", "l1", "l2"]:
        yield f"normalizer-{norm}", Recipe(preprocessing.Normalizer(norm), "two")


def convert(recipe: Recipe, x: Array) -> onnx.ModelProto:
    estimator = recipe.estimator
    ports = [("X", FloatTensorType([None, WIDTH]))]
    if isinstance(estimator, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(estimator, initial_types=ports)
    if isinstance(estimator, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(
            estimator, initial_types=ports, zipmap=False
        )
    options = dict(recipe.options)
    if is_classifier(estimator) and not isinstance(estimator, svm.LinearSVC):
        options["zipmap"] = False
    opsets = {"": 18, "ai.onnx.ml": 3}
    model = to_onnx(estimator, x[:1], options=options or None, target_opset=opsets)
    # Trees give float32 whatever they take, and ONNX Runtime refuses any other claim.
    if recipe.dtype == "float64":
        model.graph.output[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def thresholds_in(model: onnx.ModelProto) -> list[tuple[int, float]]:
    """Each split's feature and threshold, in the units of the model's input."""
    found = []
    offset, scale = np.zeros(WIDTH), np.ones(WIDTH)
    for node in model.graph.node:
        lists = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "Scaler":
            offset, scale = np.array(lists["offset"]), np.array(lists["scale"])
        for mode, feature, value in zip(
            *(
                lists.get(f"nodes_{key}", [])
                for key in ["modes", "featureids", "values"]
            )
        ):
            if mode != b"LEAF" and abs(value) < 1e30:
                found.append((feature, value / scale[feature] + offset[feature]))
    return found


def hard_rows(model: onnx.ModelProto, recipe: Recipe) -> Array:
    x = make_rows(600, recipe.has_gaps).astype(recipe.dtype)
    splits = thresholds_in(model)
    if not splits or recipe.dtype == "int64":
        return x
    for row in x[100:]:
        for i in RANDOM.integers(0, len(splits), 4):
            feature, threshold = splits[i]
            row[feature] = threshold
            towards = row[feature] + RANDOM.integers(-1, 2)
            row[feature] = np.nextafter(row[feature], x.dtype.type(towards))
    return x


def write_table(path: Path, values: Array) -> None:
    """Hexadecimal floats, which R reads exactly."""
    is_number = values.dtype.kind in "fiub"
    rows = values.reshape(len(values), -1).tolist()
    cell = (lambda value: float(value).hex()) if is_number else str
    path.write_text("".join(",".join(map(cell, row)) + "\n" for row in rows))


def write_model(folder: Path, name: str, recipe: Recipe) -> None:
    x = make_rows(400, recipe.has_gaps).astype(recipe.dtype)
    recipe.estimator.fit(x, make_outcome(x, recipe.outcome), **recipe.fitting)
    model = convert(recipe, x)
    onnx.save(model, folder / f"{name}.onnx")
    given = hard_rows(model, recipe)
    write_table(folder / f"{name}.input.csv", given)
    session = onnxruntime.InferenceSession(folder / f"{name}.onnx")
    for i, answer in enumerate(session.run(None, {"X": given})):
        write_table(folder / f"{name}.output{i + 1}.csv", answer)


def check_copies(folder: Path) -> None:
    """ONNX Runtime must not be able to tell ferry's copies from their sources."""
    copies = sorted((folder / "copies").glob("*.onnx"))
    for copy in copies:
        onnx.checker.check_model(copy)
        lines = (folder / f"{copy.stem}.input.csv").read_text().split()
        rows = [[float.fromhex(cell) for cell in line.split(",")] for line in lines]
        code = onnx.load(copy).graph.input[0].type.tensor_type.elem_type
        feed = {"X": np.array(rows, onnx.helper.tensor_dtype_to_np_dtype(code))}
        answers = [
            onnxruntime.InferenceSession(path).run(None, feed)
            for path in [copy, folder / copy.name]
        ]
        np.testing.assert_equal(answers[0], answers[1], err_msg=copy.stem)
    if not copies:
        raise SystemExit("There are no copies to check.")
    print(f"ONNX Runtime gives the same answers for ferry's {len(copies)} copies")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check-copies", action="store_true")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    if args.check_copies:
        check_copies(args.folder)
        return
    warnings.simplefilter("ignore")
    np.random.seed(1)
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, recipe in [*tree_recipes(), *booster_recipes(), *other_recipes()]:
        write_model(args.folder, name, recipe)


if __name__ == "__main__":
    main()
