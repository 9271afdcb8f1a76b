"""Draw rows together, so that their sums vary as totals do.

Each row gets a standard normal score: the sum of the shocks that it shares with other rows, and of
noise of its own. Its quantile function turns that score into a target, so the row's distribution
stays as it is. This is a Gaussian copula, and its work grows in step with rows × draws.

A skewed or discrete target passes on less of a score's correlation than a normal one. By Mehler's
formula, two such rows whose scores have the correlation ρ have the covariance Σ aₖ² ρᵏ. The aₖ are
the Hermite coefficients of their quantile function. Each shock gets the ρ that makes up for this.

With several targets, each has its own weights on its own shocks. Only shocks that hit the same rows
are correlated between targets, so the sums of a target vary as they would if it were alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .calibrated import Calibrated

Random = np.random.Generator | np.random.RandomState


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

    def from_normals(self, normals: np.ndarray, random: Random) -> np.ndarray:
        """(rows, draws), with a variance of 1 and the sign of each row's loading.

        `normals` has a row for each cell, in the order in which the cells first appear.
        """
        place, present = pd.factorize(self.cell)
        shocks = normals * np.sqrt(self.variance[present, None])
        # The cells that no row has matter only for the average, so one number stands for them.
        absent_variance = np.delete(self.variance * self.share**2, present).sum()
        absent = np.sqrt(absent_variance) * random.standard_normal(normals.shape[1])
        shocks -= self.share[present] @ shocks + absent
        shocks /= np.sqrt(self._centred_variance[present, None]).clip(min=1e-150)
        return shocks[place] * np.sign(self.loading)[:, None]

    @property
    def _centred_variance(self) -> np.ndarray:
        of_average = self.variance @ self.share**2
        return (self.variance * (1 - 2 * self.share) + of_average).clip(min=0)


class Source(NamedTuple):
    """A shock, and its weight in each row's score. A row's squared weights sum to 1."""

    shock: Shock
    weight: np.ndarray


def sources_of(calibrated: Calibrated, shocks: Iterable[Shock]) -> list[Source]:
    """The rows' own noise comes first. The shocks are in the target's units."""
    shocks = [shock for shock in shocks if shock.row_variance.any()]
    variance, linear = calibrated.moments[1] ** 2, _linear_variance(calibrated)
    shares = [_correlation(shock.row_variance, linear, variance) for shock in shocks]
    shared = sum(shares, np.zeros(len(variance)))
    own = Shock.by_value(np.arange(len(variance)), np.ones(len(variance)))
    weights = (np.sqrt(share / shared.clip(min=1)) for share in shares)
    return [Source(own, np.sqrt(1 - shared.clip(max=1))), *map(Source, shocks, weights)]


def normal_scores(
    targets: Sequence[list[Source]], correlation: np.ndarray, n_draws: int, random: Random
) -> np.ndarray:
    """(targets, rows, draws). A row's scores have about this `correlation` between targets."""
    n_rows, matched = len(targets[0][0].weight), _hitting_the_same_rows(targets)
    scores = np.zeros((len(targets), n_rows, n_draws))
    if not n_rows:
        return scores
    of_sources = _undiluted(correlation, matched)
    for sources in matched:
        having = list(sources)
        n_cells = len(np.unique(sources[having[0]].shock.cell))
        root = square_root(of_sources[np.ix_(having, having)])
        together = np.tensordot(root, random.standard_normal((len(having), n_cells, n_draws)), 1)
        for (target, (shock, weight)), normals in zip(sources.items(), together, strict=True):
            scores[target] += weight[:, None] * shock.from_normals(normals, random)
    return scores


def square_root(correlation: np.ndarray) -> np.ndarray:
    """It gives independent normal scores this correlation, or a near one that exists."""
    eigenvalues, axes = np.linalg.eigh(correlation)
    root = axes * np.sqrt(eigenvalues.clip(min=0)) @ axes.T
    return root / np.linalg.norm(root, axis=1, keepdims=True)


def _hitting_the_same_rows(targets: Sequence[list[Source]]) -> list[dict[int, Source]]:
    """Sources that split the rows in the same way, with at most one of each target."""
    matched: dict[tuple[bytes, int], dict[int, Source]] = defaultdict(dict)
    for target, sources in enumerate(targets):
        earlier: Counter[bytes] = Counter()
        for source in sources:
            split = pd.factorize(source.shock.cell)[0].tobytes()
            matched[split, earlier[split]][target] = source
            earlier[split] += 1
    return list(matched.values())


def _undiluted(correlation: np.ndarray, matched: list[dict[int, Source]]) -> np.ndarray:
    """A shock that only one target has lowers its correlations, so the other sources get more."""
    overlap = np.zeros_like(correlation)
    for sources in matched:
        weights = np.array([source.weight for source in sources.values()])
        overlap[np.ix_([*sources], [*sources])] += weights @ weights.T / weights.shape[1]
    return (correlation / overlap.clip(min=1e-9)).clip(-1, 1)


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
