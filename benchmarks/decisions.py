"""Totals, the review rule and reasons, on unseen rows. IPR_DATA_DIR holds the real sets."""

import argparse
import itertools
import os
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sets import load
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.data import load_dataset

SEEDS = range(2)


def table_of(name):
    """X, y, and the values by which its totals are taken."""
    if name.startswith("bike"):
        data = load_dataset("bike")
        return data.X, np.exp(data.y), data.column("dteday")
    if name == "bengaluru":
        table = pd.read_csv(Path(os.environ["IPR_DATA_DIR"], "bengaluru.csv.gz")).drop_duplicates()
        return table.drop(columns="price"), table.price, table.location
    X, y = load(name)
    return X, y, X.get("Neighborhood")


def held(model, X, y, by):
    totals = model.predict_total(X, by, 0.9)
    truth = y.groupby(np.asarray(by)).sum().reindex(totals.index)
    return truth.between(totals.lower, totals.upper)[totals.rows > 1].mean()


def totals():
    records = []
    for name in ("power_plant", "bike", "bike, new days", "ames", "bengaluru"):
        X, y, by = table_of(name)
        for seed in SEEDS:
            grouped = name.endswith("new days")
            blocks = by if grouped else np.arange(len(X))
            train, test = next(
                GroupShuffleSplit(1, test_size=0.5, random_state=seed).split(X, y, blocks)
            )
            model = ReliabilityRegressor(
                "xgb", "xgb", log_target=name in ("ames", "bengaluru"), random_state=seed
            )
            model.fit(X.iloc[train], y.iloc[train], groups=by[train] if grouped else None)
            record, random = {"set": name}, np.random.default_rng(seed)
            for size, count in {20: 300, 200: 100, 2_000: 20}.items():
                if size < len(test) / 2:
                    rows = np.concatenate([random.choice(test, size, False) for _ in range(count)])
                    record[size] = held(
                        model, X.iloc[rows], y.iloc[rows], np.arange(len(rows)) // size
                    )
            if by is not None:
                known = test[by.iloc[test].notna()]
                record["by"] = held(model, X.iloc[known], y.iloc[known], by.iloc[known])
            records.append(record)
    print(pd.DataFrame(records).groupby("set", sort=False).mean().round(3))


def noisy(n_rows, n_columns, seed):
    """The first column causes the noise, and the next two the target."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(size=(n_rows, n_columns))).add_prefix("x")
    return X, 5 * X.x1 + 3 * X.x2 + random.normal(0, 0.1 + 2 * X.x0**2)


def shocked(random, first, multiplies, effects=None):
    """100 blocks of 20 rows. Each has a new shock, or else one of the known shops' `effects`."""
    block = np.arange(100).repeat(20)
    shock = random.normal(size=100) if effects is None else effects
    X = pd.DataFrame({"x": random.random(len(block)), "block": first + block})
    mean = 1 + 10 * X.x
    return X, mean + shock[block] * (0.07 * mean if multiplies else 0.4) + random.normal(
        0, 0.5, len(X)
    )


def shared_shocks():
    """One large total tells little: its error is mostly that fit's bias. So this fits often."""
    records = []
    kinds = ["known shops", "new groups", "later days", "new groups, no column"]
    for kind, multiplies, seed in itertools.product(kinds, (False, True), range(20)):
        random, known = np.random.default_rng(seed), kind == "known shops"
        effects = random.normal(size=100) if known else None
        X, y = shocked(random, 0, multiplies, effects)
        X_new, y_new = shocked(random, 0 if known else 100, multiplies, effects)
        told = {} if known else {"time" if kind == "later days" else "groups": X.block}
        block = X_new.block
        if kind != "later days":
            X, X_new = (table.assign(block=table.block.map("B{}".format)) for table in (X, X_new))
        model = ReliabilityRegressor("lr", "lr", cv=3, random_state=seed)
        model.fit(X[["x"]] if "no column" in kind else X, y, **told)
        order = random.permutation(len(block))
        by = {"20 rows": order // 20, "500": order // 500, "a block": block, "four": block // 4}
        shares = {name: held(model, X_new, y_new, keys) for name, keys in by.items()}
        records.append({"kind": kind, "multiplies": multiplies, **shares})
    print(pd.DataFrame(records).groupby(["kind", "multiplies"], sort=False).mean().round(2))


def review():
    misses, shares = 0, []
    for seed in range(100):
        model = ReliabilityRegressor(
            "lr", "lr", tolerance=0.5, min_precision=0.85, random_state=seed
        )
        X, y = noisy(20_000, 3, seed + 1_000)
        outputs = model.fit(*noisy(1_500, 3, seed)).predict_reliability(X)
        misses += ((y - outputs.prediction).abs() <= 0.5)[outputs.accept].mean() < 0.85
        shares.append(outputs.accept.mean())
    print(f"{misses} of 100 tables miss the precision; {np.mean(shares):.0%} of rows are accepted")

    records = []
    for name, tolerance in {"ames": 0.12, "power_plant": 0.01}.items():
        X, y, _ = table_of(name)
        for seed in SEEDS:
            X_fit, X_test, y_fit, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
            goal = {"tolerance": tolerance, "min_precision": 0.85, "error_scale": "relative"}
            model = ReliabilityRegressor("xgb", "xgb", random_state=seed, **goal).fit(X_fit, y_fit)
            outputs = model.predict_reliability(X_test).sort_values("p_within", ascending=False)
            within = (y_test[outputs.index] / outputs.prediction - 1).abs() <= tolerance
            enough = np.flatnonzero(within.expanding().mean() >= 0.85)
            hindsight = (enough.max(initial=-1) + 1) / len(within)
            records.append([name, outputs.accept.mean(), within[outputs.accept].mean(), hindsight])
    columns = ["set", "accepted", "precision", "hindsight"]
    print(pd.DataFrame(records, columns=columns).groupby("set").mean().round(3))


def reasons():
    model = ReliabilityRegressor(random_state=0).fit(*noisy(2_000, 20, 0))
    X, _ = noisy(1_000, 20, 1)
    first = model.predict_reliability(X[X.x0 > 0.7], reasons=1).reasons
    plain, explained = (
        min(timeit.repeat(lambda n=n: model.predict_reliability(X[:1], reasons=n), number=5))
        for n in (0, 3)
    )
    print(
        f"The noisy column is the first reason of {first.str.startswith('x0 ').mean():.0%} of "
        f"noisy rows. Reasons take {explained / plain:.1f} times a plain answer."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reasons, review, shared_shocks, totals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        parts[name]()
