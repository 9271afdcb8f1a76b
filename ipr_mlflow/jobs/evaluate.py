"""`evaluate`: judge a logged model on labelled rows, and recalibrate it on request."""

from typing import Any

from ipr_mlflow.assessment.labelled import Labelled
from ipr_mlflow.core.calibration import rows_needed
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.publishing import Published, publish_changed
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.result import Result


def evaluate(
    model_uri: str | Stored,
    X: Any,
    y: Any,
    *,
    confidence_level: float | None = None,
    by: Any = None,
    groups: Any = None,
    time: Any = None,
    recalibrate: bool = False,
    register: str | None = None,
    source: str | None = None,
) -> Result:
    """Log the metrics and the report of a model on rows that it has not seen.

    `recalibrate` then logs a new model that is calibrated on these rows. It becomes a new version
    of `register`, by default the name in `model_uri`. The metrics are always the old model's.
    """
    if register and not recalibrate:
        raise InputError("evaluate makes a model to register only with recalibrate. Add that.")
    registry.check_names(register)
    stored = registry.fetch(model_uri)
    rows = Labelled.of(X, y, by=by, groups=groups, time=time)
    with runs.job_run("evaluate", f"evaluate on {records.data_name(source)}") as run_id:
        records.log_data(rows.X, rows.y, source, "evaluation")
        runs.log_params({"model_uri": stored.uri})
        runs.link_model(run_id, stored.model_id)
        metrics, summary = records.log_evaluation(run_id, stored, rows, confidence_level)
        uri, version = stored.uri, None
        if recalibrate:
            new = _log_recalibrated(stored, rows)
            if name := register or registry.name_in(stored.uri):
                new = new.register(name, {"ipr.recalibrated_from": stored.uri})
            uri, version = new.uri, new.version
            summary.append(f"Recalibrated on these rows as {uri}. The figures are from before.")
        runs.describe(run_id, summary)
        return Result(run_id, uri, metrics, summary + runs.viewing_advice(run_id), version)


def _log_recalibrated(stored: Stored, rows: Labelled) -> Published:
    model: ReliabilityRegressor = stored.model
    fresh = rows[~model.has_seen(rows.X, rows.y)]
    if len(fresh) < (needed := rows_needed(model.confidence_level)):
        raise InputError(
            f"Recalibrating at a level of {model.confidence_level} needs at least {needed} rows "
            f"that the model has not seen, got {len(fresh)}. Pass more fresh rows."
        )
    model.conformalize(fresh.X, fresh.y)
    runs.set_tag("ipr.recalibrated_on_rows", len(fresh))
    return publish_changed(stored, [f"Recalibrated from {stored.uri} on {len(fresh):,} rows."])
