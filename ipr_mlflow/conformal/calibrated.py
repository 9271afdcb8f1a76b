"""The arithmetic of rows' distributions: a row's knots, and held-out scores laid over them.

With held-out scores sᵢ and weights wᵢ that sum to 1, a row's target has the distribution

    P(y ≤ t) = Σ wᵢ [sᵢ ≤ score(t)],

where score(t) is the greatest score that the row's knots and the support turn into a target of at
most t. Every answer is read from this. It is a split conformal predictive system (Vovk,
Nouretdinov, Manokhin and Gammerman, 2018).
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from .estimate import Estimate
from .sample import Sample, check_support, tail_of
from .support import ALL_NUMBERS, Support

UNBOUNDED = (-np.inf, np.inf)
GRID_ROWS = 250  # a grid that fits the processor's cache takes half the time


@dataclass(frozen=True)
class Pools:
    """The scores that each row is calibrated on: its own pool's, or else those of all rows."""

    overall: Sample
    own: Sequence[Sample | None]
    number: np.ndarray  # of each row's pool in `own`, if there are any

    def __iter__(self) -> Iterator[tuple[np.ndarray, Sample]]:
        if not self.own:
            yield np.arange(len(self.number)), self.overall
            return
        for number in np.unique(self.number):
            yield np.flatnonzero(self.number == number), self.own[number] or self.overall

    def share_below(self, scores: np.ndarray, *, or_equal: bool) -> np.ndarray:
        share = np.empty(len(scores))
        for rows, sample in self:
            share[rows] = sample.share_below(scores[rows], or_equal=or_equal)
        return share

    def share_between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return self.share_below(high, or_equal=True) - self.share_below(low, or_equal=False)

    def at_shares(self, shares: np.ndarray) -> np.ndarray:
        scores = np.empty_like(shares)
        for rows, sample in self:
            scores[rows] = sample.at_shares(shares[rows])
        return scores

    def quantiles(self, levels: Sequence[Fraction]) -> np.ndarray:
        scores = np.empty((len(self.number), len(levels)))
        for rows, sample in self:
            scores[rows] = [self._quantile(sample, p) for p in levels]
        return scores

    def _quantile(self, pool: Sample, p: Fraction) -> float:
        if pool.supports(p):
            return pool.quantile(p)
        warnings.warn(
            f"A value of calibrate_by has only {len(pool)} calibration rows, too few for this "
            "level. Its tails are continued with those of all rows, and may be too short.",
            stacklevel=2,
        )
        # Moved out to begin where the pool ends, so that a higher level is never narrower.
        last = Fraction(1, len(pool) + 1)
        last, outermost = (last, min) if p < 0.5 else (1 - last, max)
        shift = outermost(pool.quantile(last) - self.overall.quantile(last), 0.0)
        return self.overall.quantile(p) + shift


@dataclass(frozen=True)
class Calibrated:
    """A row's chance of a target below t is the share of its pool's scores below that of t."""

    estimate: Estimate
    pools: Pools
    bounds: tuple[float, float] = UNBOUNDED  # the user's, and the support's ends
    support: Support = ALL_NUMBERS
    error_factor: float = 1.0  # of the held-out errors to those that stage 2 estimated
    bounded_p_within: bool = True

    def interval(self, confidence_level: float) -> np.ndarray:
        tail = tail_of(confidence_level)
        check_support(self.pools.overall, tail, "confidence_level", confidence_level)
        return self._quantiles([tail, 1 - tail])

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        exact = [Fraction(str(p)) for p in levels]
        for p, written in zip(exact, levels, strict=True):
            check_support(self.pools.overall, p, "quantile", written)
        order = np.argsort(levels)
        # Rounding must not make two quantiles cross.
        rising = np.maximum.accumulate(self._quantiles([exact[k] for k in order]), axis=1)
        return rising[:, np.argsort(order)]

    def cdf(self, threshold: np.ndarray, *, strict: bool = False) -> np.ndarray:
        return self.pools.share_below(self.score(threshold, strict=strict), or_equal=not strict)

    def score(self, threshold: np.ndarray, *, strict: bool = False) -> np.ndarray:
        """What lies beyond a bound counts as lying on it, so scores out there are infinite."""
        low, high = self.bounds
        hidden = self.support.hidden_at(threshold, strict=strict)
        scores = self.estimate.score(hidden, strict=strict)
        scores[threshold <= low if strict else threshold < low] = -np.inf
        scores[threshold > high if strict else threshold >= high] = np.inf
        return scores

    def score_range(self, center: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.score(center - reach, strict=True), self.score(center + reach)

    def p_within(self, prediction: np.ndarray, reach: np.ndarray) -> np.ndarray:
        rows = self if self.bounded_p_within else replace(self, bounds=UNBOUNDED)
        return self.pools.share_between(*rows.score_range(prediction, reach))

    def pit_range(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest PIT of each target, to test the model by.

        It scores a target as calibration did, which knew nothing of the user's bounds.
        """
        low, high = self.support.score_range(self.estimate, target)
        share_below = self.pools.share_below
        return share_below(low, or_equal=False), share_below(high, or_equal=True)

    def pit(self, target: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The randomised PIT, which is uniform for tied targets too if `shares` are."""
        below, at_most = self.cdf(target, strict=True), self.cdf(target)
        return below + shares * (at_most - below)

    def drawn_score(self, target: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """A finite score for each label: the one at its PIT, among those that give its target."""
        target = target.clip(*self.bounds)
        scores = self.pools.at_shares(self.pit(target, shares))
        return scores.clip(self.score(target, strict=True), self.score(target))

    def draw(self, shares: np.ndarray) -> np.ndarray:
        """Targets for uniform random numbers, of which each row has a row."""
        return self._targets(self.estimate.target_at(self.pools.at_shares(shares), 0))

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean and standard deviation."""
        mean, std = np.empty((2, len(self.estimate)))
        for rows, values, chances in self.grid():
            mean[rows] = np.einsum("ij,j->i", values, chances).clip(*self.bounds)
            std[rows] = np.einsum("ij,j->i", (values - mean[rows, None]) ** 2, chances) ** 0.5
        return mean, std

    def expected_error(self, prediction: np.ndarray) -> np.ndarray:
        """Stage 2's estimate, unless targets pile up: then the mean distance from the prediction.

        Stage 2 knows nothing of piles, and the distribution is much nearer to the truth there.
        """
        if not self.support.has_piles:
            return self.error_factor * self.estimate.error
        error = np.empty(len(prediction))
        for rows, values, chances in self.grid():
            error[rows] = np.einsum("ij,j->i", np.abs(values - prediction[rows, None]), chances)
        return error

    def crps(self, target: np.ndarray) -> np.ndarray:
        """Twice the pinball loss, averaged over all levels."""
        crps = np.empty(len(target))
        for rows, values, chances in self.grid():
            excess, levels = values - target[rows, None], chances.cumsum() - chances / 2
            crps[rows] = 2 * np.einsum("ij,j->i", ((excess > 0) - levels) * excess, chances)
        return crps

    def grid(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Some rows, the rising values (rows, k) that they may take, and the chance of each."""
        for members, sample in self.pools:
            scores, chances = sample.slices
            for start in range(0, len(members), GRID_ROWS):
                rows = members[start : start + GRID_ROWS]
                yield rows, self._targets(self.estimate[rows].targets_at(scores)), chances

    def _quantiles(self, levels: Sequence[Fraction]) -> np.ndarray:
        outward = np.array([1 if 2 * p > 1 else -1 for p in levels])
        return self._targets(self.estimate.target_at(self.pools.quantiles(levels), outward))

    def _targets(self, hidden: np.ndarray) -> np.ndarray:
        return self.support.target_at(hidden).clip(*self.bounds)
