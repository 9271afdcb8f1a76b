"""Conformal calibration: from a method's estimates to intervals and probabilities."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.errors import InputError

LOWEST_LEVEL = 0.3  # which even two rows support, for calls that need no interval
RARE_ROWS = 50  # values of `calibrate_by` with fewer rows share one pool


@dataclass(frozen=True)
class Estimate:
    """What a reliability method says about some rows.

    `knots` (rows, k) are increasing marks on the target's axis that sketch each row's error
    distribution. A target's *score* is its position among them: 0 at the first knot, 1 at the
    second, linear between and beyond. Calibration learns how scores are distributed, so the
    knots need only the right shape, not the right level.
    """

    error: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, error: np.ndarray, knots: np.ndarray) -> Self:
        """An estimate whose knots are made strictly increasing."""
        knots = np.sort(knots, axis=1)
        gap = 1e-9 * (knots[:, -1] - knots[:, 0]) + 1e-14 * np.abs(knots).max(axis=1) + 1e-100
        for k in range(1, knots.shape[1]):
            knots[:, k] = np.maximum(knots[:, k], knots[:, k - 1] + gap)
        return cls(np.maximum(error, 0), knots)

    @classmethod
    def around(cls, prediction: np.ndarray, error: np.ndarray, typical_error: float) -> Self:
        """Scores that are the residual over the expected error."""
        # Without a floor, one estimate near zero gives a huge score that widens every interval.
        scale = np.maximum(error, 0.1 * typical_error)
        return cls.of(error, np.column_stack([prediction, prediction + scale]))

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty((0, 2)))

    def score(self, target: np.ndarray) -> np.ndarray:
        segment = (target[:, None] >= self.knots[:, 1:-1]).sum(axis=1)
        start, length = self._segment(segment)
        return segment + (target - start) / length

    def target_at(self, score: np.ndarray, outward: int) -> np.ndarray:
        """The inverse of `score`, rounded outward so that a target on the edge stays inside."""
        segment = np.floor(score).clip(0, self.knots.shape[1] - 2).astype(int)
        start, length = self._segment(segment)
        step = (score - segment) * length
        return start + step + outward * 1e-15 * np.where(step, np.abs(start) + np.abs(step), 0)

    def _segment(self, segment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(segment))
        return self.knots[rows, segment], self.knots[rows, segment + 1] - self.knots[rows, segment]


class Sample(Part, name="sample"):
    """Sorted values. With weights, each counts as that many of the average row."""

    values: np.ndarray
    weight_before: np.ndarray

    def __init__(self, values: np.ndarray, weight: np.ndarray) -> None:
        order = np.argsort(values, kind="stable")
        self.values = values[order]
        self.weight_before = np.append(0.0, np.cumsum(weight[order] / weight.mean()))

    def __len__(self) -> int:
        return len(self.values)

    def share_below(self, values: np.ndarray, *, or_equal: bool) -> np.ndarray:
        count = np.searchsorted(self.values, values, "right" if or_equal else "left")
        return self.weight_before[count] / self.weight_before[-1]

    def central_range(self, confidence_level: float) -> tuple[float, float]:
        """The range that holds one more value with this probability, with equal tails."""
        needed = rows_needed(confidence_level)
        if len(self) < needed:
            raise InputError(
                f"{confidence_level=} needs at least {needed} calibration rows, got {len(self)}. "
                "Add rows or lower confidence_level."
            )
        # The row to come counts too, and may itself fall in the tail.
        spare = float((len(self) + 1) * _tail(confidence_level) - 1) + 1e-9
        weight_after = self.weight_before[-1] - self.weight_before[:0:-1]
        low = np.searchsorted(self.weight_before[:-1], spare, "right") - 1
        high = np.searchsorted(weight_after, spare, "right")
        return self.values[low], self.values[-high]


class Calibration(Part, name="calibration"):
    """What held-out rows say about a method's estimates, kept so that any level can be asked."""

    relative: bool
    error_factor: float
    errors: Sample
    scores: Sample
    labels: list[str]
    pools: list[Sample | None]

    def __init__(
        self, rows: Rows, estimate: Estimate, labels: np.ndarray | None, *, relative: bool
    ) -> None:
        weight, scores = rows.weight_or_ones, estimate.score(rows.target)
        expected = weight @ estimate.error
        self.relative = relative
        self.error_factor = float(weight @ rows.error / expected) if expected > 0 else 1.0
        self.errors = Sample(self._on_scale(estimate, rows.prediction), weight)
        self.scores = Sample(scores, weight)
        self.labels, self.pools = [], []
        if labels is not None:
            counts = pd.Series(labels, dtype=object).value_counts()
            self.labels = counts.index[counts >= RARE_ROWS].tolist()
            self.pools = [
                Sample(scores[pool], weight[pool]) if pool.sum() >= RARE_ROWS else None
                for pool in self._pool_members(labels)
            ]

    def expected_error(self, estimate: Estimate) -> np.ndarray:
        return self.error_factor * estimate.error

    def reliability(self, estimate: Estimate, prediction: np.ndarray) -> np.ndarray:
        error = self._on_scale(estimate, prediction)
        smaller = self.errors.share_below(error, or_equal=False)
        return 1 - (smaller + self.errors.share_below(error, or_equal=True)) / 2

    def interval(
        self, estimate: Estimate, labels: np.ndarray | None, confidence_level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        scores = np.empty((len(estimate.error), 2))
        for rows, sample in self._samples(labels, rows_needed(confidence_level)):
            scores[rows] = sample.central_range(confidence_level)
        return estimate.target_at(scores[:, 0], -1), estimate.target_at(scores[:, 1], +1)

    def p_within(
        self,
        estimate: Estimate,
        labels: np.ndarray | None,
        prediction: np.ndarray,
        tolerance: float,
    ) -> np.ndarray:
        if not _is_number(tolerance) or not 0 <= tolerance < math.inf:
            raise InputError(f"tolerance must be a finite number, 0 or more, got {tolerance!r}.")
        reach = tolerance * np.abs(prediction) if self.relative else tolerance
        low, high = estimate.score(prediction - reach), estimate.score(prediction + reach)
        share = np.empty(len(prediction))
        for rows, sample in self._samples(labels, 1):
            share[rows] = sample.share_below(high[rows], or_equal=True)
            share[rows] -= sample.share_below(low[rows], or_equal=False)
        return share

    def _on_scale(self, estimate: Estimate, prediction: np.ndarray) -> np.ndarray:
        error = self.expected_error(estimate)
        return relative_error(error, prediction) if self.relative else error

    def _samples(self, labels: np.ndarray | None, needed: int) -> Iterator[tuple[Any, Sample]]:
        """Rows with their pool's scores, or with all scores where the pool has too few."""
        if labels is None:
            yield slice(None), self.scores
            return
        for rows, pool in zip(self._pool_members(labels), self.pools, strict=True):
            yield rows, pool if pool is not None and len(pool) >= needed else self.scores

    def _pool_members(self, labels: np.ndarray) -> Sequence[np.ndarray]:
        """A mask for the rare and unseen labels, then one for each common label."""
        pool = pd.Index(self.labels, dtype=object).get_indexer(labels)
        return [pool == k for k in range(-1, len(self.labels))]


def relative_error(error: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Error over |prediction|, kept finite where the prediction is 0."""
    return error / np.maximum(np.abs(prediction), 1e-12 * error + 1e-300)


def rows_needed(confidence_level: float) -> int:
    return math.ceil(1 / _tail(confidence_level)) - 1


def _tail(confidence_level: float) -> Fraction:
    if not _is_number(confidence_level) or not 0 < confidence_level < 1:
        raise InputError(
            f"confidence_level must be a number between 0 and 1, got {confidence_level!r}. "
            "For 95%, write 0.95."
        )
    # In floats, 1 - 0.9 falls just short of 0.1 and the rank would come out one too low.
    return (1 - Fraction(str(confidence_level))) / 2


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
