"""Made-up logs of forecasts, whose errors are known."""

import numpy as np
import pandas as pd

from ipr_mlflow import ReliabilityRegressor, Timeline
from ipr_mlflow.learners import LoggedPredictions

TIMELINE = Timeline(time="date", series="store", cutoff="cutoff")
FIRST_DAY = pd.Timestamp("2025-01-06")


def day(number):
    return FIRST_DAY + pd.to_timedelta(number, "D")


def stores(n_stores=12, n_cutoffs=40, n_horizons=4, every=1, seed=0):
    """Stores a thousandfold apart in size, whose noise is 0.5% to 8% of it, whatever the size.

    Each has a level that walks at random, and is forecast by that level at the cutoff. So the
    horizons of a forecast share much of their error. `std` is the error's true deviation.
    """
    random = np.random.default_rng(seed)
    axes = np.arange(n_cutoffs), np.arange(n_stores), np.arange(1, n_horizons + 1)
    issue, store, horizon = (axis.ravel() for axis in np.meshgrid(*axes, indexing="ij"))
    size = np.geomspace(10, 10_000, n_stores)[store]
    noise = size * random.permutation(np.geomspace(0.005, 0.08, n_stores))[store]
    cutoff, time = issue * every, issue * every + horizon
    steps, daily = random.normal(size=(2, time.max() + 1, n_stores))
    level = steps.cumsum(axis=0) / 2
    return pd.DataFrame(
        {
            "store": [f"S{number:02d}" for number in store],
            "cutoff": day(cutoff),
            "date": day(time),
            "forecast": size + noise * level[cutoff, store],
            "actual": size + noise * (level + daily)[time, store],
            "std": noise * np.sqrt(1 + horizon / 4),
        }
    )


def inputs(log):
    return log.drop(columns=["actual", "std"])


def unfitted(reliability="constant", outcome=None, **settings):
    settings = {"timeline": TIMELINE, "confidence_level": 0.9, "random_state": 0} | settings
    return ReliabilityRegressor(outcome or LoggedPredictions("forecast"), reliability, **settings)


def fitted(log, *choices, **settings):
    return unfitted(*choices, **settings).fit(inputs(log), log.actual)


def held(log, answers):
    return log.actual.between(answers.lower, answers.upper)
