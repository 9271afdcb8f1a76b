"""The review rule: a threshold on `p_within` above which rows may skip human review.

It is found by Learn-then-Test (Angelopoulos and others, 2021): walk from strict thresholds to
loose ones, and stop before the first whose precision the labelled rows cannot prove.
"""

import copy
import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import Self

import numpy as np
from scipy.special import betainc

from ipr_mlflow.core.calibrated import Calibrated, Pools
from ipr_mlflow.core.calibration import Calibration, relative_error
from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows

RISK = 0.05  # the chance that a rule's true precision is below its goal
STEPS = 200


class ReviewRule(Part, name="review_rule"):
    """Which rows may skip review. A fitted model has one as `review_`.

    Attributes
    ----------
    tolerance, relative, min_precision
        The goal. With `relative`, the tolerance is a share of each prediction.
    threshold
        Rows whose `p_within` is at least this are accepted. None if no row is.
    share, precision
        Of the held-out rows, how many were accepted, and how many of those were within.
    message
        The same in words or, if the goal cannot be met, what could be.
    """

    tolerance: float
    relative: bool
    min_precision: float
    threshold: float | None
    share: float
    precision: float | None
    message: str
    # What `following` needs of each held-out row. All but the last are parallel arrays.
    low: np.ndarray
    high: np.ndarray
    pool: np.ndarray
    surprise: np.ndarray  # whether it missed, less the chance that it would
    weight: np.ndarray
    dependence: float
    fitted: Self | None = None

    @classmethod
    def of(
        cls,
        rows: Rows,
        calibrated: Calibrated,
        tolerance: float,
        min_precision: float,
        *,
        relative: bool,
    ) -> "ReviewRule":
        """The rule for a model, from its held-out rows."""
        reach = tolerance * np.abs(rows.prediction) if relative else np.array(tolerance)
        low, high = calibrated.score_range(rows.prediction, reach)
        rule = find_rule(
            calibrated.pools.share_between(low, high),
            relative_error(rows.error, rows.prediction) if relative else rows.error,
            tolerance,
            min_precision,
            relative=relative,
            weight=rows.sample_weight,
            units=rows.units,
        )
        rule.low, rule.high, rule.pool = low, high, calibrated.pools.number
        return rule

    def accepts(self, p_within: np.ndarray) -> np.ndarray:
        return p_within >= (np.inf if self.threshold is None else self.threshold)

    def as_fitted(self) -> Self:
        """The rule before any update."""
        return self.fitted or self

    def following(self, calibration: Calibration) -> Self:
        """The rule after the errors have changed.

        A fixed threshold would not do: rows just above it are carried by the safer ones, and
        more noise leaves none of those. So the walk is repeated, with each held-out row's miss
        moved by as much as its chance of one has moved.
        """
        pools = Pools(calibration.scores, calibration.pools, self.pool)
        p_within = pools.share_between(self.low, self.high)
        walk = _Walk.of(p_within, 1 - p_within + self.surprise, self.weight, self.dependence)
        rule = copy.copy(self)
        rule.fitted = self.as_fitted()
        rule._settle(walk, "rows like the held-out ones, at the recent errors")
        return rule

    def _settle(self, walk: "_Walk", rows: str) -> None:
        goal = f"{100 * self.min_precision:g}% of accepted rows within {self._text(self.tolerance)}"
        if (step := walk.last_proved(self.min_precision)) is not None:
            self.threshold, self.share = float(walk.threshold[step]), float(walk.share[step])
            self.precision = 1 - float(walk.missed[step])
            self.message = (
                f"{self.share:.0%} of {rows} can skip review, with a precision of "
                f"{self.precision:.1%}. The goal is {goal}."
            )
            return
        self.threshold, self.share, self.precision = None, 0.0, None
        self.message = f"No row is accepted: the goal of {goal} cannot be shown on {rows}."
        for percent in range(math.ceil(100 * self.min_precision) - 1, 0, -1):
            if (step := walk.last_proved(percent / 100)) is not None:
                self.message += (
                    f" min_precision={percent / 100} could be met, by {walk.share[step]:.0%} of "
                    "rows."
                )
                return

    def _text(self, tolerance: float) -> str:
        return f"{100 * tolerance:,.10g}%" if self.relative else f"{tolerance:,.10g}"


def find_rule(
    p_within: np.ndarray,
    error: np.ndarray,
    tolerance: float,
    min_precision: float,
    *,
    relative: bool = False,
    weight: np.ndarray | None = None,
    units: np.ndarray | None = None,
) -> ReviewRule:
    """The loosest rule that these labelled rows prove. `error` is on the tolerance's scale.

    Rows of one of the `units` may err together, and then count as fewer.
    """
    p_within, error = np.asarray(p_within, float), np.asarray(error, float)
    missed = error > tolerance
    rule = ReviewRule()
    rule.tolerance, rule.min_precision = float(tolerance), float(min_precision)
    rule.relative, rule.surprise = relative, missed - (1 - p_within)
    rule.weight = np.ones(len(error)) if weight is None else np.asarray(weight, float)
    rule.dependence = _dependence(rule.weight * rule.surprise, units)
    walk = _Walk.of(p_within, missed, rule.weight, rule.dependence)
    rule._settle(walk, f"the {len(error):,} held-out rows")
    if rule.threshold is None:
        # In this order, a step accepts the small errors and the rest are its misses.
        by_error = _Walk.of(-error, missed, rule.weight, rule.dependence)
        enough = _unproved(1 - by_error.share, by_error.count[-1], min_precision) <= RISK
        if enough.any():
            wider = Context(2, ROUND_CEILING).create_decimal(str(-by_error.threshold[enough][0]))
            rule.message += f" With a tolerance of {rule._text(float(wider))}, every row could be."
        else:
            rule.message += f" This goal needs at least {_least_rows(min_precision)} such rows."
    return rule


@dataclass(frozen=True)
class _Walk:
    """Thresholds from strict to loose, and what each one does to the labelled rows."""

    threshold: np.ndarray
    share: np.ndarray  # of rows that it accepts
    count: np.ndarray  # how many independent rows those are worth
    missed: np.ndarray  # the share of them that is outside the tolerance
    foretold: np.ndarray  # what `p_within` expects that share to be

    @classmethod
    def of(
        cls, p_within: np.ndarray, missed: np.ndarray, weight: np.ndarray, dependence: float
    ) -> Self:
        order = np.argsort(-p_within, kind="stable")
        order = order[weight[order] > 0]
        p, w = p_within[order], weight[order]
        steps = np.linspace(0, len(p) - 1, STEPS).astype(int)
        last = np.unique(np.searchsorted(-p, -p[steps], "right")) - 1  # ties go together
        total, squares, misses, foretold = (
            np.cumsum(w * values)[last] for values in (1, w, missed[order], 1 - p)
        )
        count = total**2 / squares / dependence
        return cls(p[last], total / total[-1], count, (misses / total).clip(0, 1), foretold / total)

    def last_proved(self, goal: float) -> int | None:
        # One failure ends the walk, so it starts where `p_within` promises the clearest pass.
        promise = (1 - goal - self.foretold) * np.sqrt(self.count)
        too_few = self.count < min(2 * _least_rows(goal), self.count.max())
        start = int(np.where(too_few, -np.inf, promise).argmax())
        proved = _unproved(self.missed, self.count, goal)[start:] <= RISK
        n_passed = int(np.logical_and.accumulate(proved).sum())
        return start + n_passed - 1 if n_passed else None


def _unproved(missed: np.ndarray, count: np.ndarray, goal: float) -> np.ndarray:
    """The chance of so few misses at a precision of just `goal`: the binomial's, for any count."""
    return betainc(count * (1 - missed) + 1e-12, count * missed + 1, goal)


def _least_rows(goal: float) -> int:
    return math.ceil(math.log(RISK) / math.log(goal))


def _dependence(surprise: np.ndarray, units: np.ndarray | None) -> float:
    """How many rows are worth one independent row: the design effect of the units."""
    if units is None or not surprise.any():
        return 1.0
    by_unit = np.bincount(np.unique(units, return_inverse=True)[1], surprise)
    return max(float(by_unit @ by_unit / (surprise @ surprise)), 1.0)
