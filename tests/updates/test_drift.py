"""Updates against streams whose true distribution is known."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ipr_mlflow import ReliabilityRegressor

DAY_ROWS = 40


def inputs(n_rows, random):
    regions = np.array(list("nesw"))[np.arange(n_rows) % 4]
    return pd.DataFrame({"a": random.random(n_rows), "b": random.random(n_rows), "region": regions})


def truth(X, shift=0, factor=1, spread=1):
    """The mean and the standard deviation. Rows are quiet or noisy, by `b`."""
    return factor * (20 + 10 * X.a) + shift, factor * spread * (0.5 + 2 * X.b)


def rows(n_rows, seed, **drift):
    random = np.random.default_rng(seed)
    X = inputs(n_rows, random)
    return X, random.normal(*truth(X, **drift))


def fitted(**options):
    model = ReliabilityRegressor("lr", "lr", confidence_level=0.9, cv=3, random_state=0, **options)
    return model.fit(*rows(3000, 0))


@pytest.fixture(scope="module")
def base():
    return fitted()


@pytest.fixture
def model(base):
    return copy.copy(base)


def days(n_rows, first=0):
    return first + np.arange(n_rows) // DAY_ROWS


def coverage(model, X, mean, std):
    """Each row's true chance of lying in its interval."""
    outputs = model.predict_reliability(X)
    return norm.cdf(outputs.upper, mean, std) - norm.cdf(outputs.lower, mean, std)


TEST = inputs(1000, np.random.default_rng(1))


@pytest.mark.parametrize("time", [None, days(3000)], ids=["at once", "by day"])
@pytest.mark.parametrize(
    "drift", [{}, {"shift": 8}, {"factor": 3}, {"spread": 2}, {"spread": 0.3}], ids=str
)
def test_each_kind_of_change_is_followed_as_what_it_is(model, drift, time):
    model.update(*rows(3000, 2, **drift), time=time)
    mean, std = truth(TEST, **drift)
    covered = coverage(model, TEST, mean, std)
    for part in (TEST.b < 0.3, TEST.b > 0.7):
        assert covered[part].mean() == pytest.approx(0.9, abs=0.035)
    outputs = model.predict_reliability(TEST, corrected=True)
    assert np.sqrt(np.mean((outputs.corrected_prediction - mean) ** 2)) < 0.2 * std.mean()
    error = np.abs(np.random.default_rng(3).normal(mean, std, (50, 1000)) - [outputs.prediction])
    assert outputs.expected_error.mean() == pytest.approx(error.mean(), rel=0.08)


def test_one_day_of_labels_is_enough_after_a_large_shift(model):
    model.update(*rows(1000, 2), time=days(1000)).update(*rows(DAY_ROWS, 3, shift=20), time=25)
    assert coverage(model, TEST, *truth(TEST, shift=20)).mean() == pytest.approx(0.9, abs=0.06)


def test_totals_are_covered_after_a_shift(base):
    covered = []
    for seed in range(10):
        model = copy.copy(base).update(*rows(1200, 10 + seed, shift=8), time=days(1200))
        (X, y), by = rows(4000, 30 + seed, shift=8), np.arange(4000) // 200
        totals = model.predict_total(X, by)
        covered += [*pd.Series(y).groupby(by).sum().between(totals.lower, totals.upper)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)


def test_one_drifting_region_is_mended_without_widening_the_others():
    model, west = fitted(calibrate_by="region"), TEST.region == "w"
    before = model.predict_reliability(TEST).eval("upper - lower")
    X, y = rows(2400, 2)
    model.update(X, y + 10 * (X.region == "w") * (days(2400) >= 20), time=days(2400))
    covered = coverage(model, TEST, *truth(TEST, shift=10 * west))
    assert [covered[west].mean(), covered[~west].mean()] == pytest.approx([0.9, 0.9], abs=0.05)
    after = model.predict_reliability(TEST).eval("upper - lower")
    assert after[~west].mean() == pytest.approx(before[~west].mean(), rel=0.1)


def test_the_other_regions_stay_put_soon_after_one_has_jumped():
    base, west = fitted(calibrate_by="region"), TEST.region == "w"
    for seed in range(2, 8):
        X, y = rows(1200, seed)
        y = y + 8 * (X.region == "w") * (days(1200) >= 20)
        model = copy.copy(base).update(X, y, time=days(1200))
        covered = coverage(model, TEST, *truth(TEST, shift=8 * west))
        assert pd.Series(covered).groupby(TEST.region).mean().drop("w").min() > 0.85


def test_all_rows_bear_out_a_leap_that_each_region_has_seen_only_a_few_times():
    model = fitted(calibrate_by="region").update(*rows(800, 2), time=days(800))
    model.update(*rows(20, 3, shift=100), time=20)
    outputs = model.predict_reliability(TEST, corrected=True)
    assert (outputs.corrected_prediction - outputs.prediction).mean() == pytest.approx(100, abs=3)


def test_a_few_calm_labels_move_next_to_nothing():
    model = fitted(calibrate_by="region").update(*rows(4, 2))
    assert coverage(model, TEST, *truth(TEST)).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("slope", [0.1, 5])
def test_a_steady_trend_is_followed(model, slope):
    X, y = rows(2000, 2)
    model.update(X, y + slope * days(2000), time=days(2000))
    assert coverage(model, TEST, *truth(TEST, shift=slope * 52)).mean() > 0.85


def test_a_trend_that_outruns_the_updates_is_named(model):
    with pytest.warns(UserWarning, match="outruns the updates: targets rise"):
        for day in range(5):
            model.update(*rows(DAY_ROWS, 2 + day, shift=10.0 ** (day + 1)), time=day)


def test_late_labels_do_not_pass_for_recent_ones(model):
    model.update(*rows(1000, 2, spread=3), time=days(1000, 20))
    model.update(*rows(600, 3), time=days(600))
    assert coverage(model, TEST, *truth(TEST, spread=3)).mean() == pytest.approx(0.9, abs=0.05)


def test_a_mistyped_label_changes_next_to_nothing(base):
    X, y = rows(1000, 2)
    clean = copy.copy(base).update(X, y, time=days(1000))
    mistyped = copy.copy(base).update(X, np.append(y[:-1], 1e9), time=days(1000))
    columns = ["lower", "upper", "expected_error", "corrected_prediction"]
    ours, theirs = (m.predict_reliability(TEST, corrected=True)[columns] for m in (mistyped, clean))
    np.testing.assert_allclose(ours, theirs, atol=0.3)


@pytest.mark.parametrize("share", [0, 0.3])
def test_it_measures_the_error_that_a_days_rows_share(model, share):
    random = np.random.default_rng(2)
    X, day = inputs(4000, random), days(4000)
    z = (
        np.sqrt(1 - share) * random.normal(size=4000)
        + np.sqrt(share) * random.normal(size=100)[day]
    )
    mean, std = truth(X)
    model.update(X, mean + std * z, time=day)
    assert model.fitted_.updates.shared == pytest.approx(share, abs=0.005 + share / 2)


@pytest.mark.parametrize("factor", [1, 3])
def test_a_pile_of_zeros_stays_where_it_is(factor):
    def sales(seed):
        random = np.random.default_rng(seed)
        X = inputs(1500, random)
        return X, (random.random(1500) < 0.1 + 0.4 * X.a) * random.lognormal(2, 0.5, 1500)

    model = ReliabilityRegressor("lr", cv=2, confidence_level=0.9, random_state=0).fit(*sales(0))
    X, y = sales(2)
    model.update(X, factor * y, time=days(1500))
    X, y = sales(3)
    outputs = model.predict_reliability(X, above=0)
    assert outputs.p_above.mean() == pytest.approx(0.3, abs=0.05)
    assert (factor * y).between(outputs.lower, outputs.upper).mean() > 0.9


def test_labels_beyond_a_learned_cap_lift_it():
    X, y = rows(1500, 2)
    model = ReliabilityRegressor("lr", "constant", cv=2, confidence_level=0.9)
    model.fit(X, (y / 2 - 9).round().clip(1, 5))
    X, y = rows(1500, 3)
    y = (y / 2 - 9).round().clip(1, 5) + 2
    outputs = model.update(X[:1000], y[:1000], time=days(1000)).predict_reliability(X[1000:])
    assert pd.Series(y[1000:], X.index[1000:]).between(outputs.lower, outputs.upper).mean() > 0.88


def test_exact_predictions_stay_exact():
    X = inputs(200, np.random.default_rng(0))
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(X[:100], np.full(100, 7.0))
    outputs = model.update(X[100:], np.full(100, 7.0), time=days(100)).predict_reliability(X)
    np.testing.assert_allclose(outputs[["lower", "upper"]], 7)
