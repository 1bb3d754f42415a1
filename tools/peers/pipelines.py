"""Export scikit-learn pipelines that take data frames, with ONNX Runtime's answers.

The rows go to "people.json", with null for what is missing. Each NAME.json has the
`outputs` of NAME.onnx, its `classes`, and whether its scores are probabilities.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common import data_types
from sklearn import ensemble, linear_model, naive_bayes, preprocessing, svm, tree
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

NUMBERS = ["age", "ticket.fare"]
TOWNS = ["Oslo", "Tromsø", "007", "Kiel"]
WORDS = "Ferry late calm the SEA rough Café of crew kind b 42 über slow, deck!"
# ONNX Runtime asks the system for a locale, and few have its default.
LOCALE = {"locale": "C.UTF-8"}

# A name, a pipeline, the columns that it takes, its outcome and the export's options.
Case = tuple[str, BaseEstimator, list[str], str, dict[Any, Any]]


def make_people(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "age": random.uniform(1, 80, rows).round(1).astype("float32"),
            "ticket.fare": random.gamma(2, 20, rows).round(2).astype("float32"),
            "height": random.normal(170, 9, rows).round(1).astype("float32"),
            "deck": random.integers(1, 5, rows),
            "town": random.choice(TOWNS, rows),
            "cabin": random.choice(["inside", "outside", "suite"], rows),
            "review": [
                " ".join(random.choice(WORDS.split(), random.integers(0, 12)))
                for _ in range(rows)
            ],
        }
    )
    people["spend"] = (
        people["age"] / 30
        - people["ticket.fare"] / 40
        + (people["town"] == "Oslo")
        + people["review"].str.contains("calm")
        + random.normal(0, 0.5, rows)
    )
    people["mood"] = np.array(["sad", "glad", "so-so"])[
        np.digitize(people["spend"], [0.4, 1.5])
    ]
    people["returns"] = np.where(people["spend"] > 1, "yes", "no")
    people["code"] = np.where(people["spend"] > 1, 7, 3)
    people["rank"] = np.digitize(people["spend"], [0.4, 1.5])
    people["flag"] = people["spend"] > 1
    for column in NUMBERS:
        people.loc[random.random(rows) < 0.15, column] = np.nan
    people.loc[random.random(rows) < 0.15, "town"] = ""
    return people


def table_steps(*more: object) -> BaseEstimator:
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), NUMBERS),
        (preprocessing.StandardScaler(), ["height"]),
        (
            make_pipeline(
                SimpleImputer(missing_values="", strategy="most_frequent"),
                preprocessing.OneHotEncoder(handle_unknown="ignore"),
            ),
            ["town"],
        ),
        (preprocessing.OneHotEncoder(drop="first"), ["cabin", "deck"]),
        *more,
        sparse_threshold=0,
    )


def logistic() -> BaseEstimator:
    return linear_model.LogisticRegression(max_iter=500)


def table_cases() -> Iterator[Case]:
    columns = [*NUMBERS, "height", "deck", "town", "cabin"]
    small = {"n_estimators": 8, "max_depth": 4, "random_state": 1}
    models = {
        "logistic": (logistic(), "mood"),
        "logistic-code": (logistic(), "code"),
        "logistic-flag": (logistic(), "flag"),
        "ridge": (linear_model.RidgeClassifier(), "returns"),
        "hinge": (linear_model.SGDClassifier(random_state=1), "mood"),
        "bayes": (naive_bayes.GaussianNB(), "mood"),
        "forest": (ensemble.RandomForestClassifier(**small), "mood"),
        "forest-binary": (ensemble.RandomForestClassifier(**small), "returns"),
        "boosting": (ensemble.GradientBoostingClassifier(**small), "mood"),
        "boosting-binary": (ensemble.GradientBoostingClassifier(**small), "code"),
        "svm-votes": (svm.SVC(), "mood"),
        "svm-binary": (svm.SVC(), "returns"),
        "svm-probabilities": (svm.SVC(probability=True, random_state=1), "mood"),
        "forest-regression": (ensemble.RandomForestRegressor(**small), "spend"),
    }
    for name, (model, outcome) in models.items():
        yield name, make_pipeline(table_steps(), model), columns, outcome, {}
    for name in ["logistic", "forest", "svm-probabilities"]:
        model, outcome = models[name]
        pipeline = make_pipeline(table_steps(), model)
        yield f"{name}-bare", pipeline, columns, outcome, {"zipmap": False}
    pipeline = make_pipeline(table_steps(), svm.LinearSVC())
    yield "linear-svm", pipeline, columns, "mood", {svm.LinearSVC: {"raw_scores": True}}
    imputers = make_column_transformer(
        (SimpleImputer(strategy="most_frequent"), ["deck"]),
        (make_pipeline(preprocessing.RobustScaler(), SimpleImputer()), NUMBERS),
    )
    yield "scaled-first", make_pipeline(imputers, logistic()), columns, "mood", {}
    ordinal = make_column_transformer(
        ("passthrough", NUMBERS),
        (preprocessing.OrdinalEncoder(), ["cabin", "deck"]),
    )
    for name, model in {
        "tree-missing": tree.DecisionTreeClassifier(max_depth=5, random_state=1),
        "histograms": ensemble.HistGradientBoostingClassifier(max_iter=6),
    }.items():
        pipeline = make_pipeline(ordinal, model)
        yield name, pipeline, [*NUMBERS, "deck", "cabin"], "mood", {}


def text_cases() -> Iterator[Case]:
    vectorizers: dict[str, tuple[BaseEstimator, dict[str, Any]]] = {
        "tfidf": (TfidfVectorizer(), {}),
        "tfidf-pairs": (TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), {}),
        "tfidf-stop": (TfidfVectorizer(stop_words=["the", "of"], norm="l1"), {}),
        "tfidf-letters": (TfidfVectorizer(analyzer="char", ngram_range=(1, 3)), {}),
        "tfidf-unicode": (TfidfVectorizer(), {"tokenexp": r"[\p{L}\p{N}_]{2,}"}),
        "counts": (CountVectorizer(binary=True), {"separators": [" ", "[,!]"]}),
    }
    for name, (vectorizer, options) in vectorizers.items():
        pipeline = make_pipeline(
            make_column_transformer((vectorizer, "review")), logistic()
        )
        yield name, pipeline, ["review"], "mood", {type(vectorizer): LOCALE | options}
    vectorizer = TfidfVectorizer()
    columns = [*NUMBERS, "height", "deck", "town", "cabin", "review"]
    pipeline = make_pipeline(table_steps((vectorizer, "review")), logistic())
    yield "table-and-text", pipeline, columns, "mood", {TfidfVectorizer: LOCALE}


def feed_of(people: pd.DataFrame, columns: list[str]) -> list[Any]:
    return [people[[column]].to_numpy() for column in columns]


def export(case: Case, people: pd.DataFrame) -> bytes:
    _, pipeline, columns, outcome, options = case
    pipeline.fit(people[columns], people[outcome])
    kinds = {"f": data_types.FloatTensorType, "i": data_types.Int64TensorType}
    types = [
        (name, kinds.get(values.dtype.kind, data_types.StringTensorType)([None, 1]))
        for name, values in zip(columns, feed_of(people, columns), strict=True)
    ]
    exported = convert_sklearn(pipeline, "people", types, options=options)
    return bytes(exported.SerializeToString())


def outputs_of(path: Path, feed: list[Any]) -> list[Any]:
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs()]
    return [
        [list(row.values()) for row in output]
        if isinstance(output, list)
        else output.tolist()
        for output in session.run(None, dict(zip(names, feed, strict=True)))
    ]


def write_answers(stem: Path, feed: list[Any], model: BaseEstimator) -> None:
    classes = getattr(model, "classes_", np.array([]))
    answers = {
        "outputs": outputs_of(stem.with_suffix(".onnx"), feed),
        "classes": (classes * 1 if classes.dtype == bool else classes).tolist(),
        "has_probabilities": hasattr(model, "predict_proba"),
    }
    stem.with_suffix(".json").write_text(json.dumps(answers))


def write_boosters(folder: Path, fitted: pd.DataFrame, given: pd.DataFrame) -> None:
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    columns = [*NUMBERS, "height"]
    types = [("numbers", FloatTensorType([None, len(columns)]))]
    small = {"n_estimators": 6, "max_depth": 3}
    boosters = {
        "xgboost": (xgboost.XGBClassifier(**small), "rank"),
        "xgboost-binary": (xgboost.XGBClassifier(**small), "flag"),
        "lightgbm": (lightgbm.LGBMClassifier(verbose=-1, **small), "mood"),
        "lightgbm-binary": (lightgbm.LGBMClassifier(verbose=-1, **small), "code"),
    }
    for name, (model, outcome) in boosters.items():
        model.fit(fitted[columns].to_numpy(), fitted[outcome])
        convert = getattr(onnxmltools, "convert_" + name.split("-")[0])
        exported = convert(model, initial_types=types)
        (folder / f"{name}.onnx").write_bytes(exported.SerializeToString())
        write_answers(folder / name, [given[columns].to_numpy()], model)


def write_hashing(folder: Path, fitted: pd.DataFrame, given: pd.DataFrame) -> None:
    model = make_pipeline(
        FeatureHasher(8, input_type="string", dtype=np.float32), logistic()
    )
    model.fit(fitted[["cabin"]].to_numpy(), fitted["mood"])
    types = [("cabin", data_types.StringTensorType([None, 1]))]
    exported = convert_sklearn(model, "hashing", types)
    (folder / "hashing.onnx").write_bytes(exported.SerializeToString())
    write_answers(folder / "hashing", feed_of(given, ["cabin"]), model)


def check_exports(folder: Path) -> None:
    """ONNX Runtime must answer the same from the files that pipelines.R has saved."""
    given = make_people(500, 2)
    columns = {name.replace(".", "_"): [name] for name in given}
    columns["numbers"] = [*NUMBERS, "height"]
    paths = sorted((folder / "exports").glob("*.onnx"))
    for path in paths:
        onnx.checker.check_model(path)
        ports = onnxruntime.InferenceSession(path).get_inputs()
        feed = [given[columns[port.name]].to_numpy() for port in ports]
        if outputs_of(path, feed) != outputs_of(folder / path.name, feed):
            raise SystemExit(f"{path} differs from its source.")
    print(f"ONNX Runtime gives the same answers from {len(paths)} of ferry's files.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these pipelines, on few rows")
    parser.add_argument("--exports", action="store_true", help="check ferry's files")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    if args.exports:
        return check_exports(args.folder)
    args.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    fitted = make_people(60 if args.names else 300, 1)
    given = make_people(30 if args.names else 500, 2)
    given.replace({"town": {"": None}}).iloc[:, :7].to_json(
        args.folder / "people.json", orient="records", double_precision=4
    )
    for case in [*table_cases(), *text_cases()]:
        name, pipeline, columns, _, _ = case
        if name in args.names or not args.names:
            (args.folder / f"{name}.onnx").write_bytes(export(case, fitted))
            write_answers(args.folder / name, feed_of(given, columns), pipeline)
    if not args.names:
        write_boosters(args.folder, fitted, given)
        write_hashing(args.folder, fitted, given)


if __name__ == "__main__":
    main()
