"""`monitor`: log a model's estimated error on rows whose targets may not have arrived."""

from typing import Any

from ipr_mlflow.assessment.monitoring import watch
from ipr_mlflow.report.figures import monitoring_figure
from ipr_mlflow.report.wording import monitoring_summary
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.registry import Stored
from ipr_mlflow.tracking.result import Result


def monitor(
    model_uri: str | Stored,
    X: Any,
    y: Any = None,
    *,
    time: Any = None,
    period: str | None = None,
    source: str | None = None,
) -> Result:
    """Log `estimated_mae` with its band and `unfamiliar_share`, whole and per period of `time`.

    Where `y` has values, `true_mae` is logged beside them. `period` is a pandas frequency.
    """
    stored = registry.fetch(model_uri)
    with runs.job_run("monitor", f"monitor on {records.data_name(source)}") as run_id:
        watched = watch(stored.model, X, y, time=time, period=period)
        records.log_data(X, None, source, "monitoring")
        runs.log_params({"model_uri": stored.uri, "rows": watched.n_rows, "period": period})
        metrics = runs.log_metrics(run_id, watched.metrics, stored.model_id)
        periods = watched.periods
        if time is not None:
            by_period = {f"period/{name}": periods[name] for name in metrics}
            runs.log_series(run_id, by_period, stored.model_id)
        runs.log_table(periods.astype({"period": str}), "periods.json")
        runs.log_figure(monitoring_figure(watched), "figures/monitoring.png")
        summary = [*monitoring_summary(watched), "", *runs.viewing_advice(run_id)]
        return Result(run_id, stored.uri, metrics, summary)
