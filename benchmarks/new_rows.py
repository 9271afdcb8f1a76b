"""New patients and later dates, with no option but the level. IPR_DATA_DIR holds the real sets."""

import argparse
import os
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from ipr_mlflow import ReliabilityRegressor

LEVEL = 0.9
CUTOFFS = ["2011-09-01", "2011-12-01", "2012-03-01", "2012-06-01", "2012-09-01", "2012-11-15"]
PLAIN_SETS = {"concrete": "compressive_strength", "housing": "MEDV", "wine_red": "quality"}


def read(name):
    return pd.read_csv(Path(os.environ["IPR_DATA_DIR"], f"{name}.csv.gz"))


def fitted(X, y):
    return ReliabilityRegressor(confidence_level=LEVEL, random_state=0).fit(X, y)


def judged(model, X, y, name):
    outputs = model.predict_reliability(X)
    missed = (outputs.lower - y).clip(lower=0) + (y - outputs.upper).clip(lower=0)
    score = outputs.upper - outputs.lower + 2 / (1 - LEVEL) * missed
    return {f"{name} coverage": (missed == 0).mean(), f"{name} score": score.mean()}


def codes():
    """10 of the 42 patients are new, and a fifth of the others' rows are the known ones."""
    table = read("parkinsons")
    X, y = table.drop(columns=["total_UPDRS", "motor_UPDRS"]), table.total_UPDRS
    for random in map(np.random.default_rng, range(2)):
        new = X["subject#"].isin(random.choice(42, 10, replace=False) + 1)
        known = ~new & (random.random(len(X)) < 0.2)
        model = fitted(X[~new & ~known], y[~new & ~known])
        yield judged(model, X[known], y[known], "known") | judged(model, X[new], y[new], "new")


def dates():
    """A tenth of the rows before each cutoff is set aside, and the 30 days after it are later."""
    table = read("bike").astype({"dteday": "datetime64[ns]"})
    X, y = table.drop(columns=["instant", "casual", "registered", "cnt"]), table.cnt
    aside = np.random.default_rng(0).random(len(X)) > 0.9
    for cutoff in pd.to_datetime(CUTOFFS):
        ahead = (X.dteday - cutoff).dt.days
        train, known, later = (ahead < 0) & ~aside, (ahead < 0) & aside, ahead.between(0, 29)
        model = fitted(X[train], y[train])
        yield judged(model, X[known], y[known], "known") | judged(model, X[later], y[later], "new")


def cost():
    """The processor time of a fit, over that of one without the scan."""

    def seconds(table, target):
        start = time.process_time()
        fitted(table.drop(columns=target), table[target])
        return time.process_time() - start

    seconds(read("housing"), "MEDV")  # imports
    for name, target in PLAIN_SETS.items():
        with mock.patch("ipr_mlflow.model.fitting.measure_doubts", return_value=()):
            without = seconds(read(name), target)
        yield {name: seconds(read(name), target) / without}


if __name__ == "__main__":
    studies = {study.__name__: study for study in (codes, dates, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    for name in parser.parse_args().studies:
        figures = pd.DataFrame(studies[name]())
        figures.loc["mean"] = figures.mean()
        print(name, figures.round(2).to_string(), sep="\n", flush=True)
