"""What an engineer reads, against the numbers behind it."""

import re

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.evaluation.report.monitoring import monitoring_summary, periods_table
from ipr_mlflow.evaluation.report.monitoring_verdict import monitoring_verdict, values_table


def stream(seed, n_days=100, shock=0.0):
    random, day = np.random.default_rng(seed), np.arange(24 * n_days) // 24
    X = pd.DataFrame({"x": random.uniform(size=day.size), "region": np.resize([*"NESW"], day.size)})
    noise = random.normal(size=day.size) + shock * random.normal(size=n_days)[day]
    date = pd.Series(pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D"))
    return X, 100 + 10 * X.x + noise, date


def fit(X, y, date):
    model = ReliabilityRegressor("lr", "constant", confidence_level=0.9, cv=3, random_state=0)
    return model.fit(X, y, time=date - pd.Timedelta(days=200))


X, Y, DATE = stream(1)


@pytest.fixture(scope="module")
def model():
    return fit(*stream(0))


def verdict(model, y, **options):
    return str(monitoring_verdict(watch(model, X, y, **{"time": DATE} | options)))


def test_it_tells_of_the_present_fault_and_not_of_the_first(model):
    truth = 100 + 10 * X.x
    y = np.where(DATE < "2025-02-10", truth + 0.3 * (Y - truth), Y + 6)
    said = verdict(model, y)
    assert said.startswith(
        "Alarm: targets are higher than expected, since 2025-02-10, and still are as of 2025-04-10."
    )
    size = re.search(r"those 1,440 labels lie ([\d.]+) above .* held 0.0% of them", said)[1]
    assert float(size) == pytest.approx(6, abs=0.1)


def test_a_fault_that_has_ended_leaves_the_alarm_on(model):
    watched = watch(model, X, Y.mask(DATE.between("2025-02-01", "2025-02-06"), 0), time=DATE)
    assert watched.metrics["alarm"] == 1
    assert str(monitoring_verdict(watched)).startswith(
        "Alarm, but the fault has ended: targets were lower than expected from 2025-02-01 to "
        "2025-02-06."
    )


def test_a_value_is_named_though_all_rows_together_look_right(model):
    dead = (X.index % 24 == 5) & (DATE >= "2025-03-01")
    store = (X.index % 24).to_series(name="store")
    watched = watch(model, X, Y.mask(dead, 0), time=DATE, by=store)
    said = str(monitoring_verdict(watched))
    assert (watched.metrics["alarm"], watched.metrics["failed_values"]) == (1, 1)
    assert said.startswith(
        "Alarm: for store '5', targets are lower than expected, since 2025-03-01"
    )
    assert "Every one is 0" in said
    assert values_table(watched)[["value", "has_ended"]].to_numpy().tolist() == [["5", False]]
    assert "or for any of 24 values of store" in verdict(model, Y, by=store)


def test_failing_and_recovered_values_are_told_apart(model):
    y = (
        Y
        + 9 * ((X.region == "N") & (DATE < "2025-01-10"))
        - 9 * ((X.region == "W") & (DATE > "2025-04"))
    )
    said = verdict(model, y, by=X.region.replace("W", None))
    assert "Failing now: region (missing). Recovered: region 'N'." in said


def test_nightly_updates_neither_hide_a_broken_feed_nor_flatter_it():
    model, (X, y, date) = fit(*stream(0, shock=1)), stream(1, 8, shock=1)
    y, held = y.mask(date > "2025-01-02", 0), []
    for _, today in X.groupby(date):
        served = model.predict_reliability(today)
        held += y[today.index].between(served.lower, served.upper).tolist()
        model.update(today, y[today.index], time=date[today.index])
    watched = watch(model, X, y, time=date, period="D")
    assert watched.metrics["alarm"] == 1
    assert watched.metrics["picp"] == pytest.approx(np.mean(held))
    assert "lower than expected" in (said := str(monitoring_verdict(watched)))
    assert "2025-01-03" in said


def test_a_run_of_bad_days_fails_though_no_single_day_could():
    model, (X, y, date) = fit(*stream(0, shock=5)), stream(1, 40, shock=5)
    periods = watch(model, X, y.mask(date >= "2025-01-31", 0), time=date, period="D").periods
    assert periods["failed"].tolist() == 30 * [False] + 10 * [True]


def test_a_mistyped_year_is_named_and_is_not_the_present(model):
    date = DATE.mask(DATE.index == 9, pd.Timestamp("2052-01-01"))
    with pytest.warns(UserWarning, match="far from all others: 2052-01-01"):
        said = verdict(model, Y + 9 * (DATE >= "2025-04-01"), time=date)
    assert "since 2025-04-01, and still are as of 2025-04-10." in said


def test_a_later_row_of_an_id_corrects_the_earlier(model):
    twice = pd.concat([X, X]), np.append(0 * Y, Y)
    options = {"time": pd.concat([DATE, DATE]), "ids": np.tile(X.index, 2)}
    metrics = watch(model, *twice, **options).metrics
    assert (metrics["alarm"], metrics["picp"]) == (0, watch(model, X, Y).metrics["picp"])


def test_labels_that_it_was_fitted_on_test_nothing(model):
    seen = stream(0)
    watched = watch(model, *seen[:2], time=seen[2])
    assert watched.metrics["alarm"] == 0
    assert "not tested" in str(monitoring_verdict(watched))
    mixed = watch(model, pd.concat([seen[0], X]), np.append(seen[1], Y + 9))
    assert mixed.metrics["picp"] == 0
    assert "Left out 2,400 labels" in " ".join(monitoring_summary(mixed))


def test_a_long_table_keeps_its_latest_and_its_failed_periods(model):
    y = Y.mask(DATE.between("2025-01-05", "2025-01-06"), 0)
    table = periods_table(watch(model, X, y, time=DATE, period="D"))
    days = [line.split()[0] for line in table if line.startswith("2025")]
    assert days == ["2025-01-05", "2025-01-06", *(f"2025-04-{day:02}" for day in range(4, 11))]


def test_a_fault_of_all_values_ends_for_all_of_them(model):
    recent = DATE <= "2025-01-06"
    y = Y[recent] + 50 * (DATE[recent] <= "2025-01-02")
    watched = watch(model, X[recent], y, time=DATE[recent], by=X.region[recent])
    assert str(monitoring_verdict(watched)).startswith(
        "Alarm, but the fault has ended: targets were"
    )


def test_wrong_labels_that_were_learned_and_corrected_fail_no_period(model):
    options = {"time": DATE, "ids": X.index}
    misled = model.without_updates().update(X, Y.mask(DATE > "2025-04-07", 100 * Y), **options)
    assert watch(misled, X, Y, **options).metrics == pytest.approx(
        watch(model, X, Y, **options).metrics, rel=1e-3
    )


def test_after_updates_it_measures_from_the_intervals_and_recalls_the_cause(model):
    early = DATE < "2025-03-01"
    y = Y + np.where(early, 50, 45)
    updated = model.without_updates().update(X[early], y[early], time=DATE[early])
    said = verdict(updated, y)
    size = re.search(r"lower than expected, since 2025-03-01.* lie ([\d.]+) below their int", said)[
        1
    ]
    assert float(size) == pytest.approx(5, abs=0.3)
    assert "Before that, targets were higher than expected from 2025-01-01 to 2025-02-28." in said


def test_a_value_that_is_the_whole_fault_leads_with_its_own_size(model):
    late = DATE >= "2025-03-01"
    watched = watch(model, X, Y + 15 * (late & (X.region == "S")), time=DATE, by=X.region)
    said = str(monitoring_verdict(watched))
    assert watched.alarms.overall
    assert said.startswith("Alarm: for region 'S', targets are higher")
    assert float(re.search(r"lie ([\d.]+) above", said)[1]) == pytest.approx(15, abs=0.3)
    assert "in the week of 2025-04-07" in " ".join(monitoring_summary(watched))
    assert verdict(model, Y + 15 * late, by=X.region).startswith("Alarm: targets are higher")


def test_it_does_not_ask_for_the_update_that_has_been_run(model):
    updated = model.without_updates().update(X, Y + 9, time=DATE)
    assert "run update" in verdict(model, Y + 9)
    assert "has since learned these labels" in verdict(updated, Y + 9)
