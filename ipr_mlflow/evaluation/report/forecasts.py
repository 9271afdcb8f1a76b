"""The report's section on a timeline: its sentence, its tables and its fan chart."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ipr_mlflow.core.formats import percent, round_percent
from ipr_mlflow.evaluation.assessment.forecasts import INNER_LEVEL, Fan, Forecasts
from ipr_mlflow.evaluation.assessment.judging import Assessment
from ipr_mlflow.evaluation.report.figures import BLUE, INK, ORANGE, tidy
from ipr_mlflow.evaluation.report.tables import Cell, Table, summary
from ipr_mlflow.evaluation.report.wording import error_format

LONGEST_NAME = 60


def answer(forecasts: Forecasts) -> str:
    short = [
        f"{where} {x.group} ({percent(x.coverage)})"
        for where, parts in (("at", forecasts.by_horizon), ("for the", forecasts.by_size))
        for x in parts.itertuples()
        if x.falls_short
    ]
    if short:
        return f"Coverage is too low {', '.join(short)}."
    coverage = pd.concat([forecasts.by_horizon, forecasts.by_size])["coverage"]
    return (
        "No horizon and no size of series is shown to fall short. The lowest coverage is "
        f"{percent(coverage.min())}."
    )


def table(a: Assessment, parts: pd.DataFrame, heading: str) -> Table:
    write = error_format(a)
    return [
        {heading: Cell(x.group), **summary(x, write), "Mean width": Cell(write(x.width))}
        for x in parts.itertuples()
    ]


def fan_chart(forecasts: Forecasts, level: float) -> Figure:
    fans = forecasts.fans
    figure = Figure(figsize=(10, 0.5 + 2.1 * len(fans)), dpi=150, layout="constrained")
    for fan, axes in zip(fans, figure.subplots(len(fans), squeeze=False)[:, 0], strict=True):
        _draw(axes, fan, level)
        tidy(axes)
        axes.get_legend().set_visible(False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper left", ncols=5, frameon=False, fontsize=9)
    return figure


def _draw(axes: Axes, fan: Fan, level: float) -> None:
    points, time = fan.points, fan.points["time"]
    for prefix, share, alpha in (("", level, 0.15), ("inner_", min(INNER_LEVEL, level), 0.3)):
        ends, label = (
            points[[f"{prefix}lower", f"{prefix}upper"]],
            f"{round_percent(share)} interval",
        )
        axes.fill_between(time, *ends.to_numpy().T, color=BLUE, alpha=alpha, lw=0, label=label)
    axes.plot(time, points["prediction"], color=BLUE, linewidth=1, label="Forecast")
    held = points["target"].between(points["lower"], points["upper"])
    for rows, color, label in ((held, INK, "Actual"), (~held, ORANGE, "Actual, outside")):
        axes.plot(time[rows], points["target"][rows], "o", color=color, markersize=3, label=label)

    title = "A typical series" if fan.is_typical else "Among those that miss most"
    title += "" if fan.name is None else f": {fan.name[:LONGEST_NAME]}"
    axes.set_title(
        f"{title} (coverage {percent(fan.coverage)})", loc="left", size=10, parse_math=False
    )
    if fan.name is None:
        axes.set_ylabel("Error ÷ mean error", size=9)
    if time.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
