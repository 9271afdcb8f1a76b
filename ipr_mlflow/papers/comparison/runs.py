"""`compare`: the paper's protocol as a parent run with one child for each method and setting."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from ipr_mlflow.errors import InputError
from ipr_mlflow.papers.comparison.figures import failures, heat_map, recommendation
from ipr_mlflow.papers.comparison.study import Comparison
from ipr_mlflow.papers.comparison.tables import (
    SETTING,
    correlation_by_outcome,
    mean_results,
    paper_tables,
    winners,
)
from ipr_mlflow.tracking import records, runs
from ipr_mlflow.tracking.children import Children, study_run
from ipr_mlflow.tracking.result import Result

CELL = [*SETTING, "method"]


def compare(
    study: Comparison, folder: Path | None = None, *, n_jobs: int = -1, scheduler: str | None = None
) -> Result:
    """Run and log the study. Finished cells are kept in `folder`, so that a second call resumes."""
    names = [data.name for data in study.datasets]
    with study_run("compare", f"compare {', '.join(names)}", study.key) as run_id:
        plan = {"outcomes": study.outcomes, "methods": study.methods, "repeats": study.repeats}
        runs.log_params({name: ",".join(map(str, values)) for name, values in plan.items()})
        runs.log_params(asdict(study.protocol))
        for data in study.datasets:
            records.log_data(data.X, data.y, data.source, "comparison")

        results = study.run(folder, n_jobs=n_jobs, scheduler=scheduler)
        records.log_csv(results, "results.csv")
        if (results["error"] != "").all():
            raise InputError("\n".join(["Every cell failed.", *failures(results)]))
        means, best = mean_results(results), winners(results)
        level = {"confidence_level": study.protocol.confidence_level}
        _log_children(Children(run_id), results, means, level)
        for name, table in paper_tables(results).items():
            records.log_csv(table, f"tables/{name}.csv")
        runs.log_figure(heat_map(means, best), "figures/heat_map.png")
        runs.log_text("\n".join(recommendation(best)) + "\n", "recommendation.txt")
        runs.set_tag("ipr.winner", ", ".join(best["outcome"] + " " + best["method"]))
        metrics = runs.log_metrics(run_id, _metrics(best).mean().to_dict() | level)

        table = correlation_by_outcome(means).round(2).to_string(na_rep="–")
        figures = ["Mean correlation of expected with actual error:", table]
        verdict = [*failures(results), *recommendation(best)]
        runs.describe(run_id, [*recommendation(best), *failures(results), "", *figures])
        summary = [*figures, "", *verdict, *runs.viewing_advice(run_id)]
        return Result(run_id, metrics=metrics, summary=summary)


def _log_children(
    children: Children, results: pd.DataFrame, means: pd.DataFrame, level: dict[str, float]
) -> None:
    metrics = _metrics(means)
    errors = results.groupby(CELL, sort=False)["error"].max()
    for cell, error in tqdm(errors.items(), "Logging", len(errors), unit="run"):
        params = dict(zip(["dataset", "outcome", "reliability"], cell, strict=True)) | level
        figures = metrics.loc[cell].to_dict() | level if cell in metrics.index else {}
        children.log(" ".join(cell), params, figures, error)


def _metrics(means: pd.DataFrame) -> pd.DataFrame:
    return means.select_dtypes("number").drop(columns=["rows", "repeats"])
