"""Log a model in the active run and register it, each time with its card."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import mlflow
from mlflow import MlflowClient

from ipr_mlflow.tracking import cautions, records, registry, runs, uris
from ipr_mlflow.tracking.card import Card
from ipr_mlflow.tracking.flavor import log_model, saving_options

LONGEST_NAME = 100


@dataclass(frozen=True)
class Published:
    """A logged model. Once it is registered, `uri` names its version."""

    uri: str
    model_id: str
    card: Card
    version: str | None = None

    def register(self, name: str, tags: dict[str, str]) -> Self:
        """Call this after the work, so that a run that fails leaves nothing in the registry."""
        version = registry.register(self.uri, name, tags)
        uri = f"models:/{name}/{version}"
        description = self.card.markdown(uri)
        try:
            MlflowClient().update_model_version(name, version, description)
        except Exception as error:  # the file store of MLflow 3.1 raises one of YAML's
            warnings.warn(f"The registry refused the model card of {uri}: {error}", stacklevel=2)
        return replace(self, uri=uri, version=version)


def publish(card: Card, name: str, *, has_report: bool = True, **saving: Any) -> Published:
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
    name = (
        re.sub(r"\W+", "-", name).strip("-")[:LONGEST_NAME] or "model"
    )  # MLflow refuses some signs
    model_id = mlflow.initialize_logged_model(name, run.info.run_id, params=params).model_id
    # MLflow gives a model whatever metrics the run has at the model's step.
    taken = [
        m.step for k in run.data.metrics for m in client.get_metric_history(run.info.run_id, k)
    ]
    step = max(taken, default=-1) + 1
    uri = log_model(card.model, name, model_id=model_id, step=step, **saving).model_uri
    client.set_logged_model_tags(model_id, {runs.DESCRIPTION: card.markdown(uri)})
    return Published(uri, model_id, card)


def publish_changed(
    stored: registry.Stored,
    change: str,
    notes: Sequence[str],
    verdict: Sequence[str] = (),
    metrics: Mapping[str, float] | None = None,
) -> Published:
    """Log `stored.model`, which has changed since it was fetched, as a new model.

    `change` is a word for its name, and `notes` say more. `verdict` and `metrics` are for the card.
    """
    card = Card(stored.model, notes, verdict, metrics or {})
    name = f"{uris.name_in(stored.uri) or stored.model.target_name_ or 'model'} {change}"
    return publish(card, name, has_report=False, **saving_options(stored.folder))
