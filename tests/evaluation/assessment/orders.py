"""A table with every kind of column and a linear truth, for tests that choose its noise."""

import numpy as np
import pandas as pd

from ipr_mlflow import ReliabilityRegressor


def orders(n_rows, seed, noise=lambda X: 1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.uniform(0, 10, n_rows),
            "hour": rng.integers(0, 24, n_rows),
            "express": rng.random(n_rows) < 0.3,
            "city": rng.choice(["Lima", "Oslo", "Pune", "Rome", "Suva"], n_rows),
            "weight": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 364, n_rows), "D"),
        }
    )
    return X, 50 + 2 * X["size"] + noise(X) * rng.normal(size=n_rows)


def noisy_when_large(X):
    return 0.2 + X["size"]


def fitted(X, y, reliability="lr", **settings):
    settings = {"confidence_level": 0.9, "cv": 3, "random_state": 0, **settings}
    return ReliabilityRegressor("lr", reliability, **settings).fit(X, y)
