import json
import shutil
from functools import partial
from importlib.metadata import version
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import infer_signature
from mlflow.pyfunc.scoring_server import invocations
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

import ipr_mlflow
from tests.samples import coverage, line


def table(n_rows=400, seed=0):
    X, y = line(n_rows, seed)
    return X.assign(c=(10 * X.c).astype("int32"), b=X.b.astype("float32")), y


def log_source(kind):
    X, y = table(seed=5)
    options = {"name": "plain", "pip_requirements": ["rules-engine==1.2"]}
    signature = infer_signature(X, y)
    if kind == "xgboost":
        fitted = XGBRegressor(n_estimators=10, max_depth=2).fit(X, y)
        return mlflow.xgboost.log_model(fitted, signature=signature, **options).model_uri
    if kind == "rules":

        class Rules(mlflow.pyfunc.PythonModel):
            def predict(self, context, model_input, params=None):
                return (3 * model_input["a"] + (model_input["c"] > 4)).to_frame("estimate")

        return mlflow.pyfunc.log_model(
            python_model=Rules(), signature=signature, **options
        ).model_uri
    if kind == "tensor":
        X, options["signature"] = X.to_numpy(), infer_signature(X.to_numpy())
    fitted = RandomForestRegressor(30, random_state=0) if kind == "forest" else LinearRegression()
    return mlflow.sklearn.log_model(
        fitted.fit(X, y), serialization_format="cloudpickle", **options
    ).model_uri


@pytest.mark.parametrize("kind", ["scikit-learn", "tensor", "xgboost", "rules"])
def test_the_new_model_predicts_the_same_bits_without_its_source(kind, store, tmp_path, recwarn):
    source, (X, y) = log_source(kind), table(1000, seed=1)
    expected = mlflow.pyfunc.load_model(source).predict(X.to_numpy() if kind == "tensor" else X)
    labelled, target = table()
    result = ipr_mlflow.attach(
        source, labelled.astype(float), target, register="new", random_state=0
    )
    shutil.rmtree(mlflow.artifacts.download_artifacts(source))

    outputs = mlflow.pyfunc.load_model("models:/new/1").predict(X, {"confidence_level": 0.9})
    np.testing.assert_array_equal(outputs.prediction, np.ravel(expected))
    assert coverage(outputs, y) == pytest.approx(0.9, abs=0.05)
    assert store.get_model_version("new", "1").tags["ipr.source_model"] == source
    needs = mlflow.artifacts.load_text(f"{result.model_uri}/requirements.txt").split()
    assert "rules-engine==1.2" in needs
    assert not [warning for warning in recwarn if "training rows" in str(warning.message)]


def test_rows_that_look_like_the_models_training_rows_get_a_warning(store):
    with pytest.warns(UserWarning, match="look like the model's own training rows"):
        ipr_mlflow.attach(log_source("forest"), *table(seed=5), reliability="constant")


def test_the_command_types_a_file_by_the_signature_and_takes_outcome_data(cli):
    source = log_source("xgboost")
    for name, seed in {"own": 5, "labelled": 0}.items():
        X, y = table(seed=seed)
        X.join(y).assign(note="unused").to_csv(f"{name}.csv", index=False)
    result = cli(
        "attach", source, "labelled.csv", "--target", "y", "--outcome-data", "own.csv", "--json"
    )
    model = ipr_mlflow.load_model(result["model_uri"])
    np.testing.assert_array_equal(model.predict(X), mlflow.pyfunc.load_model(source).predict(X))
    assert model.has_seen(*table(seed=5)).all()
    assert "among the labelled rows" in cli(
        "attach", source, "own.csv", "--target", "y", "--outcome-data", "own.csv"
    )
    assert "Use `attach`" in cli("evaluate", source, "labelled.csv", status=2)


def attached(source, X, y):
    result = ipr_mlflow.attach(source, X, y, reliability="constant", cv=2, random_state=0)
    return mlflow.pyfunc.load_model(result.model_uri)


def ask(model, **body):
    schema = model.metadata.get_input_schema()
    return json.loads(invocations(json.dumps(body), "application/json", model, schema).response)


def test_requests_that_the_original_took_still_work(store):
    source, (X, y) = log_source("tensor"), table()
    before, after = mlflow.pyfunc.load_model(source), attached(source, X, y)
    for body in ({"inputs": [[0.1, 0.5, 2]]}, {"instances": [[0.1, 0.5, 2]]}):
        [answer] = ask(after, **body)["predictions"]
        assert [answer["prediction"]] == ask(before, **body)["predictions"]


@pytest.mark.parametrize("gap", [np.nan, None])
def test_missing_text_reaches_the_model_as_it_was_trained_and_may_be_left_out(gap, store):
    X, y = line()
    X["zone"] = pd.Series([gap, "east", "west", "west"] * 100, dtype=object)
    encode = make_pipeline(SimpleImputer(missing_values=gap, strategy="constant"), OneHotEncoder())
    own = make_pipeline(make_column_transformer((encode, ["zone"])), LinearRegression())
    own.fit(X, y := y + 10 * X.zone.isna())
    options = {"serialization_format": "cloudpickle", "pip_requirements": []}
    mlflow.sklearn.save_model(own, "source", signature=infer_signature(X, y), **options)
    model = attached("source", X, y)
    np.testing.assert_array_equal(model.predict(X).prediction, own.predict(X))
    [answer] = ask(model, dataframe_records=[{"a": 0.1, "b": 0.2, "c": 0.3}])["predictions"]
    assert answer["prediction"] == own.predict(X.head(1))[0]


def test_a_model_whose_predictions_would_change_is_refused(store):
    class Noisy(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return np.random.default_rng().normal(size=len(model_input))

    mlflow.pyfunc.save_model("source", python_model=Noisy(), pip_requirements=[])
    with pytest.raises(ipr_mlflow.InputError, match="would change 400 of 400 predictions"):
        attached("source", *table())


def test_a_model_of_logarithms_is_refused_until_log_target_says_so(cli):
    X, y = line(600, even=True)
    price = np.exp(12 + y / 5).rename("price")
    own = LinearRegression().fit(X[:200], np.log(price[:200]))
    mlflow.sklearn.save_model(own, "own", serialization_format="cloudpickle", pip_requirements=[])
    X.join(price)[200:].to_csv("rows.csv", index=False)
    command = "attach", "own", "rows.csv", "--target", "price", "--reliability", "constant"
    assert "Pass --log-target" in cli(*command, status=2)
    model = ipr_mlflow.load_model(cli(*command, "--log-target", "--json")["model_uri"])
    np.testing.assert_allclose(model.predict(X), np.exp(own.predict(X)))
    assert coverage(model.predict_reliability(X[:200]), price[:200]) > 0.88


def test_a_fitted_estimator_is_attached_as_it_is_and_else_refitted_with_a_warning(store):
    X, y = line()
    own = LinearRegression().fit(*line(seed=1))
    result = ipr_mlflow.attach(own, X, y, reliability="constant")
    np.testing.assert_array_equal(
        ipr_mlflow.load_model(result.model_uri).predict(X), own.predict(X)
    )
    with pytest.raises(ipr_mlflow.InputError, match="not fitted"):
        ipr_mlflow.attach(LinearRegression(), X, y)

    model = ipr_mlflow.ReliabilityRegressor(own, "constant")
    for fit in (model.fit, partial(ipr_mlflow.train, model, n_trials=0)):
        with pytest.warns(UserWarning, match="FrozenEstimator") as warned:
            fit(X, y)
        assert sum("FrozenEstimator" in str(each.message) for each in warned) == 1


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_booster_with_categories_attaches_from_a_file(library, cli):
    module = pytest.importorskip(library)
    if library == "xgboost" and not hasattr(module.Booster, "get_categories"):
        pytest.skip("before 3.1, XGBoost does not keep its labels")

    def stores(seed):
        X, y = line(300, seed)
        X["zone"] = pd.Categorical(np.where(X.b < 0.5, "east", "west"))
        X["store"] = pd.Categorical((X.c * 4).astype(int) * 10)
        return X[["a", "zone", "store"]], y + 5 * (X.store == 20)

    own = {
        "lightgbm": lambda: module.LGBMRegressor(n_estimators=10, verbose=-1),
        "xgboost": lambda: module.XGBRegressor(n_estimators=10, enable_categorical=True),
        "catboost": lambda: module.CatBoostRegressor(
            10, cat_features=["zone", "store"], verbose=0, allow_writing_files=False
        ),
    }[library]().fit(*stores(0))
    getattr(mlflow, library).save_model(getattr(own, "booster_", own), "own", pip_requirements=[])
    X, y = stores(1)
    # The file lacks a store that the model knows, so the codes of the others must not shift.
    X.assign(y=y)[X.store != 0].to_csv("rows.csv", index=False)
    options = ["--target", "y", "--reliability", "constant", "--cv", 2, "--json"]
    model = ipr_mlflow.load_model(cli("attach", "own", "rows.csv", *options)["model_uri"])
    np.testing.assert_array_equal(model.predict(X), own.predict(X))
    assert len(set(model.predict(X.head(2).assign(a=0, store=0, zone=["centre", "port"])))) == 1


def test_the_sources_requirements_become_installable_and_uv_files_stay_out(store):
    source = Path(mlflow.artifacts.download_artifacts(log_source("scikit-learn")))
    (source / "code").mkdir()
    (source / "code/rules-1.0-py3-none-any.whl").touch()
    (source / "constraints.txt").write_text("rules-engine<2\nnumpy==1.0\n")
    (source / "requirements.txt").write_text(
        "mlflow-skinny==2.0\nxgboost-cpu==1.0\nrules-engine  # ours\nrequests==1.0\n"
        "code/rules-1.0-py3-none-any.whl\n-c constraints.txt\n"
    )
    Path("uv.lock").touch(), Path("pyproject.toml").touch()
    with pytest.warns(UserWarning, match="in place of"):
        uri = ipr_mlflow.attach(str(source), *table(), reliability="constant").model_uri
    folder = Path(mlflow.artifacts.download_artifacts(uri))
    lines = (folder / "requirements.txt").read_text().splitlines()
    assert lines[-3:] == [
        "rules-engine<2",
        f"requests=={version('requests')}",
        "source/code/rules-1.0-py3-none-any.whl",
    ]
    assert (folder / lines[-1]).exists()
    assert sum(entry.startswith(("mlflow", "xgboost-cpu")) for entry in lines) == 2
    assert not (folder / "uv.lock").exists()
