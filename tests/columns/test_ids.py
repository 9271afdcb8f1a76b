"""A column that only counts or names the rows is no input. One that tells something stays."""

import uuid

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.learners import LoggedPredictions

N = 300
random = np.random.default_rng(0)
X = pd.DataFrame({"a": random.normal(size=N), "b": random.normal(size=N)})
NOISE = random.normal(size=N)
Y = 100 * X.a + NOISE
COUNT, SHUFFLED = np.arange(N), random.permutation(N)
SPARSE = random.choice(10**6, N, replace=False)
IDS = {
    "Unnamed: 0": COUNT,
    "n": SHUFFLED + 1,
    "instant": 2 * COUNT + 5_000.0,
    "customerId": SPARSE,
    "order_number": SPARSE,
    "account": SPARSE + 10**8,
    "invoice": [f"INV-2024-{k:04}" for k in COUNT],
    "token": [str(uuid.UUID(bytes=random.bytes(16))) for _ in COUNT],
    "email": [f"person{k}@example.org" for k in SPARSE],
    "twice_entered": np.append(COUNT[:-3], COUNT[:3]),
}


def ids(table, y=Y, **per_row):
    labelled = Labelled.checked(table, y, **per_row)
    return Reader(table, keep_table=False, labelled=labelled).schema.ids


def fitted(table, y=Y, outcome="lr"):
    return ReliabilityRegressor(outcome, "constant", cv=2, random_state=0).fit(table, y)


@pytest.mark.parametrize("name", IDS)
def test_ids_are_found(name):
    assert ids(X.assign(**{name: IDS[name]})) == [name]


@pytest.mark.parametrize(
    ("name", "values", "effect"),
    [
        ("paid", SPARSE, 0),
        ("day", COUNT, 0),
        ("weekNo", COUNT, 0),
        ("size", SHUFFLED, 0.01 * SHUFFLED),  # a hundredth of what `a` does
        ("atomic_number", COUNT, 3 * np.sin(COUNT / 50)),
        ("distance", SHUFFLED, NOISE * SHUFFLED / 10),
        ("review", [f"{('good', 'bad')[k % 2]} stay {k}" for k in COUNT], 0),
        ("store_id", COUNT // 3, 0),
    ],
)
def test_a_column_that_may_tell_something_stays(name, values, effect):
    assert ids(X.assign(**{name: values}), Y + effect) == []


def test_a_counter_stays_as_the_time_unless_a_date_tells_the_same():
    table = X.assign(n=COUNT)
    assert ids(table, time=COUNT) == []
    assert ids(table.assign(on=pd.date_range("2024-01-01", periods=N)), Y + COUNT) == ["n"]


def test_the_only_column_stays():
    assert ids(pd.DataFrame({"id": COUNT})) == []


@pytest.mark.parametrize("name", ["Unnamed: 0", "n", "day", "token"])
@pytest.mark.parametrize("source", [COUNT % 50, COUNT // 6])
def test_copies_stay_together_behind_any_counter(name, source):
    table = X.iloc[source].assign(**{name: IDS.get(name, COUNT)})
    labelled = Labelled.checked(table, Y[source])
    blocks = Reader(table, keep_table=False).rows(labelled).blocks
    assert (pd.factorize(blocks)[0] == source).all()
    assert ids(table, Y[source]) == ([] if name == "day" else [name])


@pytest.mark.parametrize("outcome", ["lr", LoggedPredictions("a")])
def test_an_id_changes_no_answer_and_need_not_be_sent(outcome, tmp_path):
    table = X.assign(row=COUNT, token=IDS["token"])
    model, expected = fitted(table, outcome=outcome), fitted(X, outcome=outcome)
    ipr_mlflow.save_model(model, tmp_path / "model")
    served = mlflow.pyfunc.load_model(tmp_path / "model")
    for request in X, table.assign(row=COUNT + N):
        pd.testing.assert_frame_equal(served.predict(request), expected.predict_reliability(X))
        assert model.has_seen(request, Y).all()


def test_an_array_may_come_with_or_without_its_counter():
    array = np.column_stack([COUNT, X])
    model = fitted(array)
    for request in array, array[:, 1:]:
        np.testing.assert_array_equal(model.predict(request), fitted(X).predict(X))


def test_a_users_estimator_still_gets_the_id_but_it_hides_no_row():
    own = make_pipeline(
        make_column_transformer(("drop", ["id"]), remainder="passthrough"), LinearRegression()
    )
    model = fitted(X.assign(id=COUNT), outcome=own)
    assert model.has_seen(X.assign(id=COUNT + N), Y).all()


def test_a_serial_that_runs_with_the_date_stays_only_if_it_tells_far_more():
    reading = 2_000_000 + np.random.default_rng(0).gamma(0.5, 4000, N + 1).cumsum().round()
    dated = X.assign(date=pd.date_range("2022-01-01", periods=N), previous=reading[:-1])
    assert ids(dated, reading[1:]) == []
    assert ids(dated, Y + COUNT) == ["previous"]
