"""Open MLflow runs, and record things in them."""

import os
import re
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import mlflow
import numpy as np
from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import LoggedModelInput, Metric

from ipr_mlflow.tracking import markdown

DESCRIPTION = "mlflow.note.content"
LONGEST_DESCRIPTION = 5_000  # the registry's limit

# For jobs and studies, which do not import MLflow themselves.
set_tag, set_tags = mlflow.set_tag, mlflow.set_tags
log_figure, log_table, log_text = mlflow.log_figure, mlflow.log_table, mlflow.log_text


def open_store(experiment: str | None = None) -> None:
    """Create a local store if there is none. Two processes that did so at once would crash."""
    uri = mlflow.get_tracking_uri()
    file = uri.removeprefix("sqlite:///").partition("?")[0]
    with FileLock(f"{file}.lock") if uri.startswith("sqlite:///") else nullcontext():
        client = MlflowClient()
        client.search_experiments(max_results=1)
        if uri.startswith("sqlite:///"):
            client.search_registered_models(max_results=1)
        if experiment and not is_project_run():
            mlflow.set_experiment(experiment)


def is_project_run() -> bool:
    """Whether `mlflow run` has made the run already."""
    return "MLFLOW_RUN_ID" in os.environ


@contextmanager
def job_run(job: str, name: str, resume: str | None = None) -> Iterator[str]:
    """The id of the caller's run, that of `mlflow run`, or a new one that is failed on error."""
    if active := mlflow.active_run():
        yield active.info.run_id
        return
    open_store()
    options = {} if is_project_run() else {"run_id": resume} if resume else {"run_name": name}
    _close_abandoned_runs()
    run = mlflow.start_run(tags={"ipr.job": job}, **options)
    with _lock(run.info.run_id) as lock, run:
        yield run.info.run_id
    Path(lock.lock_file).unlink(missing_ok=True)


def name_run(run_id: str, name: str) -> None:
    MlflowClient().update_run(run_id, name=name)


def describe(run_id: str, summary: Iterable[str]) -> None:
    """Make the lines of a summary the run's description."""
    MlflowClient().set_tag(run_id, DESCRIPTION, shortened(markdown.from_summary(summary)))


def shortened(description: str) -> str:
    """As many whole lines as a description may have."""
    if len(description) <= LONGEST_DESCRIPTION:
        return description
    return description[: LONGEST_DESCRIPTION - 3].rpartition("\n")[0] + "\n\n…"


def link_model(run_id: str, model_id: str | None) -> None:
    """Show the model that the run used, if this store knows it."""
    if model_id:
        MlflowClient().log_inputs(run_id, models=[LoggedModelInput(model_id)])


def as_params(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value)[:500] for key, value in values.items() if value is not None}


def log_params(params: Mapping[str, Any]) -> None:
    # `mlflow run` has logged its own spelling of some, and a second spelling would be an error.
    logged = mlflow.get_run(mlflow.active_run().info.run_id).data.params
    mlflow.log_params({key: text for key, text in as_params(params).items() if key not in logged})


def log_metrics(
    run_id: str, metrics: Mapping[str, float], model_id: str | None = None
) -> dict[str, float]:
    """Log, and return, those that are finite: NaN breaks the run's page."""
    finite = {name: float(value) for name, value in metrics.items() if np.isfinite(value)}
    log_series(run_id, {name: [value] for name, value in finite.items()}, model_id)
    return finite


def log_series(run_id: str, series: Mapping[str, Any], model_id: str | None = None) -> None:
    """Each sequence as a stepped metric."""
    now = int(1000 * time.time())
    points = [
        Metric(name, float(value), now, step, model_id=model_id)
        for name, values in series.items()
        for step, value in enumerate(values)
        if np.isfinite(value)
    ]
    MlflowClient().log_batch(run_id, points)


def viewing_advice(run_id: str) -> list[str]:
    uri, experiment = mlflow.get_tracking_uri(), mlflow.get_run(run_id).info.experiment_id
    # Without the query, a fresh browser opens a view that has no runs.
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning"
    if uri.startswith("http"):
        return [f"View:  {_without_password(uri).rstrip('/')}{page}"]
    store = shlex.quote(_without_password(uri))
    return [f"View:  mlflow ui --backend-store-uri {store}", f"       http://127.0.0.1:5000{page}"]


def _lock(run_id: str) -> FileLock:
    """Held while this machine works on the run."""
    return FileLock(Path(gettempdir(), f"ipr-mlflow-{run_id}.lock"))


def _close_abandoned_runs() -> None:
    """A process that was killed, or cut off from the server, could not mark its run itself."""
    ours = "attributes.status = 'RUNNING' and tags.`ipr.job` != ''"
    for run in mlflow.search_runs(filter_string=ours, output_format="list"):
        lock = _lock(run_id := run.info.run_id)
        if Path(lock.lock_file).exists():
            with suppress(Timeout, PermissionError), lock.acquire(blocking=False):
                if mlflow.get_run(run_id).info.status == "RUNNING":
                    MlflowClient().set_terminated(run_id, "KILLED")


def _without_password(uri: str) -> str:
    return re.sub(r"(?<=://)([^/:@]*):[^/]*@", r"\1@", uri)
