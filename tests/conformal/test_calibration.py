import copy
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.calibration import Calibration
from ipr_mlflow.conformal.estimate import Estimate
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.conformal.support import ALL_NUMBERS
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners import LoggedPredictions


def calibrated(residuals, error=None, labels=None, **more):
    prediction = np.zeros(len(residuals))
    rows = Rows(np.zeros((len(residuals), 1)), target=prediction + residuals, prediction=prediction)
    error = np.ones(len(rows)) if error is None else error
    estimate = Estimate.around(prediction, error, 0)
    return Calibration(rows, estimate, labels, relative=False, support=ALL_NUMBERS, **more)


def unit_estimate(n_rows=1):
    return Estimate.around(np.zeros(n_rows), np.ones(n_rows), 1)


def interval_from(residuals, level, weight=None):
    """The interval of a model that predicts 0, once it is conformalized on these residuals."""
    X = pd.DataFrame({"x": np.linspace(-1.9, -1.1, len(residuals)), "logged": 0.0})
    model = copy.copy(logged_model()).conformalize(X, residuals, sample_weight=weight)
    return model.predict_reliability(X[:1], level).loc[0, ["lower", "upper"]].tolist()


@cache
def logged_model():
    X = pd.DataFrame({"x": np.linspace(-2, -1, 50), "logged": 0.0})
    model = ReliabilityRegressor(LoggedPredictions("logged"), "constant", random_state=0)
    return model.fit(X, np.random.default_rng(0).normal(size=50))


@pytest.mark.parametrize(("n_rows", "percent"), [(20, 90), (23, 50), (31, 68), (40, 80)])
def test_leaving_each_row_out_in_turn_gives_exact_coverage(n_rows, percent):
    y = np.random.default_rng(n_rows).normal(size=n_rows)
    low, high = np.transpose([interval_from(np.delete(y, k), percent / 100) for k in range(n_rows)])
    each_tail = n_rows * (100 - percent) // 200
    assert (y < low).sum() == (y > high).sum() == each_tail


@pytest.mark.parametrize(("level", "needed"), [(0.5, 3), (0.9, 19), (0.95, 39), (0.99, 199)])
def test_too_few_rows_says_how_many_are_needed(level, needed):
    assert rows_needed(level) == needed
    values = np.arange(needed) + 0.5
    assert interval_from(values, level) == pytest.approx([0.5, needed - 0.5])
    with pytest.raises(ValueError, match=f"at least {needed} calibration rows, got {needed - 1}"):
        interval_from(values[1:], level)


@pytest.mark.parametrize("level", [95, 0, 1, -0.5, math.nan, "0.9", True])
def test_a_level_outside_0_to_1_is_refused(level):
    with pytest.raises(ValueError, match="between 0 and 1"):
        rows_needed(level)


def test_weights_move_the_quantiles():
    values = np.arange(1000.0)
    low, high = interval_from(values, 0.5, np.where(values < 500, 9.0, 1.0))
    assert (low, high) == pytest.approx((1250 / 9, 3750 / 9), abs=2)


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=5, unique=True), st.floats(-1e7, 1e7))
def test_a_score_leads_back_to_its_target(knots, target):
    estimate = Estimate.from_knots(np.ones(1), np.array([knots]))
    score = estimate.score(np.array([target]))
    assert estimate.target_at(score, 0)[0] == pytest.approx(target, rel=1e-6, abs=1e-6)


def test_an_estimate_is_shifted_and_scaled_with_its_targets():
    estimate = Estimate(np.ones(2), np.array([[0.0, 1, 3], [5, 6, 9]]))
    y, factor, about = np.array([2.0, 4]), np.array([2.0, 0.5]), np.array([1.0, 6])
    moved = estimate.scaled(factor, about).shifted(7)
    assert moved.score(about + factor * (y - about) + 7) == pytest.approx(estimate.score(y))
    assert moved.error.tolist() == [2, 0.5]


def test_a_biased_model_gets_an_interval_that_excludes_its_prediction():
    lower, upper = calibrated(np.linspace(5, 6, 99)).interval(unit_estimate(), None, 0.9)
    assert (lower[0], upper[0]) == pytest.approx((5 + 4 / 98, 6 - 4 / 98))


def test_reliability_is_the_share_of_larger_errors_with_ties_counting_half():
    error = np.array([1.0, 2, 2, 4])
    asked = np.array([0.5, 2, 9])
    assert calibrated(error, error).reliability(asked, np.zeros(3)).tolist() == [1, 0.5, 0]


def test_p_within_is_the_share_of_residuals_within_the_tolerance():
    residuals = np.array([-3.0, -1, 0.5, 2])
    rows = calibrated(residuals).apply(unit_estimate(2))
    within = rows.p_within(np.zeros(2), np.array([2, 1]))
    assert within.tolist() == [0.75, 0.5]


def test_common_labels_get_their_own_interval_and_rare_ones_share_one():
    spread = np.linspace(-1, 1, 99)
    labels = np.array(["calm"] * 99 + ["wild"] * 99 + [f"rare {k}" for k in range(99)], object)
    calibration = calibrated(np.r_[spread, 10 * spread, 3 * spread], labels=labels)
    asked = np.array(["calm", "wild", "rare 5", "new"], object)
    _, upper = calibration.interval(unit_estimate(4), asked, 0.98)
    assert upper == pytest.approx([1, 10, 3, 3])


def two_pools(n_calm, n_wild):
    residuals = np.r_[np.linspace(-1, 1, n_calm), np.linspace(-10, 10, n_wild)]
    return residuals, None, np.array(["calm"] * n_calm + ["wild"] * n_wild, object)


def test_a_level_beyond_a_values_own_rows_is_flagged_and_never_narrower():
    calibration, wild = calibrated(*two_pools(9000, 99)), np.array(["wild"], object)
    assert calibration.interval(unit_estimate(), wild, 0.98)[1] == pytest.approx(10)
    with pytest.warns(UserWarning, match="only 99 calibration rows"):
        uppers = [calibration.interval(unit_estimate(), wild, p)[1][0] for p in (0.99, 0.999)]
    assert 10 <= uppers[0] < uppers[1]


@pytest.mark.parametrize("n_wild", [45, 3])
def test_a_value_keeps_its_own_pool_when_recalibrated_on_few_of_its_rows(n_wild, recwarn):
    again = calibrated(*two_pools(1000, n_wild), earlier=calibrated(*two_pools(1000, 99)))
    _, upper = again.interval(unit_estimate(), np.array(["wild"], object), 0.9)
    assert upper == pytest.approx(9.4, abs=0.3)
    assert len(recwarn) == (n_wild == 3)
