"""Log a model in the active run and register it, each time with its card."""

import html
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import mlflow
from mlflow import MlflowClient

from ipr_mlflow.tracking import cautions, records, registry, runs
from ipr_mlflow.tracking.card import Card
from ipr_mlflow.tracking.flavor import log_model, saving_options


@dataclass(frozen=True)
class Published:
    """A logged model. Once it is registered, `uri` names its version."""

    uri: str
    model_id: str
    card: Card
    version: str | None = None

    def register(self, name: str, tags: dict[str, str] | None = None) -> Self:
        """Call this last of all, so that a run that fails leaves nothing in the registry."""
        version = registry.register(self.uri, name, tags)
        uri = f"models:/{name}/{version}"
        description = self.card.markdown(uri)
        try:
            MlflowClient().update_model_version(name, version, description)
        except Exception as error:  # the file store of MLflow 3.1 raises one of YAML's
            warnings.warn(f"The registry refused the model card of {uri}: {error}", stacklevel=2)
        if run_id := self.card.report_run:
            words = html.escape(records.version_in_words(name, version))
            records.rewrite_report(run_id, lambda page: page.replace(self.uri, words))
        return replace(self, uri=uri, version=version)


def publish(card: Card, *, has_report: bool = True, **saving: Any) -> Published:
    """Log the card's model, with its own settings and none of the run's metrics so far.

    `has_report` says that the run's report, which may be logged later, is about this model.
    """
    client, run = MlflowClient(), mlflow.get_run(mlflow.active_run().info.run_id)
    card = replace(
        card,
        warnings=cautions.lines(card.notes),
        report_run=run.info.run_id if has_report else None,
        signature=saving.get("signature"),
    )
    params = run.data.params | runs.as_params(records.model_params(card.model))
    model_id = mlflow.initialize_logged_model("model", run.info.run_id, params=params).model_id
    # MLflow gives a model whatever metrics the run has at the model's step.
    taken = [
        m.step for k in run.data.metrics for m in client.get_metric_history(run.info.run_id, k)
    ]
    step = max(taken, default=-1) + 1
    uri = log_model(card.model, model_id=model_id, step=step, **saving).model_uri
    client.set_logged_model_tags(model_id, {runs.DESCRIPTION: card.markdown(uri)})
    return Published(uri, model_id, card)


def publish_changed(
    stored: registry.Stored,
    notes: Sequence[str],
    verdict: Sequence[str] = (),
    metrics: Mapping[str, float] | None = None,
) -> Published:
    """Log `stored.model`, which has changed since it was fetched, as a new model.

    `notes` say what changed. `verdict` and `metrics`, for the card, are those of an update's
    backtest.
    """
    if metrics:
        origin = f"These figures are from a backtest on the new labels of {_updating_data()}."
        verdict = [origin, *verdict]
    card = Card(stored.model, notes, verdict, metrics or {})
    return publish(card, has_report=False, **saving_options(stored.folder))


def _updating_data() -> str:
    """The rows that the active run has recorded for its update."""
    for used in mlflow.get_run(mlflow.active_run().info.run_id).inputs.dataset_inputs:
        if "updating" in (tag.value for tag in used.tags):
            return used.dataset.name
    return "this update"
