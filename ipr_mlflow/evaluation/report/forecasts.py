"""The fan chart of a few series."""

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ipr_mlflow.core.formats import round_percent
from ipr_mlflow.evaluation.assessment.forecasts import INNER_LEVEL, Fan, Forecasts
from ipr_mlflow.evaluation.report.figures import BLUE, INK, ORANGE, tidy

LONGEST_NAME = 60


def fan_chart(forecasts: Forecasts, level: float) -> Figure:
    fans = forecasts.fans
    figure = Figure(figsize=(10, 0.5 + 2.1 * len(fans)), dpi=150, layout="constrained")
    for fan, axes in zip(fans, figure.subplots(len(fans), squeeze=False)[:, 0], strict=True):
        _draw(axes, fan, level)
        axes.set_ylabel("" if forecasts.shows_values else "Error ÷ mean error", size=9)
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
    held = fan.held
    for rows, color, label in ((held, INK, "Actual"), (~held, ORANGE, "Actual, outside")):
        axes.plot(time[rows], points["target"][rows], "o", color=color, markersize=3, label=label)

    title = "A typical series" if fan.is_typical else "Among those that miss most"
    title += f": {fan.name[:LONGEST_NAME]} ({held.sum()} of these {len(held)} inside)"
    axes.set_title(title, loc="left", size=10, parse_math=False)
    if time.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
