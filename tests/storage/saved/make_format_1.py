"""The recipes of the format-1 fixtures that hold `seen.parquet`. It runs only at e1d5c81.

It is kept to say what each fixture holds, not to be run again.
"""

import contextlib
import shutil
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from ipr_mlflow import ReliabilityRegressor, save_model
from ipr_mlflow.reliability import HEURISTICS
from ipr_mlflow.reliability.auto import forest, smoothers, witness
from tests.samples import flats, line

# Smaller forests and fewer kept rows make small files. Prediction reads none of these.
forest.MAX_LEAVES, smoothers.LANDMARKS = 12, 24
witness.MAX_ROWS, witness.BOOSTING_ROUNDS = 300, 4


def hard(n_rows, seed):
    """The centre, the width and the skew each jump where only trees can follow."""
    X, _ = line(n_rows, seed)
    noise = np.random.default_rng(seed + 50).exponential(1, n_rows) - 1
    noise *= np.sign(X.c - 0.5) * np.where((X.b > 0.4) & (X.b < 0.6), 4, 1)
    return X, 4 * (np.sin(14 * X.a) > 0) + noise


def zeros(n_rows, seed):
    (X, _), random = line(n_rows, seed), np.random.default_rng(seed + 50)
    return X, (random.random(n_rows) < 0.6 * X.a**2) * random.exponential(10, n_rows)


def spiky(n_rows, seed):
    (X, y), random = line(n_rows, seed), np.random.default_rng(seed + 50)
    return X, y + np.sin(6 * X.b) + (random.random(n_rows) < 0.08) * random.exponential(30, n_rows)


def named(n_rows, seed):
    """More labels than get an indicator, a time zone, and gaps in every kind of column."""
    (X, y), random = flats(n_rows, seed), np.random.default_rng(seed + 50)
    shop = random.integers(0, 90 + 10 * seed, n_rows)
    X["shop"] = [f"Läden {number}" for number in shop]
    X["sold"] = (X.sold + pd.to_timedelta(shop % 24, "h")).dt.tz_localize("Asia/Tokyo")
    X["lift"] = X.lift.astype("boolean")
    for name in ("sold", "lift", "area"):
        X[name] = X[name].mask(random.random(n_rows) < 0.08)
    return X, y + 3 * (shop % 7)


def recipes():
    few = {"n_estimators": 8}
    yield "auto_boosted", hard, 4000, {"outcome": "lr"}
    yield "auto_zeros", zeros, 1200, {"outcome": "lr", "bounds": (0, None)}
    yield "auto_robust", spiky, 600, {"outcome": "lr"}
    yield "auto_fallback", line, 28, {"outcome": "lr"}
    yield "auto_conformalized", line, 300, {"outcome": "rt"}
    yield "auto_named", named, 600, {"outcome_params": few, "log_target": True}
    yield (
        "calibrated_by",
        flats,
        400,
        {"reliability": "xgb", "calibrate_by": "zone"}
        | {
            "outcome": "svr",
            "reliability_params": few,
        },
    )
    for name in HEURISTICS:
        yield f"knn_{name}", line, 40, {"outcome": "knn", "reliability": name}
    for name in ("lcv", "sab"):
        yield f"lr_{name}", line, 40, {"outcome": "lr", "reliability": name, "log_target": False}
    yield (
        "nn_knn",
        line,
        80,
        {"outcome": "nn", "reliability": "knn"}
        | {
            "outcome_params": {"hidden_layer_sizes": (4, 3), "activation": "tanh"},
            "reliability_params": {"weights": "distance", "p": 1, "n_neighbors": 5},
        },
    )
    encode = make_column_transformer((OneHotEncoder(), ["heating"]), ("passthrough", ["area"]))
    yield (
        "own_pipeline",
        flats,
        80,
        {"outcome": make_pipeline(encode, Ridge()), "reliability": "rt"},
    )
    yield "own_variance", line, 80, {"outcome": BayesianRidge(), "reliability": "variance"}
    yield "own_var_bag", line, 40, {"outcome": Ridge(), "reliability": "var_bag"}
    pickled = make_pipeline(FunctionTransformer(abs), Ridge())
    yield "pickled_auto", line, 300, {"outcome": pickled}


def check(name, method):
    """Each fixture really has the part that it is named for."""
    assert (name == "auto_fallback") == bool(method.fallback)
    if name == "auto_boosted":
        head = method.head
        assert all(part.trees.booster for part in (head.center, head.scale, head.shape))
    if name == "auto_zeros":
        assert method.head.least == 0
    if name == "auto_robust":
        assert method.witness.kernel.robust is not method.witness.kernel.plain


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, draw, n_rows, settings in recipes():
            X, y = draw(n_rows, 0)
            model = ReliabilityRegressor(cv=2, random_state=0, **settings).fit(X, y)
            if "auto" in name:
                check(name, model.reliability_)
            if name == "auto_conformalized":
                X, y = line(100, 3)
                model.conformalize(X, y := y + 1)
            save_model(model, name, allow_pickle=name in ("own_var_bag", "pickled_auto"))
            shutil.rmtree(Path(name, "code"))
            (rows := draw(40 if "auto" in name else 10, 1)[0]).to_parquet(
                Path(name, "rows.parquet")
            )
            answers = model.predict_reliability(rows, 0.8, 10 if draw in (flats, named) else 1)
            answers.to_parquet(Path(name, "answers.parquet"))
            seen = X.assign(target=y).head(20)
            if not model.has_seen(seen, seen.target).all():
                seen = seen.head(0)
            seen.to_parquet(Path(name, "seen.parquet"))
            Path(name, "tolerance.txt").write_text("10" if draw in (flats, named) else "1")
            shutil.make_archive(str(destination / name), "zip", name)
