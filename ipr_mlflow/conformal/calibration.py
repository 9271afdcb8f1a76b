"""Conformal calibration: what held-out rows say about a method's estimates."""

import copy
import warnings
from typing import Self

import numpy as np
import pandas as pd

from ipr_mlflow.conformal.calibrated import UNBOUNDED, Calibrated, Pools
from ipr_mlflow.conformal.distribution import PredictiveDistribution
from ipr_mlflow.conformal.estimate import Estimate as Estimate
from ipr_mlflow.conformal.sample import Sample as Sample
from ipr_mlflow.conformal.sample import rows_needed as rows_needed
from ipr_mlflow.conformal.updating import Updates
from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows

RARE_ROWS = 50  # values of `calibrate_by` with fewer rows share one pool
POOL_ROWS = 20  # the fewest that make a pool


class Calibration(Part, name="calibration"):
    """The held-out rows' scores and expected errors, kept so that any level can be asked."""

    relative: bool
    error_factor: float
    errors: Sample
    scores: Sample
    labels: list[str]
    pools: list[Sample | None]  # of the rare and unseen labels, then of each of `labels`
    bounded_p_within: bool = False  # format 1 ignored the bounds there, and keeps its answers

    def __init__(
        self,
        rows: Rows,
        estimate: Estimate,
        labels: np.ndarray | None,
        *,
        relative: bool,
        earlier: "Calibration | None" = None,
    ) -> None:
        """A label that had its own pool in an `earlier` calibration never loses it."""
        weight, scores = rows.weight_or_ones, estimate.drawn_score(rows.target)
        expected = weight @ estimate.error
        self.relative, self.bounded_p_within = relative, True
        self.error_factor = float(weight @ rows.error / expected) if expected > 0 else 1.0
        self.errors = Sample(self._on_scale(estimate, rows.prediction), weight)
        self.scores = Sample(scores, weight)
        self.labels, self.pools = [], []
        if labels is None:
            return
        before = dict(zip(earlier.labels, earlier.pools[1:], strict=True)) if earlier else {}
        counts = pd.Series(labels, dtype=object).value_counts()
        self.labels = [*dict.fromkeys([*counts.index[counts >= RARE_ROWS], *before])]
        number = self._pool_numbers(labels)
        members = (number == k for k in range(len(self.labels) + 1))
        self.pools = [
            Sample(scores[m], weight[m]) if m.sum() >= POOL_ROWS else None for m in members
        ]
        if stale := [label for label in before if counts.get(label, 0) < POOL_ROWS]:
            warnings.warn(
                f"The value(s) {stale} of calibrate_by have under {POOL_ROWS} of these rows, so "
                "they keep their earlier calibration. Add rows of each.",
                stacklevel=4,
            )
        for label in stale:
            self.pools[self.labels.index(label) + 1] = before[label]

    def following(self, updates: Updates) -> Self:
        """A copy whose scores and errors are the recent ones. Each pool moves as all rows did."""
        moved = copy.copy(self)
        moved.error_factor *= updates.error_ratio
        moved.scores = Sample(updates.scores(updates.size), np.ones(updates.size))
        moved.pools = [p and Sample(updates.move(p.values), p.weight) for p in self.pools]
        return moved

    def expected_error(self, estimate: Estimate) -> np.ndarray:
        return self.error_factor * estimate.error

    def reliability(self, estimate: Estimate, prediction: np.ndarray) -> np.ndarray:
        error = self._on_scale(estimate, prediction)
        smaller = self.errors.share_below(error, or_equal=False)
        return 1 - (smaller + self.errors.share_below(error, or_equal=True)) / 2

    def apply(
        self,
        estimate: Estimate,
        labels: np.ndarray | None = None,
        bounds: tuple[float, float] = UNBOUNDED,
    ) -> Calibrated:
        number = np.zeros(len(estimate), int) if labels is None else self._pool_numbers(labels)
        return Calibrated(estimate, Pools(self.scores, self.pools, number), bounds)

    def distribution(self, estimate: Estimate) -> PredictiveDistribution:
        return PredictiveDistribution(self.apply(estimate), pd.RangeIndex(len(estimate)))

    def interval(
        self, estimate: Estimate, labels: np.ndarray | None, confidence_level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self.apply(estimate, labels).interval(confidence_level).T
        return lower, upper

    def _on_scale(self, estimate: Estimate, prediction: np.ndarray) -> np.ndarray:
        error = self.expected_error(estimate)
        return relative_error(error, prediction) if self.relative else error

    def _pool_numbers(self, labels: np.ndarray) -> np.ndarray:
        return pd.Index(self.labels, dtype=object).get_indexer(labels) + 1


def relative_error(error: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Error over |prediction|, kept finite where the prediction is 0."""
    return error / np.maximum(np.abs(prediction), 1e-12 * error + 1e-300)
