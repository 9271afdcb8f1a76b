"""What happens to real series: they die, double, sell seldom, and get wild or late values."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from ipr_mlflow import Timeline
from ipr_mlflow.evaluation.assessment.other_scale import check_scale
from ipr_mlflow.evaluation.monitoring.alarm import HIGHER, LOWER
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.evaluation.report.monitoring_verdict import monitoring_verdict
from tests.forecasts.logs import day, fitted, held, inputs, stores


def log_of(forecast, actual, n_horizons=3, every=1, **others):
    """From arrays of (days, stores). The forecast of a day is the same at every horizon."""
    n_days, n_stores = actual.shape
    issue, store, horizon = np.indices((n_days // every, n_stores, n_horizons)).reshape(3, -1)
    time = issue * every + horizon + 1
    cutoff, store, time = (each[time < n_days] for each in (issue * every, store, time))
    columns = {"forecast": forecast, "actual": actual, "std": np.nan, **others}
    cells = {name: np.broadcast_to(x, actual.shape)[time, store] for name, x in columns.items()}
    names = [f"S{number:02d}" for number in store]
    return pd.DataFrame({"store": names, "cutoff": day(cutoff), "date": day(time), **cells})


def steady(n_days=100, **options):
    """Eight stores whose sales are their forecast, give or take 10%."""
    level = np.geomspace(10, 300, 8)
    return log_of(level, np.random.default_rng(0).normal(level, level / 10, (n_days, 8)), **options)


def changed(log, factor, since):
    """Store S05 sells so many times as much from that day on."""
    is_changed = (log.store == "S05") & (log.date >= day(since))
    return log.assign(actual=log.actual * np.where(is_changed, factor, 1))


def answers_at(model, log, cutoff):
    known, asked = log[log.date <= day(cutoff)], log[log.cutoff == day(cutoff)]
    model = model.knowing(inputs(known), known.actual)
    return asked.join(model.predict_reliability(inputs(asked), corrected=True))


def widths(rows):
    return (rows.upper - rows.lower).groupby(rows.store).mean()


STEADY = steady()


@pytest.fixture(scope="module")
def start():
    return fitted(STEADY[STEADY.date <= day(50)])


@pytest.mark.parametrize(("factor", "meaning"), [(0, LOWER), (0.5, LOWER), (2, HIGHER), (1, None)])
@pytest.mark.parametrize("is_updated", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_monitor_names_a_series_that_leaves_its_forecasts(start, factor, meaning, is_updated):
    later, model = changed(STEADY, factor, since=65).query("date > @day(50)"), copy.copy(start)
    if is_updated:
        model.update(inputs(later), later.actual)
    watched = watch(model, inputs(later), later.actual)
    faults = {store: alarm.fault for store, alarm in watched.alarms.of_values.items()}
    assert {store: (f.meaning, f.has_ended) for store, f in faults.items()} == (
        {"S05": (meaning, False)} if meaning else {}
    )
    assert watched.metrics["alarm"] == bool(meaning)
    assert (" the prediction of 114" in str(monitoring_verdict(watched))) == bool(meaning)


@pytest.mark.parametrize(
    ("column", "when", "number"),
    [("forecast", "cutoff", 25), ("forecast", "cutoff", 0), ("actual", "date", 25)],
)
@pytest.mark.parametrize("value", [2_000, 1e9])
@pytest.mark.slow
def test_a_wild_value_in_training_is_named_and_forgotten(start, column, when, number, value):
    log = STEADY.copy()
    log.loc[(log.store == "S05") & (log[when] == day(number)), column] = value
    with pytest.warns(UserWarning, match=r"3 row\(s\) are far beyond .* series S05 at 2025"):
        model = fitted(log[log.date <= day(50)])
    ours, clean = answers_at(model, log, 50), answers_at(start, STEADY, 50)
    assert (widths(ours) / widths(clean)).between(0.85, 1.25).all()
    assert (ours.expected_error / clean.expected_error).between(0.8, 1.25).all()
    check_scale(log.forecast.to_numpy(), log.actual.to_numpy())


@pytest.mark.parametrize(("column", "when"), [("forecast", "cutoff"), ("actual", "date")])
def test_a_wild_value_in_an_update_is_named_and_forgotten(start, column, when):
    log = STEADY.copy()
    log.loc[(log.store == "S05") & (log[when] == day(55)), column] = 1e9
    later, asked = log.date.between(day(51), day(76)), inputs(log[log.cutoff == day(76)])
    with pytest.warns(UserWarning, match="series S05 at 2025-03-0"):
        wild = copy.copy(start).update(inputs(log[later]), log.actual[later])
    clean = copy.copy(start).update(inputs(STEADY[later]), STEADY.actual[later])
    rows = (widths(asked.join(model.predict_reliability(asked))) for model in (wild, clean))
    totals = (model.predict_total(asked, "store").eval("upper - lower") for model in (wild, clean))
    for with_it, without in (rows, totals):
        assert (with_it / without).between(0.85, 1.25).all()


@pytest.mark.filterwarnings("ignore:.*far beyond")
def test_a_correction_that_comes_too_late_is_not_called_learned(start):
    wrong, rest = STEADY[STEADY.date == day(51)], STEADY[STEADY.date.between(day(52), day(70))]
    model = copy.copy(start).update(inputs(wrong), 100 * wrong.actual)
    state = model.update(inputs(rest), rest.actual).fitted_
    with pytest.warns(UserWarning, match=r"24 label\(s\) up to 2025-02-26, which are too old"):
        model.update(inputs(wrong), wrong.actual)
    assert model.intake_ == (0, 0, 24)
    assert model.fitted_ is state
    assert model.update(inputs(rest), rest.actual).intake_ == (0, len(rest), 0)


@pytest.mark.parametrize("factor", [2, 0.5])
@pytest.mark.parametrize("every", [1, 7])
@pytest.mark.slow
def test_the_mean_and_the_total_follow_a_shift_that_the_forecaster_misses(factor, every):
    log = changed(steady(110, n_horizons=7, every=every), factor, since=70)
    model, later = fitted(log[log.date <= day(63)]), log[log.date.between(day(64), day(98))]
    model.update(inputs(later), later.actual)
    rows = answers_at(model, log, 98)
    truth = rows.forecast * np.where(rows.store == "S05", factor, 1)
    # The bias is a mean of some 9 days with 10% of noise, so 10% is three standard errors.
    np.testing.assert_allclose(rows.corrected_prediction, truth, rtol=0.1)
    totals = model.predict_total(inputs(log[log.cutoff == day(98)]), "store")
    np.testing.assert_allclose(totals.total, truth.groupby(rows.store).sum(), rtol=0.1)
    assert widths(rows)["S05"] < 2.5 * 0.33 * truth[rows.store == "S05"].mean()


def test_a_shift_is_dropped_once_the_forecaster_has_caught_up(start):
    log = changed(STEADY, 2, since=55)
    log.loc[(log.store == "S05") & (log.cutoff >= day(80)), "forecast"] *= 2
    rows = answers_at(start, log, 84).query("store == 'S05'")
    np.testing.assert_allclose(rows.corrected_prediction, rows.forecast, rtol=0.1)


@pytest.mark.slow
def test_weekly_totals_of_one_random_walk_hold():
    """Each walk has 100 days to learn from. That of seed 10 later falls below 0."""
    coverage, cutoff_and_horizon = [], np.indices((393, 7)).reshape(2, -1)
    cutoff, time = cutoff_and_horizon[0], cutoff_and_horizon.sum(axis=0) + 1
    for seed in (0, 1, 5, 7, 10):
        walk = 100 + np.random.default_rng(seed).normal(0, 2, 400).cumsum()
        columns = {"date": day(time), "cutoff": day(cutoff), "forecast": walk[cutoff]}
        log = pd.DataFrame(columns | {"actual": walk[time], "std": np.nan})
        model = fitted(log[time <= 100], timeline=Timeline("date", cutoff="cutoff"))
        model, later = model.knowing(inputs(log), log.actual), log[cutoff >= 100]
        totals = model.predict_total(inputs(later), "cutoff")
        coverage.append(held(later.groupby("cutoff")[["actual"]].sum(), totals).mean())
    # 42 separate weeks give one walk's coverage a standard error of 0.046.
    assert min(coverage) > 0.76
    assert np.mean(coverage) == pytest.approx(0.9, abs=0.05)


@pytest.mark.slow
def test_slow_items_get_their_chance_of_a_sale_and_their_mean():
    random, chance = np.random.default_rng(1), np.geomspace(0.05, 0.8, 60)
    amount = np.tile([3, 7, 31], 20)
    sold = (random.random((130, 60)) < chance) * (1 + random.poisson(amount - 1, (130, 60)))
    log = log_of(chance * amount, sold, n_horizons=1)
    model, later = fitted(log[log.date <= day(120)]), log[log.cutoff == day(120)]
    answers = model.predict_reliability(inputs(later), above=0, corrected=True)
    found = answers.assign(chance=chance, mean=chance * amount).groupby(amount).sum()
    np.testing.assert_allclose(found.p_above, found.chance, rtol=0.15)
    np.testing.assert_allclose(found.corrected_prediction, found["mean"], rtol=0.15)
    total = model.predict_total(inputs(later)).total.item()
    assert total == pytest.approx(later.forecast.sum(), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_promotion_days_get_their_own_width(seed):
    random = np.random.default_rng(seed)
    promo = random.random((110, 24)) < 0.1
    mean = np.geomspace(10, 300, 24) * (1 + 2 * promo)
    std = mean * (0.1 + 0.3 * promo)
    log = log_of(mean, random.normal(mean, std), n_horizons=2, promo=promo, std=std)
    model, later = fitted(log[log.date <= day(70)]), log[log.cutoff >= day(70)]
    rows = later.join(model.knowing(inputs(log), log.actual).predict_reliability(inputs(later)))
    below = (norm.cdf(rows[end], rows.forecast, rows["std"]) for end in ("upper", "lower"))
    coverage = pd.Series(next(below) - next(below)).groupby(rows.promo.to_numpy()).mean()
    # 170 promotions tell their spread to 6%, which is 0.02 of coverage.
    np.testing.assert_allclose(coverage, 0.9, atol=0.06)


def test_series_on_clocks_of_their_own_are_familiar_and_widen_with_the_horizon():
    log = stores(n_stores=30, n_cutoffs=12, every=4)
    is_last, lag = log.cutoff == log.cutoff.max(), pd.to_timedelta(log.index // 4 % 30, "D")
    log = log.assign(cutoff=log.cutoff - lag, date=log.date - lag)
    model, request = fitted(log[~is_last]), inputs(log[is_last])
    answers = model.predict_reliability(request)
    assert not answers.unfamiliar.any()
    width = (answers.upper - answers.lower) / log["std"][is_last].groupby(log.store).transform(
        "min"
    )
    assert width.groupby(log.date - log.cutoff).mean().is_monotonic_increasing
    without = model.predict_reliability(request.drop(columns="cutoff"))
    pd.testing.assert_frame_equal(without, answers)
    earlier = request.assign(cutoff=request.cutoff - pd.Timedelta(days=1))
    assert model.predict_reliability(earlier).unfamiliar.all()


def test_64_bit_series_ids_stay_apart(start):
    log = STEADY.assign(store=2**60 + STEADY.store.str[1:].astype(int))
    ours = answers_at(fitted(log[log.date <= day(50)]), log, 60)
    np.testing.assert_allclose(ours.upper, answers_at(start, STEADY, 60).upper, rtol=1e-3)
