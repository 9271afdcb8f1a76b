"""`monitor`: watch a model on new rows, whose targets may not have arrived."""

from collections.abc import Sequence
from typing import Any

from ipr_mlflow.core.formats import number
from ipr_mlflow.evaluation.monitoring.conditions import Condition
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.evaluation.report.monitoring import (
    monitoring_figure,
    monitoring_summary,
    periods_table,
)
from ipr_mlflow.evaluation.report.monitoring_verdict import monitoring_verdict, values_table
from ipr_mlflow.jobs.job import running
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
    conditions = Condition.all_of(fail_if)
    stored = registry.fetch(model_uri)
    per_row = {"time": time, "by": by, "ids": ids}
    watched = watch(stored.model, X, y, period=period, confidence_level=confidence_level, **per_row)
    failed = [condition for condition in conditions if condition.holds(watched.metrics)]
    verdict = [str(monitoring_verdict(watched))] + [
        f"Failed: {each.text} holds, since {each.metric} is {_value(watched.metrics[each.metric])}."
        for each in failed
    ]

    with running("monitor", f"monitor on {records.data_name(source)}", source) as job:
        stored = job.uses(stored)
        job.reads(X, None, "monitoring")
        runs.log_params({"rows": watched.n_rows, "period": period})
        runs.log_params({"confidence_level": watched.confidence_level})
        runs.log_params({"fail_if": ", ".join(each.text for each in conditions) or None})
        metrics = job.log_metrics(watched.metrics)
        job.log_periods(watched.periods, [] if watched.time is None else list(metrics))
        runs.log_figure(monitoring_figure(watched), "figures/monitoring.png")
        if watched.alarms.raised:
            runs.log_table(values_table(watched), "values.json")
        if watched.n_tested:
            banners.show_check(stored, job.run_id, watched.n_tested, job.data_name, verdict)
        return job.finish(
            [*verdict, *monitoring_summary(watched), "", *periods_table(watched)],
            mark="alarm" if watched.alarm else "",
            model_uri=stored.uri,
            metrics=metrics,
            failed=[condition.text for condition in failed] if conditions else None,
        )


def _value(metric: float) -> str:
    return f"{metric:,.0f}" if metric.is_integer() else number(metric)
