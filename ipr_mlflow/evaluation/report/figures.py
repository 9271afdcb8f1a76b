"""The figures of an assessment."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ipr_mlflow.core.formats import exact, round_percent
from ipr_mlflow.evaluation.assessment.judging import Assessment

BLUE, ORANGE, GREY, INK = "#1f66b0", "#c2410c", "#8a94a3", "#1d2633"
SIZE = (4.6, 3.5)


def figures(assessment: Assessment) -> dict[str, Figure]:
    plots = {
        "expected_vs_actual": _expected_vs_actual,
        "coverage_by_level": _coverage_by_level,
        "error_of_rows_kept": _error_of_rows_kept,
    }
    drawn = {name: Figure(figsize=SIZE, dpi=150, layout="constrained") for name in plots}
    for name, plot in plots.items():
        axes = drawn[name].subplots()
        plot(axes, assessment)
        tidy(axes)
    return drawn


def _expected_vs_actual(axes: Axes, assessment: Assessment) -> None:
    points, bins = assessment.points, assessment.by_expected_error
    axes.plot(
        points["expected_error"],
        points["error"],
        ".",
        color=GREY,
        alpha=0.4,
        markersize=4,
        markeredgewidth=0,
        rasterized=True,
        label="Single rows",
    )
    axes.axline((0, 0), slope=1, color=INK, linewidth=1, linestyle="--", label="As expected")
    _with_intervals(axes, bins["expected_error"], bins, "error", "Mean of a bin")
    # A few wild rows would squeeze all the others into a corner.
    right = max(points["expected_error"].quantile(0.98), bins["expected_error"].max())
    top = np.nanmax([right, points["error"].quantile(0.97), *bins["error"], *bins["error_high"]])
    axes.set_xlim(0, 1.08 * right or 1)
    axes.set_ylim(0, 1.08 * top or 1)
    axes.set_xlabel(f"Expected {_error_name(assessment)}")
    axes.set_ylabel(f"Actual {_error_name(assessment)}")
    axes.xaxis.set_major_formatter(_error_ticks(assessment))
    axes.yaxis.set_major_formatter(_error_ticks(assessment))
    axes.locator_params(axis="x", nbins=6)


def _coverage_by_level(axes: Axes, assessment: Assessment) -> None:
    levels = assessment.by_level
    axes.axline((0.5, 0.5), slope=1, color=INK, linewidth=1, linestyle="--", label="As promised")
    _with_intervals(axes, levels["level"], levels, "coverage", "Measured")
    axes.set_xlabel("Confidence level")
    axes.set_ylabel("Targets inside their interval")
    axes.xaxis.set_major_formatter(percent_ticks)
    axes.yaxis.set_major_formatter(percent_ticks)


def _error_of_rows_kept(axes: Axes, assessment: Assessment) -> None:
    kept, review = assessment.kept, assessment.review
    axes.axhline(assessment.error.value, color=INK, linewidth=1, linestyle="--", label="At random")
    axes.plot(kept["set_aside"], kept["error"], color=BLUE, linewidth=2, label="By reliability")
    axes.plot(review["share"], review["error_kept"], "o", color=BLUE)
    axes.plot(kept["set_aside"], kept["best_possible"], color=GREY, label="With hindsight")
    axes.set_xlim(0, 0.9)
    axes.set_ylim(bottom=0)
    axes.set_xlabel("Rows set aside")
    axes.set_ylabel(f"Mean {_error_name(assessment)} of the rows kept")
    axes.xaxis.set_major_formatter(percent_ticks)
    axes.yaxis.set_major_formatter(_error_ticks(assessment))


def _with_intervals(axes: Axes, x: pd.Series, table: pd.DataFrame, name: str, label: str) -> None:
    axes.vlines(x, table[f"{name}_low"], table[f"{name}_high"], color=BLUE, zorder=3)
    axes.plot(x, table[name], "o", color=BLUE, markersize=5, label=label)


def _error_name(assessment: Assessment) -> str:
    return "relative error" if assessment.relative else "error"


def _error_ticks(assessment: Assessment) -> Callable[[float, float], str]:
    return percent_ticks if assessment.relative else lambda value, _: exact(value)


def percent_ticks(share: float, _position: float) -> str:
    return round_percent(share)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["bottom", "left"]].set_color(GREY)
    axes.tick_params(color=GREY, labelsize=9)
    axes.grid(color="#eceff3")
    axes.set_axisbelow(True)
    if axes.get_legend_handles_labels()[1]:
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=5,
            frameon=False,
            fontsize=9,
            columnspacing=1.2,
            handletextpad=0.5,
            borderaxespad=0.2,
        )
