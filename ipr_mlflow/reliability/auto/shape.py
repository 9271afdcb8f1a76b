"""The shape of each row's error: its quantiles.

The quantile q at level p minimises Σ wᵢ sᵢ max(p (rᵢ − q), (p − 1)(rᵢ − q)), the pinball loss of
the standardised errors r, for rows with weights w and scales s.

Sources: Koenker and Bassett (1978) for the linear fit; Meinshausen (2006) for the forest.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ...core.parts import Part
from ...core.rows import sample_index
from .leaves import QuantileLeaves
from .solvers import pinball, quantiles
from .trainer import Trainer

LEVELS = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975])
SECTION = np.digitize(LEVELS, [0.25, 0.75])
LEAVES_ROWS, MIX_ROWS = 600, 10_000


class Clues(NamedTuple):
    """What a shape is read from, in units of the mean error."""

    terms: np.ndarray  # for the linear fit; the first is the constant 1
    everything: np.ndarray  # for trees
    center: np.ndarray  # as a target, measured from the median target
    scale: np.ndarray


class Shape(Part, name="shape"):
    """The quantiles at `LEVELS` of (target - centre) / scale.

    They mix those of all rows, a linear fit and the two kinds in `QuantileLeaves`. Each tail and
    the middle get the proportions that do best out of fold.
    """

    overall: np.ndarray
    weights: np.ndarray  # of the linear fit: (terms, levels)
    leaves: QuantileLeaves | None  # only if they help
    shares: np.ndarray  # (sources, levels)

    def fit(
        self, clues: Clues, ratio: np.ndarray, scale: np.ndarray, trainer: Trainer
    ) -> np.ndarray:
        """Each row's loss counts by its `scale`."""
        solve = quantiles(LEVELS)
        self.overall, plain = trainer.linear(solve, clues.terms[:, :1], ratio)
        self.weights, linear = trainer.linear(solve, clues.terms, ratio, scale / scale.mean())
        self.leaves, weight = None, trainer.weight * scale
        self.shares, mixed = _best_mix([plain, linear], ratio, weight)
        if len(ratio) < LEAVES_ROWS:
            return mixed
        leaves, values = (
            QuantileLeaves(),
            np.column_stack([ratio, clues.center + clues.scale * ratio]),
        )
        seed = trainer.boosting["seed"]
        found = leaves.fit(clues.everything, values, trainer.weight, trainer.bundle, LEVELS, seed)
        shares, richer = _best_mix([plain, linear, *_as_ratios(found, clues)], ratio, weight)
        losses = (scale * pinball(LEVELS, ratio[:, None] - q).sum(axis=1) for q in (mixed, richer))
        if not trainer.gains(*losses):
            return mixed
        self.leaves, self.shares = leaves, shares
        return richer

    def predict(self, clues: Clues) -> np.ndarray:
        sources = [self.overall, clues.terms @ self.weights]
        if self.leaves:
            sources += _as_ratios(self.leaves.predict(clues.everything), clues)
        return _mix(self.shares, sources)


def _as_ratios(found: np.ndarray, clues: Clues) -> list[np.ndarray]:
    return [found[:, 0], (found[:, 1] - clues.center[:, None]) / clues.scale[:, None]]


def _mix(shares: np.ndarray, sources: list[np.ndarray]) -> np.ndarray:
    return np.asarray(sum(share * source for share, source in zip(shares, sources, strict=True)))


def _best_mix(
    sources: list[np.ndarray], ratio: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each source's share at each level, in quarters, and the quantiles that they give."""
    picks = combinations_with_replacement(range(len(sources)), 4)
    grid = np.array([np.bincount(pick, minlength=len(sources)) / 4 for pick in picks])
    some = sample_index(len(ratio), MIX_ROWS, 0)
    misses = np.array([ratio[some, None] - source[some] for source in sources])
    losses = np.array([weight[some] @ pinball(LEVELS, np.tensordot(s, misses, 1)) for s in grid])
    shares = grid[(losses @ (SECTION[:, None] == SECTION)).argmin(axis=0)].T
    return shares, _mix(shares, sources)


def with_tails(marks: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Two outer knots keep a tail that is too short in one row from giving a huge score."""
    low, middle, high = marks[:, 0], marks[:, marks.shape[1] // 2], marks[:, -1]
    least = spread / 4 + 1e-12 * np.abs(middle)
    return np.column_stack(
        [low - (middle - low) / 2 - least, marks, high + (high - middle) / 2 + least]
    )
