"""The opening example as a run."""

from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.papers.comparison import opening
from ipr_mlflow.papers.comparison.opening_figure import opening_figure
from ipr_mlflow.tracking import records, runs
from ipr_mlflow.tracking.result import Result


def opening_example(n_rows: int = 2_000, seed: int = 0) -> Result:
    """Draw and log the figure. The run's metrics are those of the learned error."""
    with runs.job_run("opening_figure", "opening figure") as run_id:
        runs.log_params({"rows": n_rows, "seed": seed})
        intervals = opening.opening_intervals(n_rows, seed)
        summary = opening.summarise(intervals)
        records.log_csv(summary, "summary.csv")
        runs.log_figure(opening_figure(intervals), "figures/opening_figure.png")
        learned, level = intervals.query("method == 'learned_error'"), opening.CONFIDENCE_LEVEL
        metrics = reliability_metrics(learned["y"], learned, level) | {"confidence_level": level}
        table, verdict = summary.round(3).to_string(index=False), opening.verdict(summary)
        runs.describe(run_id, [verdict, "", table])
        lines = [table, "", verdict, *runs.viewing_advice(run_id)]
        return Result(run_id, metrics=runs.log_metrics(run_id, metrics), summary=lines)
