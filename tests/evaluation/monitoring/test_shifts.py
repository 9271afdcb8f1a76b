import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.evaluation.monitoring.watch import watch
from tests.evaluation.assessment.orders import fitted


def year(start, seed=0, in_stock=0.95):
    random = np.random.default_rng(seed)
    date = pd.Series(pd.date_range(start, periods=365).repeat(12))
    X = pd.DataFrame(
        {
            "x": random.normal(size=len(date)),
            "in_stock": (random.random(len(date)) < in_stock).astype(int),
            "month": date.dt.month,
            "weekday": date.dt.day_name(),
            "season": date.dt.month % 12 // 3,
        }
    )
    return X, X.x + random.normal(size=len(date)), date


def moved(model, X, **options):
    return [shift.column for shift in watch(model, X, **options).shifts]


@pytest.mark.parametrize(("was", "now"), [(0.95, 0), (1, 0.5), (0.05, 1)])
def test_a_flag_that_falls_or_rises_has_moved(was, now):
    X, y, _ = year("2023", in_stock=was)
    later, _, date = year("2025", 1, now)
    model = fitted(X[["x", "in_stock"]], y, "constant")
    assert moved(model, later[:360], time=date[:360]) == ["in_stock"]


@pytest.mark.parametrize("n_days", [2, 10, 45])
def test_the_calendar_has_not_moved_in_a_short_file_but_other_columns_can(n_days):
    X, y, date = year("2023")
    model = fitted(X[:100], y[:100], "constant").fit(X, y, time=date)
    X, _, date = (each[: 12 * n_days] for each in year("2025-07", 1))
    assert moved(model, X) == moved(model, X, time=date) == []
    assert moved(model, X.assign(x=X.x + 5), time=date) == ["x"]


def test_without_time_in_training_the_files_dates_tell_the_calendar():
    X, y, _ = year("2023")
    model = fitted(X.drop(columns="season"), y, "constant")
    X, _, date = (each[:48] for each in year("2025-07", 1))
    assert set(moved(model, X)) == {"month", "weekday"}
    assert moved(model, X, time=date) == []
