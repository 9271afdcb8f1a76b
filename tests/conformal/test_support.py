import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.support import Support
from ipr_mlflow.conformal.turnbull import scores_within
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners import LoggedPredictions
from tests.truth.tables import FAMILIES

PILED = [name for name, family in FAMILIES.items() if family.piles]


def logged(family, n_rows, seed=0):
    """Rows with a sound prediction, and their targets."""
    random, draw = np.random.default_rng(seed), FAMILIES[family].draw
    signal = random.random(n_rows)
    prediction = draw(np.tile(signal, (50, 1)), random).mean(axis=0)
    return pd.DataFrame({"x": signal, "logged": prediction}), draw(signal, random).astype(float)


def fitted(X, y, sample_weight=None, **settings):
    model = ReliabilityRegressor(LoggedPredictions("logged"), "constant", cv=2, **settings)
    return model.fit(X, y, sample_weight=sample_weight)


def test_censored_and_rounded_scores_give_their_true_distribution():
    random = np.random.default_rng(0)
    scores, limit, offset = random.normal(size=5000), random.normal(size=5000), random.random(5000)
    low = np.floor(scores + offset) - offset
    low, high = np.where(low + 1 < limit, [[-np.inf], [np.inf]], [low, low + 1])
    high = np.where(np.isinf(high), np.floor(limit + offset) - offset, high)
    drawn, marks = scores_within(low, high, np.ones(5000)), np.linspace(-1, 2, 7)
    assert ((low <= drawn) & (drawn <= high)).all()
    assert (drawn[:, None] <= marks).mean(axis=0) == pytest.approx(norm.cdf(marks), abs=0.04)


@pytest.mark.parametrize(
    ("target", "blocks", "expected"),
    [
        (np.arange(40) + 0.5, None, (False, -np.inf, np.inf)),
        (np.arange(40) + 3, None, (True, 0, np.inf)),
        (np.arange(40) - 3, None, (True, -np.inf, np.inf)),
        (np.linspace(-1, 2, 40).clip(0, 1), None, (False, 0, 1)),
        (np.repeat([0.5, 1.5, 2.5, 3.5], 10), np.arange(40) // 10, (False, -np.inf, np.inf)),
    ],
)
def test_the_support_is_what_the_targets_show(target, blocks, expected):
    blocks = np.arange(40) if blocks is None else blocks
    support = Support.from_rows(Rows(np.empty((40, 0)), target=1.0 * target, blocks=blocks))
    assert (support.whole, support.low, support.high) == expected


@pytest.mark.parametrize("family", PILED)
def test_all_answers_are_those_of_one_distribution(family):
    model, (X, y) = fitted(*logged(family, 1000)), logged(family, 12, seed=1)
    distribution, reach = model.predict_distribution(X), 0.8 * y.std() + 0.3
    draws = distribution.sample(20_000, random_state=0).to_numpy()
    spread, errors = draws.std(), np.abs(draws - X[["logged"]].to_numpy())
    outputs = model.predict_reliability(X, 0.8, reach, above=y, corrected=True)

    def assert_near(said, drawn, unit=1.0):  # 20,000 draws err by 0.007 deviations
        np.testing.assert_allclose(said, drawn.mean(axis=1), atol=0.04 * unit)

    assert_near(outputs.corrected_prediction, draws, spread)
    assert_near(outputs.expected_error, errors, spread)
    assert_near(outputs.p_above, draws > y[:, None], 0.5)
    assert_near(outputs.p_within, errors <= reach, 0.5)
    crps = np.abs(draws - y[:, None]) - np.abs(draws - draws[:, ::-1]) / 2
    assert_near(distribution.crps(y), crps, spread)
    for p, end in ((0.1, outputs.lower), (0.9, outputs.upper)):
        assert (distribution.cdf(end, strict=True) <= p + 0.002).all()
        assert (distribution.cdf(end) >= p - 0.002).all()


@pytest.mark.parametrize("family", ["overdispersed counts", "half stars", "shares"])
def test_conformalize_keeps_its_guarantee_on_rows_unlike_those_of_the_fit(family):
    model, (X, y) = fitted(*logged(family, 400)), logged(family, 30, seed=1)
    X["logged"] = X["logged"].to_numpy()[::-1]
    ends = [
        copy.copy(model)
        .conformalize(X.drop(k), np.delete(y, k))
        .predict_reliability(X[k : k + 1], 0.6)
        for k in range(30)
    ]
    ends = pd.concat(ends)
    assert (y > ends.upper).sum() + (y < ends.lower).sum() > 0
    assert max((y > ends.upper).sum(), (y < ends.lower).sum()) <= 30 * 0.2


def test_conformalize_lifts_a_cap_and_the_rounding_that_its_rows_contradict():
    model, (X, y) = fitted(*logged("ratings", 600)), logged("ratings", 2000, seed=1)
    assert model.predict_reliability(X).upper.max() == 5
    y += np.random.default_rng(0).uniform(0, 3, 2000)
    outputs = model.conformalize(X[:1000], y[:1000]).predict_reliability(X[1000:], 0.9)
    misses = [np.mean(y[1000:] < outputs.lower), np.mean(y[1000:] > outputs.upper)]
    assert max(misses) < 0.05 + 0.03
    assert sum(misses) > 0.03


def test_whole_targets_get_whole_bounds_inside_the_users():
    X, y = logged("overdispersed counts", 500)
    outputs = fitted(X, y.clip(max=12), bounds=(-0.5, 12.5)).predict_reliability(X, 0.99)
    assert (outputs.lower.min(), outputs.upper.max()) == (0, 12)


def test_a_pile_leaves_the_gap_between_far_clusters_as_it_is():
    random = np.random.default_rng(0)
    level = np.repeat([0.0, 1_000, 50_000], [300, 200, 500])
    model = fitted(pd.DataFrame({"x": random.random(1000), "logged": level}), random.poisson(level))
    assert model.fitted_.calibration.support.piles.tolist() == [0]
    between = pd.DataFrame({"x": 0.5, "logged": [3_000.0, 20_000, 90_000]})
    medians = model.predict_distribution(between).median()
    assert medians.tolist() == pytest.approx(between.logged, rel=0.1)


def test_with_piles_ranks_and_reasons_follow_the_distributions_expected_error():
    X, y = logged("rare counts", 1000)
    model = fitted(X, y)
    outputs = model.predict_reliability(X)
    larger = 1 - outputs.expected_error.rank(pct=True)
    np.testing.assert_allclose(outputs.reliability, larger, atol=0.002)
    np.testing.assert_allclose(model.explain(X[:3]).sum(axis=1), outputs.expected_error[:3])


def test_weights_decide_a_piles_probability():
    X, y = logged("mostly 0", 2000)
    weight = np.where(y > 0, 5.0, 1.0)
    said = fitted(X, y, weight).predict_distribution(X).sf(0)
    share = np.average(y > 0, weights=weight)
    assert np.average(said, weights=weight) == pytest.approx(share, abs=0.01)


def test_each_value_of_calibrate_by_gets_its_own_share_of_a_pile():
    X, y = logged("mostly 0", 2000)
    X = X.assign(logged=y.mean(), side=X.x > 0.5)
    said = fitted(X, y, calibrate_by="side").predict_distribution(X).sf(0)
    shares = pd.Series(y > 0).groupby(X.side).mean()
    assert said.groupby(X.side).mean().tolist() == pytest.approx(shares.tolist(), abs=0.01)


@pytest.mark.parametrize("target", [np.full(60, 2.5), np.zeros(60), np.arange(60) % 2.0])
def test_a_target_without_noise_gets_itself(target):
    X = pd.DataFrame({"x": np.arange(60), "logged": target})
    outputs = fitted(X, target).predict_reliability(X, 0.9, corrected=True)
    for name in ("lower", "upper", "corrected_prediction"):
        np.testing.assert_allclose(outputs[name], target)


def test_a_method_without_a_shape_still_gives_two_modes_their_shares():
    model, (X, y) = fitted(*logged("two modes", 3000)), logged("two modes", 3000, seed=1)
    distribution = model.predict_distribution(X)
    for threshold in np.quantile(y, [0.1, 0.3, 0.5, 0.7, 0.9]):
        assert distribution.sf(threshold).mean() == pytest.approx(np.mean(y > threshold), abs=0.035)


def test_constant_keeps_one_width_where_its_shares_are_about_right():
    X, y = logged("heavy tails", 3000)
    outputs = fitted(X, y).predict_reliability(X)
    assert np.ptp(outputs.upper - outputs.lower) < 1e-9


def test_bending_a_skewed_target_leaves_its_tails_their_shares():
    X, y = logged("skewed", 3000)
    X["logged"] *= np.random.default_rng(1).lognormal(0, 0.4, 3000)
    model = ReliabilityRegressor(LoggedPredictions("logged"), "var_a", cv=2).fit(X, y)
    assert len(model.fitted_.calibration.support.hidden)
    X, y = logged("skewed", 10_000, seed=2)
    X["logged"] *= np.random.default_rng(3).lognormal(0, 0.4, 10_000)
    outputs = model.predict_reliability(X, 0.9)
    misses = [np.mean(y < outputs.lower), np.mean(y > outputs.upper)]
    assert misses == pytest.approx([0.05, 0.05], abs=0.015)


def test_a_target_that_was_never_negative_stays_so_until_told_otherwise():
    random = np.random.default_rng(0)
    X = random.random((600, 1))
    price = np.exp(4 * X[:, 0] + random.normal(0, 0.5, 600))
    model, cheap = ReliabilityRegressor("lr", "constant").fit(X, price), X[X[:, 0] < 0.2]
    pairs = np.arange(len(cheap)) // 2
    assert model.predict_reliability(cheap, 0.99).lower.min() >= 0
    assert model.predict_total(cheap, pairs).lower.min() == 0
    assert (model.predict_distribution(cheap).cdf(-0.01) == 0).all()

    bounded = ReliabilityRegressor("lr", "constant", bounds=(-100, None)).fit(X, price)
    assert bounded.predict_total(cheap, pairs).lower.min() < 0
    assert model.update(X[:50], price[:50] - 5).predict_total(cheap, pairs).lower.min() < 0
