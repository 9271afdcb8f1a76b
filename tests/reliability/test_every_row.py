"""A table with more rows than `auto` samples. The sample is made small, to keep this quick."""

import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import correlation
from ipr_mlflow.reliability.auto import Auto
from ipr_mlflow.reliability.auto.every_row import EveryRow
from tests.samples import assert_same, coverage

NOISE = np.exp(np.random.default_rng(0).normal(0, 0.6, 200))


def shops(n_rows, seed):
    random = np.random.default_rng(seed + 1)
    shop = random.integers(0, 200, n_rows)
    X = pd.DataFrame(random.uniform(size=(n_rows, 3)), columns=[*"abc"])
    std = NOISE[shop] * np.where((X.a > 0.5) ^ (X.b > 0.3), 2, 1)
    return X.assign(shop=[f"s{k}" for k in shop]), X.c + random.normal(0, std), std


@pytest.mark.parametrize("timed", [False, True])
def test_each_labels_noise_is_learned_from_rows_beyond_the_sample(timed, monkeypatch, tmp_path):
    monkeypatch.setattr(Auto, "max_rows", 1500)
    monkeypatch.setattr("ipr_mlflow.learners.base_learners.MAX_ROWS", 1500)
    model = ReliabilityRegressor("lr", cv=2, confidence_level=0.9, random_state=0)
    model.fit(*shops(20_000, 0)[:2], time=np.arange(20_000) // 50 if timed else None)
    X, y, std = shops(4000, 1)
    outputs = model.predict_reliability(X)
    assert correlation(outputs.expected_error, std) > 0.93
    assert coverage(outputs, y) == pytest.approx(0.9, abs=0.03)
    if not timed:
        ipr_mlflow.save_model(model, tmp_path / "model")
        alone = ipr_mlflow.load_model(tmp_path / "model").predict_reliability(X[7:8])
        assert_same(alone, outputs[7:8], 1e-7)


def test_a_row_learns_nothing_from_its_own_group():
    X, y, _ = shops(8000, 0)
    noise = NOISE[X.shop.str[1:].astype(int)]
    found = {}
    for grouped in (False, True):
        rows = Reader(X, keep_table=False).rows(
            Labelled.checked(X, y, groups=X.shop if grouped else None)
        )
        rows = rows.but(features=rows.features[:, :3], prediction=X.c.to_numpy())
        found[grouped] = correlation(np.log(EveryRow().fit(rows, 0).size), np.log(noise))
    assert found[False] > 0.7
    assert found[True] < 0.2  # about three standard errors, for 200 shops


def test_it_learns_a_bias_that_the_outcome_model_left():
    X, y, _ = shops(8000, 0)
    rows, bias = Reader(X, keep_table=False).rows(Labelled.checked(X, y)), np.where(X.a > 0.7, 3, 0)
    found = EveryRow().fit(rows.but(prediction=X.c.to_numpy() - bias), 0).bias
    assert np.abs(found - bias).mean() < 0.3
