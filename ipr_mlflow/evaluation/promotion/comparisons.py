"""The gate's findings on a challenger's outputs, beside the champion's."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.formats import counted, number, percent, round_percent
from ipr_mlflow.evaluation.assessment.metrics import misleads
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.finding import Finding, Measured, Verdict
from ipr_mlflow.evaluation.promotion.trial import Trial
from ipr_mlflow.regressor import ReliabilityRegressor

# Enough rows show any difference, but another seed or a calm day's update costs up to this much.
HARMLESS_RATIO = 1.02
# What the rows must rule out before a sound champion is replaced.
WORST_SHORTFALL, WORST_RATIO = 0.2, 1.5
CLEARLY_EXPLAINED = 0.1  # of the targets' variance: beats a constant, however few the blocks

BLIND = "The challenger's prediction does not clearly beat a constant"


class Rival(NamedTuple):
    """The champion."""

    model: ReliabilityRegressor
    outputs: pd.DataFrame
    promise: Promise


def refuses(finding: Finding) -> bool:
    """A doubt that does not bar the way is a NOTE."""
    return finding.verdict in (Verdict.FAILED, Verdict.UNKNOWN)


def compare(
    trial: Trial, ours: pd.DataFrame, promise: Promise, rival: Rival | None, rows: Labelled
) -> list[Finding]:
    if rival is None:
        score = number(trial.bootstrap.average(trial.scores(ours)))
        alone = f"The interval score is {score}, and no other champion has intervals to compare"
        found = [_coverage(trial, ours, promise), Finding(Verdict.NOTE, alone)]
    else:
        theirs = rival.outputs
        champion_fails = rival.promise.is_broken(trial.coverage(theirs))
        intervals = _beside_a_failing_champion if champion_fails else _beside_a_sound_champion
        found = [*intervals(trial, ours, theirs, promise), *_prediction(trial, ours, theirs)]
        if not any(map(refuses, found)):
            found += _spoiled_targets(trial, ours, rival, rows)
    if misleads(ours["expected_error"].to_numpy(), trial.errors(ours), trial.bootstrap):
        headline = "The error estimate is clearly worse than a constant"
        found.append(Finding(Verdict.CAUTION, headline, remedy="Try another reliability method."))
    return found


def compare_scores(trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame, whose: str) -> Finding:
    """Fails only if our interval score is clearly worse."""
    return _losses(trial, "The interval score", trial.scores(ours), trial.scores(theirs), whose)


def _coverage(
    trial: Trial, outputs: pd.DataFrame, promise: Promise, *, may_be_uncertain: bool = False
) -> Finding:
    coverage, rows = trial.coverage(outputs), counted(len(trial.target), "rows")
    detail = f"{round_percent(trial.level)} intervals held {coverage.text(percent)} of {rows}."
    verdict, headline, remedy = Verdict.NOTE, "Coverage is not shown to be too low", ""
    if promise.is_broken(coverage):
        verdict, headline = Verdict.FAILED, "Coverage is too low"
    elif coverage.high < trial.level:
        headline = "Coverage is slightly low, as its calibration may be by chance"
    elif promise.is_kept(coverage):
        verdict, headline = Verdict.PASSED, "Coverage is high enough"
    elif coverage.low < trial.level - WORST_SHORTFALL and not may_be_uncertain:
        verdict, headline = Verdict.UNKNOWN, "Coverage is too uncertain to judge"
        remedy = _ask_for_rows(trial, trial.level - coverage.low, WORST_SHORTFALL)
    return Finding(verdict, headline, detail, remedy, figures={"picp": coverage})


def _beside_a_sound_champion(
    trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame, promise: Promise
) -> list[Finding]:
    score = compare_scores(trial, ours, theirs, "the champion's")
    worst = score.figures["ratio"].high
    if not score.failed and worst > WORST_RATIO:
        headline = "The interval score could be far worse"
        remedy = _ask_for_rows(trial, math.log(worst), math.log(WORST_RATIO))
        score = replace(score, verdict=Verdict.UNKNOWN, headline=headline, remedy=remedy)
    # The score counts every miss. So a clearly better one is proof enough, and so is one that
    # cannot be far worse beside a clearly better prediction.
    predicts_better = trial.ratio(trial.errors(ours), trial.errors(theirs)).high < 1
    is_proved = worst < 1 or (predicts_better and worst <= WORST_RATIO)
    return [_coverage(trial, ours, promise, may_be_uncertain=is_proved), score]


def _beside_a_failing_champion(
    trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame, promise: Promise
) -> list[Finding]:
    """A challenger need not cover well to replace it, but then it must be a step forward."""
    coverage, their_coverage = _coverage(trial, ours, promise), trial.coverage(theirs)
    score = compare_scores(trial, ours, theirs, "the champion's")
    fails = f"The champion fails on coverage, with {their_coverage.text(percent)}"
    if not refuses(coverage):
        return [coverage, Finding(Verdict.NOTE, fails), score]
    ratio = score.figures["ratio"]
    covers_as_much = trial.coverage(ours).value >= their_coverage.value
    if not (ratio.high < 1 or (ratio.value < 1 and covers_as_much)):
        no_better = f"{fails}, but the challenger's intervals are not clearly better"
        return [coverage, Finding(Verdict.FAILED, no_better), score]
    if not _beats_a_constant(trial.explained(ours)):
        return [coverage, Finding(Verdict.NOTE, fails), Finding(Verdict.FAILED, BLIND), score]
    waived = Finding(
        Verdict.CAUTION,
        fails,
        "the coverage check is waived, since the challenger's intervals are better.",
        "Run update to bring its coverage back.",
    )
    return [replace(coverage, verdict=Verdict.CAUTION, remedy=""), waived, score]


def _beats_a_constant(explained: Measured) -> bool:
    return explained.low > 0 or explained.value > CLEARLY_EXPLAINED


def _prediction(trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame) -> list[Finding]:
    our_errors, their_errors = trial.errors(ours), trial.errors(theirs)
    if np.array_equal(our_errors, their_errors):
        same = "The predictions are the champion's, so only the intervals count"
        return [Finding(Verdict.NOTE, same)]
    error = _losses(trial, "The prediction's MAE", our_errors, their_errors, "the champion's")
    # On a skewed target a good mean has a worse MAE than a good median, and is no worse for that.
    if error.failed and trial.ratio(our_errors**2, their_errors**2).high < 1:
        allowed = f"{error.detail} That is allowed, since its RMSE is clearly better."
        error = replace(error, verdict=Verdict.NOTE, detail=allowed)

    # A champion that is far off can lose on every error to a constant at the right level.
    our_share, their_share = trial.explained(ours), trial.explained(theirs)
    if not _beats_a_constant(their_share) or our_share.value > their_share.value / 4:
        return [error]
    detail = (
        f"bias aside, it explains {percent(our_share.value)} of the targets' variance, and the "
        f"champion's {percent(their_share.value)}."
    )
    return [error, Finding(Verdict.FAILED, BLIND, detail, figures={"explained": our_share})]


def _spoiled_targets(
    trial: Trial, ours: pd.DataFrame, rival: Rival, rows: Labelled
) -> list[Finding]:
    """Where the test's own targets are shuffled, a constant wins every comparison."""
    is_update = np.array_equal(ours["prediction"], rival.outputs["prediction"])
    if is_update or _beats_a_constant(trial.explained(ours)):
        return []
    fitted = rival.model.without_updates().answer(rows.X)
    signal, noise = fitted.prediction.var(), np.mean(fitted.calibrated.moments[1] ** 2)
    # Twice the usual share, since a prediction's own noise passes for signal here.
    if signal <= 2 * CLEARLY_EXPLAINED * (signal + noise):
        return []
    headline = f"{BLIND}, while the champion's did when it was fitted"
    return [
        Finding(Verdict.FAILED, headline, remedy="Check that the targets belong to their rows.")
    ]


def _losses(trial: Trial, what: str, ours: np.ndarray, theirs: np.ndarray, whose: str) -> Finding:
    ratio = trial.ratio(ours, theirs)
    our_mean, their_mean = (number(trial.bootstrap.average(losses)) for losses in (ours, theirs))
    detail = f"{our_mean} against {whose} {their_mean}, a ratio of {ratio.text(number)}."
    verdict, outcome = Verdict.NOTE, "is not clearly different"
    if not ratio.known:
        outcome = f"was compared on too few {trial.bootstrap.resampled} to tell which is better"
    elif ratio.low > HARMLESS_RATIO:
        verdict, outcome = Verdict.FAILED, "is worse beyond chance"
    elif ratio.low > 1:
        outcome = f"is worse, but perhaps by under {HARMLESS_RATIO - 1:.0%}, which is allowed"
    elif ratio.high < 1:
        verdict, outcome = Verdict.PASSED, "is better beyond chance"
    return Finding(verdict, f"{what} {outcome}", detail, figures={"ratio": ratio})


def _ask_for_rows(trial: Trial, doubt: float, allowed: float) -> str:
    """For a challenger as good as it should be, the doubt shrinks as the root of the rows."""
    more = math.ceil(len(trial.target) * ((doubt / allowed) ** 2 - 1))
    unit = trial.bootstrap.resampled
    spread = "" if unit == "rows" else f", from other {unit}"
    return f"Pass about {counted(more, 'more labelled rows')}{spread}."
