"""A comparison's heat map, and its verdict in words."""

import pandas as pd
from matplotlib.figure import Figure

from ipr_mlflow.core.formats import counted, hundredths, number, percent
from ipr_mlflow.papers.comparison.tables import spread


def heat_map(means: pd.DataFrame) -> Figure:
    """Correlation by setting and method, from `mean_results`. Each row's best is bold."""
    table = spread(means["score_corr"])
    n_rows, n_columns = table.shape
    figure = Figure(figsize=(3.5 + 0.45 * n_columns, 1.8 + 0.27 * n_rows), layout="constrained")
    axes = figure.subplots()
    axes.imshow(table, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for row, values in enumerate(table.to_numpy()):
        best = pd.Series(values).max()
        for column, value in enumerate(values):
            axes.text(
                column,
                row,
                hundredths(value),
                ha="center",
                va="center",
                size=8,
                color="white" if abs(value) > 0.6 else "black",
                weight="bold" if value == best else "normal",
            )
    axes.set_xticks(range(n_columns), table.columns, rotation=45, ha="right")
    axes.set_yticks(range(n_rows), [" · ".join(pair) for pair in table.index], parse_math=False)
    figure.suptitle("Correlation of each method's score with the actual error")
    return figure


def recommendation(winners: pd.DataFrame) -> list[str]:
    return [
        f"For {best.dataset}, use --outcome {best.outcome} --reliability {best.method}. "
        f"{best.outcome} predicts best (RMSE {number(best.outcome_rmse)}), and {best.method} "
        f"tracks its errors best (correlation {hundredths(best.reliability_corr)}, coverage "
        f"{percent(best.picp)}, over {counted(best.repeats, 'repeats')})."
        for best in winners.itertuples()
    ]


def failures(results: pd.DataFrame) -> list[str]:
    failed = results[results["error"] != ""].groupby(["dataset", "outcome", "error"], sort=False)
    return [
        f"Failed on {dataset} with {outcome} ({', '.join(rows['method'].unique())}): {error}"
        for (dataset, outcome, error), rows in failed
    ]
