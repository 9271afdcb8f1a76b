"""Learn-then-Test (Angelopoulos and others, 2021), which finds the review rule's threshold.

Walk from strict thresholds to loose ones, and stop before the first whose precision the labelled
rows cannot prove.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc

RISK = 0.05  # the chance that a rule's true precision is below its goal
STEPS = 200
LEAST_CHANCE = 0.5  # a row that is more likely to miss than not is never accepted


@dataclass(frozen=True)
class Walk:
    """Thresholds from strict to loose, and what each one does to the labelled rows."""

    threshold: np.ndarray
    share: np.ndarray  # of rows that it accepts
    count: np.ndarray  # how many independent rows those are worth
    missed: np.ndarray  # the share of them that is outside the tolerance
    predicted: np.ndarray  # what `p_within` expects that share to be

    @classmethod
    def from_rows(
        cls, p_within: np.ndarray, missed: np.ndarray, weight: np.ndarray, design_effect: float
    ) -> Self:
        order = np.argsort(-p_within, kind="stable")
        order = order[weight[order] > 0]
        p, w = p_within[order], weight[order]
        steps = np.linspace(0, len(p) - 1, STEPS).astype(int)
        last = np.unique(np.searchsorted(-p, -p[steps], "right")) - 1  # ties go together
        total, squares, misses, predicted = (
            np.cumsum(w * values)[last] for values in (1, w, missed[order], 1 - p)
        )
        count = total**2 / squares / design_effect
        return cls(
            p[last], total / total[-1], count, (misses / total).clip(0, 1), predicted / total
        )

    def first_share_proved(self, goal: float) -> int | None:
        """The first step whose share of all rows is proved to be at least `goal`."""
        proved = _unproved(1 - self.share, self.count[-1], goal) <= RISK
        return int(proved.argmax()) if proved.any() else None

    def last_proved(self, goal: float) -> int | None:
        allowed = self.threshold >= LEAST_CHANCE
        # One failure ends the walk, so it starts where `p_within` promises the clearest pass.
        promise = (1 - goal - self.predicted) * np.sqrt(self.count)
        too_few = self.count < min(2 * least_rows(goal), self.count.max())
        start = int(np.where(too_few | ~allowed, -np.inf, promise).argmax())
        proved = (allowed & (_unproved(self.missed, self.count, goal) <= RISK))[start:]
        n_passed = int(np.logical_and.accumulate(proved).sum())
        return start + n_passed - 1 if n_passed else None


def _unproved(missed: np.ndarray, count: np.ndarray, goal: float) -> np.ndarray:
    """The chance of so few misses at a precision of just `goal`: the binomial's, for any count."""
    return betainc(count * (1 - missed) + 1e-12, count * missed + 1, goal)


def least_rows(goal: float) -> int:
    return math.ceil(math.log(RISK) / math.log(goal))
