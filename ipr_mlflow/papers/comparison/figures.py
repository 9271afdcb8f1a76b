"""A comparison's heat map, and its verdict in words."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ipr_mlflow.core.formats import counted, hundredths, number, percent
from ipr_mlflow.papers.comparison.tables import spread


def heat_map(means: pd.DataFrame, winners: pd.DataFrame) -> Figure:
    """`reliability_corr` by setting and method, from `mean_results`.

    Each row's best is bold, and each data set's winner has a frame.
    """
    table = spread(means["reliability_corr"])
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
    for winner in winners.itertuples():
        row = table.index.get_loc((winner.dataset, winner.outcome))
        corner = (table.columns.get_loc(winner.method) - 0.5, row - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, linewidth=2, clip_on=False, zorder=3))
    axes.set_xticks(range(n_columns), table.columns, rotation=45, ha="right")
    axes.set_yticks(range(n_rows), [" · ".join(pair) for pair in table.index], parse_math=False)
    figure.suptitle("Correlation of expected with actual error")
    figure.supxlabel("Bold: best of its row. Framed: recommended.", size=8)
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
