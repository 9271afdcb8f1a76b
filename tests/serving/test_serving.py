"""A real `mlflow models serve`, on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import requests

from ipr_mlflow import ReliabilityRegressor, save_model
from tests.samples import RETYPINGS, assert_same, flats, records, served

X_NEW, _ = flats(40, seed=1)
GOOD = records(X_NEW.head(1))[0]
BAD = {
    "missing column(s) ['area']": {
        "dataframe_records": [{k: v for k, v in GOOD.items() if k != "area"}]
    },
    "must hold finite numbers": {"dataframe_records": [GOOD | {"area": float("inf")}]},
    "must hold numbers": {"dataframe_records": [GOOD | {"area": "large"}]},
    "single values": {"dataframe_records": [GOOD | {"zone": ["a"]}]},
    "write 0.95": {"dataframe_records": [GOOD], "params": {"confidence_level": 95}},
    "calibration rows": {"dataframe_records": [GOOD], "params": {"confidence_level": 0.99999}},
    "tolerance must be": {"dataframe_records": [GOOD], "params": {"tolerance": -1}},
}


@pytest.fixture(scope="module")
def model():
    return ReliabilityRegressor(cv=3, random_state=0).fit(*flats())


@pytest.fixture(scope="module")
def post(model, tmp_path_factory):
    save_model(model, folder := tmp_path_factory.mktemp("served") / "model")
    with served(folder, cwd=folder.parent) as address:

        def post(body):
            kind = "text/csv" if isinstance(body, str) else "application/json"
            text = body if isinstance(body, str) else json.dumps(body)
            return requests.post(f"{address}/invocations", text, headers={"Content-Type": kind})

        yield post


def table_of(reply):
    assert reply.status_code == 200, reply.text
    return pd.DataFrame(reply.json(parse_constant=pytest.fail)["predictions"])


def test_every_request_format_gives_the_numbers_of_python(model, post):
    assert X_NEW.isna().any(axis=None)
    for X in [X_NEW, X_NEW.head(1), X_NEW[X_NEW.floor.isna()].head(1)]:
        split = json.loads(X.to_json(orient="split", date_format="iso"))
        for body in [{"dataframe_records": records(X)}, {"dataframe_split": split}, X.to_csv()]:
            assert_same(table_of(post(body)), model.predict_reliability(X))


def test_retyped_rows_give_the_same_numbers(model, post):
    for retype in RETYPINGS.values():
        for body in [
            {"dataframe_records": records(retype(X_NEW))},
            retype(X_NEW).to_csv(index=False),
        ]:
            assert_same(table_of(post(body)), model.predict_reliability(X_NEW))


def test_params_fractions_and_zero_rows(model, post):
    params, X = {"confidence_level": 0.8, "tolerance": 12}, X_NEW.assign(rooms=1.7)
    reply = post({"dataframe_records": records(X), "params": params})
    assert_same(table_of(reply), model.predict_reliability(X, **params))
    assert table_of(post({"dataframe_split": {"columns": list(X), "data": []}})).empty


@pytest.mark.parametrize("n_requests", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_eight_clients_at_once_get_only_right_answers_and_400s(model, post, n_requests):
    levels = [0.5, 0.9]
    expected = model.predict_levels(X_NEW, levels)

    def check(number):
        random = np.random.default_rng(number)
        if number % 3 == 0:
            cause = list(BAD)[number % len(BAD)]
            reply = post(BAD[cause])
            assert reply.status_code == 400
            assert cause in reply.json()["message"]
            assert "Traceback" not in reply.text
            return
        rows, choice = random.integers(len(X_NEW), size=random.integers(1, 5)), number % 2
        body = {"dataframe_records": records(X_NEW.iloc[rows])}
        reply = post(body | {"params": {"confidence_level": levels[choice]}})
        assert_same(table_of(reply), expected[choice].iloc[rows])

    with ThreadPoolExecutor(8) as clients:
        assert len(list(clients.map(check, range(n_requests)))) == n_requests
