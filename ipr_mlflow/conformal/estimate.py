"""What a reliability method says about each row, before calibration.

With knots k₀ ≤ k₁ ≤ …, a value y between kⱼ and kⱼ₊₁ has the score j + (y − kⱼ) / (kⱼ₊₁ − kⱼ). The
two knots ŷ and ŷ + ê give the normalised residual (y − ŷ) / ê. Quantiles as knots give a score that
is close to the PIT.

Sources: Papadopoulos, Gammerman and Vovk (2008) for the first; Chernozhukov, Wüthrich and Zhu
(2021) for the second.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """Each row's error, and the knots of its distribution.

    `knots` (rows, k) are increasing marks on the target's axis that sketch each row's error
    distribution. A target's *score* is its position among them: 0 at the first knot, 1 at the
    second, linear between and beyond. Calibration learns how scores are distributed, so the
    knots need only the right shape, not the right level. Inner knots may be equal.
    The axis is continuous: `Support` rounds, clips and piles up its values afterwards.
    """

    error: np.ndarray
    knots: np.ndarray

    @classmethod
    def from_knots(cls, error: np.ndarray, knots: np.ndarray) -> Self:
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
        return cls.from_knots(error, np.column_stack([prediction, prediction + scale]))

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty((0, 2)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([p.error for p in parts]), np.vstack([p.knots for p in parts]))

    def __len__(self) -> int:
        return len(self.error)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.error[rows], self.knots[rows])

    def shifted(self, amount: np.ndarray | float) -> Self:
        """For targets that are larger by this amount, which may differ by row."""
        return type(self)(self.error, self.knots + np.reshape(amount, (-1, 1)))

    def scaled(self, factor: np.ndarray | float, about: np.ndarray | float = 0.0) -> Self:
        """For targets that lie this many times as far from `about`. Factors are positive."""
        column, about = np.reshape(factor, (-1, 1)), np.reshape(about, (-1, 1))
        return type(self)(self.error * factor, about + column * (self.knots - about))

    def score(self, target: np.ndarray, *, strict: bool = False) -> np.ndarray:
        """On a run of equal knots it is that of the last one, or with `strict` the first."""
        passed = np.greater if strict else np.greater_equal
        segment = passed(target[:, None], self.knots[:, 1:-1]).sum(axis=1)
        start, length = self._segment(np.arange(len(self)), segment)
        return segment + (target - start) / length

    def target_at(self, score: np.ndarray, outward: int | np.ndarray) -> np.ndarray:
        """The inverse of `score`, rounded outward so that a target on the edge stays inside.

        `score` has one value for each row, or a row of values.
        """
        rows = np.arange(len(self))
        start, step = self._step(rows if score.ndim == 1 else rows[:, None], score)
        return start + step + outward * 1e-15 * np.where(step, np.abs(start) + np.abs(step), 0)

    def targets_at(self, scores: np.ndarray) -> np.ndarray:
        """Every row's target at each of these scores."""
        start, step = self._step(slice(None), scores)
        return start + step

    def _step(self, rows: np.ndarray | slice, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        segment = np.floor(score).clip(0, self.knots.shape[1] - 2).astype(int)
        start, length = self._segment(rows, segment)
        return start, (score - segment) * length

    def _segment(
        self, rows: np.ndarray | slice, segment: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        start = self.knots[rows, segment]
        return start, self.knots[rows, segment + 1] - start
