"""Draws of many rows: each keeps its distribution, and their sums are those of `predict_total`."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError, ReliabilityRegressor
from tests.forecasts.logs import fitted, inputs, stores
from tests.samples import line

N_DRAWS, DAY_ROWS = 2000, 20
TARGETS = {
    "amounts": lambda signal, random: random.normal(10 * signal, 1),
    "skewed": lambda signal, random: random.lognormal(4 * signal, 0.4),
    "counts": lambda signal, random: random.poisson(np.exp(4 * signal - 2)),
}


def days(kind, n_days, first=0):
    """The rows of a day share a shock. Days are coded in no order, so a fit errs anew on each."""
    random = np.random.default_rng(first)
    day = np.arange(n_days).repeat(DAY_ROWS)
    X = pd.DataFrame({"a": random.random(len(day)), "day": (first + day) * 7919 % 10_007})
    return X, TARGETS[kind](X.a / 2 + random.normal(0, 0.1, n_days)[day], random)


def ends(sums):
    return sums.quantile([0.05, 0.95], axis=1).to_numpy()


@pytest.mark.parametrize("as_column", [True, False])
@pytest.mark.parametrize("kind", TARGETS)
def test_sums_of_draws_agree_with_totals_and_cover(kind, as_column):
    (X, y), (new, truth) = days(kind, 300), days(kind, 150, first=300)
    columns, day = ["a", "day"][: 1 + as_column], new.day.to_numpy()
    model = ReliabilityRegressor("xgb", "lr", cv=3, random_state=0).fit(X[columns], y, groups=X.day)
    draws = model.predict_distribution(new[columns]).sample(N_DRAWS, random_state=0)
    lower, upper = ends(draws.groupby(day).sum())
    totals = model.predict_total(new[columns], day, 0.9)
    assert (upper - lower).mean() == pytest.approx((totals.upper - totals.lower).mean(), rel=0.1)
    covered = pd.Series(truth).groupby(day).sum().between(lower, upper).mean()
    assert covered > 0.9 - 3 * np.sqrt(0.09 / 150 + 0.09 / 300)


@pytest.mark.parametrize("kind", TARGETS)
def test_each_row_keeps_its_distribution(kind):
    X, y = days(kind, 100)
    model = ReliabilityRegressor("lr", "lr", cv=2, random_state=0).fit(X, y, groups=X.day)
    distribution = model.predict_distribution(X[:60])
    draws = distribution.sample(10 * N_DRAWS, random_state=0)
    for level in (0.1, 0.5, 0.9):
        threshold = distribution.quantile(level)
        below = draws.le(threshold, axis=0).mean(axis=1)
        np.testing.assert_allclose(below, distribution.cdf(threshold), atol=0.015)


def test_independent_rows_stay_independent():
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(*line(5000, even=True))
    draws = model.predict_distribution(line(100, seed=1)[0]).sample(N_DRAWS, random_state=0)
    assert draws.sum().std() == pytest.approx(0.5 * 10, rel=0.08)


def test_a_forecasts_horizons_form_a_path():
    log = stores(n_stores=12, n_cutoffs=120, n_horizons=8, every=4)
    middle = log.cutoff.median()
    model, new = fitted(log[log.date <= middle]), log[log.cutoff >= middle]
    distribution = model.knowing(inputs(new), new.actual).predict_distribution(inputs(new))
    draws, path = distribution.sample(500, random_state=0), [new.store, new.cutoff]
    for summary in ("sum", "max"):
        truth = new.actual.groupby(path).agg(summary)
        covered = truth.between(*ends(draws.groupby(path).agg(summary))).mean()
        assert covered == pytest.approx(0.9, abs=0.05)


def test_too_many_draws_are_refused_at_once():
    X, y = line()
    distribution = ReliabilityRegressor("lr", "constant", cv=2).fit(X, y).predict_distribution(X)
    with pytest.raises(InputError, match="limit of 100,000,000"):
        distribution.sample(10**9)
