import copy

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.updates import label_log
from tests.updates.test_drift import TEST, days, rows

DATES = pd.Series(pd.Timestamp("2025-01-01") + pd.to_timedelta(days(400), "D"))
X, Y = rows(400, 2, spread=2)


@pytest.fixture(scope="module")
def base():
    model = ReliabilityRegressor("lr", "constant", confidence_level=0.9, cv=2, random_state=0)
    return model.fit(*rows(500, 0))


@pytest.fixture
def model(base):
    return copy.copy(base)


@pytest.fixture
def small_log(monkeypatch):
    for name, size in {"MOST_LABELS": 100, "LEAST_DAYS": 3, "DAY_LABELS": 60}.items():
        monkeypatch.setattr(label_log, name, size)


def assert_same_answers(model, other):
    ours, theirs = (each.predict_reliability(TEST, corrected=True) for each in (model, other))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9)


def test_neither_order_nor_batches_matter(base, model):
    for batch in np.array_split(np.random.default_rng(0).permutation(400), 7):
        model.update(X.iloc[batch], Y[batch], time=DATES[batch])
    assert_same_answers(model, copy.copy(base).update(X, Y, time=DATES))


@pytest.mark.parametrize("first", [None, DATES], ids=["undated", "dated"])
@pytest.mark.parametrize("second", [None, DATES[100:]], ids=["undated", "dated"])
def test_labels_sent_twice_count_once(model, first, second):
    state = model.update(X, Y, time=first).fitted_
    assert model.update(X[100:], Y[100:], time=second).intake_ == (0, 300, 0)
    assert model.fitted_ is state


@pytest.mark.filterwarnings("ignore:.*at other times")
def test_equal_rows_differ_by_time_and_by_occurrence(model):
    def intake(n_copies, time):
        return model.update(X.iloc[[0] * n_copies], Y[[0] * n_copies], time=time).intake_

    assert intake(2, 1) == (2, 0, 0)
    assert intake(3, 1) == (1, 2, 0)
    with pytest.warns(UserWarning, match="at other times"):
        assert intake(1, 2) == (1, 0, 0)


def test_a_day_is_the_same_however_it_is_written_or_gets_a_warning(model):
    model.update(X, Y, time=DATES)
    written = DATES.astype(str), DATES.dt.date, DATES.dt.to_period("D"), DATES.dt.tz_localize("UTC")
    for time in written:
        assert model.update(X, Y, time=time).intake_.repeated == 400
    with pytest.warns(UserWarning, match="400 labels have the inputs and targets of earlier ones"):
        model.update(X, Y, time=DATES.dt.tz_localize("Europe/Berlin"))


@pytest.mark.parametrize("time", [None, DATES[200:280]], ids=["undated", "dated"])
def test_a_correction_leaves_no_trace_but_the_answers_that_were_served(base, model, time):
    wrong = np.where((days(400) == 5) | (days(400) == 6), 100 * Y, Y)
    for day in np.arange(400).reshape(10, 40):
        model.update(X.iloc[day], wrong[day], time=DATES[day], ids=day)
    served = model.as_served(X, wrong, time=DATES, confidence_level=0.9)

    ids = np.arange(200, 280).astype(str)
    assert model.update(X[200:280], Y[200:280], time=time, ids=ids).intake_ == (80, 0, 0)
    assert_same_answers(model, copy.copy(base).update(X, Y, time=DATES, ids=range(400)))
    again = model.as_served(X, Y, time=DATES, ids=range(400), confidence_level=0.9)
    pd.testing.assert_frame_equal(again[["lower", "upper"]], served[["lower", "upper"]])
    assert served.pit_low[200:240].min() == 1
    assert again.pit_low[200:240].mean() == pytest.approx(0.5, abs=0.15)


def test_in_one_call_the_last_label_of_an_id_counts(base, model):
    twice, y = np.r_[:40, :400], np.append(np.zeros(40), Y)
    given = {"time": DATES[twice], "ids": pd.DataFrame({"shop": twice % 7, "sale": twice // 7})}
    for intake in [(400, 40, 0), (0, 440, 0)]:
        with pytest.warns(UserWarning, match="40 of these 440 labels have the id of a later row"):
            assert model.update(X.iloc[twice], y, **given).intake_ == intake
    status = model.as_served(X.iloc[twice], y, **given).status
    assert status.tolist() == ["forgotten"] * 40 + ["served"] * 400


def test_labels_are_judged_by_the_answers_that_they_got(model):
    y, outputs = Y + 30 * (days(400) >= 5), []
    for day in np.arange(400).reshape(10, 40):
        pit = model.predict_distribution(X.iloc[day]).cdf(y[day])
        outputs.append(model.predict_reliability(X.iloc[day]).assign(pit_high=pit))
        if day[0] < 360:
            model.update(X.iloc[day], y[day], time=DATES[day])
    served = model.as_served(X, y, time=DATES, confidence_level=0.9)
    assert served.status.tolist() == ["served"] * 360 + ["fresh"] * 40
    columns = ["prediction", "expected_error", "lower", "upper", "pit_high"]
    pd.testing.assert_frame_equal(served[columns], pd.concat(outputs)[columns])
    wider = model.as_served(X, y, time=DATES, confidence_level=0.95)
    assert (y > wider.upper)[200:240].all()


def test_one_wild_date_is_named_and_harms_nothing(base, model):
    with pytest.warns(UserWarning, match=r"1 label\(s\) have a time far from all others: 2052-01"):
        model.update(X, Y, time=DATES.mask(DATES.index == 7, pd.Timestamp("2052-01-01")))
    later = *rows(400, 3, shift=10), DATES + pd.Timedelta(days=10)
    assert (model.as_served(*later[:2], time=later[2]).status == "fresh").all()
    clean = copy.copy(base).update(X, Y, time=DATES)
    ours, theirs = (
        m.update(*later[:2], time=later[2]).predict_reliability(X) for m in (model, clean)
    )
    np.testing.assert_allclose(ours.upper, theirs.upper, atol=0.3)


def test_a_whole_misdated_file_does_not_stay_the_newest(model):
    model.update(X, Y, time=DATES)
    with pytest.warns(UserWarning, match="far from all others"):
        model.update(*rows(40, 3), time="2052-01-11")
    outputs = model.update(*rows(80, 4, shift=50), time="2025-01-12").predict_reliability(X)
    assert (outputs.lower > outputs.prediction + 30).all()


@pytest.mark.usefixtures("small_log")
def test_the_log_is_bounded_and_older_labels_are_counted(model):
    with pytest.warns(UserWarning, match="Skipped 300 labels"):
        assert model.update(X, Y, time=np.arange(400)).intake_ == (100, 0, 300)
    assert len(model.update(*rows(50, 3), time=400).fitted_.updates.log) == 100
    status = model.as_served(X, Y, time=np.arange(400)).status
    assert status.tolist() == ["forgotten"] * 350 + ["served"] * 50


@pytest.mark.usefixtures("small_log")
def test_busy_days_are_sampled_and_still_known_and_corrected(base, model):
    clean, seconds = copy.copy(base), pd.to_timedelta(np.arange(1000), "s")
    for day in range(4):
        X, y = rows(1000, 10 + day)
        given = {"time": DATES[40 * day] + seconds, "ids": 1000 * day + np.arange(1000)}
        assert clean.update(X, y, **given).intake_ == (1000, 0, 0)
        model.update(X, y * (day < 3), **given)
    assert len(clean.fitted_.updates.log) == 3 * 60
    assert clean.update(X, y, **given).intake_ == (0, 1000, 0)
    assert clean.as_served(X, y, **given).status.value_counts().to_dict() == {
        "forgotten": 940,
        "served": 60,
    }
    assert_same_answers(model.update(X, y, **given), clean)


@pytest.mark.parametrize("dated", [True, False])
def test_fresh_rows_of_a_table_with_few_values_are_learned(dated):
    def sales(seed, n_rows=2000):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(
            {"shop": random.integers(0, 20, n_rows), "day": random.integers(0, 7, n_rows)}
        )
        return X, random.poisson(1.5 + X.shop / 10)

    model = ReliabilityRegressor("lr", "constant", cv=2).fit(*sales(0))
    assert model.has_seen(*sales(0)).all()
    for seed in (1, 2):
        X, y = sales(seed)
        assert not model.has_seen(X, y).any()
        assert model.update(X, y, time=seed if dated else None).intake_ == (2000, 0, 0)
    assert model.update(X, y, time=seed if dated else None).intake_ == (0, 2000, 0)
    assert not model.has_seen(*sales(3, 6000)).any()
    grown = pd.concat([sales(0)[0], sales(4)[0]]), np.append(sales(0)[1], sales(4)[1])
    assert model.update(*grown, time=np.repeat([0, 3], 2000)).intake_ == (2000, 2000, 0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"time": [1, 2]}, "each of the 3 rows"),
        ({"time": [1, None, 3]}, "time"),
        ({"time": ["a", "b", "c"]}, "must hold numbers, or dates"),
        ({"time": "2024-01-01"}, "earlier updates gave numbers"),
        ({"ids": [1, 2]}, "ids needs one value"),
        ({"ids": [1, None, 3]}, "ids"),
    ],
)
def test_mistakes_are_refused_and_lose_nothing(model, given, message):
    state = model.update(X[3:], Y[3:], time=1).fitted_
    with pytest.raises(InputError, match=message):
        model.update(X[:3], Y[:3], **given)
    assert model.fitted_ is state
