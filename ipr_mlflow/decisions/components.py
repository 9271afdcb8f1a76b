"""Variance components: how much error two different rows have in common.

A *grouping* gives each row a value: a column does, and so do `groups` and `time`. Rows with the
same value may share a shock, which reaches a row through one of three *loadings* l. It adds to the
target (l is constant), multiplies it (l is the row's mean), or follows the row's standard
deviation s. They also share the model's error in learning that value from its n rows. So

    Cov(e_i, e_j) = Σ over the groupings in which i and j agree of (Σ_l θ_l l_i l_j + τ s_i s_j / n)

All θ and τ are fitted together, so that groupings that say the same do not count twice: the
products of held-out errors are regressed on these terms, with no negative coefficient. Only pairs
from one fold count, since one model answered both and had seen neither, as with new rows.

Source: Haseman and Elston (1972), whose regression on pairs is the method of moments.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from ipr_mlflow.columns.fingerprints import combine
from ipr_mlflow.core.dependence import design_effect, effective_count, pair_sum, pair_sums
from ipr_mlflow.core.parts import Part

MOST_ROWS, MOST_GROUPINGS, MOST_VALUES = 30_000, 12, 5_000  # bound the work and a model's size
LEARNING, LEARNING_STD = 1.0, 0.5  # the prior of τ: 1 for a value's own mean, 0 if it is ignored
ALIKE = 1.05  # two groupings are one if crossing them gives at most this many times the cells
WILD = 5  # standard deviations; a larger error counts as this large


@dataclass
class Component(Part, name="component"):
    """What rows share that have the same value in one grouping."""

    grouping: int  # its place among the model's groupings
    shocks: np.ndarray  # θ for each loading
    learning: float  # τ
    values: np.ndarray  # those that held-out rows had more than once
    counts: np.ndarray
    shares: np.ndarray  # (values, loadings): each value's share of the held-out rows' loadings

    def covariance(
        self, values: np.ndarray, sums: np.ndarray, squares: np.ndarray, whole: np.ndarray
    ) -> np.ndarray:
        """What each cell, the rows of one total with one value, adds to that total's variance.

        `sums` and `squares` are of the cell's loadings, and `whole` has the sums of its total.
        Calibration has taken out the average shock, so a total feels only how far its mix of values
        is from the held-out rows'. This is Σ_v θ_v (sums_v - share_v whole)², less its terms i = j.
        """
        known = np.tile(self.shocks, (len(self.values), 1))
        known[:, -1] += self.learning * _ignorance(self.counts)
        place = pd.Index(self.values).get_indexer(values)  # -1, the last, for a new value
        variance = np.vstack([known, self.shocks])[place]
        share = np.vstack([self.shares, np.zeros(len(self.shocks))])[place]
        pairs_in_cell, pairs_in_total = sums**2 - squares, sums * whole - squares
        of_average = (known * self.shares**2).sum(axis=0)
        terms = variance * pairs_in_cell + (of_average - 2 * variance * share) * pairs_in_total
        return terms.sum(axis=1)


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


@dataclass(frozen=True)
class HeldOut:
    """Held-out rows, one entry for each."""

    error: np.ndarray
    loadings: np.ndarray  # (rows, loadings); the last is the standard deviation
    weight: np.ndarray
    blocks: np.ndarray
    folds: np.ndarray


def fit_components(
    rows: HeldOut, groupings: list[np.ndarray], hidden: list[np.ndarray]
) -> tuple[list[Component], list[BlockComponent]]:
    """New rows will have a value in each of the `groupings`, and none in the `hidden` ones."""
    from scipy.optimize import nnls  # slow to import, and serving does without

    # The folds' models differ in their bias, and so will the final one. All rows share that.
    pairs, keys = _Pairs(rows), [*groupings, *hidden, rows.folds]
    by_evidence = sorted(range(len(groupings)), key=lambda k: -pairs.evidence(keys[k]))
    # A column that tells the blocks apart comes before them, and so takes their place.
    *blocks, folds = range(len(groupings), len(keys))
    kept = [*pairs.distinct(keys, by_evidence[:MOST_GROUPINGS] + blocks), folds]

    gram, moments = pairs.normal_equations([keys[k] for k in kept])
    is_learning = np.tile([False, False, False, True], len(kept))
    # A shock must stand out by a standard error, or noise, which cannot be negative, would add up.
    noise = np.sqrt(gram.diagonal()) * np.repeat([pairs.inflation(keys[k]) for k in kept], 4)
    moments -= np.where(is_learning, -LEARNING / LEARNING_STD**2, noise)
    gram += np.diag(np.where(is_learning, LEARNING_STD**-2, 1e-6 * gram.diagonal() + 1e-9))
    root = np.linalg.cholesky(gram)
    fitted = nnls(root.T, np.linalg.solve(root, moments), maxiter=100 * len(moments))[0]

    components, block_components = [], []
    for k, (*shocks, learning) in zip(kept, fitted.reshape(len(kept), -1), strict=True):
        if k < len(groupings):
            components.append(_component(k, np.array(shocks), float(learning), keys[k], rows))
        elif k == folds:
            block_components.append(BlockComponent(np.array(shocks), None, np.inf))
        elif any(shocks):
            sizes = np.array([design_effect(loading, keys[k]) for loading in rows.loadings.T])
            n_blocks = effective_count(np.bincount(keys[k], rows.weight))
            block_components.append(BlockComponent(np.array(shocks), sizes, n_blocks))
    return components, block_components


class _Pairs:
    """Sums over the pairs of held-out rows that lie in one fold and agree in a grouping."""

    def __init__(self, rows: HeldOut) -> None:
        self.used = np.argsort(rows.blocks, kind="stable")[-MOST_ROWS:]  # blocks stay whole
        self.blocks, self.all_folds = rows.blocks[self.used], rows.folds.astype(np.uint64)
        # Rows count by their precision, but one that claims to be exact must not decide alone.
        std = rows.loadings[:, -1]
        scale = np.maximum(std, std.mean() / 2)[self.used]
        say = np.sqrt(rows.weight / rows.weight.mean())[self.used]
        error = (rows.error[self.used] / scale).clip(-WILD, WILD)
        error = say * (error - np.average(error, weights=say**2))
        size = error.std() or 1.0
        self.error = error / size
        self.loadings = rows.loadings[self.used] * (say / scale / size)[:, None]

    def evidence(self, key: np.ndarray) -> float:
        """By how many standard errors the errors of these pairs go together."""
        cells = self._cells(key)
        n_pairs = pair_sum(np.ones(len(cells)), cells)
        return pair_sum(self.error, cells) / np.sqrt(2 * n_pairs) if n_pairs else -np.inf

    def inflation(self, key: np.ndarray) -> float:
        """Of a shock's standard error, where each value holds several blocks that err as one."""
        n_values, n_blocks = len(pd.unique(key[self.used])), len(pd.unique(self.blocks))
        n_parts = len(pd.MultiIndex.from_arrays([key[self.used], self.blocks]).unique())
        holds_blocks = n_parts == n_blocks and n_values <= n_blocks / 2
        return design_effect(self.error, self.blocks) if holds_blocks else 1.0

    def distinct(self, keys: list[np.ndarray], places: list[int]) -> list[int]:
        """Those that pair some rows but not all, and in another way than any earlier key does."""
        n_cells: dict[int, int] = {}
        for k in places:
            own = self._count_cells(keys[k])
            crossed = {j: self._count_cells(keys[k], keys[j]) for j in n_cells}
            repeats = any(crossed[j] <= ALIKE * min(own, n_cells[j]) for j in n_cells)
            if self._count_cells() < own < len(self.used) and not repeats:
                n_cells[k] = own
        return list(n_cells)

    def normal_equations(self, keys: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """X'X and X'y of the regression, with each pair counted once."""
        terms = [self._terms(key) for key in keys]
        width = terms[0].shape[1]
        gram = np.empty((len(keys), width, len(keys), width))
        for j, k in combinations_with_replacement(range(len(keys)), 2):
            products = terms[j].T[:, None] * terms[k].T[None]
            sums = pair_sums(products.reshape(width**2, -1).T, self._cells(keys[j], keys[k]))
            gram[j, :, k] = sums.reshape(width, width)
            gram[k, :, j] = gram[j, :, k].T
        moments = np.concatenate(
            [
                pair_sums(term * self.error[:, None], self._cells(key))
                for key, term in zip(keys, terms, strict=True)
            ]
        )
        gram = gram.reshape(len(moments), -1)
        np.fill_diagonal(gram, gram.diagonal().clip(min=0))  # rounding, where there is no pair
        return gram / 2, moments / 2

    def _terms(self, key: np.ndarray) -> np.ndarray:
        """The loadings, and that of the error in learning the value from the other folds."""
        in_fold = _sizes(combine([self.all_folds, key.astype(np.uint64)]))
        ignorance = _ignorance((_sizes(key) - in_fold)[self.used])
        return np.column_stack([self.loadings, self.loadings[:, -1] * np.sqrt(ignorance)])

    def _count_cells(self, *keys: np.ndarray) -> int:
        return len(pd.unique(self._cells(*keys)))

    def _cells(self, *keys: np.ndarray) -> np.ndarray:
        return combine([key[self.used].astype(np.uint64) for key in (self.all_folds, *keys)])


def _component(
    grouping: int, shocks: np.ndarray, learning: float, key: np.ndarray, rows: HeldOut
) -> Component:
    values, place, counts = np.unique(key, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: min(MOST_VALUES, (counts > 1).sum())]
    sums = np.column_stack(
        [np.bincount(place, rows.weight * np.abs(each)) for each in rows.loadings.T]
    )
    shares = sums / (sums.sum(axis=0) + 1e-300)
    # The errors were centred, which took this much out of the shocks.
    left = np.maximum(1 - (shares**2).sum(axis=0), 0.5)
    return Component(
        grouping, shocks / left, learning, values[common], counts[common], shares[common]
    )


def _ignorance(n_rows: np.ndarray) -> np.ndarray:
    """About 1 / n. A value that no row had was not learned, and so was not learned wrongly."""
    return np.where(n_rows > 0, 1 / (n_rows + 2), 0.0)


def _sizes(key: np.ndarray) -> np.ndarray:
    numbers = pd.factorize(key)[0]
    return np.bincount(numbers)[numbers]
