"""Decide whether a challenger may take the place of the model in use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ipr_mlflow.assessment.judging import judge
from ipr_mlflow.assessment.labelled import Labelled
from ipr_mlflow.assessment.ranges import misleads
from ipr_mlflow.assessment.resampling import MIN_BLOCKS, Bootstrap, Range, weights_of
from ipr_mlflow.conformal.calibration import relative_error, rows_needed
from ipr_mlflow.conformal.metrics import interval_scores, reliability_metrics
from ipr_mlflow.core.formats import counted, number, percent, round_percent
from ipr_mlflow.errors import InputError
from ipr_mlflow.model.regressor import ReliabilityRegressor

MIN_ROWS = 30
WORST_SHORTFALL = 0.2  # of coverage, which the rows must be able to rule out
LEAST_EXPLAINED = 0.05  # of the targets' variance, by a prediction that beats a constant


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


@dataclass(frozen=True)
class Trial:
    """Labelled rows on which models' outputs are compared, all with the same resamples."""

    target: np.ndarray
    level: float
    bootstrap: Bootstrap

    @classmethod
    def of(cls, rows: Labelled, outputs: pd.DataFrame, level: float, seed: int = 0) -> Self:
        judged = judge(rows.target, outputs)
        surprise = relative_error(judged["error"].to_numpy(), judged["expected_error"].to_numpy())
        return cls(rows.target, level, Bootstrap.of(surprise, **rows.fit_options, seed=seed))

    def coverage(self, outputs: pd.DataFrame) -> Range:
        return self.bootstrap.share(judge(self.target, outputs)["coverage"])

    def scores(self, outputs: pd.DataFrame) -> np.ndarray:
        return interval_scores(self.target, outputs["lower"], outputs["upper"], self.level)

    def compare(self, ours: pd.DataFrame, theirs: pd.DataFrame, whose: str) -> tuple[Range, str]:
        """How much higher our interval score is, and that in words."""
        gap = self.bootstrap.mean(self.scores(ours) - self.scores(theirs))
        our, their = (number(self.bootstrap.average(self.scores(o))) for o in (ours, theirs))
        if not gap.known:
            outcome = f"too few {self.bootstrap.unit} to tell which is better"
        elif gap.low <= 0 <= gap.high:
            outcome = "too small to tell which is better"
        else:
            outcome = f"{'worse' if gap.low > 0 else 'better'} beyond sampling range"
        found = f"The interval score is {our} against {whose} {their}"
        return gap, f"{found}, a difference of {gap.text(number)}: {outcome}."

    def explained(self, outputs: pd.DataFrame) -> Range:
        """The share of the targets' variance that the predictions explain, whatever their bias."""
        prediction, target = (
            values - self.bootstrap.average(values)
            for values in (outputs["prediction"].to_numpy(), self.target)
        )
        variance = self.bootstrap.average(target**2) or 1.0
        return self.bootstrap.mean((target**2 - (target - prediction) ** 2) / variance)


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
    """Pass unless coverage is below the level, or the interval score worse than the champion's,
    beyond sampling range. Rows that are too few to show either are a refusal too.

    Low coverage is let through where the champion's is too low as well, the challenger's interval
    score is clearly better, and its prediction beats a constant.
    Rows that either model was fitted or calibrated on would flatter it, and are left out.
    """
    level = challenger.confidence_level if confidence_level is None else confidence_level
    rows = Labelled.of(X, y, time=time, groups=groups, sample_weight=sample_weight)
    seen = challenger.has_seen(rows.X, rows.y)
    if champion is not None:
        seen = seen | as_champion(champion.has_seen, rows.X, rows.y)
    left_out = f"Left out {counted(int(seen.sum()), 'rows')} that a model had already seen."
    rows = rows[~seen & (weights_of(sample_weight, len(rows)) > 0)]
    if not len(rows):
        return Decision(False, [f"{left_out} None remain: pass newer rows."], {}, level)
    ours = challenger.predict_reliability(rows.X, level)
    theirs = None if champion is None else as_champion(champion.predict_reliability, rows.X, level)
    trial = Trial.of(rows, ours, level, seed)

    checks = _shortages(trial) or _checks(trial, ours, theirs)
    if seen.any():
        checks.append(Check(True, left_out))
    metrics = reliability_metrics(rows.target, ours, level, rows.sample_weight)
    return Decision.of(checks, metrics, level)


def as_champion(ask: Callable[..., Any], *arguments: Any) -> Any:
    """Ask the champion something, and say that it was the champion if it refuses."""
    try:
        return ask(*arguments)
    except InputError as error:
        raise InputError(f"The champion must be scored on the same rows. {error}") from error


def _shortages(trial: Trial) -> list[Check]:
    needs = [(len(trial.target), max(MIN_ROWS, rows_needed(trial.level)), "rows")]
    if trial.bootstrap.unit != "rows":
        needs.append((trial.bootstrap.n_units, MIN_BLOCKS, trial.bootstrap.unit))
    return [
        Check(
            False,
            f"Too few {unit} to judge: {round_percent(trial.level)} intervals need at least "
            f"{needed}, got {count}. Pass more labelled {unit}.",
        )
        for count, needed, unit in needs
        if count < needed
    ]


def _checks(trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame | None) -> list[Check]:
    checks = [_check_coverage(trial, ours)]
    if theirs is None:
        score = number(trial.bootstrap.average(trial.scores(ours)))
        alone = "there is no champion with intervals to compare"
        checks.append(Check(True, f"The interval score is {score}, and {alone}."))
    else:
        gap, compared = trial.compare(ours, theirs, "the champion's")
        if trial.coverage(theirs).high < trial.level:
            checks = _beside_a_failing_champion(trial, ours, theirs, checks[0], gap)
        checks.append(Check(not gap.low > 0, compared))
    judged = judge(trial.target, ours)
    if misleads(judged["expected_error"].to_numpy(), judged["error"].to_numpy(), trial.bootstrap):
        advice = "Its expected errors mislead on these rows, so try another reliability method."
        checks.append(Check(True, f"The error estimate is clearly worse than a constant. {advice}"))
    return checks


def _check_coverage(trial: Trial, outputs: pd.DataFrame) -> Check:
    coverage, level = trial.coverage(outputs), trial.level
    found = f"Coverage of {counted(len(trial.target), 'rows')} is {coverage.text(percent)}"
    promised = f"level of {round_percent(level)}"
    if coverage.high < level:
        return Check(False, f"{found}, below the {promised} beyond sampling range.")
    if coverage.low < level - WORST_SHORTFALL:
        advice = "Pass more labelled rows."
        return Check(False, f"{found}, too uncertain to judge against the {promised}. {advice}")
    if coverage.low >= level:
        return Check(True, f"{found}, which meets the {promised}.")
    return Check(True, f"{found}. The {promised} lies within that range.")


def _beside_a_failing_champion(
    trial: Trial, ours: pd.DataFrame, theirs: pd.DataFrame, coverage: Check, gap: Range
) -> list[Check]:
    """A broken champion yields to an imperfect challenger, but never to a blind one."""
    fails = f"The champion fails on coverage, with {trial.coverage(theirs).text(percent)}"
    explained = trial.explained(theirs)
    # Chance alone gives a model of shuffled targets a small slope in the right direction.
    predicts = trial.explained(ours).low > max(LEAST_EXPLAINED, explained.low / 4)
    if not predicts and (not coverage.passed or explained.low > 2 * LEAST_EXPLAINED):
        blind = f"{fails}, but the challenger's prediction does not clearly beat a constant."
        return [coverage, Check(False, blind)]
    if coverage.passed:
        return [coverage, Check(True, f"{fails}.")]
    if not gap.high < 0:
        no_better = f"{fails}, but the challenger's interval score is not clearly better."
        return [coverage, Check(False, no_better)]
    waived = (
        f"{fails}. The coverage check is waived, since the challenger's interval score is clearly "
        "better and its prediction beats a constant. Run update to bring its coverage back."
    )
    return [Check(True, coverage.reason), Check(True, waived)]
