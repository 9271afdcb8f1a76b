"""A table with every kind of column and a linear truth, for tests that choose its noise."""

import numpy as np
import pandas as pd

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.evaluation.assessment import judging
from ipr_mlflow.evaluation.promotion import gate
from ipr_mlflow.evaluation.report.summary import in_sentences, main_findings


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


def labelled(model, X, y, options):
    """The rows, with those of the options that give a value for each."""
    roles = options.keys() & {"by", "time", "groups", "sample_weight"}
    return model.labelled(X, y, **{role: options.pop(role) for role in roles})


def assess(model, X, y, **options):
    rows = labelled(model, X, y, options)
    return judging.assess(model, rows, **options)


def summary(assessment):
    return in_sentences(main_findings(assessment))


def check_promotion(challenger, champion, X, y, **options):
    rows = labelled(challenger, X, y, options)
    return gate.check_promotion(challenger, champion, rows, **options)
