"""The words and figures of monitoring, and of an update's backtest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ipr_mlflow.conformal.updating import HORIZON
from ipr_mlflow.core.formats import counted, number, percent, round_percent
from ipr_mlflow.monitoring.alarm import SMALLER
from ipr_mlflow.monitoring.periods import period_names
from ipr_mlflow.monitoring.shifts import Shift
from ipr_mlflow.monitoring.watch import Monitoring
from ipr_mlflow.promotion.backtest import WITHOUT, Backtest
from ipr_mlflow.report.figures import BLUE, GREY, INK, ORANGE, percent_ticks, tidy

MAX_TICKS, MAX_NAMED = 6, 8
MAX_POINTS = 60  # of a backtest's figure, beyond which periods are pooled


def monitoring_summary(watched: Monitoring) -> list[str]:
    """What was found. The verdict is apart from it."""
    metrics = watched.metrics
    band = f"{number(metrics['estimated_mae_lower'])} to {number(metrics['estimated_mae_upper'])}"
    lines = [
        f"The estimated MAE of {counted(watched.n_rows, 'rows')} is "
        f"{number(metrics['estimated_mae'])} ({round_percent(watched.band_level)} band {band}), "
        f"and {percent(metrics['unfamiliar_share'])} of them are unfamiliar."
    ]
    if "true_mae" in metrics:
        lines += _labelled(watched)
    if watched.shifts is None:
        lines.append("This model was saved without its columns' shares. Retrain it to see moves.")
    elif watched.shifts:
        lines.append(f"Moved since training: {_moves(watched.shifts)}.")
    named = {shift.column for shift in watched.shifts or []}
    if lately := [shift for shift in watched.latest_shifts if shift.column not in named]:
        lines.append(f"Moved in the latest period only: {_moves(lately)}.")
    return lines + (["", *_table(watched.periods)] if len(watched.periods) > 1 else [])


def monitoring_verdict(watched: Monitoring) -> str:
    if alarm := watched.alarm:
        began, raised = (f"row {row + 1:,}" for row in (alarm.began, alarm.raised))
        if watched.time is not None:
            began, raised = period_names(watched.time.iloc[[alarm.began, alarm.raised]])
        gain = "narrower" if alarm.meaning == SMALLER else "right again"
        return (
            f"Alarm: {alarm.meaning}, beyond chance. The change began around {began} and was "
            f"clear by {raised}. Run update to make the intervals {gain}, or retrain."
        )
    n_labels = int(np.sum(watched.periods.get("labelled_rows", 0))) - watched.n_stale
    if n_labels:
        calm = f"No alarm: {counted(n_labels, 'labels')} show no lasting change in the errors."
        n_failed = int(watched.metrics["failed_periods"])
        return calm + (f" But {counted(n_failed, 'periods')} failed." if n_failed else "")
    unknown = f"Whether the errors have changed needs {'newer ' * bool(watched.n_stale)}labels."
    moved = {shift.column: None for shift in [*(watched.shifts or []), *watched.latest_shifts]}
    if moved:
        return f"The inputs have moved: {_listed(list(moved))}. {unknown}"
    return unknown if watched.shifts is None else f"No column has moved. {unknown}"


def backtest_summary(backtest: Backtest) -> list[str]:
    learned, repeated, too_old = backtest.intake
    lines = [f"Learned from {counted(learned, 'labels')}."]
    if repeated:
        lines[0] += f" Skipped {repeated:,} that the model already had."
    if too_old:
        lines[0] += f" Skipped {too_old:,} that are older than its latest {HORIZON:,}."
    if not len(backtest.rows):
        return lines
    ours, before = backtest.metrics, backtest.metrics_without
    picp = percent(ours["picp"]), percent(before[f"picp{WITHOUT}"])
    score = number(ours["interval_score"]), number(before[f"interval_score{WITHOUT}"])
    n_periods = len(backtest.periods)
    tested = f"{counted(len(backtest.rows), 'rows')} in {counted(n_periods, 'periods')}"
    level = round_percent(backtest.confidence_level)
    if n_periods == 1:
        return [
            *lines,
            f"Before learning from them, the {level} intervals held {picp[0]} of {tested}, with an "
            f"interval score of {score[0]}. What updating gains shows only over several periods.",
        ]
    return [
        *lines,
        f"Backtest on {tested}, each judged before it was learned from: the {level} intervals held "
        f"{picp[0]} with updating and {picp[1]} without. The interval score is {score[0]} with "
        f"and {score[1]} without; lower is better.",
    ]


def monitoring_figure(monitoring: Monitoring) -> Figure:
    """By period: estimated and true MAE, coverage where there are labels, and unfamiliar rows."""
    periods = monitoring.periods
    heights = [3, 2, 1] if "picp" in periods else [3, 1]
    figure = Figure(figsize=(8, 1.6 + 0.8 * sum(heights)), dpi=150, layout="constrained")
    top, *middle, bottom = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    x = _time_axis(bottom, periods["period"])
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
        _coverage_axis(axes, monitoring.confidence_level)
    bottom.plot(x, periods["unfamiliar_share"], ".-", color=GREY, clip_on=False)
    bottom.set_ylim(0, max(0.1, 1.1 * periods["unfamiliar_share"].max()))
    bottom.set_ylabel("Unfamiliar")
    bottom.yaxis.set_major_formatter(percent_ticks)
    for axes in figure.axes:
        tidy(axes)
    return figure


def backtest_figure(backtest: Backtest) -> Figure:
    """Coverage and interval score by period, with and without updating."""
    periods = backtest.periods
    pools = periods.index // -(-len(periods) // MAX_POINTS)
    sums = (
        periods.drop(columns=["period", "rows"]).mul(periods["rows"], axis=0).groupby(pools).sum()
    )
    means = sums.div(periods["rows"].groupby(pools).sum(), axis=0)
    figure = Figure(figsize=(8, 4.8), dpi=150, layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    x = _time_axis(bottom, periods["period"].groupby(pools).first())
    for suffix, label, color in ((WITHOUT, "Without updating", GREY), ("", "With updating", BLUE)):
        top.plot(x, means[f"picp{suffix}"], ".-", color=color, label=label)
        bottom.plot(x, means[f"interval_score{suffix}"], ".-", color=color)
    _coverage_axis(top, backtest.confidence_level)
    bottom.set_ylim(bottom=0)
    bottom.set_ylabel("Interval score")
    for axes in figure.axes:
        tidy(axes)
    return figure


def _labelled(watched: Monitoring) -> list[str]:
    metrics, periods = watched.metrics, watched.periods
    judged = periods[periods["labelled_rows"] > 0]
    outside = f"in {judged['outside_band'].sum()} of {counted(len(judged), 'periods')}"
    if len(periods) == 1:
        band = f"It is {'outside' if judged['outside_band'].any() else 'inside'} its band."
    else:
        band = f"It is outside its band {outside}; chance alone does that to 1 in 10."
    lines = [
        f"The true MAE of the {counted(judged['labelled_rows'].sum(), 'labelled rows')} is "
        f"{number(metrics['true_mae'])}. {band}"
    ]
    if watched.confidence_level is not None:
        lines.append(
            f"The {round_percent(watched.confidence_level)} intervals held "
            f"{percent(metrics['picp'])} of them, with an interval score of "
            f"{number(metrics['interval_score'])}."
        )
    if len(periods) > 1 and periods["failed"].any():
        names = period_names(periods["period"])[periods["failed"]].tolist()
        lines.append(
            f"{counted(len(names), 'periods')} failed, with coverage too low or errors too large "
            f"for chance: {_listed(names)}."
        )
    if watched.n_stale:
        lines.append(
            f"The model has learned from {watched.n_stale:,} of these labels, or from later ones. "
            "They cannot test it, and the alarm leaves them out."
        )
    return lines


def _moves(shifts: Sequence[Shift]) -> str:
    return _listed([f"{shift.column} ({shift.words})" for shift in shifts])


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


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


def _coverage_axis(axes: Axes, level: float | None) -> None:
    axes.axhline(level or 0, color=INK, linewidth=1, linestyle="--")
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.02))
    axes.set_ylabel("Coverage")
    axes.yaxis.set_major_formatter(percent_ticks)


def _time_axis(axes: Axes, starts: pd.Series) -> np.ndarray:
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
