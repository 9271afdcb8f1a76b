import re

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.base import clone

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.decisions.review import find_rule
from tests.samples import OUTPUTS, line


def reviewing(**settings):
    settings = {"tolerance": 0.5, "min_precision": 0.85, "random_state": 0} | settings
    return ReliabilityRegressor("lr", "lr", cv=2, **settings)


def share_and_precision(model, X, y):
    outputs = model.predict_reliability(X)
    within = (outputs.prediction - y).abs() <= model.tolerance
    return outputs.accept.mean(), within[outputs.accept].mean()


def test_the_goal_is_seldom_missed_and_most_of_what_could_pass_does():
    # Chances are even between 0.5 and 1, so a threshold t has the precision (1 + t) / 2.
    thresholds = []
    for random in map(np.random.default_rng, range(200)):
        p = random.uniform(0.5, 1, 2000)
        thresholds.append(find_rule(p, random.random(2000) > p, 0.5, 0.85).threshold)
    assert np.mean(np.array(thresholds) < 0.7) <= 0.07
    assert np.mean(1 - np.array(thresholds)) > 0.85 * 0.3


@pytest.mark.parametrize("n_missed", [8, 9])
def test_equal_rows_pass_together_by_the_binomial_test(n_missed):
    rule = find_rule(np.full(100, 0.9), np.arange(100) < n_missed, 0.5, 0.85)
    assert rule.share == (binom.cdf(n_missed, 100, 0.15) <= 0.05) == (n_missed == 8)


def test_rows_that_err_together_or_weigh_little_prove_less():
    p, missed = np.full(400, 0.9), np.arange(400) < 40
    assert find_rule(p, missed, 0.5, 0.85).share == 1
    assert find_rule(p, missed, 0.5, 0.85, blocks=np.arange(400) // 20).share == 0
    assert find_rule(p, missed, 0.5, 0.85, weight=1 + missed).share == 0


def test_accept_keeps_its_promise_and_ignores_a_calls_tolerance():
    model, (X, y) = reviewing().fit(*line(2000)), line(5000, seed=1)
    share, precision = share_and_precision(model, X, y)
    assert share == pytest.approx(model.review_.share, abs=0.03)
    assert share > 0.35
    assert 0.85 < precision < 0.91
    own, other = model.predict_reliability(X), model.predict_reliability(X, tolerance=9)
    assert list(own) == [*OUTPUTS, "p_within", "accept"]
    assert own.accept.equals(other.accept)
    assert own.accept.equals((own.p_within >= model.review_.threshold) & ~own.unfamiliar)


def test_a_goal_out_of_reach_accepts_nothing_and_names_goals_that_work():
    model, (X, y) = reviewing(tolerance=0.05), line(1000)
    with pytest.warns(UserWarning, match="No row is accepted"):
        model.fit(X, y)
    assert not model.predict_reliability(X).accept.any()
    precision, tolerance = re.search(r"=(\S+) .* of (\S+) would", model.review_.message).groups()
    assert clone(model).set_params(min_precision=float(precision)).fit(X, y).review_.share > 0
    assert clone(model).set_params(tolerance=float(tolerance)).fit(X, y).review_.share == 1


def test_a_rule_is_added_to_a_fitted_model_by_conformalize():
    model = reviewing(tolerance=None, min_precision=None).fit(*line())
    model.set_params(tolerance=0.5, min_precision=0.85)
    with pytest.raises(InputError, match="conformalize"):
        model.predict_reliability(line()[0])
    assert model.conformalize(*line(1000, seed=1)).review_.share > 0.2


def test_everything_follows_an_update_but_the_predictions():
    def noisier(n_rows, seed):
        X, y = line(n_rows, seed)
        return X, 2 * y - 3 * X.a - X.b

    model, (X, y) = reviewing().fit(*line(2000)), noisier(8000, 2)
    before, total = model.predict_reliability(X), model.predict_total(X[:50])
    assert share_and_precision(model, X, y)[1] < 0.7
    late = noisier(1500, 1)
    after = model.update(*late, time=np.arange(1500) // 30).predict_reliability(X)
    share, precision = share_and_precision(model, X, y)
    assert share > 0.08
    assert precision > 0.84
    assert after.prediction.equals(before.prediction)
    assert after.expected_error.mean() / before.expected_error.mean() == pytest.approx(2, abs=0.2)
    assert np.ptp(model.predict_total(X[:50]).iloc[0, 2:]) > 1.7 * np.ptp(total.iloc[0, 2:])
    assert model.has_seen(*late).all()
    assert model.update(*late, time=np.arange(1500) // 30).intake_ == (0, 1500, 0)
    assert model.predict_reliability(X).equals(after)
    assert model.without_updates().predict_reliability(X).equals(before)


def test_safe_rows_carry_no_row_that_is_more_likely_to_miss():
    p = np.append(np.full(1900, 0.99), np.linspace(0, 0.9, 100))
    rule = find_rule(p, np.random.default_rng(0).random(2000) > p, 0.5, 0.8)
    assert 0.5 <= rule.threshold < 0.6
    assert rule.share == pytest.approx((p >= rule.threshold).mean())
    older = rule.but(threshold=0.02)
    assert older.accepts(np.array([0.4, 0.6, 0.9])).tolist() == [False, True, True]
    assert older.accepts(np.array([0.4, 0.6, 0.9]), doubted=True).tolist() == [False, False, True]
