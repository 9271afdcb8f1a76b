"""How a model's own logged intervals did beside ours, on the same rows and at their level."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ipr_mlflow.conformal.distribution import PredictiveDistribution
from ipr_mlflow.core.formats import percent, round_percent
from ipr_mlflow.evaluation.finding import Finding, Measured, Verdict
from ipr_mlflow.evaluation.resampling import Bootstrap
from ipr_mlflow.learners.logged import quantile_columns
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.reliability.auto.solvers import pinball


def judge_own_intervals(
    model: ReliabilityRegressor,
    table: pd.DataFrame,
    target: np.ndarray,
    distribution: PredictiveDistribution,
    level: float,
    bootstrap: Bootstrap,
) -> Iterator[Finding]:
    """None or one. Rows that lack the model's own bounds count on neither side."""
    logged = model.outcome_.logged_quantiles(table)
    if not (places := _compared(model, logged.levels, level)):
        return
    levels, theirs = logged.levels[places], np.sort(logged.values[:, places], axis=1)
    if not (rows := np.flatnonzero(~np.isnan(theirs).any(axis=1))).size:
        return
    sides = {"own": theirs[rows], "our": np.asarray(distribution.quantile(levels.tolist()))[rows]}
    target, bootstrap = target[rows, None], bootstrap[rows]
    held = {
        f"{whose}_coverage": bootstrap.share(_holds(ends, target)) for whose, ends in sides.items()
    }
    # The interval score is in proportion to the pinball loss of both ends.
    own_loss, our_loss = (pinball(levels, target - ends).sum(axis=1) for ends in sides.values())
    if not own_loss.any():
        return
    ratio = bootstrap.statistic(np.divide, our_loss, own_loss)

    columns = list(quantile_columns(model.outcome_.estimator, table.columns).values())
    names = " to ".join(str(columns[place]) for place in places)
    if len(places) == 2:
        what, verb, score = f"{round_percent(np.ptp(levels))} intervals", "held", "interval score"
    else:
        what, verb, score = f"{round_percent(levels[0])} quantiles", "bounded", "pinball loss"
    detail = (
        f"its {what} ({names}) {verb} {percent(held['own_coverage'].value)} of the targets and "
        f"ours {percent(held['our_coverage'].value)}, and our {score} is "
        f"{percent(abs(1 - ratio.value))} {'lower' if ratio.value <= 1 else 'higher'}."
    )
    yield Finding(*_verdict(ratio), detail, figures=held | {"score_ratio": ratio})


def _compared(model: ReliabilityRegressor, levels: np.ndarray, level: float) -> list[int]:
    """The places of the two levels whose interval is nearest to `level`, or else of one."""
    spans = np.abs(1 - 2 * levels).round(9)
    usable = [span for span in np.unique(spans) if span and model.supports(float(span))]
    choices = [np.flatnonzero(spans == span).tolist() for span in usable]
    return min(choices, key=lambda each: (-len(each), abs(spans[each[0]] - level)), default=[])


def _holds(ends: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Whether the target is inside an interval, or at most a single quantile."""
    lower = ends[:, :1] if ends.shape[1] == 2 else -np.inf
    return ((lower <= target) & (target <= ends[:, -1:]))[:, 0]


def _verdict(ratio: Measured) -> tuple[Verdict, str]:
    if ratio.high < 1:
        return Verdict.PASSED, "Ours beat the model's own intervals"
    if ratio.low > 1:
        return Verdict.CAUTION, "The model's own intervals beat ours"
    return Verdict.NOTE, "These rows cannot tell ours from the model's own intervals"
