"""`monitor`: watch a model on new rows, whose targets may not have arrived."""

from collections.abc import Sequence
from typing import Any

from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.core.formats import number
from ipr_mlflow.evaluation.monitoring.conditions import Condition
from ipr_mlflow.evaluation.monitoring.watch import Monitoring, watch
from ipr_mlflow.evaluation.report.monitoring import (
    monitoring_figure,
    monitoring_summary,
    periods_table,
)
from ipr_mlflow.evaluation.report.monitoring_verdict import monitoring_verdict, values_table
from ipr_mlflow.evaluation.targets import Target, summed_up, targets_of
from ipr_mlflow.jobs.job import Job, running
from ipr_mlflow.tracking import banners, records, registry, runs
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.result import Result


def monitor(
    model_uri: str | Stored,
    X: Any,
    y: Any = None,
    *,
    time: Any = None,
    period: str | None = None,
    by: Any = None,
    ids: Any = None,
    confidence_level: float | None = None,
    fail_if: str | Sequence[str] | None = None,
    source: str | None = None,
) -> Result:
    """Log a model's estimated error on new rows, and whether its inputs or errors have changed.

    Without labels it gives `estimated_mae` with its band, `unfamiliar_share` and `moved_columns`.
    Labels add `true_mae`, `picp`, `interval_score`, `failed_periods` and `alarm`, which is 1 if
    the errors have changed beyond chance. A label that `update` has learned is judged by the
    answer that it got before. The result's `summary` opens with the verdict.

    Parameters
    ----------
    model_uri : such as "models:/prices@champion".
    X, y : the rows, and their targets where those are known.
    time, period : dates or numbers that order the rows, and a pandas frequency to report by.
    by : one value per row, such as its store. Each value is watched too, and its alarm counts in
        `alarm` and in `failed_values`.
    ids : as in `update`, so that a corrected label is known.
    confidence_level : of the intervals that are judged; by default the model's.
    fail_if : conditions such as "picp<0.85". Those that hold are the result's `failed`.
    source : where the rows came from.

    Examples
    --------
    >>> import ipr_mlflow
    >>> from ipr_mlflow.data import friedman
    >>> model = ipr_mlflow.ReliabilityRegressor("lr", "constant", random_state=0)
    >>> uri = ipr_mlflow.log_model(model.fit(*friedman(500, random_state=0))).model_uri
    >>> X, y = friedman(200, random_state=1)
    >>> ipr_mlflow.monitor(uri, X, 2 * y, fail_if="alarm>0").failed
    ['alarm>0']
    """
    conditions = Condition.parse_all(fail_if)
    stored = registry.fetch(model_uri)
    per_row = {"time": time, "by": by, "ids": ids}
    options: dict[str, Any] = per_row | {"period": period, "confidence_level": confidence_level}
    model, n_rows = stored.model, len(as_table(X))
    watches = {
        target: watch(target.model, X, target.labels(y, n_rows, model.target_names_), **options)
        for target in targets_of(model)
    }
    measured = summed_up({target: watched.metrics for target, watched in watches.items()})
    failed = {each.text: name for each in conditions if (name := each.met_by(measured))}
    verdict = [
        line
        for target, watched in watches.items()
        for line in target.says([str(monitoring_verdict(watched))])
    ]
    verdict += [
        f"Failed: {text} holds, since {name} is {_value(measured[name])}."
        for text, name in failed.items()
    ]

    with running("monitor", f"monitor on {records.data_name(source)}", source) as job:
        stored = job.uses(stored)
        job.reads(X, None, "monitoring")
        level = next(iter(watches.values())).confidence_level
        runs.log_params({"rows": n_rows, "period": period, "confidence_level": level})
        runs.log_params({"fail_if": ", ".join(each.text for each in conditions) or None})
        metrics, details, tables = job.log_metrics(measured), [], [""]
        for target, watched in watches.items():
            _log_watch(job, target, watched)
            details += target.says(monitoring_summary(watched))
            if table := periods_table(watched):
                tables += [target.name, *table] if target.name else table
        if n_tested := max(watched.n_tested for watched in watches.values()):
            banners.show_check(stored, job.run_id, n_tested, job.data_name, verdict)
        return job.finish(
            [*verdict, *details, *tables],
            mark="alarm" if any(watched.alarm for watched in watches.values()) else "",
            model_uri=stored.uri,
            metrics=metrics,
            failed=list(failed) if conditions else None,
        )


def _log_watch(job: Job, target: Target, watched: Monitoring) -> None:
    job.log_periods(watched.periods, [] if watched.time is None else list(watched.metrics), target)
    runs.log_figure(monitoring_figure(watched), target.key("figures/monitoring.png"))
    if watched.alarms.raised:
        runs.log_table(values_table(watched), target.key("values.json"))


def _value(metric: float) -> str:
    return f"{metric:,.0f}" if metric.is_integer() else number(metric)
