"""Decide whether a candidate may take the place of the model in use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ipr_mlflow.assessment.formats import counted, number, percent, round_percent
from ipr_mlflow.assessment.judging import judge
from ipr_mlflow.assessment.labelled import Labelled
from ipr_mlflow.assessment.resampling import MIN_BLOCKS, Bootstrap, Range
from ipr_mlflow.core.calibration import relative_error, rows_needed
from ipr_mlflow.core.metrics import interval_scores, reliability_metrics
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor

MIN_ROWS = 30
WORST_SHORTFALL = 0.2  # of coverage, which the rows must be able to rule out


@dataclass(frozen=True)
class Decision:
    passed: bool
    reasons: list[str]  # one sentence for each check, failures first
    metrics: dict[str, float]  # the candidate's
    confidence_level: float


class Check(NamedTuple):
    passed: bool
    reason: str


def check_promotion(
    candidate: ReliabilityRegressor,
    holder: ReliabilityRegressor | None,
    X: Any,
    y: Any,
    *,
    confidence_level: float | None = None,
    time: Any = None,
    groups: Any = None,
    seed: int = 0,
) -> Decision:
    """Pass unless coverage is below the level, or the interval score worse than the holder's,
    beyond sampling range. Rows that are too few to show either are a refusal too.

    Rows that either model was fitted or calibrated on would flatter it, and are left out.
    """
    level = candidate.confidence_level if confidence_level is None else confidence_level
    rows = Labelled.of(X, y, time=time, groups=groups)
    seen = candidate.has_seen(rows.X, rows.y)
    if holder is not None:
        seen |= _as_holder(holder.has_seen, rows.X, rows.y)
    left_out = f"Left out {counted(int(seen.sum()), 'rows')} that a model had already seen."
    if seen.all():
        return Decision(False, [f"{left_out} None remain: pass newer rows."], {}, level)
    rows = rows[~seen]
    X, target = rows.X, rows.target
    outputs = candidate.predict_reliability(X, level)
    judged = judge(target, outputs)
    surprise = relative_error(judged["error"].to_numpy(), judged["expected_error"].to_numpy())
    bootstrap = Bootstrap.of(surprise, time=rows.time, groups=rows.groups, seed=seed)
    theirs = holder and _as_holder(holder.predict_reliability, X, level)

    checks = _shortages(len(target), level, bootstrap) or [
        _check_coverage(bootstrap.share(judged["coverage"]), level, len(target)),
        _check_score(target, outputs, theirs, level, bootstrap),
    ]
    if seen.any():
        checks.append(Check(True, left_out))
    return Decision(
        passed=all(check.passed for check in checks),
        reasons=[check.reason for check in sorted(checks, key=lambda check: check.passed)],
        metrics=reliability_metrics(target, outputs, level),
        confidence_level=level,
    )


def _shortages(n_rows: int, level: float, bootstrap: Bootstrap) -> list[Check]:
    needs = [(n_rows, max(MIN_ROWS, rows_needed(level)), "rows")]
    if bootstrap.unit != "rows":
        needs.append((bootstrap.n_units, MIN_BLOCKS, bootstrap.unit))
    return [
        Check(
            False,
            f"Too few {unit} to judge: {round_percent(level)} intervals need at least {needed}, "
            f"got {count}. Pass more labelled {unit}.",
        )
        for count, needed, unit in needs
        if count < needed
    ]


def _check_coverage(coverage: Range, level: float, n_rows: int) -> Check:
    found = f"Coverage of {counted(n_rows, 'rows')} is {coverage.text(percent)}"
    promised = f"the level of {round_percent(level)}"
    if coverage.high < level:
        return Check(False, f"{found}, below {promised} beyond sampling range.")
    if coverage.low < level - WORST_SHORTFALL:
        return Check(
            False, f"{found}, too uncertain to judge against {promised}. Pass more labelled rows."
        )
    return Check(True, f"{found}, not below {promised} beyond sampling range.")


def _as_holder(ask: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return ask(*arguments)
    except InputError as error:
        raise InputError(f"The current holder must be scored on the same rows. {error}") from error


def _check_score(
    target: np.ndarray,
    candidate: pd.DataFrame,
    holder: pd.DataFrame | None,
    level: float,
    bootstrap: Bootstrap,
) -> Check:
    ours = interval_scores(target, candidate["lower"], candidate["upper"], level)
    found = f"The interval score is {number(ours.mean())}"
    if holder is None:
        return Check(True, f"{found}, and there is no current holder with intervals to compare.")
    theirs = interval_scores(target, holder["lower"], holder["upper"], level)
    gap = bootstrap.mean(ours - theirs)
    outcome = "worse" if gap.low > 0 else "better" if gap.high < 0 else "no different"
    return Check(
        outcome != "worse",
        f"{found} against the current holder's {number(theirs.mean())}, a difference of "
        f"{gap.text(number)}: {outcome} beyond sampling range.",
    )
