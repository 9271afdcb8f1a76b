import os
import subprocess
import sys
from importlib.metadata import version

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from ipr_mlflow import ReliabilityRegressor, load_model, log_model, save_model
from ipr_mlflow.learners import LEARNERS, NETWORKS
from ipr_mlflow.tracking.requirements import requirements
from tests.samples import OUTPUTS, RETYPINGS, assert_same, flats, line, without

X_NEW, _ = flats(30, seed=1)


@pytest.fixture(scope="module")
def model():
    return ReliabilityRegressor(cv=3, confidence_level=0.9, random_state=0).fit(*flats())


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    save_model(model, path := tmp_path_factory.mktemp("saved") / "model")
    return path


@pytest.fixture(scope="module")
def pyfunc(folder):
    return mlflow.pyfunc.load_model(str(folder))


def quick(outcome="lr"):
    return ReliabilityRegressor(outcome, "constant", cv=2, random_state=0)


def test_a_logged_model_is_registered_and_loads_both_ways(model, store):
    info = log_model(model, name="model", registered_model_name="flats")
    assert set(info.flavors) == {"ipr", "python_function"}
    expected = model.predict_reliability(X_NEW)
    assert_same(load_model("models:/flats/1").predict_reliability(X_NEW), expected)
    assert_same(mlflow.pyfunc.load_model(info.model_uri).predict(X_NEW), expected)


@pytest.mark.parametrize("retype", RETYPINGS.values(), ids=RETYPINGS)
def test_pyfunc_takes_any_reasonable_retyping(model, pyfunc, retype):
    assert_same(pyfunc.predict(retype(X_NEW)), model.predict_reliability(X_NEW))


def test_pyfunc_takes_params_its_own_example_and_zero_rows(model, pyfunc):
    params = {"confidence_level": 0.5, "tolerance": 10}
    assert_same(pyfunc.predict(X_NEW, params), model.predict_reliability(X_NEW, **params))
    assert pyfunc.metadata.get_output_schema().input_names() == OUTPUTS
    assert list(pyfunc.predict(pyfunc.input_example)) == OUTPUTS
    assert pyfunc.predict(X_NEW.head(0)).shape == (0, len(OUTPUTS))
    with pytest.raises(MlflowException, match=r"write 0\.95"):
        pyfunc.predict(X_NEW, {"confidence_level": 95})


@pytest.mark.parametrize("retype", [np.asarray, lambda X: X.set_axis([5, 3, 4], axis=1)])
def test_pyfunc_takes_the_array_or_numbered_columns_that_it_was_trained_on(retype, tmp_path):
    X, y = line()
    model = quick().fit(retype(X), y)
    save_model(model, tmp_path / "model")
    outputs = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(retype(X))
    assert_same(outputs, model.predict_reliability(retype(X)))


@pytest.mark.parametrize("name", [*LEARNERS, *NETWORKS])
def test_every_named_outcome_is_stored_without_pickle(name, tmp_path):
    if name in NETWORKS:
        pytest.importorskip("torch")
    X, y = line(80)
    save_model(model := quick(name).fit(X, y), tmp_path / "model")
    outputs = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(X)
    assert_same(outputs, model.predict_reliability(X))
    needs = (tmp_path / "model/requirements.txt").read_text()
    assert ("noise_std" in outputs) == ("torch==" in needs) == (name in NETWORKS)
    assert "+" not in needs
    metadata = Model.load(str(tmp_path / "model")).metadata
    assert metadata["keeps_training_rows"] == (name in ("knn", "svr"))


def test_a_scikit_learn_pipeline_needs_no_pickle(tmp_path):
    encode = make_column_transformer((OneHotEncoder(), ["heating"]), ("passthrough", ["area"]))
    model = quick(make_pipeline(encode, HistGradientBoostingRegressor(max_iter=5))).fit(*flats())
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model").predict(X_NEW), model.predict(X_NEW)
    )


def test_pickle_is_an_explicit_choice(tmp_path, monkeypatch):
    X, y = line()
    model = quick(make_pipeline(FunctionTransformer(lambda X: X**2), LinearRegression())).fit(X, y)
    with pytest.raises(ValueError, match="allow_pickle=True"):
        save_model(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    save_model(model, tmp_path / "model", allow_pickle=True)
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict(X), model.predict(X))
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    with pytest.raises(ValueError, match="is a pickle"):
        load_model(tmp_path / "model")


def test_the_model_runs_on_its_own_code_and_imports_only_what_it_requires(folder, tmp_path):
    script = f"""{without("chardet", "duckdb", "openpyxl", "optuna", "torch", "tqdm")}
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
import mlflow
model = mlflow.pyfunc.load_model({str(folder)!r})
print(len(model.predict(model.input_example)), sys.modules["ipr_mlflow"].__file__)
"""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    out = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert out.decode().split() == ["1", str(folder / "code/ipr_mlflow/__init__.py")]
    lines = (folder / "requirements.txt").read_text().split()
    assert f"scikit-learn=={version('scikit-learn')}" in lines
    assert all("==" in entry and "ipr" not in entry for entry in lines)


def test_merged_requirements_keep_the_versions_in_use(model):
    with pytest.warns(UserWarning, match="in place of numpy==1.0"):
        lines = requirements(model, ["numpy==1.0", "Pandas", "lightgbm==4.1"])
    assert [entry for entry in lines if entry not in requirements(model, [])] == ["lightgbm==4.1"]


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.skops", lambda content: content[:-100], "truncated"),
        (
            "MLmodel",
            lambda text: text.replace(b"format_version: 1", b"format_version: 9"),
            "Upgrade",
        ),
        ("MLmodel", lambda text: text[: text.index(b"sha256")], "MLmodel file is damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_with_the_reason(file, damage, message, tmp_path):
    save_model(quick().fit(*line()), tmp_path / "model")
    (path := tmp_path / "model" / file).write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path / "model")


def test_saving_refuses_an_unfitted_model_and_a_folder_in_use(model, folder, tmp_path):
    with pytest.raises(NotFittedError):
        save_model(quick(), tmp_path / "model")
    with pytest.raises(FileExistsError):
        save_model(model, folder)


def test_a_model_too_small_for_its_level_is_saved_and_answers_lower_ones(tmp_path):
    X, y = line(20)
    save_model(quick().fit(X, y), tmp_path / "model")
    loaded = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    assert isinstance(loaded.predict(X, {"confidence_level": 0.8}), pd.DataFrame)
