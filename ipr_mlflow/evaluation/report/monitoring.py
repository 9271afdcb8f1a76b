"""The words and figures of monitoring."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ipr_mlflow.core.formats import counted, number, percent, round_percent
from ipr_mlflow.evaluation.monitoring.periods import period_names
from ipr_mlflow.evaluation.monitoring.shifts import Shift
from ipr_mlflow.evaluation.monitoring.watch import Monitoring
from ipr_mlflow.evaluation.naming import listed
from ipr_mlflow.evaluation.report.axes import coverage_axis, time_axis
from ipr_mlflow.evaluation.report.figures import BLUE, GREY, INK, ORANGE, percent_ticks, tidy

MANY_UNFAMILIAR = 0.05
LATEST_PERIODS, FAILED_PERIODS = 7, 21  # the most that a table shows


def monitoring_summary(watched: Monitoring) -> list[str]:
    """What was found, in a few lines. The verdict and the table are apart from it."""
    metrics = watched.metrics
    band = f"{number(metrics['estimated_mae_lower'])} to {number(metrics['estimated_mae_upper'])}"
    lines = [
        f"The estimated MAE of {counted(watched.n_rows, 'rows')} is "
        f"{number(metrics['estimated_mae'])} ({round_percent(watched.band_level)} band {band}), "
        f"and {percent(metrics['unfamiliar_share'])} of them are unfamiliar."
    ]
    if watched.unmeasured_share > MANY_UNFAMILIAR:
        lines[0] += (
            " Nothing has measured the errors of such rows, so the band is wide, and a guess."
        )
    if "true_mae" in metrics:
        lines += _labelled(watched)
    if watched.shifts is None:
        lines.append("This model was saved without its columns' shares. Retrain it to see moves.")
    elif watched.shifts:
        lines.append(f"Moved since training: {_moves(watched.shifts)}.")
    named = {shift.column for shift in watched.shifts or []}
    if lately := [shift for shift in watched.latest_shifts if shift.column not in named]:
        lines.append(f"Moved in the latest period only: {_moves(lately)}.")
    return lines


def periods_table(watched: Monitoring) -> list[str]:
    """Aligned lines. A long table keeps its latest periods, and the latest that failed."""
    periods = watched.periods
    if len(periods) == 1:
        return []
    shown = periods.index
    if len(periods) > LATEST_PERIODS + FAILED_PERIODS:
        failed = shown[periods["failed"]] if "failed" in periods else shown[:0]
        shown = shown[-LATEST_PERIODS:].union(failed[-FAILED_PERIODS:])
    lines = _table(periods.loc[shown])
    if n_hidden := len(periods) - len(shown):
        lines.append(f"The run's periods.json has {n_hidden:,} more.")
    return [*lines, ""]


def monitoring_figure(monitoring: Monitoring) -> Figure:
    """By period: estimated and true MAE, coverage where there are labels, and unfamiliar rows."""
    periods = monitoring.periods
    heights = [3, 2, 1] if "picp" in periods else [3, 1]
    figure = Figure(figsize=(8, 1.6 + 0.8 * sum(heights)), dpi=150, layout="constrained")
    top, *middle, bottom = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    x = time_axis(bottom, periods["period"])
    band = periods["estimated_mae_lower"], periods["estimated_mae_upper"]
    style = {"color": BLUE, "alpha": 0.18, "label": f"{round_percent(monitoring.band_level)} band"}
    if len(periods) > 1:
        top.fill_between(x, *band, linewidth=0, **style)
    else:
        top.vlines(x, *band, linewidth=16, **style)
    top.plot(x, periods["estimated_mae"], ".-", color=BLUE, label="Estimated")
    if "true_mae" in periods:
        _true_values(top, x, periods, "true_mae")
    top.set_ylim(bottom=0)
    top.set_ylabel("Mean absolute error")
    for axes in middle:
        _true_values(axes, x, periods, "picp", legend=False)
        coverage_axis(axes, monitoring.confidence_level)
    bottom.plot(x, periods["unfamiliar_share"], ".-", color=GREY, clip_on=False)
    bottom.set_ylim(0, max(0.1, 1.1 * periods["unfamiliar_share"].max()))
    bottom.set_ylabel("Unfamiliar")
    bottom.yaxis.set_major_formatter(percent_ticks)
    for axes in figure.axes:
        tidy(axes)
    return figure


def _labelled(watched: Monitoring) -> list[str]:
    metrics, periods = watched.metrics, watched.periods
    judged, unit = periods[periods["labelled_rows"] > 0], _unit(periods["period"])
    outside = f"in {judged['outside_band'].sum()} of {counted(len(judged), f'{unit}s')}"
    if len(periods) == 1:
        band = f"It is {'outside' if judged['outside_band'].any() else 'inside'} its band."
    else:
        band = f"It is outside its band {outside}; chance alone does that to 1 in 10."
    found = (
        f"The true MAE of the {counted(judged['labelled_rows'].sum(), 'labelled rows')} is "
        f"{number(metrics['true_mae'])}. {band}"
    )
    if watched.confidence_level is not None:
        found += (
            f" The {round_percent(watched.confidence_level)} intervals held "
            f"{percent(metrics['picp'])} of them, with an interval score of "
            f"{number(metrics['interval_score'])}"
        )
        latest = period_names(judged["period"]).iloc[-1], percent(judged["picp"].iloc[-1])
        found += "." if len(periods) == 1 else f", and {latest[1]} in the {unit} of {latest[0]}."
    lines = [found]
    if len(periods) > 1 and periods["failed"].any():
        names = period_names(periods["period"])[periods["failed"]].tolist()
        which = f"the {unit}{'s' * (len(names) > 1)} of " if unit in ("week", "month") else ""
        lines.append(
            f"{counted(len(names), 'periods')} failed, with coverage too low or errors too large "
            f"for chance: {which}{listed(names[::-1])}."
        )
    if watched.n_stale and watched.n_tested:
        lines.append(
            f"Left out {counted(watched.n_stale, 'labels')} that cannot test the model: it has "
            "learned from them, or from later ones, and has no record of its answers."
        )
    return lines


def _unit(starts: pd.Series) -> str:
    """What to call a period, whose length the user may not have chosen."""
    if starts.dtype.kind != "M" or len(starts) == 1:
        return "period"
    days = starts.diff().min().days
    return "week" if days == 7 else "month" if 28 <= days <= 31 else "period"


def _moves(shifts: Sequence[Shift]) -> str:
    return listed([f"{shift.column} ({shift.words})" for shift in shifts])


def _table(periods: pd.DataFrame) -> list[str]:
    formats = {
        "rows": "{:,}".format,
        "estimated_mae": number,
        "true_mae": number,
        "picp": percent,
        "interval_score": number,
        "unfamiliar_share": percent,
        "failed": lambda failed: "failed" if failed else "",
    }
    cells = {name: periods[name].map(write) for name, write in formats.items() if name in periods}
    table = pd.DataFrame({"period": period_names(periods["period"]), **cells})
    columns = [[name.replace("failed", ""), *table[name]] for name in table]
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.rjust, row, widths)).rstrip() for row in zip(*columns, strict=True)]


def _true_values(
    axes: Axes, x: np.ndarray, periods: pd.DataFrame, name: str, legend: bool = True
) -> None:
    failed, labelled = periods["failed"], periods["labelled_rows"]
    partly = (labelled > 0) & (labelled < periods["rows"])
    kinds = [
        (~failed & (labelled == periods["rows"]), "True", "o", INK, INK),
        (~failed & partly, "True, partly labelled", "o", INK, "white"),
        (failed, "True, in a failed period", "D", ORANGE, ORANGE),
    ]
    for chosen, label, marker, edge, face in kinds:
        if chosen.any():
            points = x[chosen.to_numpy()], periods[name][chosen]
            axes.plot(*points, marker, color=edge, mfc=face, markersize=5, label=label * legend)
