"""Draw rows together, so that their sums vary as totals do.

Each row gets a standard normal score: the sum of the shocks that it shares with other rows, and of
noise of its own. Its quantile function turns that score into a target, so the row's distribution
stays as it is. This is a Gaussian copula, and its work grows in step with rows × draws.

A skewed or discrete target passes on less of a score's correlation than a normal one. By Mehler's
formula, two such rows whose scores have the correlation ρ have the covariance Σ aₖ² ρᵏ. The aₖ are
the Hermite coefficients of their quantile function. Each shock gets the ρ that makes up for this.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..conformal.calibrated import Calibrated
from ..conformal.distribution import Random


@dataclass(frozen=True)
class Shock:
    """Each cell has a shock u. A row is moved by its loading times (its cell's u − Σ share × u)."""

    loading: np.ndarray  # for each row
    cell: np.ndarray
    variance: np.ndarray  # for each cell
    share: np.ndarray  # of the held-out rows, whose average shock the calibration has taken out

    @classmethod
    def by_value(cls, values: np.ndarray, std: np.ndarray) -> Self:
        cell, distinct = pd.factorize(values, use_na_sentinel=False)
        return cls(std, cell, np.ones(len(distinct)), np.zeros(len(distinct)))

    @classmethod
    def common(cls, std: np.ndarray) -> Self:
        return cls.by_value(np.zeros(len(std)), std)

    @property
    def row_variance(self) -> np.ndarray:
        return self.loading**2 * self._centred_variance[self.cell]

    def draw(self, n_draws: int, random: Random) -> np.ndarray:
        """(rows, draws), with a variance of 1 and the sign of each row's loading."""
        present, place = np.unique(self.cell, return_inverse=True)
        shocks = random.standard_normal((len(present), n_draws))
        shocks *= np.sqrt(self.variance[present, None])
        # The cells that no row has matter only for the average, so one number stands for them.
        absent_variance = np.delete(self.variance * self.share**2, present).sum()
        absent = np.sqrt(absent_variance) * random.standard_normal(n_draws)
        shocks -= self.share[present] @ shocks + absent
        shocks /= np.sqrt(self._centred_variance[present, None]).clip(min=1e-150)
        return shocks[place] * np.sign(self.loading)[:, None]

    @property
    def _centred_variance(self) -> np.ndarray:
        of_average = self.variance @ self.share**2
        return (self.variance * (1 - 2 * self.share) + of_average).clip(min=0)


def normal_scores(
    calibrated: Calibrated, shocks: Iterable[Shock], n_draws: int, random: Random
) -> np.ndarray:
    """(rows, draws). The shocks are in the target's units."""
    shocks = [shock for shock in shocks if shock.row_variance.any()]
    variance, linear = calibrated.moments[1] ** 2, _linear_variance(calibrated)
    shares = [_correlation(shock.row_variance, linear, variance) for shock in shocks]
    shared = sum(shares, np.zeros(len(variance)))
    scores = random.standard_normal((len(variance), n_draws))
    scores *= np.sqrt(1 - shared.clip(max=1))[:, None]
    for shock, share in zip(shocks, shares, strict=True):
        scores += np.sqrt(share / shared.clip(min=1))[:, None] * shock.draw(n_draws, random)
    return scores


def _linear_variance(calibrated: Calibrated) -> np.ndarray:
    """a₁²: the part of each row's variance that a straight line in its normal score explains."""
    linear = np.empty(len(calibrated.estimate))
    for rows, values, chances in calibrated.grid():
        edges = ndtri(np.append(0.0, chances.cumsum()).clip(max=1))
        density = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
        linear[rows] = ((values - values[:, :1]) @ -np.diff(density)) ** 2
    return linear


def _correlation(covariance: np.ndarray, linear: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Solve a₁² ρ + (variance − a₁²) ρ² = covariance, which takes all later terms as the second."""
    root = np.sqrt(linear**2 + 4 * (variance - linear).clip(min=0) * covariance)
    correlation = np.divide(2 * covariance, linear + root, out=np.zeros(len(root)), where=root > 0)
    return correlation.clip(max=1)
