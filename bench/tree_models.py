"""Write the forests that bench/trees.R times, as their usual exporters do."""

import sys
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

ROWS = 10_000
WIDTH = 30


def convert(fit: Any) -> onnx.ModelProto:  # noqa: ANN401
    ports = [("input", FloatTensorType([None, WIDTH]))]
    if isinstance(fit, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(fit, initial_types=ports)
    if isinstance(fit, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(fit, initial_types=ports, zipmap=False)
    port = skl2onnx.common.data_types.FloatTensorType([None, WIDTH])
    options = {"zipmap": False} if hasattr(fit, "classes_") else None
    return skl2onnx.convert_sklearn(fit, "forest", [("input", port)], options=options)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(1)
    x = random.standard_normal((ROWS, WIDTH), np.float32)
    y = x @ random.normal(size=WIDTH) + 3 * x[:, 0] * x[:, 1] + random.normal(size=ROWS)
    ranks = y.argsort().argsort()
    two, ten = ranks * 2 // ROWS, ranks * 10 // ROWS
    deep: dict[str, Any] = {"max_features": "sqrt", "random_state": 1, "n_jobs": 2}
    for name, fit, outcome in [
        ("forest-2", RandomForestClassifier(100, **deep), two),
        ("forest-10", RandomForestClassifier(100, **deep), ten),
        ("forest-regression", RandomForestRegressor(100, **deep), y),
        ("xgboost-2", xgboost.XGBClassifier(n_estimators=300, n_jobs=1), two),
        ("xgboost-10", xgboost.XGBClassifier(n_estimators=30, n_jobs=1), ten),
        ("lightgbm", lightgbm.LGBMRegressor(n_estimators=300, n_jobs=1, verbose=-1), y),
    ]:
        model = convert(fit.fit(x, outcome))
        # The benchmarks compare one output, so a classifier keeps only its scores.
        del model.graph.output[:-1]
        onnx.save(model, folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
