"""Wrong labels are told from calm nights and steady drift, on several kinds of target."""

import copy

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.evaluation.misses import misses
from ipr_mlflow.evaluation.promotion.backtest import replay
from ipr_mlflow.evaluation.promotion.gross_miss import RISK, chance_of, gross_miss
from tests.forecasts import logs

KINDS = {
    "normal": lambda random, x: 20 + 10 * x + random.normal(size=len(x)),
    "heavy tails": lambda random, x: 50 + 10 * x + random.standard_t(2, len(x)),
    "skewed": lambda random, x: np.exp(3 + x + 0.6 * random.normal(size=len(x))),
    "counts": lambda random, x: random.poisson(0.3 + 2 * x).astype(float),
}


def rows(kind, n_rows, seed):
    random = np.random.default_rng(seed)
    x = random.random(n_rows)
    return pd.DataFrame({"x": x}), KINDS[kind](random, x)


@pytest.fixture(scope="module")
def models():
    model = ReliabilityRegressor("lr", "constant", cv=2, random_state=0)
    return {kind: copy.copy(model).fit(*rows(kind, 1000, 0)) for kind in KINDS}


def found(model, X, y, time=0, ids=None):
    arrived = model.arrived(X, y, time=time, ids=ids)
    return gross_miss(model, replay(copy.copy(model), arrived, 0.95))


@pytest.mark.parametrize("kind", KINDS)
def test_calm_nights_of_15_labels_pass_and_nights_in_cents_do_not(models, kind):
    X, y = rows(kind, 15 * 1000, 1)
    outputs = models[kind].predict_reliability(X)

    def share_refused(target):
        nights = np.reshape([misses(target, outputs, 0.95), target], (2, -1, 15)).swapaxes(0, 1)
        return np.mean([chance_of(*night) < RISK for night in nights])

    assert share_refused(y) <= 0.003  # three times the risk, for 1,000 nights
    assert share_refused(100 * y) > 0.99


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda y: y / 100, "0.01"),
        (lambda y: 0 * y, "about 0 times"),
        (lambda y: y - 200, "below what was expected"),
        (lambda y: np.where(np.arange(15) < 4, 100 * y, y), "4 of one period's 15 labels"),
    ],
)
def test_the_finding_names_the_factor_or_the_shift(models, wrong, words):
    X, y = rows("normal", 15, 2)
    assert words in found(models["normal"], X, wrong(y)).sentence.replace("0.009", "0.01")


@pytest.mark.filterwarnings("ignore:The drift outruns")
def test_a_steady_drift_passes_however_far_it_goes_but_a_wrong_day_in_it_does_not(models):
    day = np.arange(300) // 15
    X, y = rows("normal", 300, 3)
    drifting = y + 0.5 * day  # ten standard deviations in all
    assert not found(models["normal"], X, drifting, day)
    assert found(models["normal"], X, np.where(day == 7, 100, 1) * drifting, day)


def test_one_outlier_passes_and_a_wrong_correction_does_not(models):
    X, y = rows("normal", 15, 4)
    model, ids = copy.copy(models["normal"]), np.arange(15)
    assert not found(model, X, np.append(y[:-1], 1e6))
    assert found(model.update(X, y, time=0, ids=ids), X, 100 * y, ids=ids)


def test_labels_that_come_late_are_checked_too(models):
    model = copy.copy(models["normal"]).update(*rows("normal", 15, 1), time="2025-03-10")
    X, y = rows("normal", 15, 2)
    assert found(model, X, y, time="2025-03-09") is None
    assert found(model, X, 100 * y, time="2025-03-09").failed


def test_actuals_of_forecasts_from_before_the_fit_are_checked_too():
    log = logs.stores()
    model = logs.fitted(log[log.date <= logs.day(30)])
    arrived = log[(log.date == logs.day(31)) & (log.cutoff < logs.day(30))]
    assert found(model, logs.inputs(arrived), arrived.actual) is None
    with pytest.warns(UserWarning):
        assert found(model, logs.inputs(arrived), 100 * arrived.actual).failed


def test_a_few_claims_among_many_zeros_show_the_wrong_unit():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.random(22_000)})
    y = (random.random(len(X)) < 0.11) * random.lognormal(7, 1, len(X))
    model = ReliabilityRegressor("lr", "constant", cv=2, random_state=0).fit(X[:2000], y[:2000])
    outputs, y = model.predict_reliability(X[2000:]), y[2000:]

    def refused(target):
        nights = np.reshape([misses(target, outputs, 0.95), target], (2, -1, 50)).swapaxes(0, 1)
        return np.array([chance_of(*night) < RISK for night in nights])

    assert refused(y).mean() <= 0.005
    assert refused(100 * y)[(y.reshape(-1, 50) > 0).sum(axis=1) == 4].mean() > 0.8
