"""Log a model in the active run and register it, each time with its card."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import mlflow
from mlflow import MlflowClient

from ipr_mlflow.tracking import records, registry, runs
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
        description = runs.shortened(self.card.markdown(uri))
        try:
            MlflowClient().update_model_version(name, version, description)
        except Exception as error:  # the file store of MLflow 3.1 raises one of YAML's
            warnings.warn(f"The registry refused the model card of {uri}: {error}", stacklevel=2)
        return replace(self, uri=uri, version=version)


def publish(card: Card, **saving: Any) -> Published:
    """Log the card's model, with its own settings and none of the run's metrics so far."""
    client, run = MlflowClient(), mlflow.get_run(mlflow.active_run().info.run_id)
    params = run.data.params | runs.as_params(records.model_params(card.model))
    model_id = mlflow.initialize_logged_model("model", run.info.run_id, params=params).model_id
    # MLflow gives a model whatever metrics the run has at the model's step.
    taken = [
        m.step for k in run.data.metrics for m in client.get_metric_history(run.info.run_id, k)
    ]
    step = max(taken, default=-1) + 1
    uri = log_model(card.model, model_id=model_id, step=step, **saving).model_uri
    client.set_logged_model_tags(model_id, {runs.DESCRIPTION: runs.shortened(card.markdown(uri))})
    return Published(uri, model_id, card)


def publish_changed(
    stored: registry.Stored,
    notes: Sequence[str],
    verdict: Sequence[str] = (),
    metrics: Mapping[str, float] | None = None,
) -> Published:
    """Log `stored.model`, which has changed since it was fetched, as a new model.

    `notes` say what changed. `verdict` and `metrics`, for the card, must be the changed model's.
    """
    card = Card(stored.model, notes, verdict, metrics or {})
    return publish(card, **saving_options(stored.folder))
