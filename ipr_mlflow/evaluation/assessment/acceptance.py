"""How many rows are within a tolerance, whether `p_within` predicted it, and the review rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.conformal.calibration import relative_error
from ipr_mlflow.conformal.metrics import error_bins
from ipr_mlflow.decisions.answers import Answers
from ipr_mlflow.decisions.outputs import percentage
from ipr_mlflow.decisions.review import ReviewRule, find_rule
from ipr_mlflow.evaluation.finding import Measured
from ipr_mlflow.evaluation.resampling import Bootstrap, shared_confidence
from ipr_mlflow.model.settings import check_goal

FOLDS = 5
SLIGHT_GAP = 0.01  # between a probability and what happened


@dataclass(frozen=True)
class Review:
    """What a review rule did on the rows. `precision` is None if it accepted none of them."""

    rule: ReviewRule
    own: bool  # the model's own rule, or else one that was found on these rows
    n_accepted: int
    share: Measured
    precision: Measured | None

    @property
    def measured(self) -> dict[str, Measured]:
        precision = {"accept_precision": self.precision} if self.precision else {}
        return {"accept_share": self.share, **precision}


@dataclass(frozen=True)
class Acceptance:
    """`bins` sorts the rows by `p_within`. Its `gap` is how far the share within the tolerance
    is below (negative) or above what was predicted, and 0 where that could be chance.
    """

    tolerance: float
    relative: bool
    predicted: float  # the mean of p_within
    within: Measured
    gap: float
    bins: pd.DataFrame
    review: Review | None


def judge_acceptance(
    answers: Answers,
    target: np.ndarray,
    bootstrap: Bootstrap,
    tolerance: float | str | None = None,
    min_precision: float | None = None,
) -> Acceptance | None:
    """None without a tolerance. What is not given is the model's own."""
    own = answers.rule
    asked = (own.tolerance if own else answers.tolerance) if tolerance is None else tolerance
    goal = own.min_precision if own and min_precision is None else min_precision
    share = percentage(asked)
    size: Any = asked if share is None else share
    relative = share is not None or answers.calibration.relative
    check_goal(size, goal, relative=answers.calibration.relative)
    if asked is None:
        return None

    p_within = answers.columns(tolerance=asked)["p_within"]
    error = np.abs(target - answers.prediction)
    error = relative_error(error, answers.prediction) if relative else error
    within, review = error <= size, None
    familiar = ~answers.notes["unfamiliar"]  # no rule accepts any other row
    if own and (own.tolerance, own.relative, own.min_precision) == (size, relative, goal):
        review = _review(own, True, own.accepts(p_within) & familiar, within, bootstrap)
    elif goal is not None:
        rule, accepted = _new_rule(p_within, error, bootstrap, size, goal, relative)
        review = _review(rule, False, accepted & familiar, within, bootstrap)

    parts = list(pd.Series(p_within).groupby(error_bins(p_within.round(6))).indices.values())
    confidence = shared_confidence(len(parts) + 1)
    whole, *lines = (
        _line(p_within[rows], within[rows], bootstrap[rows], confidence)
        for rows in [np.arange(len(within)), *parts]
    )
    predicted, gap = whole["predicted"], whole["gap"]
    return Acceptance(
        size, relative, predicted, bootstrap.share(within), gap, pd.DataFrame(lines), review
    )


def _new_rule(
    p_within: np.ndarray,
    error: np.ndarray,
    bootstrap: Bootstrap,
    tolerance: float,
    min_precision: float,
    relative: bool,
) -> tuple[ReviewRule, np.ndarray]:
    """The rule that all rows give, and for each row the decision of one found without it."""

    def found_on(rows: np.ndarray) -> ReviewRule:
        return find_rule(
            p_within[rows],
            error[rows],
            tolerance,
            min_precision,
            relative=relative,
            weight=bootstrap.weights[rows],
            blocks=None if bootstrap.resampled == "rows" else bootstrap.blocks[rows],
        )

    rule, accepted = found_on(np.ones(len(error), bool)), np.zeros(len(error), bool)
    folds = bootstrap.blocks % FOLDS
    for fold in np.unique(folds) if rule.threshold is not None and np.ptp(folds) else ():
        accepted[folds == fold] = found_on(folds != fold).accepts(p_within[folds == fold])
    return rule, accepted


def _review(
    rule: ReviewRule, own: bool, accepted: np.ndarray, within: np.ndarray, bootstrap: Bootstrap
) -> Review:
    precision = bootstrap[accepted].share(within[accepted]) if accepted.any() else None
    return Review(rule, own, int(accepted.sum()), bootstrap.share(accepted), precision)


def _line(
    p_within: np.ndarray, within: np.ndarray, bootstrap: Bootstrap, confidence: float
) -> dict[str, float]:
    predicted, strict = bootstrap.average(p_within), bootstrap.share(within, confidence)
    off = predicted > strict.high + SLIGHT_GAP or predicted < strict.low - SLIGHT_GAP
    return {
        "smallest": p_within.min(),
        "largest": p_within.max(),
        "rows": len(within),
        "predicted": predicted,
        **bootstrap.share(within).columns("within"),
        "gap": strict.value - predicted if off else 0.0,
    }
