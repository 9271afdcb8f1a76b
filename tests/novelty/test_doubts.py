"""Rows beyond the range, with a new label or with a new gap, against their known truth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.learners import LoggedPredictions
from tests.samples import coverage

pytestmark = pytest.mark.filterwarnings("ignore:reliability='auto' found nothing")


def fit(X, y, outcome="lr", reliability="constant", groups=None, time=None, **options):
    model = ReliabilityRegressor(
        outcome, reliability, confidence_level=0.9, cv=3, random_state=0, **options
    )
    return model.fit(X, y, groups=groups, time=time)


def width(outputs):
    return (outputs.upper - outputs.lower).mean()


def slope(n_rows, seed, low=0.0, high=1.0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"x": random.uniform(low, high, n_rows), "z": random.random(n_rows)})
    return X, 10 * X.x + random.normal(size=n_rows)


def shops(n_rows, first, count):
    random, effects = np.random.default_rng(first), np.random.default_rng(0).normal(0, 5, 1000)
    shop = random.integers(first, first + count, n_rows)
    X, y = slope(n_rows, first + 1)
    return X.assign(shop=[f"S{number}" for number in shop]), y + effects[shop]


@pytest.mark.parametrize("reliability", ["constant", "auto"])
def test_rows_and_totals_hold_a_trend_that_goes_on_and_one_that_stops(reliability):
    model = fit(*slope(500, 0), "rf", reliability)
    X, goes_on = slope(300, 1, 1.5, 1.7)
    outputs, total = model.predict_reliability(X), model.predict_total(X).iloc[0]
    for y in (goes_on, goes_on - 10 * (X.x - 1)):
        assert coverage(outputs, y) > 0.9
        assert total.lower < y.sum() < total.upper
    assert width(outputs) < 2.5 * 6  # the two are 6 apart


@pytest.mark.parametrize("outcome", ["lr", LinearRegression()], ids=["named", "own"])
def test_a_trend_that_the_prediction_follows_is_not_added_again(outcome):
    X, y = slope(300, 1, 2.9, 3.1)
    outputs = fit(*slope(500, 0), outcome).predict_reliability(X, corrected=True)
    assert outputs.corrected_prediction.mean() == pytest.approx(y.mean(), abs=1)
    assert width(outputs) == pytest.approx(2 * 1.645 * np.hypot(1, 0.25 * 20), rel=0.15)


def test_logged_predictions_that_follow_a_trend_stay_sharp():
    (X, y), (X_new, y_new) = slope(1000, 0), slope(500, 1, 1.5, 2)
    model = fit(X.eval("logged = 10 * x"), y, LoggedPredictions("logged"), "auto")
    outputs = model.predict_reliability(X_new.eval("logged = 10 * x"))
    assert coverage(outputs, y_new) > 0.85
    assert width(outputs) < 1.2 * 2 * 1.645


def test_a_rare_large_value_that_training_had_blows_nothing_up():
    X, y = slope(500, 0)
    X["idle"] = np.pad([*np.linspace(2, 8, 14), 270, 300], (0, 484))
    y -= 8 * (X.idle > 0)
    outputs = fit(X, y, "rf", "auto").predict_reliability(X[:20].assign(idle=280))
    assert width(outputs) < np.ptp(y)


def test_new_labels_and_gaps_widen_by_what_they_hide_and_are_never_accepted():
    model = fit(*shops(3000, 0, 200), tolerance=12, min_precision=0.9)
    known, y = shops(2000, 1, 199)
    assert model.predict_reliability(known).accept.mean() > 0.95
    for X, truth in [shops(2000, 200, 800), (known.assign(x=np.nan), y)]:
        outputs = model.predict_reliability(X)
        assert coverage(outputs, truth) == pytest.approx(0.9, abs=0.05)
        assert outputs.p_within.min() > 0.9
        assert not outputs.accept.any()

    X, y = shops(4000, 200, 400)
    totals = model.predict_total(X, "shop")
    assert coverage(totals, y.groupby(X.shop).sum()) == pytest.approx(0.9, abs=0.05)


def test_new_labels_that_held_out_rows_had_too_are_neither_widened_nor_unfamiliar():
    X, y = shops(3000, 0, 300)
    model, (X_new, y_new) = fit(X, y, groups=X.shop), shops(3000, 300, 700)
    outputs = model.predict_reliability(X_new)
    assert coverage(outputs, y_new) == pytest.approx(0.9, abs=0.04)
    assert outputs.unfamiliar.mean() < 0.02


def test_later_times_are_not_unfamiliar():
    X, y = slope(1200, 0)
    X["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1200) // 6, "D")
    model = fit(X[:600], y[:600], time=X.date[:600])
    assert model.predict_reliability(X[600:]).unfamiliar.mean() < 0.02


def test_a_large_plot_of_land_is_doubted_on_the_scale_on_which_land_acts():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"land": random.lognormal(6, 0.6, 1000)})
    model = fit(X, 10 * np.log(X.land) + random.normal(0, 5, 1000), "rf")
    large = model.predict_reliability(pd.DataFrame({"land": [40_000.0]})).iloc[0]
    error = 10 * np.log(40_000) - large.prediction
    assert error / 3 < large.expected_error < 1.5 * error
    assert large.prediction - error < large.lower < large.prediction + error < large.upper


def test_a_wild_value_in_a_column_that_explains_nothing_costs_little():
    model, (X, y) = fit(*slope(1000, 0), "rf"), slope(300, 1)
    usual, wild = (model.predict_reliability(X.assign(z=z)) for z in (0.5, 999_999))
    assert wild.unfamiliar.all()
    assert coverage(wild, y) > 0.85
    assert width(wild) < 1.5 * width(usual)


def test_rows_just_beyond_the_range_must_meet_the_precision_by_themselves():
    X, y = slope(1500, 0)
    model = fit(X, y + 40 * X.x, "rf", tolerance=3, min_precision=0.8)
    assert model.predict_reliability(X).accept.mean() > 0.95
    beyond = model.predict_reliability(X.assign(x=np.linspace(1.01, 1.1, 1500)))
    assert (beyond.p_within.between(0.5, 0.8) & ~beyond.unfamiliar).mean() > 0.2
    assert (beyond.p_within[beyond.accept] >= 0.8).all()


def test_a_tree_does_not_take_every_new_label_for_one_old_one():
    X, y = shops(1000, 0, 8)
    outputs = fit(X, y, "rt").predict_reliability(X.assign(shop="new"), corrected=True)
    assert abs(outputs.prediction.mean() - y.mean()) > 1
    assert outputs.corrected_prediction.mean() == pytest.approx(y.mean(), abs=0.3)
