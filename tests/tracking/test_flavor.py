import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from packaging.requirements import Requirement
from sklearn.exceptions import NotFittedError

from ipr_mlflow import ReliabilityRegressor, load_model, log_model, save_model
from ipr_mlflow.learners import LEARNERS, NETWORKS
from ipr_mlflow.tracking.requirements import requirements
from tests.samples import OUTPUTS, RETYPINGS, ROOT, assert_same, flats, line, without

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


def test_the_model_runs_on_its_own_code_and_imports_only_what_it_requires(folder, tmp_path):
    script = f"""{without("ipr_mlflow", "openpyxl", "optuna", "skops", "torch", "tqdm")}
import mlflow
model = mlflow.pyfunc.load_model({str(folder)!r})
assert "reasons" in model.predict(model.input_example, {{"reasons": 1}})
assert model.get_raw_model().predict(model.input_example)
"""
    subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, check=True)
    [package] = (folder / "code").iterdir()
    assert not {"cli", "data", "jobs", "tracking"} & {path.name for path in package.iterdir()}
    lines = (folder / "requirements.txt").read_text().splitlines()
    assert f"scikit-learn=={version('scikit-learn')}" in lines
    assert all("==" in entry and "ipr" not in entry for entry in lines)


def test_models_of_two_releases_and_the_package_load_in_one_process(folder, tmp_path):
    # A later release stands in: another copy of the code, which reads a format that ours does not.
    later = Path(shutil.copytree(folder, tmp_path / "later"))
    [package] = (later / "code").iterdir()
    for file in [later / "MLmodel", *package.rglob("*.py")]:
        text = file.read_text(encoding="utf-8").replace(package.name, "ipr_mlflow_0a")
        file.write_text(re.sub(r"(?i)(format_version(:| =)) 4", r"\1 5", text), encoding="utf-8")
    package.rename(package.with_name("ipr_mlflow_0a"))
    script = f"""
import mlflow
models = [mlflow.pyfunc.load_model(folder) for folder in {[str(folder), str(later)]}]
import ipr_mlflow
print(len({{model.predict(model.input_example).lower[0] for model in models}}), ipr_mlflow.__file__)
print([isinstance(model.get_raw_model(), ipr_mlflow.ReliabilityRegressor) for model in models])
"""
    out = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=ROOT, text=True)
    assert out.splitlines() == [f"1 {ROOT / 'ipr_mlflow/__init__.py'}", "[True, False]"]


def test_the_signature_lists_the_models_own_columns_and_requests_add_others(tmp_path):
    X, y = line()
    model = ReliabilityRegressor("lr", "lr", tolerance=1, min_precision=0.7).fit(X, y)
    save_model(model, tmp_path / "model")
    served = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    assert served.metadata.get_output_schema().input_names() == [*OUTPUTS, "p_within", "accept"]
    for params in ({}, {"quantiles": [0.1, 0.975], "above": 2, "corrected": True, "reasons": 2}):
        expected = model.predict_reliability(X[:5], **params)
        pd.testing.assert_frame_equal(served.predict(X[:5], params), expected)


def test_a_bug_of_ours_is_not_called_the_clients_mistake(pyfunc, monkeypatch):
    def singular(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(pyfunc._model_impl.model.fitted_.reader, "read", singular)
    with pytest.raises(np.linalg.LinAlgError):
        pyfunc.predict(X_NEW)


def test_xgboost_brings_no_gpu_library_unless_it_is_asked_for():
    def on(platform, extra):
        wanted = map(Requirement, requirements({"xgboost"}, extra))
        here = [r for r in wanted if not r.marker or r.marker.evaluate({"sys_platform": platform})]
        return [each.name for each in here if "xgboost" in each.name]

    assert on("linux", []) == on("linux", ["xgboost-cpu"]) == ["xgboost-cpu"]
    assert on("darwin", []) == on("linux", ["xgboost"]) == ["xgboost"]


def test_merged_requirements_keep_the_versions_in_use():
    with pytest.warns(UserWarning, match="in place of numpy==1.0"):
        lines = requirements({"numpy", "pandas"}, ["numpy==1.0", "Pandas", "lightgbm==4.1"])
    assert lines == [*requirements({"numpy", "pandas"}, []), "lightgbm==4.1"]


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("arrays.npz", lambda content: content[:-100], "truncated"),
        ("manifest.json", lambda text: text.replace(b"0.95", b"0.59"), "changed"),
        (
            "MLmodel",
            lambda text: text.replace(b"format_version: 4", b"format_version: 9"),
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
