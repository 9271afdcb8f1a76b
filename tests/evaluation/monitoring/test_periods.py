import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.evaluation.monitoring.periods import period_starts

HOURS = pd.Series(pd.date_range("2024-01-01", "2024-03-31 23:00", freq="h"))


@pytest.mark.parametrize(
    ("period", "second", "count"),
    [
        (None, "2024-01-08", 13),
        ("2W", "2024-01-15", 7),
        ("D", "2024-01-02", 91),
        ("12h", "2024-01-01 12:00", 182),
        ("M", "2024-02-01", 3),
        ("ME", "2024-02-01", 3),
    ],
)
def test_calendar_periods(period, second, count):
    starts = period_starts(HOURS, period)
    assert starts.unique()[1] == pd.Timestamp(second)
    assert starts.nunique() == count
    assert (starts <= HOURS).all()


@pytest.mark.parametrize(
    "time",
    [HOURS.astype(str), HOURS.dt.date, HOURS.dt.tz_localize("Asia/Tokyo"), HOURS.dt.to_period("h")],
)
def test_dates_of_any_type_give_the_same_days(time):
    assert period_starts(time, "D").tolist() == HOURS.dt.normalize().tolist()


def test_dates_in_digits_alone_can_be_cut_into_periods():
    assert period_starts(HOURS.dt.strftime("%Y%m%d"), "M").equals(period_starts(HOURS, "M"))


def test_few_values_are_periods_and_many_are_sliced():
    batches = pd.Series(["b", "a"] * 20)
    assert period_starts(batches, None).tolist() == batches.tolist()
    steps = pd.Series(np.random.default_rng(0).permutation(200))
    assert period_starts(steps, None).tolist() == (steps // 50 * 50).tolist()


def test_mistakes():
    with pytest.raises(ValueError, match="pandas frequency"):
        period_starts(HOURS, "fortnight")
    with pytest.raises(ValueError, match="needs time to hold dates"):
        period_starts(pd.Series([1, 2]), "W")
