"""How the errors have drifted since the fit, read from the log of labels and from nothing else.

With m the mean of a row's fitted distribution and Y a draw from it, the row's target is now

    m + a + b m + s (Y - m)

for an added shift a, a factor 1 + b and a change of spread s. Each is followed over all rows, and
then for each value of `calibrate_by`, which may go with the rest (see `smoothing`). Each label is
scored against the a, b and s of before its time, and those scores gradually replace the fitted
ones. That is filtered historical simulation (Barone-Adesi, Giannopoulos and Vosper, 1999).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import erf

from ..columns.fingerprints import hash_labels
from ..conformal.calibrated import Calibrated
from ..conformal.calibration import Calibration
from ..conformal.estimate import Estimate
from ..conformal.sample import Sample
from ..core.dependence import effective_count, intraclass_correlation, one_of_each
from ..core.parts import Part
from .label_log import LabelLog
from .smoothing import Steps, follow_histogram, follow_line, follow_ratio

BIN_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])  # by which the scores' memory is chosen
MOST_POOLS = 500  # rarer values of `calibrate_by` move as all rows do
NEIGHBOURS, WILD = 11, 15  # see `_credible`
REWEIGH = 1.5  # beyond this change of spread, the line is fitted again with the new one
NORMAL_SIZE_VARIANCE = np.pi / 2 - 1
TIED = 1e-6  # of a row's range: knots this close mark a pile


class Move(NamedTuple):
    """For each row: a + b m, and s."""

    shift: np.ndarray
    spread: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> "Move":
        return cls(np.zeros(n_rows), np.ones(n_rows))

    def applied_to(self, estimate: Estimate, mean: np.ndarray, std: np.ndarray) -> Estimate:
        """A pile, such as the zeros of sales, stays where it is unless it would move far."""
        knots, moved = estimate.knots, estimate.scaled(self.spread, mean).shifted(self.shift)
        tied = np.diff(knots) <= TIED * (knots[:, -1:] - knots[:, :1])
        is_pile = np.pad(tied, [(0, 0), (1, 0)]) | np.pad(tied, [(0, 0), (0, 1)])
        stays = is_pile & (np.abs(moved.knots - knots) < (self.spread * std)[:, None])
        if not stays.any():
            return moved
        # The other knots keep to their side of it, and the outermost to their distances.
        least = np.maximum.accumulate(np.where(stays, knots, -np.inf), axis=1)
        most = np.minimum.accumulate(np.where(stays, knots, np.inf)[:, ::-1], axis=1)[:, ::-1]
        kept, gaps = moved.knots.clip(least, most), np.diff(moved.knots)
        kept[:, 0], kept[:, -1] = kept[:, 1] - gaps[:, 0], kept[:, -2] + gaps[:, -1]
        return replace(moved, knots=kept)

    def error_ratio(self, bias: np.ndarray, std: np.ndarray) -> np.ndarray:
        """How much larger the prediction's mean error gets, if errors are normal."""
        before = _mean_size(bias, std)
        after = _mean_size(bias + self.shift, self.spread * std)
        return np.divide(after, before, out=np.ones(len(std)), where=before > 0)


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Part, name="drift"):
    pools: np.ndarray  # the hashes of the values of `calibrate_by` that are followed
    # One entry for each of those, and last one for all other rows.
    shift: np.ndarray
    slope: np.ndarray
    spread: np.ndarray
    error_factor: float  # of recent errors to those that the three would give
    shared: float  # the share of the errors' variance that new rows have in common
    # For each label that counts.
    scores: np.ndarray
    pool_number: np.ndarray  # in the calibration
    weight: np.ndarray
    fitted_weight: float  # of each fitted score

    @classmethod
    def from_log(
        cls, log: LabelLog, fitted: Calibrated, expected: np.ndarray, *, moves: bool = True
    ) -> tuple[Self, Move]:
        """Also how each label's distribution had moved before its time.

        `fitted` and `expected` are the labels' distributions and errors without updates. Without
        `moves` only the scores follow, for estimates that follow level and spread by themselves.
        """
        # A new code's own level is no drift, so its many labels count as one case, or a few.
        labels, counted = log.outcomes, one_of_each(log.outcomes.case)
        steps = Steps.from_times(log.identities.periods(), counted)
        pools = pd.Series(labels.pool).value_counts().index[:MOST_POOLS].to_numpy(np.uint64)
        by_pool = replace(steps, group=pd.Index(pools).get_indexer(labels.pool) % (len(pools) + 1))
        mean, deviation = labels.mean, _positive(labels.deviation)
        layers = [steps, by_pool][: min(len(pools), 2)]
        z = (labels.target - mean) / deviation
        reach = deviation * np.max([_credible(z, layer.group) for layer in layers], axis=0)
        target = labels.target.clip(mean - reach, mean + reach)

        layers = layers if moves else []
        believed = _Labels(mean, _positive(labels.std), deviation, target)
        path = _Path.fit(layers, len(pools), believed, spread=1.0)
        if not 1 / REWEIGH < path.spread[-1] < REWEIGH:
            path = _Path.fit(layers, len(pools), believed, path.move.spread)

        move, earlier = path.move, fitted.pools.overall
        then = replace(fitted, estimate=move.applied_to(fitted.estimate, mean, labels.std))
        scores = then.drawn_score(target, log.identities.key / 2.0**64)
        # A row that was thought nearly certain can get any score, which would widen all others.
        scores = scores.clip(earlier.values[0] - 1, earlier.values[-1] + 1)
        bins = np.searchsorted(earlier.at_shares(BIN_LEVELS), scores)
        shares = np.diff(BIN_LEVELS, prepend=0, append=1)
        weight, fitted_share = follow_histogram(steps, bins, shares, len(earlier))

        expected = _positive(expected * move.error_ratio(mean - labels.prediction, labels.std))
        error_ratios = np.abs(target - labels.prediction) / expected
        error_factor = follow_ratio(steps, error_ratios, believed.size_variance).path[0, -1, 0]
        doubt = path.doubt + weight @ weight + fitted_share**2 / len(earlier)
        luck = _common_luck((target - mean - move.shift) / (deviation * move.spread), steps, weight)
        drift = cls(
            pools=pools,
            shift=path.line[0],
            slope=path.line[1],
            spread=path.spread,
            error_factor=float(error_factor),
            shared=min(max(float(doubt), luck), 1.0),
            scores=scores[counted],
            pool_number=fitted.pools.number[counted],
            weight=weight[counted],
            fitted_weight=fitted_share / len(earlier),
        )
        return drift, move

    def rescored(self, calibration: Calibration) -> Calibration:
        """The calibration with the labels' scores beside its own, which have faded."""

        def joined(fitted: Sample, labels: np.ndarray | slice) -> Sample:
            weight = np.append(self.fitted_weight * fitted.weight, self.weight[labels])
            return Sample(np.append(fitted.values, self.scores[labels]), weight)

        pools = [p and joined(p, self.pool_number == k) for k, p in enumerate(calibration.pools)]
        return calibration.but(scores=joined(calibration.scores, slice(None)), pools=pools)

    def move(self, mean: np.ndarray, pool: np.ndarray) -> Move:
        """For rows with these fitted means and hashes of `calibrate_by`."""
        entry = pd.Index(self.pools).get_indexer(pool)
        return Move(self.shift[entry] + self.slope[entry] * mean, self.spread[entry])


class _Labels(NamedTuple):
    """The targets, and their fitted distributions."""

    mean: np.ndarray
    std: np.ndarray
    deviation: np.ndarray  # the mean distance from the mean
    target: np.ndarray

    @property
    def size_variance(self) -> float:
        """Of |target - mean| / deviation. Rare large targets raise it, and then say less."""
        return max(float(np.median((self.std / self.deviation) ** 2)) - 1, NORMAL_SIZE_VARIANCE)


class _Path(NamedTuple):
    """Where a, b and s stand for each entry of a `Drift`, and where they stood for each label."""

    line: np.ndarray
    spread: np.ndarray
    move: Move
    doubt: float  # the variance of all rows' shift, over that of one label: Σ weight²

    @classmethod
    def fit(
        cls, layers: list[Steps], n_pools: int, labels: _Labels, spread: np.ndarray | float
    ) -> "_Path":
        """All rows are the first layer. The pools are the second, and may go with the first."""
        mean, std, deviation, target = labels
        noise = spread * std
        line, spreads = np.zeros((2, n_pools + 1)), np.ones(n_pools + 1)
        shift, scale = Move.none(len(mean))
        entries, doubts, followed = (slice(None), slice(n_pools)), [], None
        for layer, own in zip(layers, entries, strict=False):
            followed = follow_line(layer, mean, target - mean, noise, followed)
            line[:, own], shift = followed.path[:, -1, :n_pools], followed.predicted
            doubts.append(float(followed.weight @ followed.weight))
        size, followed = np.abs(target - mean - shift) / deviation, None
        for layer, own in zip(layers, entries, strict=False):
            followed = follow_ratio(layer, size, labels.size_variance, followed)
            spreads[own], scale = followed.path[0, -1, :n_pools], followed.predicted
        return cls(line, spreads, Move(shift, scale), sum(doubts[:1]))


def hash_pools(values: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Of each row's value of `calibrate_by`, if there is one."""
    return np.zeros(n_rows, np.uint64) if values is None else hash_labels(values)


def _credible(z: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """How far out each label is believed. One far beyond its neighbours in time may be mistyped."""
    window = pd.Series(np.abs(z)).groupby(pool).rolling(NEIGHBOURS, min_periods=1, center=True)
    return WILD * np.maximum(window.median().droplevel(0).sort_index().to_numpy(), 1)


def _common_luck(z: np.ndarray, steps: Steps, weight: np.ndarray) -> float:
    """The intraclass correlation within steps, or 0 if that is within 3 standard errors of 0."""
    n_steps = effective_count(steps.sums(weight)[:, 0])
    standard_error = np.sqrt(2 * n_steps) / effective_count(weight)
    errors = np.sqrt(weight) * z
    correlation = intraclass_correlation(errors[steps.counted], steps.step[steps.counted])
    return correlation if correlation > 3 * standard_error else 0.0


def _positive(sizes: np.ndarray) -> np.ndarray:
    """A row that was thought certain must not outweigh all others."""
    return np.maximum(sizes.astype(float), 1e-4 * float(sizes.mean()) or 1e-12)


def _mean_size(mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """E|X| for a normal X."""
    ratio = mean / np.maximum(np.sqrt(2) * std, 1e-9 * np.abs(mean) + 1e-300)
    return std * np.sqrt(2 / np.pi) * np.exp(-(ratio**2)) + mean * erf(ratio)
