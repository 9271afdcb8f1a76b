"""A saved model is data, and a user's own estimator the one exception."""

import io
import json
import re
import zipfile
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler

from ipr_mlflow import InputError, ReliabilityRegressor, storage
from ipr_mlflow.core.parts import PARTS
from ipr_mlflow.storage import manifest
from ipr_mlflow.storage.files import checksum
from tests.samples import ROOT, assert_same, flats, line


def written(model, folder, allow_pickle=False):
    for name, content in (files := storage.to_files(model, allow_pickle=allow_pickle)).items():
        (folder / name).write_bytes(content)
    return storage.flavor_entry(files)


def quick(outcome="lr"):
    return ReliabilityRegressor(outcome, "constant", cv=2, random_state=0)


def test_a_model_is_json_plain_arrays_and_xgboosts_files(tmp_path):
    X, y = flats(200)
    model = ReliabilityRegressor("xgb", outcome_params={"n_estimators": 5}, cv=2).fit(X, y)
    entry = written(model, tmp_path)
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".npz", ".ubj"}
    described = json.loads((tmp_path / "manifest.json").read_text(), parse_constant=pytest.fail)
    assert described["versions"]["scikit-learn"] == sklearn.__version__
    assert not re.search("ipr_mlflow|sklearn", json.dumps(described))
    loaded = storage.read_model(tmp_path, entry)
    assert_same(loaded.predict_reliability(X), model.predict_reliability(X), rtol=0)


def test_settings_come_back_in_their_own_types(tmp_path):
    values = [(0, None), {1: "a"}, float("-inf"), date(2024, 1, 2), Decimal("1.10")]
    values += [pd.Timestamp(5, tz="UTC"), pd.Interval(0, 1), pd.Period("2024-02"), pd.Timedelta(5)]
    settings = {"cv": RepeatedKFold(n_splits=3), "random_state": np.random.RandomState(3)}
    model = ReliabilityRegressor("xgb", outcome_params={"all": values}, **settings)
    loaded = storage.read_model(tmp_path, written(model, tmp_path))
    assert repr(loaded.outcome_params) == repr({"all": values})
    assert repr(loaded.cv) == repr(model.cv)
    assert loaded.random_state.rand() == model.random_state.rand()
    assert not list(tmp_path.glob("own.*"))


def test_an_algorithm_of_a_later_release_is_named(tmp_path, monkeypatch):
    entry = written(quick().fit(*line()), tmp_path)
    monkeypatch.delitem(PARTS, "constant")
    with pytest.raises(InputError, match=r"'constant'.*Upgrade"):
        storage.read_model(tmp_path, entry)


def test_the_manual_lists_every_part():
    pytest.importorskip("torch")
    [manifest.part_named(name) for name in manifest.HOMES]
    tables = (ROOT / "docs/format.md").read_text(encoding="utf-8").partition("## Parts")[2]
    cells = " ".join(re.findall(r"^\| (.*?) \|", tables.partition("\n## ")[0], re.M))
    assert set(re.findall(r"`(\w+)`", cells)) == set(PARTS)


def ordinary_estimators():
    def on(columns, *steps):
        return make_pipeline(make_column_transformer((StandardScaler(), columns)), *steps)

    with sklearn.config_context(enable_metadata_routing=True):
        requesting = Ridge().set_fit_request(sample_weight=True)
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=2, scoring="neg_mean_absolute_error")
    return {
        "an Index of columns": on(pd.Index(["area"]), Ridge()),
        "a column selector": on(make_column_selector(dtype_include=np.number), Ridge()),
        "a search": on(["area"], search),
        "a request for weights": on(["area"], requesting),
        "splines": on(["area"], SplineTransformer(), SelectKBest(f_regression, k=2), Ridge()),
        "boosting with a category": HistGradientBoostingRegressor(max_iter=3),
    }


@pytest.mark.parametrize("name", ordinary_estimators())
def test_ordinary_scikit_learn_needs_no_pickle(name, tmp_path):
    X, y = flats(100)
    model = quick(ordinary_estimators()[name]).fit(X := X[["area", "heating"]], y)
    loaded = storage.read_model(tmp_path, written(model, tmp_path))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_pickle_is_an_explicit_choice(tmp_path, monkeypatch):
    X, y = line()
    model = quick(make_pipeline(FunctionTransformer(lambda X: X**2), Ridge())).fit(X, y)
    with pytest.raises(InputError, match="allow_pickle=True"):
        written(model, tmp_path)
    entry = written(model, tmp_path, allow_pickle=True)
    np.testing.assert_array_equal(storage.read_model(tmp_path, entry).predict(X), model.predict(X))
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    with pytest.raises(InputError, match="is a pickle"):
        storage.read_model(tmp_path, entry)


def test_without_code_execution_only_models_that_are_data_open(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "false")
    assert storage.read_model(tmp_path, written(quick().fit(*line()), tmp_path)).outcome == "lr"
    with pytest.raises(InputError, match="MLFLOW_ALLOW_MODEL_CODE_EXECUTION forbids"):
        storage.read_model(tmp_path, written(quick(Ridge()).fit(*line()), tmp_path))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("Gone", rf"scikit-learn 0\.1 \(here: {sklearn.__version__}\).*requirements\.txt"),
        ("ridge_regression", "untrusted types"),
    ],
)
def test_an_estimator_that_does_not_load_gives_the_cause(kind, message, tmp_path):
    entry = written(quick(Ridge()).fit(*line()), tmp_path)
    with (
        zipfile.ZipFile(tmp_path / "own.skops") as old,
        zipfile.ZipFile(new := io.BytesIO(), "w") as z,
    ):
        for name in old.namelist():
            z.writestr(name, old.read(name).replace(b'"Ridge"', f'"{kind}"'.encode()))
    (tmp_path / "own.skops").write_bytes(new.getvalue())
    described = json.loads((tmp_path / "manifest.json").read_text())
    described["versions"]["scikit-learn"] = "0.1"
    described["files"]["own.skops"] = checksum(new.getvalue())
    (tmp_path / "manifest.json").write_bytes(text := json.dumps(described).encode())
    with pytest.raises(InputError, match=message):
        storage.read_model(tmp_path, entry | {"sha256": checksum(text)})
