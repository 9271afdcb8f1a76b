"""How a column's values were spread in training, and how far that varied over time."""

from typing import Any

import numpy as np
import pandas as pd

from ..columns.fingerprints import hash_labels
from ..columns.ranges import blurred
from ..columns.schema import Column
from ..core.parts import Part

BINS = 10
MIN_BIN_ROWS = 10


class Histogram(Part, name="histogram"):
    """The shares of a column's rows: by decile and then missing, or by common label and then other.

    Common labels are kept as hashes, and no edge is the value of only a few rows.
    """

    column: Any
    marks: np.ndarray  # the edges between bins, or the labels' hashes
    shares: np.ndarray
    median: float | None
    # How far stretches of 1, 2, 4, … blocks of time lay from the whole, as a month's column does.
    wander: tuple[float, ...] = ()

    def __init__(self, column: Column, values: pd.Series, blocks: np.ndarray | None = None) -> None:
        """`blocks` number the rows' blocks of time from 0, in order."""
        self.column, self.median = column.name, None
        if column.kind == "number":
            known = pd.Series(column.numbers(values)).dropna().to_numpy()
            known = blurred(known) if len(known) else np.zeros(1)
            self.marks, self.median = _edges(known), float(np.median(known))
        else:
            hashes, counts = np.unique(hash_labels(column.labels(values)), return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[: 2 * BINS]
            self.marks = hashes[commonest[counts[commonest] >= MIN_BIN_ROWS]]
        bins = self.bins(column, values)
        self.shares = self.shares_of(bins)
        if blocks is not None:
            self.wander = _wander(bins, blocks, self.shares)

    def bins(self, column: Column, values: pd.Series) -> np.ndarray:
        if column.kind == "number":
            numbers = column.numbers(values)
            last = len(self.marks) + 1
            return np.where(np.isnan(numbers), last, np.searchsorted(self.marks, numbers))
        found = pd.Index(self.marks).get_indexer(hash_labels(column.labels(values)))
        return np.where(found < 0, len(self.marks), found)

    def shares_of(self, bins: np.ndarray) -> np.ndarray:
        n_bins = len(self.marks) + (1 if self.median is None else 2)
        return np.bincount(bins, minlength=n_bins) / len(bins)

    def usual_move(self, n_blocks: float) -> float:
        """How far a stretch of so many blocks may lie from the whole without a change."""
        doublings = int(np.log2(max(n_blocks, 1)))
        return self.wander[doublings] if doublings < len(self.wander) else 0.0


def _edges(known: np.ndarray) -> np.ndarray:
    """A value that fills a decile by itself gets an edge on each side, so that a fall shows too."""
    deciles = np.quantile(known, np.arange(1, BINS) / BINS, method="lower")
    values, counts = np.unique(deciles, return_counts=True)
    # Rounding in a file must not carry a common value over an edge.
    margin = 1e-6 * np.abs(values)
    below = np.nextafter(values - margin, -np.inf)[counts > 1]
    return np.sort(np.append(values + margin, below))


def _wander(bins: np.ndarray, blocks: np.ndarray, shares: np.ndarray) -> tuple[float, ...]:
    """For each length, the distance beyond chance that nine in ten stretches stay within."""
    distances = []
    for doublings in range(int(blocks.max()).bit_length()):
        cells = (blocks >> doublings) * len(shares) + bins
        n_stretches = (blocks.max() >> doublings) + 1
        counts = np.bincount(cells, minlength=n_stretches * len(shares)).reshape(n_stretches, -1)
        counts = counts[: (blocks.max() + 1) >> doublings]  # the last may be cut short
        sizes = counts.sum(axis=1, keepdims=True)
        distance = np.abs(counts / sizes - shares).sum(axis=1) / 2
        by_chance = np.sqrt(shares * (1 - shares) / sizes / (2 * np.pi)).sum(axis=1)
        distances.append(max(float(np.quantile(distance - by_chance, 0.9)), 0.0))
    return tuple(distances)
