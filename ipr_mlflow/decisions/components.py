"""Variance components: how much error two different rows have in common.

A *grouping* gives each row a value: a column does, and so do `groups`, `time`, and columns crossed,
such as shop and month. Rows with the same value may share a shock.

A shock reaches a row through one of three *loadings* l. It adds to the target (l is constant),
multiplies it (l is the row's mean), or follows the row's standard deviation s. They also share the
model's error in learning that value from its n rows. So

    Cov(e_i, e_j) = Σ over the groupings in which i and j agree of (Σ_l θ_l l_i l_j + τ s_i s_j / n)

All θ and τ are fitted together, so that groupings that say the same do not count twice: the
products of held-out errors are regressed on these terms, with no negative coefficient. Only pairs
from one fold count, since one model answered both and had seen neither, as with new rows.

Source: Elston, Buxbaum, Jacobs and Olson (2000) regress such products of centred values. The
loadings, the term τ and the limit to pairs from one fold are ours.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine
from ..columns.shared import LEAST_ROWS
from ..conformal.scenarios import Shock
from ..core.dependence import design_effect, effective_count
from ..core.parts import Part
from .pairs import HeldOut, Pairs, ignorance

MOST_GROUPINGS, MOST_VALUES = 12, 5_000  # bound the work and a model's size
LEARNING, LEARNING_STD = 1.0, 0.5  # the prior of τ: 1 for a value's own mean, 0 if it is ignored
CROSSING_GAIN = 3  # standard errors of evidence by which a crossing must beat its parts


@dataclass
class Component(Part, name="component"):
    """What rows share that have the same value in one grouping."""

    places: list[int]  # among the model's groupings; several if they are crossed
    shocks: np.ndarray  # θ for each loading
    learning: float  # τ
    values: np.ndarray  # those that at least `LEAST_ROWS` held-out rows had
    counts: np.ndarray
    shares: np.ndarray  # (values, loadings): each value's share of the held-out rows' loadings

    def values_in(self, groupings: list[np.ndarray]) -> np.ndarray:
        return _crossed(groupings, self.places)

    def covariance(
        self, values: np.ndarray, sums: np.ndarray, squares: np.ndarray, whole: np.ndarray
    ) -> np.ndarray:
        """What each cell, the rows of one total with one value, adds to that total's variance.

        `sums` and `squares` are of the cell's loadings, and `whole` has the sums of its total.
        Calibration has taken out the average shock, so a total feels only how far its mix of values
        is from the held-out rows'. This is Σ_v θ_v (sums_v - share_v whole)², less its terms i = j.
        """
        known = self._known_variances
        place = pd.Index(self.values).get_indexer(values)  # -1, the last, for a new value
        variance = np.vstack([known, self.shocks])[place]
        share = np.vstack([self.shares, np.zeros(len(self.shocks))])[place]
        pairs_in_cell, pairs_in_total = sums**2 - squares, sums * whole - squares
        of_average = (known * self.shares**2).sum(axis=0)
        terms = variance * pairs_in_cell + (of_average - 2 * variance * share) * pairs_in_total
        return terms.sum(axis=1)

    def shared(self, groupings: list[np.ndarray], loadings: np.ndarray) -> Iterator[Shock]:
        """The same covariance as shocks that can be drawn, one for each loading."""
        values = np.append(self.values, self.values_in(groupings))
        cell, distinct = pd.factorize(values)  # the known values come first
        new = len(distinct) - len(self.values)
        variances = np.vstack([self._known_variances, np.tile(self.shocks, (new, 1))])
        shares = np.pad(self.shares, [(0, new), (0, 0)])
        for loading, variance, share in zip(loadings.T, variances.T, shares.T, strict=True):
            yield Shock(loading, cell[len(self.values) :], variance, share)

    @property
    def _known_variances(self) -> np.ndarray:
        """(values, loadings)"""
        variances = np.tile(self.shocks, (len(self.values), 1))
        variances[:, -1] += self.learning * ignorance(self.counts)
        return variances


@dataclass
class BlockComponent(Part, name="block_component"):
    """What the rows of one group or period share, where no column tells which rows those are."""

    shocks: np.ndarray
    sizes: np.ndarray | None  # rows in a block, as each loading weighs them; None for all rows
    n_blocks: float

    def covariance(self, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """For each total, whose rows are taken to fill as few blocks as they can."""
        most = np.inf if self.sizes is None else self.sizes * squares
        pairs_in_block = (np.minimum(sums**2, most) - squares).clip(min=0)
        of_average = (sums**2 - squares) / self.n_blocks
        return (pairs_in_block + of_average) @ self.shocks

    def shared(self, loadings: np.ndarray) -> Iterator[Shock]:
        """The same as shocks that can be drawn. Consecutive rows fill the blocks."""
        size = np.inf if self.sizes is None else np.round(self.sizes[0])  # as rows are counted
        for std in (loadings * np.sqrt(self.shocks)).T:
            yield Shock.by_value(np.arange(len(std)) // size, std)
            yield Shock.common(std / np.sqrt(self.n_blocks))


def fit_components(
    rows: HeldOut, groupings: list[np.ndarray], hidden: list[np.ndarray]
) -> tuple[list[Component], list[BlockComponent]]:
    """New rows will have a value in each of the `groupings`, and none in the `hidden` ones."""
    pairs = Pairs(rows)
    candidates = _candidates(pairs, groupings)
    # A column that tells the blocks apart comes before them, and so takes their place.
    keys = [*(_crossed(groupings, places) for places in candidates), *hidden]
    kept = pairs.distinct(keys)
    # The folds' models differ in their bias, and so will the final one. All rows share that.
    *fitted, of_model = _solve(pairs, [*(keys[k] for k in kept), rows.folds])

    components, block_components = [], [BlockComponent(of_model[:-1], None, np.inf)]
    for k, terms in zip(kept, fitted, strict=True):
        shocks, learning = terms[:-1], float(terms[-1])
        if k < len(candidates):
            components.append(_component(candidates[k], shocks, learning, keys[k], rows))
        elif shocks.any():
            sizes = np.array([design_effect(loading, keys[k]) for loading in rows.loadings.T])
            n_blocks = effective_count(np.bincount(keys[k], rows.weight))
            block_components.append(BlockComponent(shocks, sizes, n_blocks))
    return components, block_components


def _candidates(pairs: Pairs, groupings: list[np.ndarray]) -> list[list[int]]:
    """The groupings with the most evidence, and their best crossing if it has clearly more."""

    @cache
    def evidence(*places: int) -> float:
        return pairs.evidence(_crossed(groupings, list(places)))

    def gain(places: list[int]) -> float:
        return evidence(*places) - max(map(evidence, places))

    by_evidence = sorted(range(len(groupings)), key=evidence, reverse=True)
    best = [k for k in by_evidence[:MOST_GROUPINGS] if np.isfinite(evidence(k))]
    # One grouping after another joins, since a day may show only in year, month and weekday.
    crossings, tried = [], [list(pair) for pair in combinations(best, 2)]
    while tried:
        crossings.append(max(tried, key=gain))
        tried = [[*crossings[-1], k] for k in best if k not in crossings[-1]]
    clear = [places for places in crossings if gain(places) > CROSSING_GAIN]
    return [[k] for k in best] + ([max(clear, key=gain)] if clear else [])


def _solve(pairs: Pairs, keys: list[np.ndarray]) -> np.ndarray:
    """For each key, θ of each loading and then τ."""
    from scipy.optimize import nnls  # slow to import, and serving does without

    gram, moments = pairs.normal_equations(keys)
    is_learning = np.tile([False, False, False, True], len(keys))
    # A shock must stand out by a standard error, or noise, which cannot be negative, would add up.
    noise = np.sqrt(gram.diagonal()) * np.repeat([pairs.inflation(key) for key in keys], 4)
    moments += np.where(is_learning, LEARNING / LEARNING_STD**2, -noise)
    # The prior of τ, and a trace of one for shocks whose loadings are the same.
    gram += np.diag(np.where(is_learning, LEARNING_STD**-2, 1e-6 * gram.diagonal() + 1e-9))
    # Where a grouping has hardly any pairs, rounding can take an eigenvalue just below 0.
    eigenvalues, axes = np.linalg.eigh(gram)
    roots = np.sqrt(eigenvalues.clip(min=1e-12 * eigenvalues[-1]))
    fitted = nnls((axes * roots).T, moments @ axes / roots, maxiter=100 * len(moments))[0]
    return fitted.reshape(len(keys), -1)


def _crossed(groupings: list[np.ndarray], places: list[int]) -> np.ndarray:
    return combine([groupings[k] for k in places]) if places[1:] else groupings[places[0]]


def _component(
    places: list[int], shocks: np.ndarray, learning: float, key: np.ndarray, rows: HeldOut
) -> Component:
    values, place, counts = np.unique(key, return_inverse=True, return_counts=True)
    # A rarer value counts as new, so that its hash is not saved.
    common = np.argsort(-counts, kind="stable")[: min(MOST_VALUES, (counts >= LEAST_ROWS).sum())]
    sums = np.column_stack(
        [np.bincount(place, rows.weight * np.abs(each)) for each in rows.loadings.T]
    )
    shares = sums / (sums.sum(axis=0) + 1e-300)
    # The errors were centred, which took this much out of the shocks.
    left = np.maximum(1 - (shares**2).sum(axis=0), 0.5)
    return Component(
        places, shocks / left, learning, values[common], counts[common], shares[common]
    )
