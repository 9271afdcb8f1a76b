"""Logs as people save them: each gives a clean one's answers, or is refused with its cause."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError, Timeline
from tests.forecasts.logs import day, fitted, inputs, stores

LOG = stores(n_stores=4, n_cutoffs=40)
KNOWN, NEXT = LOG[LOG.date <= day(35)], LOG[LOG.cutoff == day(35)]
HORIZON, STEP = (LOG.date - LOG.cutoff).dt.days, (LOG.date - day(0)).dt.days
NO_CUTOFF = Timeline("date", "store")


def hourly(times):
    noise = np.random.default_rng(0).normal(size=len(times))
    return pd.DataFrame({"date": times, "forecast": 100.0, "actual": 100 + noise, "std": 1})


@pytest.mark.parametrize(
    "write",
    [
        lambda dates: dates.dt.strftime("%Y%m%d").astype(int),
        lambda dates: dates.dt.strftime("%Y%m%d"),
        lambda dates: dates.dt.strftime("%Y-%m-%d 00:00 - %Y-%m-%d 23:59"),
    ],
)
def test_dates_written_as_20240131_or_as_spans_are_dates(write):
    def written(log):
        return log.assign(date=write(log.date), cutoff=write(log.cutoff))

    expected, model = fitted(KNOWN).predict_reliability(inputs(NEXT)), fitted(written(KNOWN))
    for request in (inputs(written(NEXT)), inputs(written(NEXT)).drop(columns="cutoff")):
        pd.testing.assert_frame_equal(model.predict_reliability(request), expected)
    arrived = written(LOG[LOG.date == day(36)])
    assert model.update(inputs(arrived), arrived.actual).intake_.learned == len(arrived)


@pytest.mark.parametrize(
    ("log", "settings"),
    [
        (LOG.assign(cutoff=HORIZON), {}),
        (LOG.assign(cutoff=LOG.date - LOG.cutoff), {}),
        (LOG.assign(cutoff=HORIZON, date=STEP), {}),
        (LOG.assign(cutoff=HORIZON, date=STEP + 100), {}),
        (LOG.assign(cutoff=7 * HORIZON, date=7 * STEP), {}),
        (LOG.drop(columns="cutoff").assign(h=HORIZON), {"timeline": NO_CUTOFF}),
        (LOG.drop(columns="cutoff").assign(h=HORIZON, date=LOG.cutoff), {"timeline": NO_CUTOFF}),
    ],
)
def test_a_horizon_in_place_of_a_cutoff_is_named(log, settings):
    with pytest.raises(InputError, match=r"horizon.* each row's time less its horizon"):
        fitted(log, **settings)


@pytest.mark.parametrize(
    ("zone", "first", "twice"),
    [
        ("Europe/Paris", "2024-10-20", "2024-10-27 02:00"),
        ("America/New_York", "2024-10-28", "2024-11-03 01:00"),
        ("Australia/Sydney", "2024-04-01", "2024-04-07 02:00"),
    ],
)
def test_the_autumn_hour_that_comes_twice_is_named_and_its_remedy_works(zone, first, twice):
    hours = pd.date_range(first, periods=300, freq="h", tz=zone)
    local = hourly(hours.tz_localize(None))
    with_cutoffs = local.assign(cutoff=(hours - pd.Timedelta(hours=1)).tz_localize(None))
    for log, cutoff in ((local, None), (with_cutoffs, "cutoff")):
        with pytest.raises(InputError, match=f"{twice} twice, as local time does"):
            fitted(log, timeline=Timeline("date", cutoff=cutoff))
    assert fitted(hourly(hours.astype(str)), timeline=Timeline("date")).n_calibration_rows_ == 200


def test_rows_without_a_forecast_are_named_and_counted():
    log = KNOWN.assign(forecast=KNOWN.forecast.mask(KNOWN.index.isin([7, 90])))
    with pytest.raises(InputError, match=r"'forecast' is missing in row 7\. .* the 2 such row"):
        fitted(log)


@pytest.mark.parametrize("spelling", ["%d.%m.%Y", "%d.%m.%Y 00:00 - %d.%m.%Y 23:59"])
def test_a_frame_with_the_day_first_gives_a_clean_ones_answers(spelling):
    def written(log):
        return log.assign(
            date=log.date.dt.strftime(spelling), cutoff=log.cutoff.dt.strftime(spelling)
        )

    answers = fitted(written(KNOWN)).predict_reliability(inputs(written(NEXT)))
    pd.testing.assert_frame_equal(answers, fitted(KNOWN).predict_reliability(inputs(NEXT)))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M-", "%d.%m.%Y %H:%M-"])
@pytest.mark.parametrize("last_hour", [10, 23])
def test_the_end_of_a_span_is_not_taken_for_an_offset(spelling, last_hour):
    start = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
    start = start[start.hour <= last_hour]
    spans = start.strftime(spelling) + (start + pd.Timedelta("1h")).strftime("%H:%M")
    with pytest.raises(InputError, match="seems to be a span of time"):
        fitted(hourly(spans), timeline=Timeline("date"))


def test_an_offset_without_seconds_is_no_span():
    times = pd.date_range("2024-03-01", periods=24 * 30, freq="h", tz="America/New_York")
    written = times.strftime("%Y-%m-%d %H:%M%z").str.replace(r"(..)$", r":\1", regex=True)
    models = (fitted(hourly(each), timeline=Timeline("date")) for each in (written, times))
    assert next(models).fitted_.history.latest == next(models).fitted_.history.latest
