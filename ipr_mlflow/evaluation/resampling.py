"""Confidence intervals, from a bootstrap that keeps together the rows that err together.

Whole blocks are drawn with replacement, and an interval is a pair of percentiles of the
resampled statistic. With k blocks they lie at Φ(±√(k / (k − 1)) · t), where t is Student's quantile
with k − 1 degrees of freedom. That is the expanded percentile interval (Hesterberg, 2015). A share
gets the interval of Clopper and Pearson at its effective sample size (Korn and Graubard, 1998).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr, ndtri, stdtrit
from scipy.stats import rankdata

from ipr_mlflow.columns.arguments import check_weights, one_per_row
from ipr_mlflow.columns.times import as_times
from ipr_mlflow.core.dependence import design_effect, effective_count
from ipr_mlflow.evaluation.finding import Measured

CONFIDENCE = 0.95
DRAWS = 2_000
MIN_BLOCKS, MAX_BLOCKS = 5, 400


@dataclass(frozen=True)
class Bootstrap:
    """Resamples of whole blocks: single rows, groups or periods. Every mean is weighted."""

    blocks: np.ndarray  # each row's block
    weights: np.ndarray  # each row's sample weight
    draws: np.ndarray  # (DRAWS, blocks): how often each resample holds each block
    resampled: str  # "rows", "groups" or "periods"
    n_resampled: int  # beyond MAX_BLOCKS, a block is a bundle of several
    variance_kept: float  # what cutting time into periods leaves of a mean's variance
    usual_effect: float  # the design effect of the errors' ranks

    @classmethod
    def from_errors(
        cls,
        errors: np.ndarray,
        *,
        time: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        seed: int = 0,
    ) -> Self:
        """The longer that large `errors` linger, the longer a period. Only their ranks count."""
        rng, kept = np.random.default_rng(seed), 1.0
        weights = check_weights(sample_weight, len(errors))
        if groups is not None:
            resampled, codes = "groups", pd.factorize(one_per_row(groups, "groups", len(errors)))[0]
        elif time is not None:
            resampled = "periods"
            codes, kept = _periods(as_times(time, len(errors)), errors)
        else:
            resampled, codes = "rows", np.arange(len(errors))
        n_resampled = int(codes.max()) + 1
        # Bundles of independent blocks are independent too, and bound the cost of a resample.
        n_blocks = min(n_resampled, MAX_BLOCKS)
        blocks = rng.permutation(n_resampled)[codes] % n_blocks
        draws = rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), DRAWS)
        effect = design_effect(rankdata(errors) - (len(errors) + 1) / 2, codes)
        return cls(blocks, weights, draws.astype(float), resampled, n_resampled, kept, effect)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, blocks=self.blocks[rows], weights=self.weights[rows])

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight these are worth."""
        return effective_count(self.weights)

    @property
    def _block_sizes(self) -> np.ndarray:
        return np.bincount(self.blocks, self.weights)

    def average(self, values: ArrayLike) -> float:
        """The mean alone, without the cost of its interval."""
        return float(np.average(np.asarray(values), weights=self.weights))

    def first_half(self) -> np.ndarray:
        """A mask of the rows in a random half of the blocks."""
        return self.blocks % 2 == 0

    def statistic(
        self, statistic: Callable[..., Any], *columns: ArrayLike, confidence: float = CONFIDENCE
    ) -> Measured:
        """The interval of a statistic that is a function of the columns' means."""
        return _percentiles(*self._resample(statistic, columns), self._critical_value(confidence))

    def mean(self, values: ArrayLike) -> Measured:
        return self.statistic(np.positive, values)

    def contrast(
        self, values: np.ndarray, inside: np.ndarray, confidence: float = CONFIDENCE
    ) -> Measured:
        """The mean of the rows inside, over the mean of all rows."""
        # How far the interval can be trusted depends on the blocks that the inside touches.
        critical = self[inside]._critical_value(confidence)
        columns = values * inside, inside, values
        return _percentiles(*self._resample(lambda a, b, c: a / b / c, columns), critical)

    def share(self, flags: ArrayLike, confidence: float = CONFIDENCE) -> Measured:
        """The exact binomial interval, for as many independent rows as these are worth.

        Percentiles would claim certainty wherever every flag is the same.
        """
        value, critical = self.average(flags), self._critical_value(confidence)
        if math.isnan(critical):
            return Measured(value)
        tail, worth = (1 - confidence) / 2, self.effective_rows
        errors = self.weights * (np.asarray(flags) - value)
        if (self.resampled != "rows" or np.ptp(self.weights) > 0) and errors.any():
            # The size of a simple sample with the share's variance.
            variance = design_effect(errors, self.blocks) * (errors @ errors)
            size = value * (1 - value) * self.weights.sum() ** 2 / variance
            worth = min(worth, size * (ndtri(tail) / critical) ** 2)
        is_rarer = np.asarray(flags, bool) == (value < 0.5)
        if self.resampled == "groups" and len(np.unique(self.blocks[is_rarer])) < MIN_BLOCKS:
            # So few groups cannot show how far the flags go together. The errors stand in.
            n_blocks = effective_count(self._block_sizes)
            worth = min(worth, max(self.effective_rows / self.usual_effect, n_blocks))
        hits, misses = worth * value, worth * (1 - value)
        low = betaincinv(hits, misses + 1, tail) if hits else 0
        high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1
        return Measured(value, float(low), float(high))

    def _resample(self, statistic: Callable[..., Any], columns: Any) -> tuple[float, np.ndarray]:
        """The statistic on the rows as they are, and on each resample where it exists."""
        n_blocks = self.draws.shape[1]
        weights = [self.weights, *(self.weights * np.asarray(column, float) for column in columns)]
        totals = np.array([np.bincount(self.blocks, weight, n_blocks) for weight in weights], float)
        sums = np.column_stack([totals.sum(axis=1), totals @ self.draws.T])
        with np.errstate(divide="ignore", invalid="ignore"):
            values = statistic(*(sums[1:] / sums[0]))
        return float(values[0]), values[1:][np.isfinite(values[1:])]

    def _critical_value(self, confidence: float) -> float:
        """How many bootstrap standard deviations the interval reaches to each side."""
        if np.count_nonzero(sizes := self._block_sizes) < MIN_BLOCKS:
            return math.nan
        # A few large blocks among small ones count as few.
        count = max(effective_count(sizes), 2)
        understated = math.sqrt(count / (count - 1) / self.variance_kept)
        return understated * stdtrit(count - 1, (1 + confidence) / 2)


def shared_confidence(n_tests: int) -> float:
    """Among many tests some fail by chance, so they share one risk (Bonferroni's bound)."""
    return 1 - (1 - CONFIDENCE) / n_tests


def slices_of_time(time: pd.Series, count: int) -> np.ndarray:
    """Number at most `count` consecutive slices of similar size. Equal times stay together."""
    moments = pd.factorize(time, sort=True)[0]
    sizes = np.bincount(moments)
    middles = (sizes.cumsum() - sizes / 2) / len(time)
    return pd.factorize((middles * count).astype(int))[0][moments]


def _percentiles(value: float, resampled: np.ndarray, critical: float) -> Measured:
    if math.isnan(critical) or not len(resampled):
        return Measured(value)
    # Plain percentiles are too narrow with few blocks, so they move out as Student's t does.
    low, high = np.quantile(resampled, ndtr([-critical, critical]))
    return Measured(value, min(float(low), value), max(float(high), value))


def _periods(time: pd.Series, errors: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's period, and the share of the variance that the cuts between them keep."""
    n_rows = len(time)
    reach = _reach(rankdata(errors)[time.argsort(kind="stable")])
    # Cuts lose about reach / length of the variance, while long periods are few and so noisy.
    # The two balance at the cube root; the factor favours intervals that are wide enough.
    length = min(1.5 * (reach**2 * n_rows) ** (1 / 3), n_rows / (MIN_BLOCKS + 1))
    periods = slices_of_time(time, round(n_rows / max(length, math.sqrt(n_rows))))
    return periods, max(1 - reach * periods.max() / n_rows, 0.5)


def _reach(series: np.ndarray) -> float:
    """The mean lag between rows that move together, weighted by their autocorrelation."""
    spectrum = np.fft.rfft(series - series.mean(), 2 * len(series))
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[: len(series)]
    lags = np.arange(1, np.argmax(covariance <= 0))
    if not len(lags):
        return 0.0
    return float(2 * lags @ covariance[lags] / (covariance[0] + 2 * covariance[lags].sum()))
