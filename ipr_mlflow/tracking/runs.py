"""Open MLflow runs, and record things in them."""

import os
import re
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import mlflow
import numpy as np
from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import LoggedModelInput, Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.utils import name_utils

from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.errors import InputError
from ipr_mlflow.tracking import cautions, links, markdown
from ipr_mlflow.tracking.refusals import (
    REFUSALS,
    forbidden_means,
    is_failure,
    is_forbidden,
    is_unsupported,
)

DESCRIPTION = "mlflow.note.content"
LONGEST_DESCRIPTION = 5_000  # the registry's limit

# For jobs and studies, which do not import MLflow themselves.
set_tag, set_tags = mlflow.set_tag, mlflow.set_tags
log_figure, log_table, log_text = mlflow.log_figure, mlflow.log_table, mlflow.log_text
viewing_advice = links.viewing_advice


class Dataset(NamedTuple):
    """What MLflow knows a run's input by."""

    name: str
    digest: str


def open_store(experiment: str | None = None) -> None:
    """Create a local store if there is none. Two processes that did so at once would crash."""
    uri = mlflow.get_tracking_uri()
    file = uri.removeprefix("sqlite:///").partition("?")[0]
    with FileLock(f"{file}.lock") if uri.startswith("sqlite:///") else nullcontext():
        client = MlflowClient()
        client.search_experiments(max_results=1)
        if uri.startswith("sqlite:///"):
            client.search_registered_models(max_results=1)
        if experiment and is_project_run():
            _warn_unless_in(experiment)
        elif experiment:
            with forbidden_means(f"use the experiment {experiment!r}"):
                mlflow.set_experiment(experiment)


def require_logged_models() -> None:
    """Refuse, before the work, a server that could not take the model."""
    if mlflow.get_tracking_uri().startswith("sqlite:"):
        return  # it has them, and only `open_store` may create it
    try:
        MlflowClient().search_logged_models(["0"], max_results=1)
    except REFUSALS as error:
        if is_unsupported(error):
            raise InputError(
                "The tracking server has no logged models, which came with MLflow 3, so it could "
                "not take this one. Upgrade it from MLflow 2, or unset MLFLOW_TRACKING_URI to log "
                "to a local store."
            ) from error
        # Any other refusal comes from a server that knows the request.
        if is_failure(error):
            raise


def is_project_run() -> bool:
    """Whether `mlflow run` has made the run already."""
    return "MLFLOW_RUN_ID" in os.environ


@contextmanager
def job_run(job: str, name: str, resume: str | None = None) -> Iterator[str]:
    """The id of the caller's run, that of `mlflow run`, or a new one that is failed on error.

    A run holds one job. A second job in the caller's run gets a child run.
    """
    options: dict[str, Any] = {"run_name": name}
    if active := mlflow.active_run():
        if not {"ipr.job", "ipr.used_by"} & set(mlflow.get_run(active.info.run_id).data.tags):
            mlflow.set_tag("ipr.used_by", job)
            with no_autologging(), cautions.collecting():
                yield active.info.run_id
            return
        options |= {"nested": True, "experiment_id": active.info.experiment_id}
    else:
        open_store()
        _close_abandoned_runs()
        options = {} if is_project_run() else {"run_id": resume} if resume else options
    with forbidden_means("add runs to this experiment. --experiment names another"):
        run = mlflow.start_run(tags={"ipr.job": job}, **options)
    if _is_random(run.info.run_name):  # as `mlflow run` names it
        name_run(run.info.run_id, name)
    with _lock(run.info.run_id) as lock, run, no_autologging(), cautions.collecting():
        yield run.info.run_id
    Path(lock.lock_file).unlink(missing_ok=True)


def name_run(run_id: str, name: str) -> None:
    MlflowClient().update_run(run_id, name=name)


def mark_run(run_id: str, our_name: str, word: str) -> None:
    """The name is all that a table of runs shows unasked. One that the user chose stays."""
    if mlflow.get_run(run_id).info.run_name == our_name:
        name_run(run_id, f"{word}: {our_name}")


def describe(run_id: str, summary: Iterable[str]) -> None:
    """Make the lines of a summary the run's description, unless the user has written one.

    The job's warnings and the way to its report follow them, however much else is cut.
    """
    run, summary = mlflow.get_run(run_id), list(summary)
    if warned := cautions.so_far():
        MlflowClient().log_text(run_id, "\n".join(warned) + "\n", "warnings.txt")
    tags = run.data.tags
    if tags.get(DESCRIPTION) and "ipr.study" not in tags:  # a resumed study's is out of date
        return
    notices = markdown.from_summary(cautions.lines(summary))
    ending = [markdown.shortened(notices, LONGEST_DESCRIPTION // 2)] if notices else []
    ending += [markdown.link(line, links.report_page(run)) for line in links.report_advice(run)]
    room = LONGEST_DESCRIPTION - len("\n\n".join(["", *ending]))
    body = markdown.shortened(markdown.from_summary(summary), room)
    MlflowClient().set_tag(run_id, DESCRIPTION, "\n\n".join([body, *ending]))


def link_model(run_id: str, model_id: str | None) -> bool:
    """Show the model that the run used, if this store knows it. Says whether it is shown."""
    if not model_id:
        return False
    try:
        MlflowClient().log_inputs(run_id, models=[LoggedModelInput(model_id)])
    except MlflowException as error:
        if not is_forbidden(error):
            raise
        warnings.warn(
            "This account may not edit the model's experiment, so the run has all its results but "
            "the model's own pages will not show them. Ask for that right to link the two.",
            stacklevel=2,
        )
        return False
    return True


def as_params(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value)[:500] for key, value in values.items() if value is not None}


def log_params(params: Mapping[str, Any], run_id: str | None = None) -> None:
    # `mlflow run` has logged its own spelling of some, and a second spelling would be an error.
    run = mlflow.get_run(run_id or mlflow.active_run().info.run_id)
    fresh = [Param(*item) for item in as_params(params).items() if item[0] not in run.data.params]
    MlflowClient().log_batch(run.info.run_id, params=fresh)


def log_metrics(
    run_id: str,
    metrics: Mapping[str, float],
    model_id: str | None = None,
    dataset: Dataset | None = None,
) -> dict[str, float]:
    """Log, and return, those that are finite: NaN breaks the run's page."""
    finite = {name: float(value) for name, value in metrics.items() if np.isfinite(value)}
    log_series(run_id, {name: [value] for name, value in finite.items()}, model_id, dataset)
    return finite


def log_series(
    run_id: str,
    series: Mapping[str, Any],
    model_id: str | None = None,
    dataset: Dataset | None = None,
) -> None:
    """Each sequence as a stepped metric."""
    now = int(1000 * time.time())
    about = {"dataset_name": dataset.name, "dataset_digest": dataset.digest} if dataset else {}
    points = [
        Metric(name, float(value), now, step, model_id=model_id, **about)
        for name, values in series.items()
        for step, value in enumerate(values)
        if np.isfinite(value)
    ]
    MlflowClient().log_batch(run_id, points)


def _is_random(run_name: str | None) -> bool:
    """MLflow does not record who named a run, so only its list of words can tell."""
    found = re.fullmatch(r"([a-z]+)-([a-z]+)-\d{1,4}", run_name or "")
    adjectives = getattr(name_utils, "_GENERATOR_PREDICATES", ())
    nouns = getattr(name_utils, "_GENERATOR_NOUNS", ())
    return bool(found and found[1] in adjectives and found[2] in nouns)


def _warn_unless_in(experiment: str) -> None:
    run = mlflow.get_run(os.environ["MLFLOW_RUN_ID"])
    if (actual := mlflow.get_experiment(run.info.experiment_id).name) != experiment:
        warnings.warn(
            f"-P experiment={experiment} has no effect: `mlflow run` has made this run in the "
            f"experiment {actual!r} already. Give `mlflow run` --experiment-name instead.",
            stacklevel=3,
        )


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
