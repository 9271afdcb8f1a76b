"""What runs, logged models and versions say about themselves."""

import html
import json
import re
import shlex
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import mlflow
import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.core.formats import number
from ipr_mlflow.tracking import runs
from ipr_mlflow.tracking.card import Card
from tests.samples import line
from tests.tracking.awkward import awkward

X, Y = line(200)


def quick(outcome="lr", **settings):
    return ReliabilityRegressor(outcome, "constant", cv=2, random_state=0, **settings)


def model_of(store, run_id):
    [output] = store.get_run(run_id).outputs.model_outputs
    return store.get_logged_model(output.model_id)


def test_the_run_has_the_verdict_and_the_version_a_card_whose_request_works(store):
    table, target = awkward()
    result = ipr_mlflow.train(quick(), table, target, n_trials=0, register="it's mine")
    described = html.unescape(store.get_run(result.run_id).data.tags[runs.DESCRIPTION])
    assert all(said in described for said in result.summary[:-3])

    card = store.get_model_version("it's mine", "1").description
    assert f"| picp&emsp; | {number(result.metrics['picp'])}&emsp; |" in card
    assert "<img" not in re.sub(r"(?s)```.*?\n```", "", card)
    assert all(name in html.unescape(card) for name in [*table, target.name])
    logged = model_of(store, result.run_id)
    assert f"serve -m {logged.model_uri} " in logged.tags[runs.DESCRIPTION]

    serve, curl = (shlex.split(block) for block in re.findall(r"(?s)```sh\n(.*?)\n```", card))
    request = pd.DataFrame(json.loads(curl[-1])["dataframe_records"])
    answer = mlflow.pyfunc.load_model(serve[serve.index("-m") + 1]).predict(request)
    assert all(f"| {name}&emsp; | " in card for name in answer)
    assert np.isfinite(answer.upper).all()


@pytest.mark.parametrize(("n_columns", "named"), [(100, True), (600, False)])
def test_a_wide_models_card_stays_whole(n_columns, named):
    wide = pd.DataFrame(np.random.normal(size=(60, n_columns))).add_prefix("sensor")
    card = Card(quick().fit(wide, Y[:60])).markdown("models:/wide/1")
    assert len(card) <= runs.LONGEST_DESCRIPTION
    assert "serving_input_example.json" in card
    assert ("sensor99" in card) == named


def test_a_second_job_in_the_callers_run_gets_a_run_of_its_own(store):
    with mlflow.start_run(description="Mine.") as own:
        mlflow.log_metric("mine", 1)
        results = [ipr_mlflow.train(quick(name), X, Y, n_trials=0) for name in ("lr", "knn")]
    first, second = (store.get_run(result.run_id) for result in results)
    assert first.info.run_id == own.info.run_id == second.data.tags["mlflow.parentRunId"]
    assert first.data.tags[runs.DESCRIPTION] == "Mine."
    assert first.data.metrics == results[0].metrics | {"mine": 1}
    assert second.data.metrics == results[1].metrics
    for name, result in zip(("lr", "knn"), results, strict=True):
        logged = model_of(store, result.run_id)
        assert store.get_run(result.run_id).data.params["outcome"] == name
        assert logged.params["outcome"] == name
        assert {metric.key: metric.value for metric in logged.metrics} == result.metrics


def test_autologging_adds_nothing(store):
    mlflow.sklearn.autolog(log_models=False, silent=True)
    try:
        result = ipr_mlflow.train(quick(), X, Y, n_trials=5)
    finally:
        mlflow.sklearn.autolog(disable=True)
    [run] = store.search_runs(["0"])
    assert {name for name in run.data.metrics if "/" not in name} == set(result.metrics)
    assert not {"alpha", "n_estimators"} & set(run.data.params)
    assert len(run.inputs.dataset_inputs) == 2


def test_a_recalibrated_model_says_what_it_rests_on_and_has_none_of_the_old_metrics(store):
    ipr_mlflow.save_model(quick().fit(X[:150], Y[:150]), "old")
    rule = {"tolerance": "50%", "min_precision": 0.6}
    result = ipr_mlflow.evaluate(
        "old", X[100:], Y[100:], confidence_level=0.5, recalibrate=True, register="m", **rule
    )
    new = model_of(store, result.run_id)
    assert not new.metrics
    assert new.params["confidence_level"] == "0.95"
    for said in (" ".join(result.summary), store.get_model_version("m", "1").description):
        assert "only 50 of the 100 rows" in said
        assert "`update`" in said
    model = ipr_mlflow.load_model(result.model_uri)
    assert (model.tolerance, model.error_scale) == (0.5, "relative")
    assert "accept" in model.predict_reliability(X)


def test_weights_count_in_the_test_in_evaluate_and_in_the_evaluator(cli, store):
    weight = np.where(X.a < 0.3, 20.0, 1.0)
    model = quick(confidence_level=0.8)
    trained = ipr_mlflow.train(model, X, Y, sample_weight=weight, test_share=0.5, n_trials=0)
    model = ipr_mlflow.load_model(trained.model_uri)
    test = X.assign(y=Y, w=weight)[~model.has_seen(X, Y)]
    errors = (test.y - model.predict(test)).abs()
    weighted = np.average(errors, weights=test.w)
    assert weighted < 0.8 * errors.mean()

    test.to_csv("test.csv", index=False)
    evaluated = cli("evaluate", trained.model_uri, "test.csv", "--weight", "w", "--json")
    options = {"targets": "y", "model_type": "regressor", "evaluators": "ipr"}
    by_mlflow = mlflow.models.evaluate(
        trained.model_uri, test, evaluator_config={"weight": "w"}, **options
    )
    for metrics in (trained.metrics, evaluated["metrics"], by_mlflow.metrics):
        assert metrics["outcome_mae"] == pytest.approx(weighted)
    run = store.get_run(evaluated["run_id"])
    assert run.data.params["weight"] == "w"
    assert run.inputs.model_inputs[0].model_id == model_of(store, trained.run_id).model_id


def test_a_server_of_mlflow_2_is_refused_before_any_fit(monkeypatch):
    class WithoutLoggedModels(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(404)

    monkeypatch.setattr(ReliabilityRegressor, "fit", None)
    with HTTPServer(("127.0.0.1", 0), WithoutLoggedModels) as server:
        Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
        mlflow.set_tracking_uri(f"http://127.0.0.1:{server.server_port}")
        try:
            with pytest.raises(InputError, match="Upgrade it from MLflow 2"):
                ipr_mlflow.train(quick(), X, Y)
        finally:
            mlflow.set_tracking_uri(None)


def test_an_experiment_that_comes_too_late_for_mlflow_run_is_not_ignored_in_silence(
    store, monkeypatch
):
    monkeypatch.setenv("MLFLOW_RUN_ID", store.create_run("0").info.run_id)
    with pytest.warns(UserWarning, match="--experiment-name"):
        runs.open_store("prices")
