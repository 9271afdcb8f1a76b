"""The opening example's figure: five kinds of interval, and the learned error itself."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

TITLES = {
    "gaussian_process": "Gaussian process",
    "delta_network": "Constant-noise network, delta method",
    "bootstrap": "Bootstrap of the regression line",
    "variance_network": "Variance network",
    "learned_error": "Linear regression with learned error",
}
BLUE, ORANGE = "#0072b2", "#d55e00"


def opening_figure(intervals: pd.DataFrame) -> Figure:
    """Draw the table of `opening.opening_intervals`."""
    figure = Figure(figsize=(12, 7), layout="constrained")
    *panels, last = figure.subplots(2, 3, sharex=True).flat
    methods = intervals.groupby("method")
    for axes, (method, title) in zip(panels, TITLES.items(), strict=True):
        axes.sharey(panels[0])
        _draw_interval(axes, methods.get_group(method), title)
    _draw_error(last, methods.get_group("learned_error"))
    figure.suptitle("95% intervals on fresh rows; orange points lie outside")
    figure.supxlabel("x", fontsize="medium")
    return figure


def _draw_interval(axes: Axes, rows: pd.DataFrame, title: str) -> None:
    covered = rows["y"].between(rows["lower"], rows["upper"])
    axes.fill_between(rows["x"], rows["lower"], rows["upper"], color=BLUE, alpha=0.2, linewidth=0)
    axes.scatter(rows["x"], rows["y"], s=4, c=covered.map({True: "0.4", False: ORANGE}), lw=0)
    axes.plot(rows["x"], rows["prediction"], color=BLUE)
    axes.set(title=f"{title}\ncovers {covered.mean():.0%}", ylabel="y")


def _draw_error(axes: Axes, rows: pd.DataFrame) -> None:
    true_error = rows["true_std"] * math.sqrt(2 / math.pi)
    axes.scatter(rows["x"], (rows["y"] - rows["prediction"]).abs(), s=4, color="0.6", lw=0)
    axes.plot(rows["x"], true_error, color="black", linestyle="--", label="true mean")
    axes.plot(rows["x"], rows["expected_error"], color=BLUE, label="expected_error")
    axes.set(title="The learned error", ylabel="absolute error")
    axes.legend(loc="upper right")
