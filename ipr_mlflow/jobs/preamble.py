"""How every job begins: it refuses what the store would refuse later, and opens its run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ipr_mlflow.errors import InputError
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.registry import Stored

# What MLflow shows as the use of a job's rows.
CONTEXTS = {
    "evaluate": "evaluation",
    "monitor": "monitoring",
    "promote": "promotion",
    "update": "updating",
}


def check_destination(name: str | None, alias: str | None = None, *, promote: bool = False) -> None:
    """Before the work of a job that logs a model, and perhaps registers it as `name`."""
    if promote and not name:
        raise InputError("promote moves an alias in the registry, so it needs register too.")
    registry.check_names(name, alias)
    runs.require_logged_models()
    if name:
        registry.check_registrable(name)


@contextmanager
def run_on_model(
    job: str, stored: Stored, X: Any, y: Any, source: str | None, name: str | None = None
) -> Iterator[tuple[str, Stored]]:
    """Open the run of a job that uses a stored model, and record that model and the rows, if any.

    Yields the run's id and the model, which has no `model_id` if the run may not link to it.
    """
    with runs.job_run(job, name or f"{job} on {records.data_name(source)}") as run_id:
        if X is not None:
            records.log_data(X, y, source, CONTEXTS[job])
        runs.log_params({"model_uri": stored.uri, "model_version": stored.version})
        is_linked = runs.link_model(run_id, stored.model_id)
        yield run_id, stored if is_linked else replace(stored, model_id=None)
