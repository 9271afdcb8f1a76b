"""What a model's held-out rows were like, for monitoring to compare new rows with."""

from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.fingerprints import hash_labels
from ipr_mlflow.columns.schema import Column, Schema
from ipr_mlflow.core.parts import Part

MAX_ROWS = 20_000
BINS = 10
MIN_BIN_ROWS = 10
SPELL = 25  # rows in a row, over which errors are checked for coming together


class Histogram(Part, name="histogram"):
    """The shares of a column's rows: by decile and then missing, or by common label and then other.

    Labels are kept as hashes.
    """

    column: Any
    marks: np.ndarray  # the edges between bins, or the labels' hashes
    shares: np.ndarray
    median: float | None

    def __init__(self, column: Column, values: pd.Series) -> None:
        self.column, self.median = column.name, None
        if column.kind == "number":
            known = pd.Series(column.numbers(values)).dropna().to_numpy()
            known = known if len(known) else np.zeros(1)
            levels = np.arange(1, BINS) / BINS
            edges = np.unique(np.quantile(known, levels, method="lower"))
            # Rounding in a file must not carry a common value over an edge.
            self.marks, self.median = edges + 1e-6 * np.abs(edges), float(np.median(known))
        else:
            hashes, counts = np.unique(hash_labels(column.labels(values)), return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[: 2 * BINS]
            self.marks = hashes[commonest[counts[commonest] >= MIN_BIN_ROWS]]
        self.shares = self.shares_of(self.bins(column, values))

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


class Baseline(Part, name="baseline"):
    n_rows: int
    histograms: list[Histogram]  # none for dates, which always move
    misfit: float  # the variance of actual over expected MAE between batches, beyond sampling
    clustering: float  # how many rows it takes to tell as much as an independent one

    def __init__(
        self,
        schema: Schema,
        table: pd.DataFrame,
        residual: np.ndarray,
        expected: np.ndarray,
        blocks: np.ndarray,
    ) -> None:
        order = np.argsort(blocks, kind="stable")
        self.clustering = _clustering(residual[order], expected[order], blocks[order])

        order = order[:: -(-len(order) // MAX_ROWS)]
        table, error, expected = table.iloc[order], np.abs(residual[order]), expected[order]
        columns = [column for column in schema.columns if column.kind != "date"]
        self.n_rows = len(order)
        self.histograms = [Histogram(column, table[column.name]) for column in columns]

        # Batches differ in when they were taken, and in which rows they hold.
        periods = np.searchsorted(blocks[order], blocks[order]) * BINS // len(order)
        by_column = [
            _misfit(error, expected, histogram.bins(column, table[column.name]))
            for column, histogram in zip(columns, self.histograms, strict=True)
        ]
        self.misfit = max(_misfit(error, expected, periods), 0.0)
        self.misfit += max(float(np.mean(by_column or [0])), 0.0)


def _misfit(error: np.ndarray, expected: np.ndarray, batch: np.ndarray) -> float:
    """An unbiased estimate, which may therefore be negative."""
    totals = np.bincount(batch, expected)
    full = (np.bincount(batch) >= MIN_BIN_ROWS) & (totals > 0)
    if not full.any():
        return 0.0
    surplus = error - expected
    squared = np.bincount(batch, surplus) ** 2 - np.bincount(batch, surplus**2)
    return float((squared[full] / totals[full]).sum() / totals[full].sum())


def _clustering(residual: np.ndarray, expected: np.ndarray, blocks: np.ndarray) -> float:
    """The variance of the count of large errors in a spell, over that of independent rows."""
    spell = np.searchsorted(blocks, blocks) // SPELL
    score = residual / np.maximum(expected, 0.1 * expected.mean() + 1e-100)
    low, high = np.quantile(score, [0.1, 0.9])
    ratios = [
        (np.bincount(spell, flags - flags.mean()) ** 2).sum() / (len(flags) * flags.var())
        for flags in (score < low, score > high, (score < low) | (score > high))
        if flags.any()
    ]
    # Less what chance adds to the largest of them, which matters where spells are few.
    return float(max(max(ratios, default=1) - np.sqrt(2 / len(np.unique(spell))), 1))
