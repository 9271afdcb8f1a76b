"""Where to look at a run, and how to serve a model."""

import json
import re
import shlex
import time

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from ipr_mlflow.evaluation.report import REPORT

PORT = 5001
HAS_REPORT = "ipr.report"  # a tag of the run
TEST_ROWS = "ipr.test_rows"  # a tag, which is the same for runs that share their test rows
VIEW = "reliability"
COLUMNS = ("reliability_corr", "reliability_rmse", "picp", "confidence_level", "outcome_rmse")
NOT_COMPARED = ("monitor", "promote")  # jobs whose own page says more than the table of runs


def viewing_advice(run_id: str) -> list[str]:
    uri, run = mlflow.get_tracking_uri(), mlflow.get_run(run_id)
    experiment = run.info.experiment_id
    # Without the query, a fresh browser opens a view that has no runs.
    page, query = f"/#/experiments/{experiment}/runs", "?workflowType=machine_learning"
    if run.data.tags.get("ipr.job") in NOT_COMPARED:
        page += f"/{run_id}"
    elif _save_view(experiment):
        query += f"&viewStateShareKey={VIEW}"
    if uri.startswith("http"):
        return [*report_advice(run), f"View:  {_without_password(uri).rstrip('/')}{page}{query}"]
    return [
        *report_advice(run),
        f"View:  mlflow ui --backend-store-uri {shlex.quote(_without_password(uri))}",
        f"       http://127.0.0.1:5000{page}{query}",
    ]


def report_advice(run: Run) -> list[str]:
    """Where the run's report is, if it has one: on the server, or else in its own store."""
    if HAS_REPORT not in run.data.tags:
        return []
    if (uri := mlflow.get_tracking_uri()).startswith("http"):
        return [f"Report: {_without_password(uri).rstrip('/')}/{report_page(run)}"]
    return [f"Report: {_without_password(run.info.artifact_uri)}/{REPORT}"]


def report_page(run: Run) -> str:
    """The report's address within MLflow's UI."""
    return f"{run_page(run)}/artifacts/{REPORT}"


def run_page(run: Run) -> str:
    return f"#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"


def serve_command(model_uri: str) -> str:
    return f"mlflow models serve -m {shlex.quote(model_uri)} --env-manager local -p {PORT}"


def _save_view(experiment_id: str) -> bool:
    """Give the experiment a view with our metrics side by side, and say whether it has one."""
    client, tag = MlflowClient(), f"mlflow.sharedViewState.{VIEW}"
    if tag in client.get_experiment(experiment_id).tags:
        return True  # the user may have changed it
    columns = [f"tags.`{TEST_ROWS}`", *(f"metrics.`{name}`" for name in COLUMNS)]
    state = {"selectedColumns": columns, "columnOrder": columns}
    # Older releases of the UI read the state itself, and newer ones a named view that holds it.
    view = state | {
        "name": "Reliability",
        "createdAt": int(1000 * time.time()),
        "state": json.dumps(state),
    }
    try:
        client.set_experiment_tag(experiment_id, tag, json.dumps(view))
    except MlflowException:  # one may be allowed to add runs, but not to change the experiment
        return False
    return True


def _without_password(uri: str) -> str:
    return re.sub(r"(?<=://)([^/:@]*):[^/]*@", r"\1@", uri)
