"""`evaluate`: judge a logged model on labelled rows, and recalibrate it on request."""

from typing import Any

import mlflow

from ipr_mlflow.core.calibration import rows_needed
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.report.wording import headline_metrics, verdict
from ipr_mlflow.studies.assessment import assess
from ipr_mlflow.studies.labelled import Labelled
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.flavor import log_model, saving_options
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.runs import Result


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
        raise ValueError("evaluate makes a model to register only with recalibrate. Add that.")
    registry.check_names(register)
    stored = registry.fetch(model_uri)
    rows = Labelled.of(X, y, by=by, groups=groups, time=time)
    with runs.job_run("evaluate", f"evaluate on {records.data_name(source)}") as run_id:
        records.log_data(rows.X, rows.y, source, "evaluation")
        runs.log_params({"model_uri": stored.uri})
        metrics, summary = log_evaluation(run_id, stored, rows, confidence_level)
        uri, version = stored.uri, None
        if recalibrate:
            uri = _log_recalibrated(stored, rows)
            if name := register or registry.name_in(stored.uri):
                version = registry.register(uri, name, {"ipr.recalibrated_from": stored.uri})
                uri = f"models:/{name}/{version}"
            summary.append(f"Recalibrated on these rows as {uri}. The figures are from before.")
        return Result(run_id, uri, metrics, summary + runs.viewing_advice(run_id), version)


def log_evaluation(
    run_id: str, stored: Stored, rows: Labelled, confidence_level: float | None
) -> tuple[dict[str, float], list[str]]:
    """Assess the model in the active run. Returns the metrics and the verdict."""
    assessment = assess(
        stored.model,
        rows.X,
        rows.y,
        confidence_level=confidence_level,
        by=rows.by,
        time=rows.time,
        groups=rows.groups,
    )
    notes = records.warn_if_seen(stored.model, rows.X, rows.y)
    runs.log_params({"confidence_level": assessment.confidence_level})
    title = f"Reliability of {stored.uri}"
    metrics = records.log_assessment(run_id, assessment, stored.model_id, title, notes)
    return metrics, [*notes, *verdict(assessment), "", *headline_metrics(metrics), ""]


def _log_recalibrated(stored: Stored, rows: Labelled) -> str:
    model: ReliabilityRegressor = stored.model
    fresh = rows[~model.has_seen(rows.X, rows.y)]
    if len(fresh) < (needed := rows_needed(model.confidence_level)):
        raise ValueError(
            f"Recalibrating at a level of {model.confidence_level} needs at least {needed} rows "
            f"that the model has not seen, got {len(fresh)}. Pass more fresh rows."
        )
    model.conformalize(fresh.X, fresh.y)
    mlflow.set_tag("ipr.recalibrated_on_rows", len(fresh))
    return log_model(model, **saving_options(stored.folder)).model_uri
