import shutil

import mlflow
import numpy as np
import pytest
from mlflow.models import infer_signature
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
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
    assert len(model.reliability_.witness.targets) == 400 + 320
    assert "among the labelled rows" in cli(
        "attach", source, "own.csv", "--target", "y", "--outcome-data", "own.csv"
    )
    assert "Use `attach`" in cli("evaluate", source, "labelled.csv", status=2)
