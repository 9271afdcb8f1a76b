"""A study's parent run and its child runs, which a second attempt takes up instead of repeating."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Param, Run

from ipr_mlflow.tracking import runs

PARENT = "mlflow.parentRunId"


@contextmanager
def study_run(job: str, name: str, key: str) -> Iterator[str]:
    """The parent run. `key` is the same for every attempt at one study."""
    runs.open_store()
    earlier = _search(f"tags.`ipr.study` = '{key}'")
    with runs.job_run(job, name, resume=earlier[0].info.run_id if earlier else None) as run_id:
        mlflow.set_tag("ipr.study", key)
        # `mlflow run` always makes a new run, which inherits from those that were cut short.
        for run in earlier:
            if run.info.run_id != run_id and run.info.status != "FINISHED":
                for child in _children(run.info.run_id):
                    MlflowClient().set_tag(child.info.run_id, PARENT, run_id)
                MlflowClient().set_terminated(run.info.run_id, "KILLED")
        yield run_id


class Children:
    def __init__(self, parent_id: str) -> None:
        self.parent = mlflow.get_run(parent_id).info
        self.ids = {child.info.run_name: child.info.run_id for child in _children(parent_id)}

    def log(
        self, name: str, params: Mapping[str, Any], metrics: Mapping[str, float], error: str = ""
    ) -> None:
        """Record the child of this name. It is marked failed if it has no metrics."""
        client, tags = MlflowClient(), {PARENT: self.parent.run_id}
        if name not in self.ids:
            run = client.create_run(self.parent.experiment_id, tags=tags, run_name=name)
            self.ids[name] = run.info.run_id
        run_id = self.ids[name]
        client.log_batch(run_id, params=[Param(key, str(value)) for key, value in params.items()])
        runs.log_metrics(run_id, metrics)
        if error:
            client.set_tag(run_id, "ipr.error", error[:2_000])
        client.set_terminated(run_id, "FINISHED" if metrics else "FAILED")


def _children(parent_id: str) -> list[Run]:
    return _search(f"tags.`{PARENT}` = '{parent_id}'")


def _search(condition: str) -> list[Run]:
    """Runs of the active experiment, the latest first."""
    active = mlflow.active_run()
    experiments = active and [active.info.experiment_id]
    return mlflow.search_runs(experiments, condition, output_format="list")
