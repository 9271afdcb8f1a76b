"""What a model's held-out rows were like, for monitoring to compare new rows with."""

from typing import ClassVar

import numpy as np
import pandas as pd

from ..columns.schema import Schema
from ..core.dependence import design_effect
from ..core.parts import Part
from .histogram import BINS, MIN_BIN_ROWS, Histogram

MAX_ROWS = 20_000
PERIOD_ROWS = 25  # the shortest run of rows that is checked for errors that come together
WEEK = 7  # blocks of time in a long period, since bad days come in runs


class Baseline(Part, name="baseline"):
    n_rows: int
    histograms: list[Histogram]  # none for dates, which always move
    batch_variance: float  # of actual over expected MAE between batches, beyond sampling
    design_effect: float  # how many rows it takes to tell as much as an independent one
    block_size: float | None = None  # the rows in a block of time, if the model was given time

    saved_as: ClassVar = {"batch_variance": "misfit", "design_effect": "clustering"}

    def __init__(
        self,
        schema: Schema,
        table: pd.DataFrame,
        residual: np.ndarray,
        expected: np.ndarray,
        blocks: np.ndarray,
        time: pd.Series | None = None,
    ) -> None:
        days = None if time is None else blocks_of_time(time)
        score = residual / np.maximum(expected, 0.1 * expected.mean() + 1e-100)
        self.design_effect = _design_effect(score, _rows_before(blocks) // PERIOD_ROWS, n_errors=1)
        if days is not None:
            self.block_size = float(np.bincount(days)[days].mean())
            length = max(min(WEEK * self.block_size, len(days) / (2 * BINS)), PERIOD_ROWS)
            in_runs = _design_effect(score, _rows_before(days) // length, n_errors=2)
            self.design_effect = max(self.design_effect, in_runs)

        kept = np.argsort(blocks, kind="stable")[:: -(-len(blocks) // MAX_ROWS)]
        table, error, expected = table.iloc[kept], np.abs(residual[kept]), expected[kept]
        days = None if days is None else pd.factorize(days[kept], sort=True)[0]
        columns = [column for column in schema.columns if column.kind != "date"]
        self.n_rows = len(kept)
        self.histograms = [Histogram(column, table[column.name], days) for column in columns]

        # Batches differ in when they were taken, and in which rows they hold.
        periods = _rows_before(blocks[kept]) * BINS // len(kept)
        by_column = [
            _batch_variance(error, expected, histogram.bins(column, table[column.name]))
            for column, histogram in zip(columns, self.histograms, strict=True)
        ]
        self.batch_variance = max(_batch_variance(error, expected, periods), 0.0)
        self.batch_variance += max(float(np.mean(by_column or [0])), 0.0)


def blocks_of_time(time: pd.Series) -> np.ndarray:
    """Number each row's day in order. Where times are not dates, each time is a block."""
    if time.dtype.kind == "M":
        time = time.dt.tz_localize(None).dt.normalize()
    return pd.factorize(time, sort=True)[0]


def _rows_before(blocks: np.ndarray) -> np.ndarray:
    """For each row, how many rows lie in earlier blocks."""
    return np.searchsorted(np.sort(blocks), blocks)


def _batch_variance(error: np.ndarray, expected: np.ndarray, batch: np.ndarray) -> float:
    """An unbiased estimate, which may therefore be negative."""
    totals = np.bincount(batch, expected)
    full = (np.bincount(batch) >= MIN_BIN_ROWS) & (totals > 0)
    if not full.any():
        return 0.0
    surplus = error - expected
    squared = np.bincount(batch, surplus) ** 2 - np.bincount(batch, surplus**2)
    return float((squared[full] / totals[full]).sum() / totals[full].sum())


def _design_effect(score: np.ndarray, periods: np.ndarray, n_errors: int) -> float:
    """That of large errors: on either side or on both, whichever is largest.

    Chance adds to the largest of several, so `n_errors` standard errors are taken off.
    """
    low, high = np.quantile(score, [0.1, 0.9])
    kinds = score < low, score > high, (score < low) | (score > high)
    largest = max(design_effect(flags - flags.mean(), periods) for flags in kinds)
    return float(max(largest - n_errors * np.sqrt(2 / len(np.unique(periods))), 1))
