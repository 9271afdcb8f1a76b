"""How the errors have drifted since the fit, read from the log of labels and from nothing else.

With m the mean of a row's fitted distribution and Y a draw from it, the row's target is now

    m + a + b m + s (Y - m)

for an added shift a, a factor 1 + b and a change of spread s. Each is followed over all rows, and
then for each value of `calibrate_by` in what that leaves (see `smoothing`). Last, each label is
scored against the a, b and s of before its time, and those scores gradually replace the fitted
ones. That is filtered historical simulation (Barone-Adesi, Giannopoulos and Vosper, 1999).
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import erf

from ipr_mlflow.columns.fingerprints import hash_labels
from ipr_mlflow.conformal.calibrated import Calibrated
from ipr_mlflow.conformal.estimate import Estimate
from ipr_mlflow.conformal.label_log import LabelLog
from ipr_mlflow.conformal.sample import Sample
from ipr_mlflow.conformal.smoothing import STEP_LABELS, Steps, follow_line, follow_ratio
from ipr_mlflow.core.dependence import effective_count, intraclass_correlation
from ipr_mlflow.core.parts import Part

SCORE_HALF_LIFE = 50  # in steps
MOST_POOLS = 500  # rarer values of `calibrate_by` move as all rows do
NEIGHBOURS, WILD = 11, 15  # see `_credible`


class Move(NamedTuple):
    """For each row: a + b m, and s."""

    shift: np.ndarray
    spread: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> "Move":
        return cls(np.zeros(n_rows), np.ones(n_rows))

    def of(self, estimate: Estimate, mean: np.ndarray) -> Estimate:
        return estimate.scaled(self.spread, about=mean).shifted(self.shift)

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
    # For each label in the log.
    scores: np.ndarray
    pool_number: np.ndarray  # in the calibration
    weight: np.ndarray
    fitted_weight: float  # of each fitted score

    @classmethod
    def of(cls, log: LabelLog, fitted: Calibrated, expected: np.ndarray) -> tuple[Self, Move]:
        """Also how each label's distribution had moved before its time.

        `fitted` and `expected` are the labels' distributions and errors without updates.
        """
        labels, steps = log.outcomes, Steps.of(log.identities.periods())
        pools = pd.Series(labels.pool).value_counts().index[:MOST_POOLS].to_numpy(np.uint64)
        by_pool = Steps(steps.step, pd.Index(pools).get_indexer(labels.pool) % (len(pools) + 1))
        layers = [steps, by_pool] if len(pools) > 1 else [steps]

        mean, deviation = labels.mean, _positive(labels.deviation)
        reach = deviation * _credible((labels.target - mean) / deviation, by_pool.group)
        target = labels.target.clip(mean - reach, mean + reach)
        line, shift = np.zeros((2, len(pools) + 1)), np.zeros(len(labels))
        for layer in layers:
            latest, predicted = follow_line(layer, mean, target - mean - shift, deviation)
            line[:, _columns(layer, steps, pools)] += latest[:, : len(pools)]
            shift += predicted
        residual = (target - mean - shift) / deviation
        spread, scale = np.ones(len(pools) + 1), np.ones(len(labels))
        for layer in layers:
            latest, predicted = follow_ratio(layer, np.abs(residual) / scale)
            spread[_columns(layer, steps, pools)] *= latest[: len(pools)]
            scale *= predicted

        move = Move(shift, scale)
        before = replace(fitted, estimate=move.of(fitted.estimate, mean))
        weight = np.exp2((steps.step - steps.step[-1]) / SCORE_HALF_LIFE)
        # The fitted scores count as the labels that came just before the first.
        n_earlier = SCORE_HALF_LIFE * STEP_LABELS / np.log(2)
        fitted_weight = weight[0] * min(n_earlier / len(fitted.pools.overall), 1)
        expected = expected * move.error_ratio(mean - labels.prediction, labels.std)
        error = np.abs(target - labels.prediction)
        drift = cls(
            pools,
            line[0],
            line[1],
            spread,
            error_factor=float(follow_ratio(steps, error / _positive(expected)).latest[0]),
            shared=_shared(residual / scale, steps, weight),
            scores=before.drawn_score(target, log.identities.key / 2.0**64),
            pool_number=fitted.pools.number,
            weight=weight,
            fitted_weight=float(fitted_weight),
        )
        return drift, move

    def rescored(self, calibration: Any) -> Any:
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


def hash_pools(values: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Of each row's value of `calibrate_by`, if there is one."""
    return np.zeros(n_rows, np.uint64) if values is None else hash_labels(values)


def _columns(layer: Steps, overall: Steps, pools: np.ndarray) -> slice:
    return slice(None) if layer is overall else slice(len(pools))


def _credible(z: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """How far out each label is believed. One far beyond its neighbours in time may be mistyped."""
    window = pd.Series(np.abs(z)).groupby(pool).rolling(NEIGHBOURS, min_periods=1, center=True)
    return WILD * np.maximum(window.median().droplevel(0).sort_index().to_numpy(), 1)


def _shared(z: np.ndarray, steps: Steps, weight: np.ndarray) -> float:
    """The labels of a step share their luck, and the error of the shift that they were given."""
    return min(
        intraclass_correlation(np.sqrt(weight) * z, steps.step) + 1 / effective_count(weight), 1.0
    )


def _positive(sizes: np.ndarray) -> np.ndarray:
    """A row that was thought certain must not outweigh all others."""
    return np.maximum(sizes.astype(float), 1e-4 * float(sizes.mean()) or 1e-12)


def _mean_size(mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """E|X| for a normal X."""
    ratio = mean / np.maximum(np.sqrt(2) * std, 1e-9 * np.abs(mean) + 1e-300)
    return std * np.sqrt(2 / np.pi) * np.exp(-(ratio**2)) + mean * erf(ratio)
