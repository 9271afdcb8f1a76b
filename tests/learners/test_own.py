"""A user's own estimator gets exactly what it was trained on."""

import json
import zlib
from datetime import date
from decimal import Decimal

import mlflow
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from mlflow.pyfunc.scoring_server import invocations
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from ipr_mlflow import InputError, ReliabilityRegressor, load_model, save_model
from ipr_mlflow.data import read_batches
from tests.samples import line

DAYS = pd.date_range("2024-01-01", periods=3)
COLUMNS = {
    "float32": pd.Series([0.5, np.nan, 2.25], dtype="float32"),
    "int8": pd.Series([1, 2, 3], dtype="int8"),
    "Int64": pd.Series([1, None, 3], dtype="Int64"),
    "object integers": pd.Series([1, None, 3], dtype=object),
    "decimals": pd.Series([Decimal("1.5"), None, Decimal("2.25")]),
    "bool": pd.Series([True, False, True]),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "object flags": pd.Series([True, np.nan, False], dtype=object),
    "text": pd.Series(["a", np.nan, "007"]),
    "text with None": pd.Series(["a", None, "b"], dtype=object),
    "text with NaN": pd.Series(["a", np.nan, "b"], dtype=object),
    "text with NA": pd.Series(["a", pd.NA, "b"], dtype=object),
    "string": pd.Series(["a", None, "b"], dtype="string"),
    "amounts": pd.Series(["1 kg", "2 kg", "3 kg"]),
    "mixed": pd.Series(["a", 7, None], dtype=object),
    "times": pd.Series([DAYS[0], pd.NaT, DAYS[2]]),
    "zoned times": pd.Series(DAYS.tz_localize("Asia/Tokyo")),
    "dates": pd.Series([date(2024, 1, 1), None, date(2024, 2, 1)]),
    "ordered": pd.Series(pd.Categorical(["s", "l", None], ["s", "m", "l"], ordered=True)),
    "integer categories": pd.Series(pd.Categorical([10, None, 2])),
    "float categories": pd.Series(pd.Categorical([0.5, 1.0, 2.5])),
    "flag categories": pd.Series(pd.Categorical([True, False, None])),
    "time categories": pd.Series(pd.Categorical(DAYS)),
    "date categories": pd.Series(pd.Categorical(DAYS.date)),
    "interval categories": pd.cut(pd.Series([1, 5, 9]), [0, 4, 8]),
}


class Fussy(RegressorMixin, BaseEstimator):
    """Its prediction changes with any change to a cell's value or type, or to a column's."""

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        types = repr([(str(dtype), list(getattr(dtype, "categories", []))) for dtype in X.dtypes])
        rows = zip(*(X[name].tolist() for name in X), strict=True)
        return np.array([zlib.crc32(f"{types}{row!r}".encode()) for row in rows], float)


def frozen(estimator, X, y):
    return ReliabilityRegressor(FrozenEstimator(estimator), "constant", cv=2).fit(X, y)


def table_of(names, n_rows=60):
    X = pd.DataFrame({name: COLUMNS[name] for name in names}).iloc[np.arange(n_rows) % 3]
    return X.reset_index(drop=True), np.arange(float(n_rows))


def as_records(X):
    def spell(cell):
        return cell.isoformat() if hasattr(cell, "isoformat") else str(cell)

    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    return json.dumps({"dataframe_records": rows}, default=spell)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5, unique=True),
    st.lists(st.integers(0, 2), min_size=1, max_size=4),
)
def test_the_prediction_is_the_models_own_for_any_columns_and_batch(names, rows):
    X, y = table_of(names)
    own, batch = Fussy().fit(X, y), X.iloc[rows]
    np.testing.assert_array_equal(frozen(own, X, y).predict(batch), own.predict(batch))


def test_it_stays_so_when_saved_and_asked_from_a_file_or_in_a_request(tmp_path):
    X, y = table_of(COLUMNS)
    own = Fussy().fit(X, y)
    save_model(frozen(own, X, y), tmp_path / "model", allow_pickle=True)
    model, served = (
        load_model(tmp_path / "model"),
        mlflow.pyfunc.load_model(str(tmp_path / "model")),
    )
    for batch in (X.head(3), X[1:2]):
        batch.to_csv(file := tmp_path / "rows.csv", index=False)
        [(_, from_file)] = read_batches(str(file), model.schema_.kinds)
        np.testing.assert_array_equal(model.predict(from_file), own.predict(batch))
        for body, kind in [(as_records(batch), "application/json"), (file.read_text(), "text/csv")]:
            reply = invocations(body, kind, served, served.metadata.get_input_schema())
            answers = pd.DataFrame(json.loads(reply.response)["predictions"])
            np.testing.assert_array_equal(answers.prediction, own.predict(batch))


def zones(seed=0):
    X, y = line(200, seed)
    X["zone"] = pd.cut(X.c, 3, labels=["east", "north", "south"]).cat.as_unordered()
    return X[["a", "zone"]], y + 6 * (X.zone == "south")


def booster(library):
    if library == "lightgbm":
        return pytest.importorskip(library).LGBMRegressor(n_estimators=10, verbose=-1)
    if library == "catboost":
        quiet = {"verbose": 0, "allow_writing_files": False}
        return pytest.importorskip(library).CatBoostRegressor(10, cat_features=["zone"], **quiet)
    plain = xgboost.XGBRegressor(n_estimators=10, enable_categorical=True)
    return plain if library == "xgboost" else make_pipeline(FunctionTransformer(), plain)


@pytest.mark.parametrize("library", ["xgboost", "xgboost in a pipeline", "lightgbm", "catboost"])
def test_a_booster_is_fitted_with_categories_and_takes_all_unseen_labels_alike(library):
    X, y = zones()
    model = ReliabilityRegressor(booster(library), "constant", cv=2).fit(X, y)
    labels = ["south", "centre", "port", "west"]
    south, *unseen = model.predict(X.head(4).assign(a=0.5, zone=labels))
    assert len(set(unseen)) == 1
    np.testing.assert_array_equal(model.predict(X), booster(library).fit(X, y).predict(X))
    assert south == model.predict(X.head(1).assign(a=0.5, zone="south"))


def test_a_pipeline_for_polars_gets_polars_in_its_own_types():
    polars = pytest.importorskip("polars")
    X, y = zones()
    X = polars.from_pandas(X).with_columns(n=polars.Series([1, None] * 100, dtype=polars.Int16))

    def product(rows):
        assert rows.schema == X.schema
        return rows.select(polars.col("a") * polars.col("n").fill_null(2))

    own = make_pipeline(FunctionTransformer(product), Ridge())
    model = ReliabilityRegressor(own, "constant", cv=2).fit(X, y)
    for rows in (X, X.to_pandas().astype({"zone": str})):
        np.testing.assert_array_equal(model.predict(rows), own.fit(X, y).predict(X))


def test_a_pipeline_for_text_gets_a_series():
    texts, y = pd.Series(["good old", "bad new", "good new"] * 20, name="note"), np.arange(60) % 3
    own = make_pipeline(TfidfVectorizer(), Ridge())
    model = ReliabilityRegressor(own, "constant", cv=2).fit(texts, y)
    for rows in (texts, texts.to_frame()):
        np.testing.assert_array_equal(model.predict(rows), own.fit(texts, y).predict(texts))


def test_weights_get_through_searches_and_wrappers():
    X, y = line(100)
    weight, steps = 0.2 + X.a**3, make_pipeline(StandardScaler(), Ridge(0))
    expected = Ridge(0).fit(X, y, weight).predict(X)
    for own in (
        GridSearchCV(steps, {"ridge__alpha": [0]}, cv=2),
        TransformedTargetRegressor(steps),
    ):
        model = ReliabilityRegressor(own, "constant", cv=2).fit(X, y, sample_weight=weight)
        np.testing.assert_allclose(model.predict(X), expected)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = ReliabilityRegressor(steps, "constant", cv=2)
        for step in steps:
            step.set_fit_request(sample_weight=False)
        with pytest.raises(InputError, match="set_fit_request"):
            routed.fit(X, y, sample_weight=weight)
        steps[1].set_fit_request(sample_weight=True)
        np.testing.assert_allclose(routed.fit(X, y, sample_weight=weight).predict(X), expected)


def test_groups_reach_a_searchs_splitter():
    class Watched(GroupKFold):
        def split(self, X, y=None, groups=None):
            assert pd.Series(groups).groupby(X.group.to_numpy()).nunique().eq(1).all()
            return super().split(X, y, groups)

    X, y = line(200)
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=Watched(2))
    X["group"] = np.arange(200) // 4
    model = ReliabilityRegressor(search, "constant", cv=2).fit(X, y, groups=X.group)
    assert model.score(X, y) > 0.5


def test_rows_that_the_estimator_refuses_are_the_users_mistake():
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["zone"])), Ridge())
    X, y = zones()
    with pytest.raises(InputError, match="unknown categories"):
        ReliabilityRegressor(own, "constant", cv=2).fit(X, y).predict(X.assign(zone="west"))
