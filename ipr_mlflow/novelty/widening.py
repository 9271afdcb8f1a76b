"""Add a doubt to any method's estimates: a standard deviation s becomes √(s² + d²)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..conformal.calibrated import Calibrated
from ..conformal.estimate import Estimate
from ..core.parts import Part

TAIL = 0.05  # a distribution's width is taken between this quantile and its opposite
N_STDS = 2 * ndtri(1 - TAIL)  # in that width


@dataclass
class Widening(Part, name="widening"):
    tail_scores: np.ndarray  # of the held-out rows

    @classmethod
    def from_calibrated(cls, calibrated: Calibrated) -> Self:
        return cls(calibrated.pools.overall.at_shares(np.array([TAIL, 1 - TAIL])))

    def std(self, estimate: Estimate) -> np.ndarray:
        """Each row's s."""
        return np.ptp(estimate.targets_at(self.tail_scores), axis=1) / N_STDS

    def apply(
        self, estimate: Estimate, variance: np.ndarray, shift: np.ndarray | float = 0.0
    ) -> Estimate:
        """`variance` is d². Each knot moves out by its distance, in scores, from the middle."""
        low, high = self.tail_scores
        doubted = np.flatnonzero(variance)
        if not len(doubted) or low == high:
            return estimate
        shift, variance = np.broadcast_to(shift, len(estimate))[doubted], variance[doubted]
        deviates = N_STDS * (np.arange(estimate.knots.shape[1]) - (low + high) / 2) / (high - low)
        own = self.std(estimate[doubted])
        added = np.sqrt(own**2 + variance) - own

        knots, error = estimate.knots.copy(), estimate.error.copy()
        knots[doubted] += shift[:, None] + added[:, None] * deviates
        error[doubted] = np.sqrt(error[doubted] ** 2 + 2 / np.pi * (shift**2 + variance))
        return replace(estimate, knots=knots, error=error)
