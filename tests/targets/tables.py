"""Tables with several targets, whose errors move together in a known way."""

import numpy as np
import pandas as pd
from scipy.stats import norm, poisson

from ipr_mlflow import ReliabilityRegressor


def correlated(random, n_rows, correlation):
    return random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n_rows).T


def together(X, random, correlation=0.7):
    first, second = correlated(random, len(X), correlation)
    return {"food": 10 * X.a + first, "rent": 40 + 20 * X.b + 3 * second}


def opposed(X, random):
    return together(X, random, -0.8)


def counts_and_amounts(X, random):
    first, second = correlated(random, len(X), 0.7)
    return {"food": poisson.ppf(norm.cdf(first), 0.5 + X.a), "rent": np.exp(X.b + second / 2)}


def shared_scale(X, random):
    """The errors are uncorrelated, but large together: Student's t, which is not Gaussian."""
    first, second = correlated(random, len(X), 0) / np.sqrt(random.chisquare(4, len(X)) / 4)
    return {"food": 10 * X.a + first, "rent": 40 + 20 * X.b + 3 * second}


KINDS = {kind.__name__: kind for kind in (together, opposed, counts_and_amounts, shared_scale)}


def households(n_rows=600, seed=0, kind="together", missing=0.0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((n_rows, 2)), columns=["a", "b"])
    Y = pd.DataFrame(KINDS[kind](X, random))
    return X, Y.mask(random.random(Y.shape) < missing)


def quick(outcome="lr", reliability="constant", **settings):
    settings = {"cv": 2, "confidence_level": 0.9, "random_state": 0} | settings
    return ReliabilityRegressor(outcome, reliability, **settings)


def all_inside(outputs, Y):
    holds = [Y[name].between(outputs[f"{name}_lower"], outputs[f"{name}_upper"]) for name in Y]
    return np.all(holds, axis=0)
