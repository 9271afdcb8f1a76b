"""The skeleton of every job: read the arguments, open a run, work, and publish the result.

A job refuses bad arguments before it opens its run, so a mistake leaves nothing in the store.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.monitoring.periods import as_logged
from ipr_mlflow.evaluation.targets import Target
from ipr_mlflow.tracking import cautions, records, registry, runs
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.result import Result


@dataclass
class Job:
    """An open run, with the model and the rows that its metrics are about."""

    run_id: str
    name: str
    source: str | None  # where the rows came from
    model_id: str | None = None  # None also if the run may not link to the model
    dataset: runs.Dataset | None = None

    @property
    def data_name(self) -> str:
        return records.data_name(self.source)

    def uses(self, stored: Stored) -> Stored:
        """Record the model. The result has no `model_id` if the run may not link to it."""
        runs.log_params({"model_uri": stored.uri, "model_version": stored.version})
        if runs.link_model(self.run_id, stored.model_id):
            self.model_id = stored.model_id
        return replace(stored, model_id=self.model_id)

    def reads(self, X: Any, y: Any, context: str) -> None:
        """Record the rows, to which later metrics belong. MLflow shows `context` beside them."""
        self.dataset = records.log_data(X, y, self.source, context)

    def tests_on(self, rows: Labelled, context: str) -> None:
        self.reads(rows.X, rows.y, context)
        records.tag_test_rows(rows, self.data_name)

    def log_metrics(self, metrics: Mapping[str, float]) -> dict[str, float]:
        return runs.log_metrics(self.run_id, metrics, self.model_id, self.dataset)

    def log_periods(self, periods: pd.DataFrame, metrics: Sequence[str], target: Target) -> None:
        """These belong to the run alone. On the model's page they would bury its own figures."""
        series = {
            target.key(f"period/{name}"): periods[name] for name in metrics if name in periods
        }
        runs.log_series(self.run_id, series, dataset=self.dataset)
        runs.log_table(as_logged(periods), target.key("periods.json"))

    def finish(self, summary: Sequence[str], *, mark: str = "", **fields: Any) -> Result:
        """Describe the run. `fields` are the result's, and `mark` goes before the run's name."""
        runs.describe(self.run_id, summary)
        if mark:
            runs.mark_run(self.run_id, self.name, mark)
        return Result(self.run_id, summary=[*summary, *runs.viewing_advice(self.run_id)], **fields)


@contextmanager
def running(verb: str, name: str, source: str | None, *, show_rows: bool = False) -> Iterator[Job]:
    with runs.job_run(verb, name) as run_id:
        if show_rows:
            cautions.keep_cells()
        yield Job(run_id, name, source)


def check_destination(name: str | None, alias: str | None = None, *, promote: bool = False) -> None:
    """Refuse now what the store would refuse after the work, of a job that logs a model."""
    if promote and not name:
        raise InputError("promote moves an alias in the registry, so it needs register too.")
    registry.check_names(name, alias)
    runs.require_logged_models()
    if name:
        registry.check_registrable(name)
