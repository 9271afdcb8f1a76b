"""How the errors of a row's targets go together: a Gaussian copula, and a level for all at once.

A target's PIT u gives the normal score z = Φ⁻¹(u), and a row's scores have the correlation matrix
R. A tied target tells only a range of scores, and a missing one tells nothing. So R is fitted by
stochastic EM: draw each score within its range given the row's others, and take their correlation.
Hoff (2007) samples such scores in the same way.

A row's *tail* is the smallest tail probability among its targets. If each target's interval leaves
out less than that on both sides, all of them hold. The conformal quantile of the held-out rows'
tails therefore gives intervals that hold at once, whatever the dependence is like.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from ..conformal.sample import Sample, tail_of
from ..conformal.scenarios import square_root
from ..core.parts import Part
from ..errors import InputError

SWEEPS, AVERAGED_SWEEPS = 40, 20
PRIOR_ROWS = 2  # for each target, so many imagined rows of independent errors steady R
EDGE = 1e-6  # keeps normal scores finite
BOX_POINTS, BOX_ROWS = 4096, 1_000


@dataclass
class Copula(Part, name="copula"):
    correlation: np.ndarray
    tails: Sample
    n_rows: int  # of the target with the fewest held-out rows, whose PITs move in steps of 1 / n

    @classmethod
    def fit(cls, low: np.ndarray, high: np.ndarray, weight: np.ndarray, seed: int) -> Self:
        """From the ends of each held-out PIT, as (rows, targets). Both are NaN for a gap."""
        missing, weight = np.isnan(low), weight / weight.mean()
        low, high = np.where(missing, 0, low), np.where(missing, 1, high)
        correlation, scores = _stochastic_em(low, high, weight, np.random.default_rng(seed))
        # A missing target could have been the extreme one, so its drawn score stands in for it.
        tails = np.where(missing, ndtr(-np.abs(scores)), np.minimum(high, 1 - low))
        n_rows = int((~missing).sum(axis=0).min())
        return cls(correlation, Sample(tails.min(axis=1), weight), n_rows)

    def level_of_each(self, joint_level: float) -> float:
        """The level at which all of a row's intervals hold at once with this probability."""
        own_tail = tail_of(joint_level)
        may_miss = float(2 * own_tail) * (len(self.tails) + 1) / len(self.tails)
        first_to_cover = self.tails.at_shares(np.array([may_miss]))[0]
        tail = min(first_to_cover - 1 / self.n_rows, float(own_tail))
        if tail * (self.n_rows + 1) >= 1:
            return 1 - 2 * tail
        # Bonferroni's correction needs no measure of the dependence, but more rows in each tail.
        needed = int(np.ceil(len(self.correlation) / float(own_tail)))
        if self.n_rows >= needed:
            return 1 - 2 / self.n_rows
        raise InputError(
            f"Intervals that hold at once for {len(self.correlation)} targets at "
            f"confidence_level={joint_level} need up to {needed:,} calibration rows of each, got "
            f"{self.n_rows:,}. Add rows, lower confidence_level, or fit fewer targets."
        )

    def inside(self, low: np.ndarray, high: np.ndarray, places: list[int]) -> np.ndarray:
        """Each row's chance that the PITs of the targets at `places` lie between these ends."""
        if len(places) == 1:
            return (high - low)[:, 0].clip(min=0)
        points, chance = self._points[places], np.empty(len(low))
        for start in range(0, len(low), BOX_ROWS):
            rows = slice(start, start + BOX_ROWS)
            holds = np.ones((len(low[rows]), BOX_POINTS), bool)
            for pit, least, most in zip(points, low[rows].T, high[rows].T, strict=True):
                holds &= (least[:, None] < pit) & (pit <= most[:, None])
            chance[rows] = holds.mean(axis=1)
        return chance

    @cached_property
    def _points(self) -> np.ndarray:
        """Evenly spread PITs with this copula. They are fixed, so that answers repeat."""
        from scipy.stats import qmc  # slow to import, and most requests do without it

        even = qmc.Sobol(len(self.correlation), scramble=False).random(BOX_POINTS)
        return ndtr(square_root(self.correlation) @ ndtri(even.T + 0.5 / BOX_POINTS))


def _stochastic_em(
    low: np.ndarray, high: np.ndarray, weight: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """R, and one draw of all the scores."""
    # As ranks over n + 1 do, this keeps the most extreme rows a step away from 0 and 1.
    n_rows, n_targets = low.shape
    is_exact, margin = high - low < 1.5 / n_rows, 0.5 / n_rows
    middle = ((low + high) / 2).clip(margin, 1 - margin)
    least, most = (ndtri(np.where(is_exact, middle, end)) for end in (low, high))

    scores, found = ndtri(middle), [np.eye(n_targets)]
    for _ in range(SWEEPS):
        precision = np.linalg.inv(found[-1])
        for k, std in enumerate(precision.diagonal() ** -0.5):
            mean = scores[:, k] - scores @ precision[k] * std**2
            share = random.uniform(*(ndtr((end[:, k] - mean) / std) for end in (least, most)))
            drawn = mean + std * ndtri(share.clip(EDGE, 1 - EDGE))
            scores[:, k] = drawn.clip(least[:, k], most[:, k])
        products = (scores.T * weight) @ scores + PRIOR_ROWS * n_targets * np.eye(n_targets)
        sizes = np.sqrt(products.diagonal())
        found.append(products / np.outer(sizes, sizes))
    return np.mean(found[-AVERAGED_SWEEPS:], axis=0), scores
