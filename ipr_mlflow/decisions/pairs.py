"""Sums over pairs of held-out rows, from which `components` are fitted.

No pair is ever listed. Over the pairs in one cell, Σ u_i u_j = (Σu)² - Σu², so the work grows only
with the rows.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine
from ..core.dependence import design_effect, pair_sum, pair_sums

MOST_ROWS = 30_000
ALIKE = 1.05  # two groupings are one if crossing them gives at most this many times the cells
WILD = 5  # standard deviations; a larger error counts as this large


@dataclass(frozen=True)
class HeldOut:
    """Held-out rows, one entry for each."""

    error: np.ndarray
    loadings: np.ndarray  # (rows, loadings); the last is the standard deviation
    weight: np.ndarray
    blocks: np.ndarray
    folds: np.ndarray


class Pairs:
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

    def distinct(self, keys: list[np.ndarray]) -> list[int]:
        """Those that pair some rows but not all, and in another way than any earlier key does."""
        n_cells: dict[int, int] = {}
        for k in range(len(keys)):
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
        flat = gram.reshape(len(moments), -1)
        np.fill_diagonal(flat, flat.diagonal().clip(min=0))  # rounding, where there is no pair
        return flat / 2, moments / 2

    def _terms(self, key: np.ndarray) -> np.ndarray:
        """The loadings, and that of the error in learning the value from the other folds."""
        in_fold = _sizes(combine([self.all_folds, key.astype(np.uint64)]))
        unlearned = ignorance((_sizes(key) - in_fold)[self.used])
        return np.column_stack([self.loadings, self.loadings[:, -1] * np.sqrt(unlearned)])

    def _count_cells(self, *keys: np.ndarray) -> int:
        return len(pd.unique(self._cells(*keys)))

    def _cells(self, *keys: np.ndarray) -> np.ndarray:
        # Numbered anew, since a crossing's key may be the very hash that it is chained to.
        numbers = (pd.factorize(key[self.used])[0] for key in (self.all_folds, *keys))
        return combine([each.astype(np.uint64) for each in numbers])


def ignorance(n_rows: np.ndarray) -> np.ndarray:
    """About 1 / n. A value that no row had was not learned, and so was not learned wrongly."""
    return np.where(n_rows > 0, 1 / (n_rows + 2), 0.0)


def _sizes(key: np.ndarray) -> np.ndarray:
    numbers = pd.factorize(key)[0]
    return np.bincount(numbers)[numbers]
