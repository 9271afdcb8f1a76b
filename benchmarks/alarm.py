"""Measure the alarm on simulated streams whose errors come in spells, and on many stores.

Name the parts to run, or none for all.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.learners import LoggedPredictions

N_STREAMS, N_STORES = 40, 40
# Rows a day in training and later, the share of the errors' variance that a day's rows have in
# common, that shock's correlation with the next day's, and whether the fit is given the days.
SPELLS = [
    (24, 24, 0.4, 0.0, True),
    (24, 24, 0.4, 0.7, True),
    (10, 200, 0.4, 0.0, True),
    (1, 200, 0.4, 0.0, True),
    (10, 200, 0.4, 0.7, True),
    (24, 200, 0.4, 0.0, False),
]


def stream(seed, rows_a_day, shared, persistence):
    random, day = np.random.default_rng(seed), np.arange(100).repeat(rows_a_day)
    shocks = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], random.normal(size=120))[20:]
    error = np.sqrt(shared) * shocks[day] + np.sqrt(1 - shared) * random.normal(size=len(day))
    X = pd.DataFrame({"x": random.uniform(0, 10, len(day))})
    return X, 100 + 10 * X["x"] + 5 * error, day


def spells():
    for before, later, shared, persistence, timed in SPELLS:
        n_false, delays = 0, []
        for seed in range(N_STREAMS):
            X, y, day = stream(seed, before, shared, persistence)
            model = ReliabilityRegressor("lr", "constant", cv=3, random_state=0)
            model.fit(X, y, time=day if timed else None)
            X, y, day = stream(1000 + seed, later, shared, persistence)
            if watch(model, X, y, time=day).alarm:
                n_false += 1
            elif len(delays) < 5:
                delays.append(day[watch(model, X, y * (day < 60), time=day).alarm.raised] - 59)
        print(
            f"{before} then {later} rows a day, {shared=}, {persistence=}, {timed=}: {n_false} of "
            f"{N_STREAMS} calm streams alarm; zeros do within {max(delays)} day(s)",
            flush=True,
        )


def sales(seed, n_days):
    """Stores that sell from 0.3 to 200 a day, with a shock that all share."""
    random, (day, store) = (
        np.random.default_rng(seed),
        np.divmod(np.arange(n_days * N_STORES), N_STORES),
    )
    forecast = np.geomspace(0.3, 200, N_STORES)[store] * random.uniform(0.8, 1.4, len(day))
    sold = random.poisson(forecast * random.lognormal(0, 0.15, n_days)[day])
    return pd.DataFrame({"store": [f"S{each}" for each in store], "forecast": forecast}), sold, day


def stores():
    n_false, delays = 0, {0: [], 30: [], 300: []}
    for seed in range(4):
        X, y, day = sales(seed, 200)
        model = ReliabilityRegressor(
            LoggedPredictions("forecast"), bounds=(0, None), random_state=0
        )
        model.fit(X, y, time=day)
        for year in range(5):
            X, y, day = sales(100 * (seed + 1) + year, 330)
            n_false += bool(watch(model, X, y, time=day, by=X["store"]).alarm)
        for dies, found in delays.items():
            dead = (X["store"] == "S17") & (day >= dies)  # which sells 5.5 a day
            raised = watch(model, X, y * ~dead, time=day, by=X["store"]).alarms.raised
            found.append(int(day[raised["S17"]]) + 1 - dies)
    print(f"{n_false} of 20 calm files alarm. Days to name a store, by when it died: {delays}")


PARTS = {part.__name__: part for part in (spells, stores)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts or PARTS:
        print(f"\n== {name}", flush=True)
        PARTS[name]()
