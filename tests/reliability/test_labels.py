"""Labels and words carry their signal, and never a row's own target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import correlation
from ipr_mlflow.learners.effects import Effects
from tests.samples import assert_same, coverage

EFFECTS = np.random.default_rng(0).normal(0, 5, 200)
pytestmark = pytest.mark.filterwarnings("ignore:reliability='auto' found")


def stores(n_rows, seed):
    random = np.random.default_rng(seed + 1)
    store = random.integers(0, 200, n_rows)
    X = pd.DataFrame({"x": random.uniform(size=n_rows), "store": [f"s{k}" for k in store]})
    return X, 10 * X.x + EFFECTS[store] + random.normal(size=n_rows)


def products(n_rows, seed):
    """No name occurs twice, so only its words can tell."""
    random = np.random.default_rng(seed + 1)
    brand, trim = random.integers(0, 20, (2, n_rows))
    names = [f"Make{brand[k]} trim{trim[k]} n{seed}x{k}" for k in range(n_rows)]
    y = EFFECTS[brand] + EFFECTS[20 + trim] + random.normal(size=n_rows)
    return pd.DataFrame({"name": names}), y


@pytest.mark.parametrize("table", [stores, products])
@pytest.mark.parametrize("outcome", ["lr", "rf"])
def test_a_named_outcome_learns_from_them(table, outcome):
    model = ReliabilityRegressor(outcome, "constant", cv=2, random_state=0).fit(*table(2000, 0))
    X, y = table(1000, 1)
    assert np.abs(model.predict(X) - y).mean() < 1.5  # the noise gives 0.8, blindness 4


@pytest.mark.parametrize("reliability", ["auto", "lr"])
def test_stage_2_learns_from_them_beside_a_model_that_ignores_them(reliability):
    blind = make_pipeline(FunctionTransformer(lambda X: X[["x"]]), LinearRegression())
    frozen = FrozenEstimator(blind.fit(*stores(500, 2)))
    model = ReliabilityRegressor(frozen, reliability, cv=3, random_state=0).fit(*stores(2000, 0))
    X, y = stores(1000, 1)
    outputs = model.predict_reliability(X)
    assert correlation(outputs.expected_error, np.abs(y - outputs.prediction)) > 0.85


def test_no_feature_depends_on_the_target_of_the_row_or_of_its_unit():
    (X, y), group = stores(600, 0), np.arange(600) // 4
    X["name"] = products(600, 0)[0].name
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y, groups=group))
    before, after = (Effects.learn(rows, rows.target + k * (group == 7))[1] for k in (0, 100))
    np.testing.assert_array_equal(before[group == 7], after[group == 7])
    assert (before != after).any(axis=1).mean() > 0.7


@pytest.mark.parametrize("copies", [1, 3])
def test_unique_ids_and_repeated_rows_teach_nothing(copies):
    def noise(n_rows, seed):
        X = pd.DataFrame({"id": [f"order {seed}n{k}" for k in range(n_rows)]})
        return X, pd.Series(np.random.default_rng(seed).normal(size=n_rows))

    (X, y), (X_new, y_new) = noise(400, 0), noise(2000, 1)
    model = ReliabilityRegressor("lr", confidence_level=0.9, cv=3, random_state=0)
    model.fit(pd.concat([X] * copies), pd.concat([y] * copies))
    outputs = model.predict_reliability(X_new)
    assert coverage(outputs, y_new) == pytest.approx(0.9, abs=0.04)
    assert outputs.expected_error.mean() == pytest.approx(0.8, rel=0.12)


def test_they_are_saved_and_a_row_alone_gets_the_same_answer(tmp_path):
    X, y = products(300, 0)
    model = ReliabilityRegressor("lr", cv=2, random_state=0).fit(X, y)
    ipr_mlflow.save_model(model, tmp_path / "model")
    X_new = pd.concat([products(5, 1)[0], pd.DataFrame({"name": [None, "?"]}, index=[5, 6])])
    alone = map(
        ipr_mlflow.load_model(tmp_path / "model").predict_reliability, [X_new[:1], X_new[6:]]
    )
    assert_same(pd.concat(alone), model.predict_reliability(X_new).iloc[[0, 6]], 1e-7)


def test_many_text_columns_share_the_indicators(monkeypatch):
    monkeypatch.setattr("ipr_mlflow.columns.features.INDICATOR_CELLS", 0)  # as in a long table
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 25, (500, 40))).map("c{}".format)
    rows, _ = Reader(X, keep_table=False).read(X)
    assert rows.features.shape[1] <= 128 + 40
    assert rows.labels.shape == X.shape
    assert Reader(X, keep_table=False, plain=True).read(X)[0].features.shape[1] == 40 * 25
