"""A saved model reads a request as it read its training file, and dates by their local time."""

import pickle
from datetime import timedelta

import mlflow
import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow import InputError, ReliabilityRegressor, Timeline
from ipr_mlflow.columns.schema import Schema
from ipr_mlflow.columns.times import read_time
from ipr_mlflow.data import ReadOptions, load_dataset, read_batches
from ipr_mlflow.learners import LoggedPredictions

pytestmark = pytest.mark.filterwarnings("error:Column:UserWarning")

DAYS = pd.date_range("2023-01-01", periods=60)
AMOUNTS = np.random.default_rng(0).permutation(60) * 50.5
Y = np.arange(60) + AMOUNTS / 100


def fitted(X, y, outcome="lr", **settings):
    model = ReliabilityRegressor(outcome, "constant", cv=2, random_state=0, **settings)
    return model.fit(X, y)


def saved(folder, table, name="table.csv"):
    if name.endswith(".parquet"):
        table.to_parquet(folder / name)
    else:
        table.to_csv(folder / name, index=False, sep=";")
    return str(folder / name)


def from_file(schema, path):
    return schema.select(next(read_batches(path, schema.kinds))[1])


@pytest.mark.parametrize("source", ["file", "frame"])
@pytest.mark.parametrize(
    "form", ["%d.%m.%Y", "%m/%d/%Y", "%b %d, %Y", "%Y%m%d", "%d.%m.%Y 00:00 - %d.%m.%Y 01:00"]
)
def test_each_training_row_is_a_valid_request(source, form, tmp_path):
    amounts = [f"{amount:,.1f}".translate(str.maketrans(",.", ".,")) for amount in AMOUNTS]
    written = pd.DataFrame({"day": DAYS.strftime(form), "amount": amounts})
    data = load_dataset(saved(tmp_path, written.assign(y=np.arange(60))), "y")
    model = fitted(data.X if source == "file" else written, Y)
    clean = pd.DataFrame({"day": DAYS, "amount": AMOUNTS})
    expected = fitted(clean, Y).predict(clean)
    row = written[35:36]  # the 5th of February, which proves no order
    for request in row, clean[35:36], from_file(model.schema_, saved(tmp_path, row)):
        np.testing.assert_allclose(model.predict(request), expected[35])
    np.testing.assert_allclose(model.predict(written), expected)


def test_a_served_model_keeps_the_options_that_read_its_file(tmp_path):
    written = pd.DataFrame({"day": DAYS.strftime("%d/%m/%y"), "amount": AMOUNTS.astype(str)})
    written.loc[:9, "amount"] = ["unknown", "-999"] * 5
    options = ReadOptions(date_order="dmy", missing=("unknown", "-999"))
    data = load_dataset(saved(tmp_path, written.assign(y=1)), "y", options=options)
    ipr_mlflow.save_model(model := fitted(data.X, Y), tmp_path / "model")
    served = mlflow.pyfunc.load_model(tmp_path / "model")
    expected = model.predict(data.X)
    np.testing.assert_allclose(served.predict(written).prediction, expected)
    np.testing.assert_allclose(
        served.predict(written[1:2].assign(amount=-999)).prediction, expected[1]
    )
    again = load_dataset(saved(tmp_path, written.assign(y=1)), "y", kinds=model.schema_.kinds)
    assert Schema.from_table(again.X) == model.schema_


def test_a_file_that_proves_another_order_has_its_way_and_a_request_never_guesses(tmp_path):
    schema = Schema.from_table(pd.DataFrame({"day": DAYS.strftime("%d/%m/%Y")}))
    american = pd.DataFrame({"day": ["02/05/2023", "02/25/2023"]})
    assert from_file(schema, saved(tmp_path, american)).day.dt.month.tolist() == [2, 2]
    with pytest.raises(InputError, match="'02/05/2023'"):
        fitted(pd.DataFrame({"day": DAYS}), Y).predict(american)


@pytest.mark.parametrize("zone", ["Europe/London", "America/New_York"])
@pytest.mark.parametrize("trained_on", ["table.csv", "table.parquet", "text", "offset", "naive"])
def test_saturday_stays_saturday_when_the_clocks_change(zone, trained_on, tmp_path):
    winter = pd.DataFrame({"day": pd.date_range("2024-11-10", periods=84, tz=zone)})
    summer = pd.DataFrame({"day": pd.date_range("2025-06-02", periods=7, tz=zone)})
    y = 50.0 * (winter.day.dt.day_of_week == 5)
    X = {
        "text": winter.astype(str),
        "offset": winter.astype(str).apply(pd.to_datetime),
        "naive": winter.day.dt.tz_localize(None).to_frame(),
    }.get(trained_on)
    if X is None:
        X = load_dataset(saved(tmp_path, winter.assign(y=y), trained_on), "y").X
    model = fitted(X, y, "rt")
    files = [from_file(model.schema_, saved(tmp_path, summer, n)) for n in ("a.csv", "a.parquet")]
    for request in summer, summer.astype(str), summer.astype(object), *files:
        assert model.predict(request).round(-1).tolist() == [0, 0, 0, 0, 0, 50, 0]


def test_the_autumn_hour_is_one_local_time_and_two_moments(tmp_path):
    hours = pd.date_range("2024-10-27 01:00", periods=4, freq="h", tz="Europe/Paris")
    X = load_dataset(saved(tmp_path, pd.DataFrame({"t": hours, "y": 1})), "y").X
    assert Schema.from_table(X).column("t").local_times(X.t).hour.tolist() == [1, 2, 2, 3]
    assert np.diff(read_time(X.t, 4)[0]).tolist() == [3600] * 3


def test_a_column_of_an_older_model_counts_in_utc():
    column = Schema.from_table(pd.DataFrame({"day": DAYS})).column("day").but(local=False)
    assert column.local_times(pd.Series(["2025-06-07T00:00+01:00"])).day.tolist() == [6]


def test_time_may_be_spelled_in_any_way_that_is_clear():
    spans = pd.Series(
        ["31.01.2024 23:00 - 01.02.2024 00:00", "01.02.2024 00:00 - 01.02.2024 01:00"]
    )
    moments, clock = read_time(spans, 2)
    assert (moments[1], clock) == (pd.Timestamp("2024-02-01").timestamp(), "dates")
    with pytest.raises(InputError, match=r"01\.02\.2024"):
        read_time(spans[1:], 1)


def test_a_model_that_learned_20240131_as_a_number_still_gets_it(tmp_path):
    X = pd.DataFrame({"day": DAYS.strftime("%Y%m%d").astype(int)})
    older = Schema.from_table(X, verbatim=True)
    read = load_dataset(saved(tmp_path, X.assign(y=1)), "y").X
    assert Schema.from_table(X).kinds == Schema.from_table(read).kinds == {"day": "date"}
    assert older.column("day").numbers(older.select(read).day).tolist() == X.day.tolist()


@pytest.mark.parametrize("source", ["frame", "table.csv", "table.parquet"])
@pytest.mark.parametrize("first", [2**53, 2**60, -(2**62)])
def test_64_bit_ids_stay_apart(source, first, tmp_path):
    X = pd.DataFrame({"item": first + np.arange(20) % 4})
    X = X if source == "frame" else load_dataset(saved(tmp_path, X.assign(y=1), source), "y").X
    for verbatim in False, True:
        labels = Schema.from_table(X, verbatim=verbatim).column("item").labels(X.item)
        assert labels[:4].tolist() == [str(first + k) for k in range(4)]


def test_a_timeline_tells_64_bit_series_apart():
    step, item = np.indices((60, 2)).reshape(2, -1)
    X = pd.DataFrame({"item": 2**60 + item, "step": step, "f": 50.0})
    y = 50 + np.random.default_rng(0).normal(size=len(X)) * (1 + 9 * item)
    model = ReliabilityRegressor(LoggedPredictions("f"), timeline=Timeline("step", "item"))
    calm, wild = model.fit(X, y).predict_reliability(X[:2].assign(step=60)).expected_error
    assert wild > 3 * calm


@pytest.mark.parametrize(
    "given", [pd.Series, np.asarray, lambda y: [*map(timedelta, y / pd.Timedelta(days=1))]]
)
def test_a_target_of_durations_is_in_minutes(given):
    X, minutes = pd.DataFrame({"amount": AMOUNTS}), Y.round()
    y = pd.to_timedelta(minutes, unit="min")
    model, expected = fitted(X, given(y)), fitted(X, minutes)
    np.testing.assert_allclose(model.predict(X), expected.predict(X))
    assert model.score(X, given(y)) == pytest.approx(expected.score(X, minutes))
    assert model.has_seen(X, given(y)).all()
    late = pd.Series(y).mask(np.arange(60) < 5)
    for each, target in (model, late), (expected, late.dt.total_seconds() / 60):
        each.update(X + 1, target, time=np.arange(60))
    pd.testing.assert_frame_equal(model.predict_reliability(X), expected.predict_reliability(X))


def test_slices_and_copies_of_a_files_table_remember_how_it_was_written(tmp_path):
    written = pd.DataFrame(
        {"day": DAYS.strftime("%d.%m.%Y"), "way": ["1,5 km", "2 km", "3 km"] * 20, "y": 1}
    )
    X = load_dataset(saved(tmp_path, written), "y").X
    for table in X[::2], X.assign(more=1), pd.concat([X, X]), pickle.loads(pickle.dumps(X)):
        schema = Schema.from_table(table)
        assert (schema.column("day").date_order, schema.column("way").unit) == ("dmy", "km")
    assert Schema.from_table(X.assign(way="far")).kinds["way"] == "category"


def test_reasons_speak_of_the_local_time():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=350), "other": 1.0})
    y = np.random.default_rng(0).normal(size=350) * (1 + 20 * (X.day.dt.day_of_week == 5))
    model = ReliabilityRegressor("lr", "rt", cv=2, random_state=0).fit(X, y)
    bare, offset = (
        model.predict_reliability(X[:1].assign(day=day), reasons=2)
        for day in ("2024-06-08", "2024-06-08T00:00+09:00")
    )
    assert bare.reasons[0].startswith("day = 2024-06-08 (+")
    pd.testing.assert_frame_equal(offset, bare)


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%Y%m%d", "%d.%m.%Y 00:00 - %d.%m.%Y 23:00"])
def test_a_timeline_is_updated_on_times_as_its_file_had_them(form, tmp_path):
    days = pd.date_range("2023-01-01", periods=92)
    log = pd.DataFrame({"day": days.strftime(form), "f": 50.0})
    y = 50 + np.random.default_rng(0).normal(size=92)
    data = load_dataset(saved(tmp_path, log.assign(y=y)[:90]), "y")
    answers = []
    for table in log, log.assign(day=days):
        model = ReliabilityRegressor(
            LoggedPredictions("f"), timeline=Timeline("day"), random_state=0
        )
        model.fit(data.X, data.y).update(table[90:91], y[90:91] + 5)  # the 1st of April
        answers.append(model.predict_reliability(table[91:]))
    pd.testing.assert_frame_equal(*answers)
