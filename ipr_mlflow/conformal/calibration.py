"""Conformal calibration: what held-out rows say about a method's estimates.

It keeps their scores. If n such rows and a new one are exchangeable, and none helped to fit the
estimates, the new target lies beyond each end of an interval at level 1 − α with a probability of
at most α / 2. Each value of `calibrate_by` has a pool of scores, and that guarantee, of its own.

Source: Vovk, Gammerman and Shafer (2005), inductive and Mondrian conformal prediction.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..core.parts import Part
from ..core.rows import Rows
from .calibrated import UNBOUNDED, Calibrated, Pools
from .distribution import PredictiveDistribution
from .estimate import Estimate
from .sample import Sample
from .support import ALL_NUMBERS, Cuts, Support
from .turnbull import even_shares, scores_within

RARE_ROWS = 50  # values of `calibrate_by` with fewer rows share one pool
POOL_ROWS = 20  # the fewest that make a pool
CUT_ROUNDS = 3  # two leave expected errors 8% too large; more let a skewed mean stray
CUT_DRAWS = 100_000  # from the held-out rows' distributions, to place the cuts by


class Calibration(Part, name="calibration"):
    """The held-out rows' scores and expected errors, kept so that any level can be asked."""

    relative: bool
    error_factor: float
    errors: Sample
    scores: Sample
    labels: list[str]
    pools: list[Sample | None]  # of the rare and unseen labels, then of each of `labels`
    support: Support = ALL_NUMBERS
    bounded_p_within: bool = True  # whether `p_within` respects the bounds, as all else does

    def __init__(
        self,
        rows: Rows,
        estimate: Estimate,
        labels: np.ndarray | None,
        *,
        relative: bool,
        earlier: "Calibration | None" = None,
        support: Support | None = None,
    ) -> None:
        """The support is learned from these rows, unless it is given or `earlier` has one."""
        weight = rows.weight_or_ones
        expected = weight @ estimate.error
        self.relative = relative
        self.error_factor = float(weight @ rows.error / expected) if expected > 0 else 1.0

        self.labels = _pooled_labels(labels, earlier)
        if earlier:  # the guarantee needs a support that was not fitted to these rows
            support = earlier.support.admitting(rows.target)
        self.support = support or Support.from_rows(rows)
        if not support and (cuts := Cuts.from_rows(rows)):
            self._fit_cuts_and_scores(cuts, rows, estimate, labels)
        else:
            self._fit_scores(rows, estimate, labels)
        if earlier and labels is not None:
            self._keep_pools(earlier)

        error = self.apply(estimate, labels).expected_error(rows.prediction)
        self.errors = Sample(self._on_scale(error, rows.prediction), weight)

    def stage_2_error(self, estimate: Estimate) -> np.ndarray:
        """The estimated error, scaled to the held-out errors. It knows nothing of piles."""
        return self.error_factor * estimate.error

    def reliability(self, expected: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """The share of held-out rows with a larger expected error. Ties count half."""
        error = self._on_scale(expected, prediction)
        smaller = self.errors.share_below(error, or_equal=False)
        return 1 - (smaller + self.errors.share_below(error, or_equal=True)) / 2

    def apply(
        self,
        estimate: Estimate,
        labels: np.ndarray | None = None,
        bounds: tuple[float, float] = UNBOUNDED,
    ) -> Calibrated:
        number = np.zeros(len(estimate), int) if labels is None else self._pool_numbers(labels)
        pools, bounds = Pools(self.scores, self.pools, number), self.support.within(bounds)
        return Calibrated(
            estimate, pools, bounds, self.support, self.error_factor, self.bounded_p_within
        )

    def distribution(self, estimate: Estimate) -> PredictiveDistribution:
        return PredictiveDistribution(self.apply(estimate), pd.RangeIndex(len(estimate)))

    def interval(
        self, estimate: Estimate, labels: np.ndarray | None, confidence_level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self.apply(estimate, labels).interval(confidence_level).T
        return lower, upper

    def _fit_scores(self, rows: Rows, estimate: Estimate, labels: np.ndarray | None) -> None:
        low, high = self.support.score_range(estimate, rows.target)

        def scores_of(members: np.ndarray | slice) -> Sample:
            weight = rows.weight_or_ones[members]
            return Sample(scores_within(low[members], high[members], weight), weight)

        self.scores = scores_of(slice(None))
        self.pools = [scores_of(m) if m.sum() >= POOL_ROWS else None for m in self._members(labels)]

    def _restore_coverage(self, rows: Rows, estimate: Estimate, labels: np.ndarray | None) -> None:
        """Coverage needs each quantile of the scores between those of their ranges' two ends."""
        low, high = self.support.score_range(estimate, rows.target)

        def restored(scores: Sample, members: np.ndarray | slice) -> Sample:
            weight = rows.weight_or_ones[members]
            return scores.between(Sample(low[members], weight), Sample(high[members], weight))

        self.scores = restored(self.scores, slice(None))
        pools = zip(self.pools, self._members(labels), strict=True)
        self.pools = [pool and restored(pool, members) for pool, members in pools]

    def _members(self, labels: np.ndarray | None) -> Iterator[np.ndarray]:
        """Which rows belong to each pool."""
        if labels is not None:
            number = self._pool_numbers(labels)
            yield from (number == k for k in range(len(self.labels) + 1))

    def _fit_cuts_and_scores(
        self, cuts: Cuts, rows: Rows, estimate: Estimate, labels: np.ndarray | None
    ) -> None:
        """Each depends on the other. The last cuts stand, so that their shares come true."""
        if not cuts.has_piles:
            self._fit_scores(rows, estimate, labels)
            if not cuts.are_missed_by(self._hidden_values(rows, estimate, labels)):
                return
        self.support = cuts.placed(self.support)
        for _ in range(CUT_ROUNDS):
            self._fit_scores(rows, estimate, labels)
            self.support = cuts.placed(self.support, self._hidden_values(rows, estimate, labels))
        self._restore_coverage(rows, estimate, labels)

    def _hidden_values(self, rows: Rows, estimate: Estimate, labels: np.ndarray | None) -> Sample:
        """Even draws from all the rows' hidden distributions."""
        n_draws = min(math.ceil(CUT_DRAWS / len(rows)), len(rows))
        shares = (even_shares(len(rows))[:, None] + np.arange(n_draws)) / n_draws
        hidden = estimate.target_at(self.apply(estimate, labels).pools.at_shares(shares), 0)
        return Sample(hidden.ravel(), rows.weight_or_ones.repeat(n_draws))

    def _keep_pools(self, earlier: "Calibration") -> None:
        """A label that had its own pool never loses it."""
        before = dict(zip(earlier.labels, earlier.pools[1:], strict=True))
        number = {label: self.labels.index(label) + 1 for label in before}
        stale = [label for label in before if self.pools[number[label]] is None]
        if stale:
            warnings.warn(
                f"The value(s) {stale} of calibrate_by have under {POOL_ROWS} of these rows, so "
                "they keep their earlier calibration. Add rows of each.",
                stacklevel=5,
            )
        for label in stale:
            self.pools[number[label]] = before[label]

    def _on_scale(self, error: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return relative_error(error, prediction) if self.relative else error

    def _pool_numbers(self, labels: np.ndarray) -> np.ndarray:
        return pd.Index(self.labels, dtype=object).get_indexer(labels) + 1


def _pooled_labels(labels: np.ndarray | None, earlier: Calibration | None) -> list[str]:
    """The labels that get a pool of their own."""
    if labels is None:
        return []
    counts = pd.Series(labels, dtype=object).value_counts()
    before = earlier.labels if earlier else []
    return [*dict.fromkeys([*counts.index[counts >= RARE_ROWS], *before])]


def relative_error(error: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Error over |prediction|, kept finite where the prediction is 0."""
    return error / np.maximum(np.abs(prediction), 1e-12 * error + 1e-300)
