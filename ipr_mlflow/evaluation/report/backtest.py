"""The words and the figure of an update's backtest."""

from matplotlib.figure import Figure

from ipr_mlflow.core.formats import counted, number, percent, round_percent
from ipr_mlflow.evaluation.promotion.backtest import WITHOUT, Backtest
from ipr_mlflow.evaluation.report.axes import coverage_axis, time_axis
from ipr_mlflow.evaluation.report.figures import BLUE, GREY, tidy

RETRAIN_AT = 1.5  # times the errors as fitted
MAX_POINTS = 60  # of a backtest's figure, beyond which periods are pooled


def backtest_summary(backtest: Backtest, *, learned: bool = True) -> list[str]:
    """`learned` is False if the updated model is not kept."""
    n_new, repeated, too_old = backtest.intake
    intake = f"{'Learned from' if learned else 'Did not learn from'} {counted(n_new, 'labels')}."
    if repeated:
        intake += f" Skipped {repeated:,} that the model already had."
    if too_old:
        intake += f" Skipped {too_old:,} that are older than all in its log."
    lines = [intake, _tested(backtest)] if len(backtest.rows) else [intake]
    if learned and backtest.error_growth >= RETRAIN_AT:
        lines.append(
            f"The prediction's errors are {backtest.error_growth:.1f} times as large as when it "
            "was fitted. Updates mend only the intervals: if these labels are right, retrain."
        )
    return lines


def _tested(backtest: Backtest) -> str:
    ours, before = backtest.metrics, backtest.metrics_without
    picp = percent(ours["picp"]), percent(before[f"picp{WITHOUT}"])
    score = number(ours["interval_score"]), number(before[f"interval_score{WITHOUT}"])
    n_periods = len(backtest.periods)
    tested = f"{counted(len(backtest.rows), 'rows')} in {counted(n_periods, 'periods')}"
    level = round_percent(backtest.confidence_level)
    if n_periods == 1:
        return (
            f"Before learning from them, the {level} intervals held {picp[0]} of {tested}, with an "
            f"interval score of {score[0]}. What updating gains shows only over several periods."
        )
    return (
        f"Backtest on {tested}, each judged before it was learned from: the {level} intervals held "
        f"{picp[0]} with updating and {picp[1]} without. The interval score is {score[0]} with "
        f"and {score[1]} without; lower is better."
    )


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
    x = time_axis(bottom, periods["period"].groupby(pools).first())
    for suffix, label, color in ((WITHOUT, "Without updating", GREY), ("", "With updating", BLUE)):
        top.plot(x, means[f"picp{suffix}"], ".-", color=color, label=label)
        bottom.plot(x, means[f"interval_score{suffix}"], ".-", color=color)
    coverage_axis(top, backtest.confidence_level)
    bottom.set_ylim(bottom=0)
    bottom.set_ylabel("Interval score")
    for axes in figure.axes:
        tidy(axes)
    return figure
