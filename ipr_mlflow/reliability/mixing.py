"""Average two sets of quantiles level by level (Vincentization), by the share that did best.

Quantiles here are of the error, at `LEVELS`: (rows, levels).
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..columns.folds import positions
from ..conformal.estimate import Estimate
from ..core.rows import Rows
from .auto.shape import LEVELS, with_tails
from .auto.solvers import pinball

SHARES = np.linspace(0, 1, 5)  # that are tried
MASS = np.diff([0, *(LEVELS[1:] + LEVELS[:-1]) / 2, 1])  # what each level stands for
N_PERIODS = 8
CLEAR = 3  # standard errors


class Offer(NamedTuple):
    """Another set of quantiles, beside those that stand so far."""

    standing: np.ndarray
    offered: np.ndarray
    scale: np.ndarray  # about the size of each row's error

    def taken(self, share: float) -> np.ndarray:
        return mixed(self.standing, self.offered, share)

    def losses(self, rows: Rows, lowest: float) -> np.ndarray:
        """Each row's pinball loss in units of its scale, for each of the `SHARES`."""

        def loss(share: float) -> np.ndarray:
            targets = (rows.prediction[:, None] + self.taken(share)).clip(min=lowest)
            return pinball(LEVELS, rows.target[:, None] - targets).sum(axis=1)

        weight = rows.weight_or_ones / np.maximum(self.scale, 1e-300)
        return np.column_stack([weight * loss(share) for share in SHARES])


def mixed(first: np.ndarray, second: np.ndarray, share: Any) -> np.ndarray:
    """`share` is that of the second, for all rows or for each."""
    return first + np.reshape(share, (-1, 1)) * (second - first)


def mean_size(quantiles: np.ndarray) -> np.ndarray:
    return np.abs(quantiles) @ MASS


def as_estimate(prediction: np.ndarray, quantiles: np.ndarray, scale: np.ndarray) -> Estimate:
    """`scale` is about the size of each row's error."""
    quantiles = np.sort(quantiles, axis=1)
    return Estimate.from_knots(
        mean_size(quantiles), with_tails(prediction[:, None] + quantiles, scale)
    )


def lowest_target(rows: Rows) -> float:
    """0 for amounts, whose quantiles below 0 calibration will turn into 0."""
    return 0.0 if rows.target.min() >= 0 else -np.inf


def likely_share(losses: np.ndarray, blocks: np.ndarray) -> float:
    """The mean of the shares. One that loses by t standard errors counts as Student's density."""
    by_period = pd.DataFrame(losses).groupby(periods_of(blocks)).sum()
    regret = by_period.sub(by_period[by_period.sum().idxmin()], axis="index")
    t = (regret.mean() / regret.sem()).fillna(0)
    return float(np.average(SHARES, weights=(1 + t**2 / (N_PERIODS - 1)) ** (-N_PERIODS / 2)))


def believed_miss(hits: np.ndarray, expected: Any, blocks: np.ndarray) -> np.ndarray:
    """How far to believe that each column's mean is not as expected, going by whole periods.

    A miss of t standard errors gets 1 - (3 / t)², or 0. That is the shrinkage of the non-negative
    garrote (Breiman, 1995).
    """
    by_period = pd.DataFrame(hits).groupby(periods_of(blocks)).mean()
    t = ((by_period.mean() - expected) / by_period.sem()).fillna(0).abs().to_numpy()
    return 1 - (CLEAR / np.maximum(t, CLEAR)) ** 2


def periods_of(blocks: np.ndarray) -> np.ndarray:
    """A few runs of blocks. In time, they are long enough that their errors are independent."""
    return (positions(blocks) * N_PERIODS).astype(int) if np.ptp(blocks) else blocks
