"""The default beside CLEAR's published scores, and on names, beyond the range and a large table.

IPR_DATA_DIR holds the sets, CLEAR's in `clear/`, and `../reference/clear.csv` has its scores.
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean, norm
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.preprocessing import TargetEncoder
from xgboost import XGBRegressor

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.metrics import interval_scores, reliability_metrics, rmse
from ipr_mlflow.data import load_dataset

DATA = Path(os.environ["IPR_DATA_DIR"])


def clear_splits(most):
    """CLEAR's own splits, with its score on each: all of them on small sets."""
    published = pd.read_csv(DATA.parent / "reference/clear.csv")
    for name, splits in published.groupby("dataset"):
        X = pd.read_csv(DATA / f"clear/{name}.csv.gz")
        y = X.pop("target")
        for split in splits.head(min(most(len(X)), arguments.splits)).itertuples():
            parts = train_test_split(X, y, test_size=0.2, random_state=split.random_state)
            yield name, parts, split.interval_score


def clear():
    records = []
    for name, (X, X_test, y, y_test), theirs in clear_splits(lambda n: 10 if n < 2_000 else 3):
        outputs = ReliabilityRegressor(random_state=0).fit(X, y).predict_reliability(X_test)
        ours = reliability_metrics(y_test, outputs, 0.95)
        records.append([name, ours["interval_score"], theirs, ours["picp"]])
    table = pd.DataFrame(records, columns=["set", "ours", "clear", "picp"]).groupby("set").mean()
    table["ratio"] = table.ours / table.clear
    print(table.round(3), f"geometric mean {gmean(table.ratio):.3f}", sep="\n")


def outcome():
    records = []
    for name, (X, X_test, y, y_test), _ in clear_splits(lambda n: 3 if n < 2_000 else 1):
        outputs = (
            ReliabilityRegressor("auto", random_state=0).fit(X, y).predict_reliability(X_test, 0.9)
        )
        plain = (
            ReliabilityRegressor("xgb", "constant", cv=2, random_state=0).fit(X, y).predict(X_test)
        )
        outside = ~outputs.prediction.between(outputs.lower, outputs.upper)
        records.append(
            [name, rmse(outputs.prediction, y_test) / rmse(plain, y_test), outside.mean()]
        )
    table = pd.DataFrame(records, columns=["set", "rmse_ratio", "outside"]).groupby("set").mean()
    print(table.round(4), f"geometric mean {gmean(table.rmse_ratio):.3f}", sep="\n")
    data = load_dataset("diabetes")
    models = (
        ReliabilityRegressor(name, "constant", cv=2, random_state=0) for name in ("auto", "lr")
    )
    auto, line = (rmse(cross_val_predict(model, data.X, data.y), data.y) for model in models)
    print(f"diabetes: {auto / line:.3f} of lr's RMSE")


def bengaluru_splits():
    table = pd.read_csv(DATA / "bengaluru.csv.gz").drop_duplicates()
    y = np.log(table.pop("price"))
    return (train_test_split(table, y, test_size=0.3, random_state=seed) for seed in range(2))


def names():
    scores = []
    for X, X_test, y, y_test in bengaluru_splits():
        outputs = ReliabilityRegressor(random_state=0).fit(X, y).predict_reliability(X_test, 0.9)
        scores.append(reliability_metrics(y_test, outputs, 0.9))
    print("bengaluru", pd.DataFrame(scores)[["interval_score", "picp"]].mean().round(3).to_dict())

    random = np.random.default_rng(0)
    store = random.integers(0, 300, 11_000)
    X = pd.DataFrame({"x": random.uniform(size=len(store)), "store": store.astype(str)})
    y = 10 * X.x + random.normal(0, 5, 300)[store] + random.normal(size=len(store))
    X, X_test, y, y_test = train_test_split(X, y, train_size=6_000, shuffle=False)
    ours = ReliabilityRegressor("xgb", "constant", random_state=0).fit(X, y).predict(X_test)
    encoder, trees = TargetEncoder(), XGBRegressor(n_estimators=60, max_depth=4, learning_rate=0.15)
    trees.fit(np.c_[X.x, encoder.fit_transform(X[["store"]], y)], y)
    theirs = trees.predict(np.c_[X_test.x, encoder.transform(X_test[["store"]])])
    ratio = (ours - y_test).abs().mean() / (theirs - y_test).abs().mean()
    print(f"300 stores: {ratio:.2f} of the MAE with a target encoding")


def names_catboost():
    """CatBoost with its own handling of categories, and the same numbers as we read."""
    from contenders import catboost

    scores = []
    for X, X_test, y, y_test in bengaluru_splits():
        both = pd.concat([X, X_test])
        both["total_sqft"] = pd.to_numeric(both.total_sqft, errors="coerce")
        both = both.fillna(dict.fromkeys(both.select_dtypes(exclude="number"), ""))
        outputs = pd.DataFrame(catboost(both[: len(X)], y, 0)(both[len(X) :]))
        scores.append(reliability_metrics(y_test, outputs, 0.9))
    print("CatBoost", pd.DataFrame(scores)[["interval_score", "picp"]].mean().round(3).to_dict())


def beyond():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(size=(3_000, 4)), columns=list("abcd"))
    noise = (0.3 + X.c) * random.normal(size=len(X))
    for learner in ("auto", "xgb", "lr"):
        model = ReliabilityRegressor(learner, random_state=0)
        model.fit(X[:1_500], (10 * X.a + 3 * X.b + noise)[:1_500])
        for ranges in (0.1, 1, 10):
            far = X[1_500:].assign(a=1 + ranges)
            y = 10 * far.a + 3 * far.b + noise[1_500:]
            picp = reliability_metrics(y, model.predict_reliability(far, 0.9), 0.9)["picp"]
            print(f"{learner}, {ranges} ranges outside: coverage {picp:.2f}")


def large():
    """Each of 2,000 shops has its own level and noise, and the noise also has interactions."""
    random, n_rows, n_tested = np.random.default_rng(0), 440_000, 40_000
    X = pd.DataFrame(random.uniform(size=(n_rows, 10))).add_prefix("x")
    shop = random.integers(0, 2_000, n_rows)
    mean = 10 * np.sin(np.pi * X.x0 * X.x1) + 5 * X.x2 + random.normal(0, 3, 2_000)[shop]
    std = random.lognormal(0, 0.5, 2_000)[shop] * (0.3 + 2 * X.x3 * X.x4 + 2 * X.x5 * X.x6)
    X, y = X.assign(shop=[f"S{each}" for each in shop]), random.normal(mean, std)
    model = ReliabilityRegressor(random_state=0).fit(X[:-n_tested], y[:-n_tested])
    y, mean, reach = (values[-n_tested:] for values in (y, mean, norm.ppf(0.95) * std))
    ours = reliability_metrics(y, model.predict_reliability(X[-n_tested:], 0.9), 0.9)
    ratio = ours["interval_score"] / interval_scores(y, mean - reach, mean + reach, 0.9).mean()
    print(f"400,000 rows: {ratio:.2f} of the truth's interval score, coverage {ours['picp']:.3f}")


if __name__ == "__main__":
    every_part = clear, outcome, names, names_catboost, beyond, large
    parts = {part.__name__: part for part in every_part}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--splits", type=int, default=10, help="at most so many of CLEAR's")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.parts:
        parts[name]()
