"""Decide whether a challenger may take the champion's place.

Three things are compared on the same rows: coverage, the interval score and the prediction's
error. A challenger that is clearly worse is always refused. What the rows leave in doubt goes
against the challenger while the champion is sound, and against the champion once its coverage is
shown to be too low.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ipr_mlflow.columns.arguments import check_weights
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.core.formats import counted, number, percent, round_percent
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.assessment.judging import judge
from ipr_mlflow.evaluation.assessment.metrics import misleads
from ipr_mlflow.evaluation.assessment.resampling import MIN_BLOCKS, Measured
from ipr_mlflow.evaluation.promotion.trial import Trial
from ipr_mlflow.regressor import ReliabilityRegressor

MIN_ROWS = 30
# Enough rows show any difference, but another seed or a calm day's update costs up to this much.
HARMLESS_RATIO = 1.02
# What the rows must rule out before a sound champion is replaced.
WORST_SHORTFALL, WORST_RATIO = 0.2, 1.5
CLEARLY_EXPLAINED = 0.1  # of the targets' variance: beats a constant, however few the blocks


class Check(NamedTuple):
    passed: bool
    reason: str


@dataclass(frozen=True)
class Decision:
    passed: bool
    reasons: list[str]  # one for each check, failures first
    metrics: dict[str, float]  # the challenger's
    confidence_level: float

    @classmethod
    def of(cls, checks: Sequence[Check], metrics: dict[str, float], level: float) -> Self:
        reasons = [check.reason for check in sorted(checks, key=lambda check: check.passed)]
        return cls(all(check.passed for check in checks), reasons, metrics, level)


def check_promotion(
    challenger: ReliabilityRegressor,
    champion: ReliabilityRegressor | None,
    X: Any,
    y: Any,
    *,
    confidence_level: float | None = None,
    time: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> Decision:
    """The gate's decision. Rows that either model has seen would flatter it, and are left out.

    But the labels that the champion was updated on stay, and judge the answers that it served.
    """
    level = challenger.confidence_level if confidence_level is None else confidence_level
    per_row = {"time": time, "groups": groups, "sample_weight": sample_weight}
    rows = challenger.labelled(X, y, **per_row)
    challenger = challenger.knowing(rows.X, rows.y)
    seen = challenger.has_seen(rows.X, rows.y)
    theirs = None
    if champion is not None:
        theirs, flattered = as_champion(_as_served, champion, rows, level)
        seen = seen | flattered
    left_out = f"Left out {counted(int(seen.sum()), 'rows')} that a model had already seen."
    kept = ~seen & (check_weights(rows.sample_weight, len(rows)) > 0)
    rows, theirs = rows[kept], None if theirs is None else theirs[kept]
    if not len(rows):
        advice = f"None remain: pass at least {least_rows(level)} more rows, which are newer."
        return Decision(False, [f"{left_out} {advice}"], {}, level)
    ours = challenger.predict_reliability(rows.X, level)
    trial = Trial.of(rows, ours, level, seed)

    checks = _shortages(trial) or _checks(trial, ours, theirs)
    if champion is not None and theirs is not None and all(check.passed for check in checks):
        checks += _check_targets(trial, ours, theirs, champion, rows)
    if seen.any():
        checks.append(Check(True, left_out))
    metrics = reliability_metrics(rows.target, ours, level, rows.sample_weight)
    return Decision.of(checks, metrics, level)


def least_rows(level: float) -> int:
    return max(MIN_ROWS, rows_needed(level))


def as_champion(ask: Callable[..., Any], *arguments: Any) -> Any:
    """Ask the champion something, and say that it was the champion if it refuses."""
    try:
        return ask(*arguments)
    except InputError as error:
        raise InputError(f"The champion must be scored on the same rows. {error}") from error


def compare_scores(trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame, whose: str) -> Check:
    """Passes unless our interval score is clearly worse."""
    return _compare(trial, "The interval score", trial.scores(ours), trial.scores(theirs), whose)


def _as_served(
    champion: ReliabilityRegressor, rows: Labelled, level: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Its answers, and for which rows it has only one that has learned from the label."""
    time = rows.time if champion.fitted_.updates else None
    served = champion.as_served(rows.X, rows.y, time=time, confidence_level=level)
    return served, champion.has_seen(rows.X, rows.y) & (served["status"] != "served").to_numpy()


def _shortages(trial: Trial) -> list[Check]:
    needs = [(len(trial.target), least_rows(trial.level), "rows")]
    if trial.bootstrap.resampled != "rows":
        needs.append((trial.bootstrap.n_resampled, MIN_BLOCKS, trial.bootstrap.resampled))
    return [
        Check(
            False,
            f"Too few {unit} to judge: {round_percent(trial.level)} intervals need at least "
            f"{needed}, got {count}. Pass {counted(needed - count, f'more labelled {unit}')}.",
        )
        for count, needed, unit in needs
        if count < needed
    ]


def _checks(trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame | None) -> list[Check]:
    if theirs is None:
        score = number(trial.bootstrap.average(trial.scores(ours)))
        alone = f"The interval score is {score}, and no other champion has intervals to compare."
        checks = [_check_coverage(trial, ours), Check(True, alone)]
    else:
        champion_fails = trial.coverage(theirs).high < trial.level
        intervals = _beside_a_failing_champion if champion_fails else _beside_a_sound_champion
        checks = [*intervals(trial, ours, theirs), *_check_prediction(trial, ours, theirs)]
    judged = judge(trial.target, ours)
    if misleads(judged["expected_error"].to_numpy(), judged["error"].to_numpy(), trial.bootstrap):
        advice = "Its expected errors mislead on these rows, so try another reliability method."
        checks.append(Check(True, f"The error estimate is clearly worse than a constant. {advice}"))
    return checks


def _check_coverage(
    trial: Trial, outputs: pd.DataFrame, *, may_be_uncertain: bool = False
) -> Check:
    coverage, level = trial.coverage(outputs), trial.level
    found = f"Coverage of {counted(len(trial.target), 'rows')} is {coverage.text(percent)}"
    promised = f"level of {round_percent(level)}"
    if coverage.high < level:
        return Check(False, f"{found}, below the {promised} beyond chance.")
    if coverage.low < level - WORST_SHORTFALL and not may_be_uncertain:
        advice = _ask_for_rows(trial, level - coverage.low, WORST_SHORTFALL)
        return Check(False, f"{found}, too uncertain to judge against the {promised}. {advice}")
    if coverage.low >= level:
        return Check(True, f"{found}, which meets the {promised}.")
    return Check(True, f"{found}, which agrees with the {promised}.")


def _beside_a_sound_champion(trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame) -> list[Check]:
    score = compare_scores(trial, ours, theirs, "the champion's")
    worst = trial.ratio(trial.scores(ours), trial.scores(theirs)).high
    if score.passed and worst > WORST_RATIO:
        advice = _ask_for_rows(trial, math.log(worst), math.log(WORST_RATIO))
        score = Check(False, f"{score.reason} It could be far worse. {advice}")
    # The score counts every miss, so a clearly better one is proof enough.
    return [_check_coverage(trial, ours, may_be_uncertain=worst < 1), score]


def _beside_a_failing_champion(
    trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame
) -> list[Check]:
    """A challenger need not cover well to replace it, but then it must be a step forward."""
    coverage = _check_coverage(trial, ours)
    score = compare_scores(trial, ours, theirs, "the champion's")
    their_coverage = trial.coverage(theirs)
    fails = f"The champion fails on coverage, with {their_coverage.text(percent)}"
    if coverage.passed:
        return [coverage, Check(True, f"{fails}."), score]
    ratio = trial.ratio(trial.scores(ours), trial.scores(theirs))
    covers_as_much = trial.coverage(ours).value >= their_coverage.value
    if not (ratio.high < 1 or (ratio.value < 1 and covers_as_much)):
        no_better = f"{fails}, but the challenger's intervals are not clearly better."
        return [coverage, Check(False, no_better), score]
    if not _beats_a_constant(trial.explained(ours)):
        blind = f"{fails}, but the challenger's prediction does not clearly beat a constant."
        return [coverage, Check(False, blind), score]
    waived = (
        f"{fails}. The coverage check is waived, since the challenger's intervals are better. "
        "Run update to bring its coverage back."
    )
    return [Check(True, coverage.reason), Check(True, waived), score]


def _beats_a_constant(explained: Measured) -> bool:
    return explained.low > 0 or explained.value > CLEARLY_EXPLAINED


def _check_prediction(trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame) -> list[Check]:
    our_errors, their_errors = trial.errors(ours), trial.errors(theirs)
    if np.array_equal(our_errors, their_errors):
        return [Check(True, "The predictions are the champion's, so only the intervals count.")]
    error = _compare(trial, "The prediction's MAE", our_errors, their_errors, "the champion's")
    # On a skewed target a good mean has a worse MAE than a good median, and is no worse for that.
    if not error.passed and trial.ratio(our_errors**2, their_errors**2).high < 1:
        error = Check(True, f"{error.reason} That is allowed, since its RMSE is clearly better.")

    # A champion that is far off can lose on every error to a constant at the right level.
    our_share, their_share = trial.explained(ours), trial.explained(theirs)
    if not _beats_a_constant(their_share) or our_share.value > their_share.value / 4:
        return [error]
    blind = (
        "The challenger's prediction does not clearly beat a constant: bias aside, it explains "
        f"{percent(our_share.value)} of the targets' variance, and the champion's "
        f"{percent(their_share.value)}."
    )
    return [error, Check(False, blind)]


def _check_targets(
    trial: Trial,
    ours: pd.DataFrame,
    theirs: pd.DataFrame,
    champion: ReliabilityRegressor,
    rows: Labelled,
) -> list[Check]:
    """Where the test's own targets are shuffled, a constant wins every comparison."""
    is_update = np.array_equal(ours["prediction"], theirs["prediction"])
    if is_update or _beats_a_constant(trial.explained(ours)):
        return []
    fitted = champion.without_updates().answer(rows.X)
    signal, noise = fitted.prediction.var(), np.mean(fitted.calibrated.moments[1] ** 2)
    # Twice the usual share, since a prediction's own noise passes for signal here.
    if signal <= 2 * CLEARLY_EXPLAINED * (signal + noise):
        return []
    reason = (
        "The challenger's prediction does not clearly beat a constant, while the champion's did "
        "when it was fitted. Check that the targets belong to their rows."
    )
    return [Check(False, reason)]


def _compare(trial: Trial, what: str, ours: np.ndarray, theirs: np.ndarray, whose: str) -> Check:
    ratio = trial.ratio(ours, theirs)
    our_mean, their_mean = (number(trial.bootstrap.average(losses)) for losses in (ours, theirs))
    found = f"{what} is {our_mean} against {whose} {their_mean}, a ratio of {ratio.text(number)}"
    return Check(not ratio.low > HARMLESS_RATIO, f"{found}: {_outcome(ratio, trial)}.")


def _outcome(ratio: Measured, trial: Trial) -> str:
    if not ratio.known:
        return f"too few {trial.bootstrap.resampled} to tell which is better"
    if ratio.low > HARMLESS_RATIO:
        return "worse beyond chance"
    if ratio.low > 1:
        return f"worse, but perhaps by under {HARMLESS_RATIO - 1:.0%}, which is allowed"
    return "better beyond chance" if ratio.high < 1 else "no clear difference"


def _ask_for_rows(trial: Trial, doubt: float, allowed: float) -> str:
    """For a challenger as good as it should be, the doubt shrinks as the root of the rows."""
    more = math.ceil(len(trial.target) * ((doubt / allowed) ** 2 - 1))
    unit = trial.bootstrap.resampled
    spread = "" if unit == "rows" else f", from other {unit}"
    return f"Pass about {counted(more, 'more labelled rows')}{spread}."
