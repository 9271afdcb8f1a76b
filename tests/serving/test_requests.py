"""Requests through the scoring server's own handler, in this process."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature, infer_signature, set_signature
from mlflow.pyfunc import scoring_server
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from ipr_mlflow import ReliabilityRegressor, log_model, save_model
from ipr_mlflow.serving.limits import MOST_CELLS, MOST_ROWS_WITH_REASONS
from tests.samples import assert_same

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"a": RANDOM.random(200), "code": RANDOM.choice(["01234", "None", "x, y"], 200)})
X["b"] = RANDOM.random(200)
Y = 10 + X.a + 5 * X.code.factorize()[0] + RANDOM.normal(0, 0.1, 200)
ROWS = pd.DataFrame(
    {"a": [0.1, 0.2, 0.3], "code": ["01234", "None", "x, y"], "b": [0.5, None, 0.7]}
)


@pytest.fixture(scope="module")
def model():
    return ReliabilityRegressor("lr", "constant", error_scale="relative", cv=2).fit(X, Y)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    save_model(model, folder := tmp_path_factory.mktemp("requests") / "model")
    return str(folder)


@pytest.fixture(scope="module")
def pyfunc(folder):
    return mlflow.pyfunc.load_model(folder)


def ask(pyfunc, body, **params):
    kind = "text/csv"
    if not isinstance(body, str):
        split = json.loads(body.to_json(orient="split"))
        body, kind = json.dumps({"dataframe_split": split, "params": params}), "application/json"
    reply = scoring_server.invocations(body, kind, pyfunc, pyfunc.metadata.get_input_schema())
    return pd.DataFrame(json.loads(reply.response)["predictions"])


def refusal(*request, **params):
    with pytest.raises(MlflowException) as refused:
        ask(*request, **params)
    assert refused.value.get_http_status_code() == 400
    return refused.value.message


CSV = {
    "plain": 'a,code,b\n0.1,01234,0.5\n0.2,None,\n0.3,"x, y",0.7\n',
    "rows end in a comma": 'a,code,b\n0.1,01234,0.5,\n0.2,None,,\n0.3,"x, y",0.7,\n',
    "so does the header": 'a,code,b,\n0.1,01234,0.5,\n0.2,None,,\n0.3,"x, y",0.7,\n',
    "only a later row": 'a,code,b\r\n0.1,01234,0.5\r\n0.2,None,\r\n0.3,"x, y",0.7,, \r\n',
    "padded quotes": '\ufeffa,code,b\n0.1, "01234" ,0.5\n0.2,None,\n\n0.3, "x, y","0.7" \n',
}


@pytest.mark.parametrize("body", CSV.values(), ids=CSV)
def test_each_cell_of_a_csv_request_stays_in_its_column(model, pyfunc, body):
    assert_same(ask(pyfunc, body), model.predict_reliability(ROWS))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a,code,b\n0.3,x, y,0.7\n", "Row 1 has 4 cells, but the header names 3"),
        ("a,code,b\n0.1,None,0.5\n0.1,None,0.5,,9\n", "Row 2 has 5 cells"),
        ("", "The CSV is faulty"),
    ],
)
def test_a_faulty_csv_is_refused(pyfunc, body, cause):
    assert cause in refusal(pyfunc, body)


def test_a_users_signature_and_the_predict_command_read_csv_rightly_too(model, folder, tmp_path):
    save_model(model, tmp_path / "typed", signature=infer_signature(X))
    typed = mlflow.pyfunc.load_model(str(tmp_path / "typed"))
    expected = model.predict_reliability(ROWS.head(1))
    assert_same(ask(typed, body := "a,code,b\n0.1,01234,0.5,\n"), expected)

    (tmp_path / "in.csv").write_text(body)
    files = {"input_path": str(tmp_path / "in.csv"), "output_path": str(tmp_path / "out.json")}
    mlflow.models.predict(folder, content_type="csv", env_manager="local", **files)
    answer = json.loads((tmp_path / "out.json").read_text())["predictions"]
    assert_same(pd.DataFrame(answer), expected)


def test_another_model_with_the_very_same_inputs_is_left_to_mlflow(pyfunc, tmp_path):
    class Sum(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model_input.a + model_input.b

    def outcome():
        try:
            return ask(other, "a,code,b\n1,x,2\n").iloc[0, 0]
        except MlflowException:  # before 3.19, MLflow refuses CSV for untyped inputs
            return "refused"

    inputs = Schema([ColSpec(AnyType(), name) for name in X])
    assert inputs == pyfunc.metadata.get_input_schema()
    options = {"signature": ModelSignature(inputs), "pip_requirements": []}
    mlflow.pyfunc.save_model(str(tmp_path / "sum"), python_model=Sum(), **options)
    other = mlflow.pyfunc.load_model(str(tmp_path / "sum"))
    assert outcome() in (3, "refused")


def test_a_share_above_100_is_refused(pyfunc):
    assert "For 10%, send 0.1" in refusal(pyfunc, ROWS, tolerance=20_000)
    with pytest.warns(UserWarning, match="share of the prediction"):
        assert (ask(pyfunc, ROWS, tolerance=100).p_within > 0.99).all()


def test_a_request_past_a_limit_is_refused_before_any_prediction(pyfunc, monkeypatch):
    served = type(pyfunc._model_impl.model)
    monkeypatch.setattr(served, "predict_reliability", lambda *_, **__: pd.DataFrame({"ok": [1]}))
    many = X.sample(MOST_ROWS_WITH_REASONS + 1, replace=True, ignore_index=True)
    assert "10,000 rows, got 10,001" in refusal(pyfunc, many, reasons=1)
    assert ask(pyfunc, many[1:], reasons=1).ok.all()

    rows, n_ordinary = many[:5_000], 6
    levels = np.linspace(0.1, 0.9, MOST_CELLS // len(rows) - n_ordinary + 1).tolist()
    assert "5,000,000 cells" in refusal(pyfunc, rows, quantiles=levels)
    assert ask(pyfunc, rows, quantiles=levels[1:]).ok.all()
    # In a program or on Spark, the pyfunc holds up nobody else.
    assert pyfunc.predict(many, params={"reasons": 1, "quantiles": levels}).ok.all()
    as_mlserver = {"__name__": "mlserver_mlflow.runtime", "pyfunc": pyfunc, "many": many}
    with pytest.raises(MlflowException, match="10,000 rows"):
        exec("pyfunc.predict(many, params={'reasons': 1})", as_mlserver)


def test_model_config_sets_limits_for_every_caller(folder):
    strict = mlflow.pyfunc.load_model(folder, model_config={"max_cells": 18})
    assert len(strict.predict(ROWS)) == 3
    with pytest.raises(MlflowException, match="may have 18 cells"):
        strict.predict(ROWS, {"quantiles": [0.5]})


def test_a_misspelled_param_is_refused(pyfunc):
    assert "Did you mean 'confidence_level'" in refusal(pyfunc, ROWS, confidence=0.5)
    assert "no param 'alpha'" in refusal(pyfunc, ROWS, alpha=0.5)


@pytest.mark.parametrize(
    "params", [{"corrected": "no"}, {"reasons": 1.5}, {"total_by": "code", "model_id": "false"}]
)
def test_a_param_of_the_wrong_type_is_refused(pyfunc, params):
    assert f"type and shape for {[*params][-1]}" in refusal(pyfunc, ROWS, **params)


def test_values_without_names_are_not_taken_for_fields_that_were_left_out(tmp_path):
    with_gaps = X[["a", "b"]].mask(X[["a", "b"]] < 0.1)
    save_model(ReliabilityRegressor("lr", "constant", cv=2).fit(with_gaps, Y), tmp_path / "m")
    for rows in ([[0.5, 0.5]], np.array([[0.5, 0.5]])):
        with pytest.raises(MlflowException, match="must name its columns"):
            mlflow.pyfunc.load_model(str(tmp_path / "m")).predict(rows)


def test_a_signature_that_is_set_after_saving_holds(model, tmp_path):
    save_model(model, folder := str(tmp_path / "m"))
    level = ParamSchema([ParamSpec("confidence_level", "double", 0.5)])
    set_signature(folder, ModelSignature(Model.load(folder).signature.inputs, params=level))
    assert_same(ask(mlflow.pyfunc.load_model(folder), ROWS), model.predict_reliability(ROWS, 0.5))
    set_signature(folder, infer_signature(X))
    with pytest.raises(MlflowException, match="Failed to enforce schema"):
        mlflow.pyfunc.load_model(folder).predict(ROWS.assign(a="0.1"))


def test_a_tolerance_may_be_a_percentage(model, pyfunc):
    assert_same(ask(pyfunc, ROWS, tolerance="2.5%"), model.predict_reliability(ROWS, None, "2.5%"))
    assert "tolerance" in refusal(pyfunc, ROWS, tolerance="some")


def test_a_reply_can_name_its_model(model, store):
    logged = log_model(model, registered_model_name="m")
    reply = ask(mlflow.pyfunc.load_model("models:/m/1"), ROWS, model_id=True)
    assert set(reply.model_id) == {logged.model_id}
    assert store.get_model_version("m", "1").source == f"models:/{logged.model_id}"


def test_only_a_field_with_gaps_in_training_may_be_left_out(tmp_path):
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(X.assign(b=X.b.mask(X.a < 0.1)), Y)
    save_model(model, tmp_path / "model")
    served = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    expected = model.predict_reliability(ROWS.assign(b=np.nan))
    for body in (ROWS[["a", "code"]], ROWS[["a", "code"]].to_csv(index=False)):
        assert_same(ask(served, body), expected)
    assert "missing column(s) ['a']" in refusal(served, ROWS[["b", "code"]])
    assert "has 'B', but not" in refusal(served, ROWS.rename(columns={"b": "B"}))


def test_a_model_of_an_array_has_inputs_and_takes_rows_of_its_width_in_any_form(tmp_path):
    array, rows = X[["a", "b"]].to_numpy(), [[1, 0], [0, 1]]
    save_model(model := ReliabilityRegressor("lr", "constant", cv=2).fit(array, Y), tmp_path / "m")
    served, expected = (
        mlflow.pyfunc.load_model(str(tmp_path / "m")),
        model.predict_reliability(rows),
    )
    schema = served.metadata.get_input_schema()
    assert len(schema.inputs) == 2
    for body in ({"inputs": rows}, {"instances": rows}, {"dataframe_split": {"data": rows}}):
        reply = scoring_server.invocations(json.dumps(body), "application/json", served, schema)
        assert_same(pd.DataFrame(json.loads(reply.response)["predictions"]), expected)
    assert_same(ask(served, "x,y\n1,0\n0,1\n"), expected)
    assert_same(served.predict(np.array(rows)), expected)
    with pytest.raises(MlflowException, match="has 3 features"):
        served.predict([[9, 1, 0]])


def test_a_request_that_uses_an_arrays_names_needs_them_all(tmp_path):
    model = ReliabilityRegressor("lr", "constant", cv=2).fit(X[["a", "b"]].to_numpy(), Y)
    save_model(model, tmp_path / "m")
    served = mlflow.pyfunc.load_model(str(tmp_path / "m"))
    assert "missing column(s) ['0']" in refusal(served, pd.DataFrame({"1": [0.5], "id": [7]}))


def test_a_threshold_of_0_is_not_dropped_from_a_request_for_totals(pyfunc):
    assert "above adds to each row" in refusal(pyfunc, ROWS, above=0, total_by="code")
