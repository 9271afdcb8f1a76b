"""The coverage study's figure: how far each variant's PICP is from nominal."""

import pandas as pd
from matplotlib.figure import Figure

NOMINAL_PERCENT = 95
COLOURS = {"ml": "#0072b2", "bayes": "#d55e00", "bootstrap": "#009e73"}


def coverage_figure(summary: pd.DataFrame) -> Figure:
    """One panel per set, from `study.summarise`."""
    variants = list(summary["variant"].unique())
    sets = summary.groupby("set", sort=False)
    figure = Figure(figsize=(4 + 2.2 * len(sets), 1.8 + 0.3 * len(variants)), layout="constrained")
    panels = figure.subplots(1, len(sets), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(panels, sets, strict=True):
        axes.axvline(0, color="0.3", linewidth=1)
        for row in rows.fillna({"picp_std": 0}).itertuples():
            axes.errorbar(
                100 * row.picp - NOMINAL_PERCENT,
                variants.index(row.variant),
                xerr=100 * row.picp_std,
                color=COLOURS[row.method],
                marker="o",
                markerfacecolor="white" if row.noise == "constant" else None,
                capsize=3,
            )
        axes.set_title(name, parse_math=False)
        axes.grid(color="0.92")
    panels[0].set_yticks(range(len(variants)), variants)
    panels[0].invert_yaxis()
    figure.suptitle("Coverage of 2σ intervals: mean ± standard deviation over committees")
    figure.supxlabel(f"PICP − {NOMINAL_PERCENT}%, in percentage points", fontsize="medium")
    return figure
