"""The axes that figures by period have in common."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ipr_mlflow.evaluation.monitoring.periods import period_names
from ipr_mlflow.evaluation.report.figures import INK, percent_ticks

MAX_TICKS = 6


def coverage_axis(axes: Axes, level: float | None) -> None:
    axes.axhline(level or 0, color=INK, linewidth=1, linestyle="--")
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.02))
    axes.set_ylabel("Coverage")
    axes.yaxis.set_major_formatter(percent_ticks)


def time_axis(axes: Axes, starts: pd.Series) -> np.ndarray:
    """Label the axis with whole dates, and give each period's place on it."""
    dated = starts.dtype.kind == "M" and len(starts) > 1
    x = starts.to_numpy() if dated else np.arange(len(starts))
    places, ticks = (x - x[0]) / ((x[-1] - x[0]) or 1), [0]
    for tick, place in enumerate(places):
        if place - places[ticks[-1]] >= 1 / MAX_TICKS:
            ticks.append(tick)
    axes.set_xticks(x[ticks], period_names(starts).iloc[ticks], parse_math=False)
    axes.set_xlabel("Start of the period" if len(starts) > 1 else "")
    return x
