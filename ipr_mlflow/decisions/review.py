"""The review rule: a threshold on `p_within` above which rows may skip human review."""

import copy
import math
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from typing import ClassVar, Self

import numpy as np

from ..conformal.calibrated import Calibrated
from ..conformal.calibration import relative_error
from ..core.dependence import design_effect
from ..core.formats import exact
from ..core.parts import Part
from ..core.rows import Rows
from .walk import LEAST_CHANCE, Walk, least_rows

HALF_LIFE = 500  # of the held-out rows' say, in labels that arrive later


@dataclass
class Cases(Part, name="review_cases"):
    """Labelled rows, in a form whose `p_within` can be read from any later calibration."""

    low: np.ndarray  # the scores at the two ends of the tolerance
    high: np.ndarray
    pool: np.ndarray
    excess: np.ndarray  # whether the row missed, less the chance that it would
    weight: np.ndarray

    saved_as: ClassVar = {"excess": "surprise"}


class ReviewRule(Part, name="review_rule"):
    """Which rows may skip review. A fitted model has one as `review_`.

    Attributes
    ----------
    tolerance, relative, min_precision
        The goal. With `relative`, the tolerance is a share of each prediction.
    threshold
        Rows whose `p_within` is at least this are accepted. It is never under a half, and None if
        no row is. A row that was widened for being new also needs `min_precision`.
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
    design_effect: float  # how many rows are worth one independent row
    cases: Cases  # the held-out rows
    fitted: "ReviewRule | None" = None  # after updates, the rule before them

    saved_as: ClassVar = {"design_effect": "dependence"}

    @classmethod
    def from_rows(
        cls,
        rows: Rows,
        calibrated: Calibrated,
        tolerance: float,
        min_precision: float,
        *,
        relative: bool,
    ) -> "ReviewRule":
        """The rule for a model, from its held-out rows."""
        cases, p_within, error = _cases(rows, calibrated, tolerance, relative)
        options = {"weight": rows.sample_weight, "blocks": rows.blocks}
        rule = find_rule(p_within, error, tolerance, min_precision, relative=relative, **options)
        order = np.argsort(cases.low, kind="stable")  # so that no case can be traced to its row
        rule.cases = Cases(*(values[order] for values in cases.stored().values()))
        return rule

    def accepts(self, p_within: np.ndarray, doubted: np.ndarray | bool = False) -> np.ndarray:
        """Held-out rows cannot vouch for a `doubted` row, so it must meet the goal by itself."""
        threshold = np.inf if self.threshold is None else max(self.threshold, LEAST_CHANCE)
        return p_within >= np.where(doubted, max(threshold, self.min_precision), threshold)

    def following(
        self, rows: Rows, *, as_fitted: Calibrated, then: Calibrated, now: Calibrated
    ) -> Self:
        """The rule after updates with these rows, given their distributions at three moments.

        A fixed threshold would not do: rows just above it are carried by the safer ones, and
        more noise leaves none of those. So the walk is repeated, with each row's miss moved by
        as much as its chance of one has moved.
        """
        rule, goal = copy.copy(self), (self.tolerance, self.relative)
        rule.fitted = self.fitted or self
        held_out, recent = rule.fitted.cases, _cases(rows, then, *goal)[0]
        before, after = (_cases(rows, calibrated, *goal)[1] for calibrated in (as_fitted, now))
        # A held-out row's chance moves as that of the recent row of the same rank has.
        pools = replace(as_fitted.pools, number=held_out.pool)
        p_held_out = pools.share_between(held_out.low, held_out.high)
        p_held_out += np.interp(p_held_out, np.sort(before), np.sort(after) - np.sort(before))

        say = 0.5 ** (len(rows) / HALF_LIFE)
        weight = np.append(
            say * held_out.weight / held_out.weight.sum(), np.full(len(rows), (1 - say) / len(rows))
        )
        p_within = np.append(p_held_out.clip(0, 1), after)
        missed = 1 - p_within + np.append(held_out.excess, recent.excess)
        rule._settle(Walk.from_rows(p_within, missed, weight, self.design_effect), "recent rows")
        return rule

    def _settle(self, walk: Walk, rows: str) -> None:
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
        return f"{exact(100 * tolerance)}%" if self.relative else exact(tolerance)


def find_rule(
    p_within: np.ndarray,
    error: np.ndarray,
    tolerance: float,
    min_precision: float,
    *,
    relative: bool = False,
    weight: np.ndarray | None = None,
    blocks: np.ndarray | None = None,
) -> ReviewRule:
    """The loosest rule that these labelled rows prove. `error` is on the tolerance's scale.

    Rows of one of the `blocks` may err together, and then count as fewer.
    """
    p_within, error = np.asarray(p_within, float), np.asarray(error, float)
    weight = np.ones(len(error)) if weight is None else np.asarray(weight, float)
    rule, missed = ReviewRule(), error > tolerance
    rule.tolerance, rule.min_precision = float(tolerance), float(min_precision)
    rule.relative = relative
    rule.design_effect = design_effect(weight * (missed - (1 - p_within)), blocks)
    walk = Walk.from_rows(p_within, missed, weight, rule.design_effect)
    rule._settle(walk, f"the {len(error):,} held-out rows")
    if rule.threshold is not None:
        return rule
    # From the smallest error up, each step holds the rows that one tolerance would.
    by_error = Walk.from_rows(-error, missed, weight, rule.design_effect)
    if (step := by_error.first_share_proved(min_precision)) is None:
        rule.message += f" This goal needs at least {least_rows(min_precision)} independent rows."
    else:
        wider = Context(2, ROUND_CEILING).create_decimal(str(-by_error.threshold[step]))
        rule.message += (
            f" A tolerance of {rule._text(float(wider))} would hold for all rows together."
        )
    return rule


def _cases(
    rows: Rows, calibrated: Calibrated, tolerance: float, relative: bool
) -> tuple[Cases, np.ndarray, np.ndarray]:
    """Also their `p_within`, and their errors on the tolerance's scale."""
    reach = tolerance * np.abs(rows.prediction) if relative else np.array(tolerance)
    error = relative_error(rows.error, rows.prediction) if relative else rows.error
    low, high = calibrated.score_range(rows.prediction, reach)
    p_within = calibrated.pools.share_between(low, high)
    excess = (error > tolerance) - (1 - p_within)
    return Cases(low, high, calibrated.pools.number, excess, rows.weight_or_ones), p_within, error
