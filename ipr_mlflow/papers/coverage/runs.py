"""`coverage`: the study as a parent run with one child for each set and variant."""

from dataclasses import asdict

from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.digest import digest
from ipr_mlflow.data import Dataset
from ipr_mlflow.papers.coverage import study
from ipr_mlflow.papers.coverage.figures import coverage_figure
from ipr_mlflow.papers.coverage.scores import TWO_SIGMA_LEVEL
from ipr_mlflow.tracking import records, runs
from ipr_mlflow.tracking.children import Children, study_run
from ipr_mlflow.tracking.result import Result

SHOWN = ["set", "variant", "picp", "picp_std", "outcome_rmse", "reliability_corr", "interval_score"]


def coverage(settings: study.CoverageSettings, data: Dataset | None = None) -> Result:
    """Run and log the study, on the Friedman sets or on `data`.

    The parent run carries the metrics of the variant with the best interval score.
    """
    key = digest(repr(settings), *([data.X, data.y] if data else []))
    with study_run("coverage", f"coverage on {data.name if data else 'friedman'}", key) as run_id:
        runs.log_params(asdict(settings) | ({"sets": data.name} if data else {}))
        if data:
            records.log_data(data.X, data.y, data.source, "coverage")
            rows = Reader(data.X, keep_table=False, plain=True).rows(
                Labelled.checked(data.X, data.y)
            )
            results = study.table_coverage(rows.features, rows.target, settings, data.name)
        else:
            results = study.friedman_coverage(settings)
        summary, level = study.summarise(results), {"confidence_level": TWO_SIGMA_LEVEL}
        children = Children(run_id)
        for _, row in summary.iterrows():
            metrics = row.drop(study.LABELS).to_dict() | level
            children.log(f"{row['set']} {row['variant']}", row[study.LABELS].to_dict(), metrics)
        records.log_csv(results, "results.csv")
        records.log_csv(summary, "summary.csv")
        runs.log_figure(coverage_figure(summary), "figures/coverage.png")

        variants = summary.groupby("variant").mean(numeric_only=True)
        best = variants["interval_score"].idxmin()
        runs.set_tag("ipr.winner", best)
        metrics = runs.log_metrics(run_id, variants.loc[best].to_dict() | level)
        table = summary[SHOWN].round(3).to_string(index=False)
        verdict = (
            f"{best} has the best interval score. Its 2σ intervals cover "
            f"{variants.loc[best, 'picp']:.1%} of the targets."
        )
        runs.describe(run_id, [verdict, "", table])
        lines = [table, "", verdict, *runs.viewing_advice(run_id)]
        return Result(run_id, metrics=metrics, summary=lines)
