import re

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.evaluation.monitoring.watch import watch
from tests.evaluation.assessment.orders import fitted, noisy_when_large, orders

X, Y = orders(1200, 1, noisy_when_large)


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(3000, 0, noisy_when_large))


def test_unlabelled_rows_get_an_estimate_and_a_band(model):
    rows = X.assign(size=X["size"].where(X.index >= 120, 500))
    monitoring, outputs = watch(model, rows), model.predict_reliability(rows)
    metrics = monitoring.metrics
    assert metrics["estimated_mae"] == pytest.approx(outputs["expected_error"].mean())
    assert (
        metrics["estimated_mae_lower"] < metrics["estimated_mae"] < metrics["estimated_mae_upper"]
    )
    assert metrics["unfamiliar_share"] == pytest.approx(0.1, abs=0.03)
    assert "true_mae" not in metrics
    assert monitoring.periods.to_dict("records") == [
        {"period": "all rows", "rows": 1200, **metrics}
    ]


def test_periods_show_the_truth_where_labels_have_arrived(model):
    known = Y.where(X["day"] < "2024-08-15")
    periods = watch(model, X.set_axis(X.index[::-1]), known, time=X["day"], period="Q").periods
    error = (known - model.predict(X)).abs().groupby(X["day"].dt.quarter)
    assert periods["rows"].tolist() == error.size().tolist()
    assert periods["labelled_rows"].tolist() == error.count().tolist()
    np.testing.assert_allclose(periods["true_mae"], error.mean())


def test_a_changed_relation_shows_in_the_labels_only(model):
    changed = Y + 10 * (X["day"].dt.quarter == 4)
    before, after = (watch(model, X, y, time=X["day"], period="Q").periods for y in (Y, changed))
    assert after["estimated_mae"].equals(before["estimated_mae"])
    assert after["outside_band"].tolist() == [False, False, False, True]


def test_labels_for_the_hardest_rows_alone_raise_no_alarm(model):
    (whole,) = watch(model, X, Y.where(X["size"] > 8)).periods.itertuples()
    assert whole.true_mae > whole.estimated_mae_upper
    assert not whole.outside_band


@pytest.mark.parametrize("n_rows", [10, 30])
def test_band_holds_nine_in_ten_small_batches(model, n_rows):
    X, y = orders(400 * n_rows, 2, noisy_when_large)
    batch = pd.to_datetime(X.index // n_rows, unit="D")
    outside = watch(model, X, y, time=batch, period="D").periods["outside_band"]
    assert 0.03 < outside.mean() < 0.13


def test_coverage_and_interval_score_are_those_of_each_period(model):
    quarter, known = X["day"].dt.quarter, Y.where(X.index % 3 > 0)
    periods = watch(model, X, known, time=X["day"], period="Q", confidence_level=0.8).periods
    rows = model.predict_reliability(X, 0.8).assign(y=known).dropna()
    miss = (rows.lower - rows.y).clip(0) + (rows.y - rows.upper).clip(0)
    np.testing.assert_allclose(periods["picp"], (miss == 0).groupby(quarter).mean())
    scores = rows.upper - rows.lower + 10 * miss
    np.testing.assert_allclose(periods["interval_score"], scores.groupby(quarter).mean())


def test_a_change_raises_the_alarm_and_fails_its_periods(model):
    calm = watch(model, X, Y, time=X["day"], period="M")
    assert (calm.metrics["alarm"], calm.metrics["failed_periods"]) == (0, 0)
    changed = watch(model, X, Y + 10 * (X["day"] >= "2024-10-01"), time=X["day"], period="M")
    assert (changed.metrics["alarm"], changed.metrics["failed_periods"]) == (1, 3)
    assert changed.periods["failed"].tolist() == 9 * [False] + 3 * [True]
    assert abs(X["day"][changed.alarm.began] - pd.Timestamp("2024-10-01")).days <= 5


def test_a_file_sorted_by_its_target_raises_no_alarm(model):
    order = Y.sort_values().index
    assert not watch(model, X.loc[order], Y[order]).alarm


def test_an_updated_model_answers_for_its_labels_as_it_served_them(model):
    changed, late = X["day"] >= "2024-05-01", X["day"] >= "2024-10-01"
    y, learned = Y + 3 * (Y - model.predict(X)) * changed, changed & ~late
    updated = model.without_updates().update(X[learned], y[learned], time=X["day"][learned])
    before, after = (watch(each, X, y, time=X["day"], period="M") for each in (model, updated))
    assert after.n_stale == (~changed).sum()
    np.testing.assert_allclose(after.periods["picp"][4:9], before.periods["picp"][4:9])
    assert (before.alarm.fault.has_ended, after.alarm.fault.has_ended) == (False, True)


def test_the_band_is_not_tight_where_many_rows_are_unfamiliar(model):
    far = X.assign(weight=np.where(X.index < 600, 40.0, X["weight"]))
    (whole,) = watch(model, far, Y + 30 * (X.index < 600)).periods.itertuples()
    assert whole.estimated_mae_upper > whole.true_mae > 2 * watch(model, X).metrics["estimated_mae"]
    assert whole.failed


@pytest.mark.parametrize(
    ("column", "values", "words"),
    [
        ("size", X["size"] + 3, r"median [78]\.\d+, was [45]\."),
        ("size", X["size"].clip(upper=7), r"7(.00)?( to 7)? in 3\d.\d% of rows, was 10.0%"),
        ("city", X["city"].where(X.index % 2 > 0, "Oslo"), r"'Oslo' in [56]\d.\d% of rows, was"),
        ("city", X["city"].replace("Rome", "Roma"), "new values such as 'Roma'"),
        ("express", True, "'true' in 100.0% of rows, was [23]"),
        ("weight", X["weight"].where(X.index % 2 > 0), r"missing in 5\d.\d% of rows"),
    ],
)
def test_without_labels_the_column_that_moved_is_named(model, column, values, words):
    monitoring = watch(model, X.assign(**{column: values}))
    [shift] = monitoring.shifts
    assert (shift.column, monitoring.metrics["moved_columns"]) == (column, 1)
    assert re.search(words, shift.words), shift.words


@pytest.mark.parametrize("n_rows", [2, 20, 100])
def test_chance_moves_no_column(model, n_rows):
    batch = pd.to_datetime(X.index // n_rows, unit="D")[: 100 * n_rows]
    periods = watch(model, X[: len(batch)], time=batch, period="D").periods
    assert periods["moved_columns"].mean() <= 0.02


def test_the_band_is_as_wide_as_the_estimate_is_unsure(model):
    def reach(model):
        metrics = watch(model, X).metrics
        return metrics["estimated_mae_upper"] / metrics["estimated_mae"] - 1

    assert reach(model) < 0.1 < reach(fitted(*orders(3000, 0, noisy_when_large), "constant"))


def test_exact_predictions_give_a_band_of_zero():
    metrics = watch(fitted(X, 0 * Y), X).metrics
    assert metrics["estimated_mae_upper"] == pytest.approx(0)


def test_mistakes(model):
    with pytest.raises(ValueError, match="at least 1 row"):
        watch(model, X[:0])
    with pytest.raises(ValueError, match="needs time"):
        watch(model, X, period="W")
    with pytest.raises(ValueError, match="must hold numbers"):
        watch(model, X, X["city"])


@pytest.fixture(scope="module")
def bike(shared_data):
    table = pd.read_csv(shared_data / "bike.csv.gz")
    time = pd.to_datetime(table["dteday"]) + pd.to_timedelta(table["hr"], "h")
    X = table.drop(columns=["instant", "dteday", "casual", "registered", "cnt"])
    return X, np.log(table["cnt"]), time


@pytest.mark.slow
def test_estimated_mae_follows_bike_batches_drawn_toward_each_hour(bike):
    X, y, _ = bike
    rng = np.random.default_rng(1)
    unseen = rng.random(len(X)) < 0.3
    model = ReliabilityRegressor("xgb", random_state=0).fit(X[~unseen], y[~unseen])
    X, y, batches = X[unseen], y[unseen], []
    for hour in range(24):
        weights = np.exp(2 * np.cos(2 * np.pi * (X["hr"] - hour) / 24))
        rows = rng.choice(len(X), 500, replace=False, p=weights / weights.sum())
        batches.append(watch(model, X.iloc[rows], y.iloc[rows]).periods)
    batches = pd.concat(batches, ignore_index=True)
    estimated, true = batches["estimated_mae"], batches["true_mae"]
    off, constant_off = ((mae / true - 1).abs().mean() for mae in (estimated, estimated.mean()))
    held = 1 - batches["outside_band"].mean()
    print(
        f"\noff {off:.1%}, constant {constant_off:.1%}, r {estimated.corr(true):.3f}, {held=:.0%}"
    )
    assert off <= 0.15 < constant_off
    assert estimated.corr(true) >= 0.9
    assert held >= 0.9


@pytest.mark.slow
def test_band_holds_on_real_data(shared_data):
    held = {}
    for name in ["power_plant", "kin8nm", "comments", "concrete", "wine_red", "housing"]:
        table = pd.read_csv(shared_data / f"{name}.csv.gz").sample(frac=1, random_state=1)[:6000]
        X, y, cut = table.iloc[:, :-1], table.iloc[:, -1], int(0.6 * len(table))
        model = ReliabilityRegressor("xgb", random_state=0).fit(X[:cut], y[:cut])
        for n_rows in (20, 200):
            rows = np.random.default_rng(0).integers(cut, len(table), 100 * n_rows)
            batch = pd.to_datetime(np.arange(len(rows)) // n_rows, unit="D")
            periods = watch(model, X.iloc[rows], y.iloc[rows], time=batch, period="D").periods
            held[name, n_rows] = 1 - periods["outside_band"].mean()
    held = pd.Series(held).unstack()
    print(f"\n{held}\n{held.mean()}")
    assert (held.mean() >= 0.85).all()
