"""`evaluate`: judge a logged model on labelled rows, and recalibrate it on request."""

from typing import Any

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.errors import InputError
from ipr_mlflow.jobs.job import check_destination, running
from ipr_mlflow.jobs.settings import tolerance_settings
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.publishing import publish_changed
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.result import Result


def evaluate(
    model_uri: str | Stored,
    X: Any,
    y: Any,
    *,
    confidence_level: float | None = None,
    tolerance: float | str | None = None,
    min_precision: float | None = None,
    by: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    recalibrate: bool = False,
    register: str | None = None,
    show_rows: bool = False,
    source: str | None = None,
) -> Result:
    """Log the metrics and the report of a model on rows that it has not seen.

    Parameters
    ----------
    confidence_level : float, optional
        By default the model's.
    tolerance, min_precision
        Ask how many rows could skip review; by default the model's own. "10%" is a tenth of each
        prediction.
    by, groups, time, sample_weight, show_rows, source
        As in `train`.
    recalibrate : bool
        Then log a new model, calibrated on those of the rows that the old one has not seen and on
        no others. It has the `tolerance` and `min_precision` given here. The metrics are always
        the old model's.
    register : str, optional
        The name of which that model becomes a version; by default the one in `model_uri`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ipr_mlflow import ReliabilityRegressor, evaluate, save_model
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> save_model(ReliabilityRegressor("lr", "constant").fit(X[:300], y[:300]), "to_evaluate")
    >>> evaluate("to_evaluate", X[300:], y[300:]).metrics["picp"] > 0.85
    True
    """
    if register and not recalibrate:
        raise InputError("evaluate makes a model to register only with recalibrate. Add that.")
    stored = registry.fetch(model_uri)
    register = register or registry.name_in(stored.uri)
    if recalibrate:
        check_destination(register)
    per_row = {"by": by, "groups": groups, "time": time, "sample_weight": sample_weight}
    rows = stored.model.labelled(X, y, **per_row)
    rule = {"tolerance": tolerance, "min_precision": min_precision}
    name = f"evaluate on {records.data_name(source)}"

    with running("evaluate", name, source, show_rows=show_rows) as job:
        stored = job.uses(stored)
        job.tests_on(rows, "evaluation")
        runs.log_params(records.role_params(rows) | rule)
        options = rule | {"confidence_level": confidence_level, "show_rows": show_rows}
        metrics, summary = records.log_evaluation(job.run_id, stored, rows, job.data_name, options)
        metrics = job.log_metrics(metrics)
        if not recalibrate:
            return job.finish(summary, model_uri=stored.uri, metrics=metrics)

        scale = stored.model.error_scale
        used = _recalibrate(stored, rows, job.data_name, tolerance, min_precision)
        if stored.model.error_scale != scale:
            used += " Its errors are now relative: a tolerance of 0.1 means 10%."
        notes = [f"Recalibrated from {stored.pinned_uri}.", used]
        new = publish_changed(stored, "recalibrated", notes)
        if register:
            new = new.register(register, {"ipr.recalibrated_from": stored.pinned_uri})
        summary += [
            f"Recalibrated as {new.uri}. The figures above are from before.",
            used,
            "To add labels to the calibration as they arrive, use `update` instead.",
        ]
        return job.finish(summary, model_uri=new.uri, version=new.version, metrics=metrics)


def _recalibrate(
    stored: Stored, rows: Labelled, name: str, tolerance: Any, min_precision: float | None
) -> str:
    """Change the model, and say on which rows."""
    model = stored.model
    fresh = rows[~model.has_seen(rows.X, rows.y)]
    if len(fresh) < (needed := rows_needed(model.confidence_level)):
        raise InputError(
            f"Recalibrating at a level of {model.confidence_level} needs at least {needed} rows "
            f"that the model has not seen, got {len(fresh)}. Pass more fresh rows, or add these "
            "to its calibration with `update`."
        )
    model.set_params(**tolerance_settings(tolerance))
    if min_precision is not None:
        model.set_params(min_precision=min_precision)
    model.conformalize(fresh.X, fresh.y, **fresh.fit_options)
    runs.set_tag("ipr.recalibrated_on_rows", len(fresh))
    if len(fresh) == len(rows):
        return f"Its calibration rests on the {len(rows):,} rows of {name} alone."
    return (
        f"Its calibration rests on only {len(fresh):,} of the {len(rows):,} rows of {name}: the "
        f"model had seen the other {len(rows) - len(fresh):,}, and its earlier calibration is gone."
    )
