"""Write the fixtures of a new format: python -m tests.storage.make_fixtures [FOLDER]

Between them they hold every part that a new fit can have. Each is small, to keep the files so.
"""

import contextlib
import shutil
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import mlflow
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from ipr_mlflow import ReliabilityRegressor, save_model
from ipr_mlflow.learners import LoggedPredictions
from ipr_mlflow.reliability.auto import Auto
from ipr_mlflow.serving.source import SourceModel
from ipr_mlflow.storage import FORMAT_VERSION
from tests.forecasts.logs import TIMELINE, inputs, stores
from tests.samples import flats, line
from tests.targets.tables import households


def hard(n_rows, seed):
    """The centre, the width and the skew each jump where only trees can follow."""
    X, _ = line(n_rows, seed)
    noise = np.random.default_rng(seed + 50).exponential(1, n_rows) - 1
    noise *= np.sign(X.c - 0.5) * np.where((X.b > 0.4) & (X.b < 0.6), 4, 1)
    return X, 4 * (np.sin(14 * X.a) > 0) + noise


def zeros(n_rows, seed):
    (X, _), random = line(n_rows, seed), np.random.default_rng(seed + 50)
    return X, (random.random(n_rows) < 0.6 * X.a**2) * random.exponential(10, n_rows)


def ratings(n_rows, seed):
    X, y = line(n_rows, seed)
    return X, y.round().clip(0, 4)


def named(n_rows, seed):
    """Many labels with shared words, a unit, a duration, a time zone, and gaps in each kind."""
    (X, y), random = flats(n_rows, seed), np.random.default_rng(seed + 50)
    shop = random.integers(0, 90 + 10 * seed, n_rows)
    X["shop"] = [f"{['Großer', 'Kleiner', 'Alter'][k % 3]} Laden {k}" for k in shop]
    X["weight"] = [f"{weight:.1f} kg" for weight in random.uniform(1, 9, n_rows)]
    X["commute"] = [f"{k // 60}h {k % 60}m" for k in random.integers(20, 200, n_rows)]
    X["sold"] = (X.sold + pd.to_timedelta(shop % 24, "h")).dt.tz_localize("Asia/Tokyo")
    X["lift"] = X.lift.astype("boolean")
    for name in ("sold", "lift", "area"):
        X[name] = X[name].mask(random.random(n_rows) < 0.08)
    return X, y + 20 * (shop % 3) + 3 * (shop % 7)


def waves(n_rows, seed):
    """Smooth and nearly free of noise, which suits a Gaussian process."""
    X, _ = line(n_rows, seed)
    return X, np.sin(6 * X.a * X.b) + np.random.default_rng(seed + 50).normal(0, 0.03, n_rows)


def days(n_rows, seed):
    """Counts with a trend, and a shock that the rows of a day share."""
    (X, _), random = line(n_rows, seed), np.random.default_rng(seed + 50)
    X["day"] = np.arange(n_rows) // 10 + 50 * seed
    shock = random.lognormal(0, 0.4, n_rows // 10).repeat(10)
    return X, random.poisson((2 + 6 * X.a + X.day / 20) * shock)


def visits(n_rows, seed):
    """Patients with a level of their own, and dates along which all levels rise."""
    (X, y), random = line(n_rows, seed), np.random.default_rng(seed + 50)
    patient, day = random.integers(0, 40 + 20 * seed, n_rows), np.arange(n_rows) // 3 + 195 * seed
    X["patient"] = [f"P{number}" for number in patient]
    X["date"] = pd.to_datetime(19_000 + day, unit="D")
    return X, y + 3 * np.sin(7 * patient) + (day / 60) ** 2


def two_targets(n_rows, seed):
    return households(n_rows, seed, missing=0.1 * (not seed))


def forecasts(_, seed):
    """Those of seed 0 come first, and the others at the next cutoff."""
    log = stores(n_stores=8, n_cutoffs=32)
    rows = log[log.date <= log.cutoff.max()] if not seed else log[log.cutoff == log.cutoff.max()]
    return inputs(rows).iloc[:, ::-1].copy(), rows.actual


def slow_items(_, seed):
    """Forecasts with quantiles of their own, of items that often sell nothing but in promotions."""
    X, random = forecasts(None, seed)[0], np.random.default_rng(seed + 50)
    promo = random.random(len(X)) < 0.2
    X = X.assign(forecast=np.where(promo, 3.0, 2.0), promo=promo)
    sold = (random.random(len(X)) < 0.5) * random.gamma(np.where(promo, 0.3, 20)) * 2 * X.forecast
    sold /= np.where(promo, 0.3, 20)
    return X.assign(q95=X.forecast * np.where(promo, 6, 2.5)), sold.round(2)


def recipes():
    few = {"n_estimators": 8}
    yield "auto_boosted", hard, 2000, {"outcome": "lr"}
    yield "auto_zeros", zeros, 400, {"outcome": "lr", "bounds": (0, None)}
    yield "auto_ratings", ratings, 300, {"outcome": "rt", "cv": KFold(2)}
    yield "auto_fallback", line, 28, {"outcome": "lr"}
    yield "auto_named", named, 400, {"outcome_params": few, "log_target": True}
    yield "auto_outcome", line, 150, {"outcome": "auto"}
    yield "auto_waves", waves, 150, {"outcome": "auto"}
    yield "auto_large", named, 900, {"outcome": "lr"}
    yield "auto_days", days, 500, {"outcome_params": few | {"objective": "count:poisson"}}
    yield "new_rows", visits, 600, {"outcome_params": few, "reliability": "lr"}
    yield "power", flats, 200, {"outcome": "lr", "outcome_params": {"target_power": 0.5}}
    for name, method in [("timeline", "auto"), ("timeline_updated", "constant")]:
        logged = {"outcome": LoggedPredictions("forecast"), "timeline": TIMELINE}
        yield name, forecasts, None, logged | {"reliability": method}
    own = {"outcome": LoggedPredictions("forecast", {0.95: "q95"}), "reliability": "constant"}
    yield "timeline_slow_items", slow_items, None, own | {"timeline": TIMELINE}
    own["outcome"] = LoggedPredictions("a", {0.1: "b", 0.9: "c"})
    yield "logged_quantiles", line, 100, own
    review = {"tolerance": 0.1, "min_precision": 0.7, "error_scale": "relative"}
    yield "updated", flats, 400, {"outcome": "lr", "reliability": "lr"} | review
    yield (
        "updated_pools",
        flats,
        400,
        {"outcome": "lr", "reliability": "lr", "calibrate_by": "lift"},
    )
    yield "knn_svr", flats, 300, {"outcome": "knn", "reliability": "svr", "calibrate_by": "lift"}
    yield "rf_nn", line, 80, {"outcome": "rf", "reliability": "nn", "outcome_params": few}
    for heuristic in ("var_bag", "mse_ae", "lcv", "sav"):
        yield f"lr_{heuristic}", line, 40, {"outcome": "lr", "reliability": heuristic}
    for network in ("mlp_bayes", "mlp_bootstrap") if find_spec("torch") else ():
        yield network, line, 60, {"outcome": network, "reliability": "variance"}
    yield "logged", line, 60, {"outcome": LoggedPredictions("a"), "reliability": "lr"}
    mlflow.sklearn.save_model(LinearRegression().fit(*line(seed=2)), "plain", pip_requirements=[])
    source = FrozenEstimator(SourceModel("models:/plain/1", "plain"))
    yield "attached", line, 60, {"outcome": source, "reliability": "lr"}
    both = LinearRegression().fit(*households(seed=2))
    mlflow.sklearn.save_model(both, "both", pip_requirements=[])
    source = FrozenEstimator(SourceModel("models:/both/1", "both"))
    yield "attached_several", two_targets, 100, {"outcome": source, "reliability": "constant"}
    yield "several", two_targets, 200, {"outcome": "lr", "reliability": "lr"}
    encode = make_column_transformer((OneHotEncoder(), ["heating"]), ("passthrough", ["area"]))
    yield (
        "own_pipeline",
        flats,
        80,
        {"outcome": make_pipeline(encode, Ridge()), "reliability": "rt"},
    )
    pickled = make_pipeline(FunctionTransformer(abs), Ridge())
    yield "pickled", line, 60, {"outcome": pickled, "reliability": "lr"}


def fitted(name, draw, X, y, settings):
    model = ReliabilityRegressor(**{"outcome": "xgb", "cv": 2, "random_state": 0} | settings)
    if name == "auto_large":
        with patch.object(Auto, "max_rows", len(X) // 3):  # so that a small table counts as large
            return model.fit(X, y)
    if name == "timeline_updated":
        early = X.date < X.date.quantile(0.8)
        return model.fit(X[early], y[early]).update(X[~early], y[~early])
    model.fit(X, y, time=X.day if draw is days else None)
    if name.startswith("updated"):
        later, target = draw(200, 2)
        model.update(later, target + 10, time=np.arange(200) // 10, ids=np.arange(200))
    return model


def write(name, draw, n_rows, settings):
    X, y = draw(n_rows, 0)
    model = fitted(name, draw, X, y, settings)
    save_model(model, name, allow_pickle=name == "pickled")
    shutil.rmtree(Path(name, "code"))  # the point is to load it with a later release's code
    rows = draw(30, 1)[0]
    rows.iloc[:3, 0] *= 5  # beyond the training range
    tolerance = settings.get("tolerance", 10 if draw in (flats, named) else 1)
    Path(name, "tolerance.txt").write_text(str(tolerance))
    tables = {
        "rows": rows,
        "answers": model.predict_reliability(rows, 0.8, tolerance, quantiles=[0.3], corrected=True),
        "total": model.predict_total(rows, None, 0.8),
    }
    if model.target_names_:
        tables["joint"] = model.predict_reliability(rows, 0.8, joint=True)
    else:
        tables["seen"] = X.assign(target=y).head(20)
    for file, table in tables.items():
        table.to_parquet(Path(name, f"{file}.parquet"))


if __name__ == "__main__":
    default = Path(__file__).parent / "saved" / f"format_{FORMAT_VERSION}"
    (destination := Path(sys.argv[1] if sys.argv[1:] else default).resolve()).mkdir()
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, *recipe in recipes():
            write(name, *recipe)
            shutil.make_archive(str(destination / name), "zip", name)
