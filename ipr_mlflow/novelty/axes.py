"""Two ways in which a row can be new to a model: by its code, or by its date.

Each tells which rows of a request are new, how such rows are held out in training, and which of
them may share an error.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import cell_fingerprints, combine
from ..columns.folds import Split, k_folds
from ..columns.ranges import edges, split_off_strays
from ..columns.schema import Column, Schema
from ..columns.shared import LEAST_ROWS
from ..core.parts import Part

CODE_FOLDS = 4
FINGERPRINT_COLUMNS = 3  # a hash of fewer cells could be found by trying all values
CUTOFFS, LOOK_AHEAD = (0.6, 0.7, 0.8, 0.9), 0.2  # as shares of the rows, in the order of time
LONG_PERIOD = 7  # in steps of the clock


@dataclass
class Code(Part, name="code"):
    """A column whose values name something, such as a patient or a shop.

    Where the id itself is absent, several columns may do so together, as age and height would.
    A value of under 5 rows is kept only in a fingerprint with all that its rows have in common.
    """

    columns: list[Column]
    known: np.ndarray  # hashes
    attributes: list[Column]  # those columns, and the others that are constant within a value
    rare: np.ndarray  # hashes of all the attributes
    n_values: int
    new_share: float  # of the training rows: those that would count as new if they were left out

    kind: ClassVar = "code"

    @classmethod
    def from_table(
        cls, columns: list[Column], attributes: list[Column], table: pd.DataFrame
    ) -> Self:
        values, which, counts = np.unique(
            _hashes(columns, table), return_inverse=True, return_counts=True
        )
        is_rare, rare = counts[which] < LEAST_ROWS, values[:0]
        new_share = is_rare.mean()
        if is_rare.any() and len(attributes) >= FINGERPRINT_COLUMNS:
            rare = np.unique(_hashes(attributes, table[is_rare]))
            new_share = (counts[which] == 1).mean()
        known = values[counts >= LEAST_ROWS]
        return cls(columns, known, attributes, rare, len(values), float(new_share))

    @property
    def named(self) -> list[Column]:
        return self.columns

    def is_new(self, table: pd.DataFrame) -> np.ndarray:
        is_new = ~np.isin(self.values(table), self.known)
        if len(self.rare) and is_new.any():
            is_new &= ~np.isin(_hashes(self.attributes, table), self.rare)
        return is_new

    def distance(self, table: pd.DataFrame) -> np.ndarray:
        """1 for a new value, and 0 for a known one."""
        return self.is_new(table).astype(float)

    def values(self, table: pd.DataFrame) -> np.ndarray:
        return _hashes(self.columns, table)

    def groupings(self, table: pd.DataFrame) -> list[np.ndarray]:
        """From the finest to the coarsest, which holds all new rows."""
        return [self.values(table), np.zeros(len(table), np.uint64)]

    def folds(self, table: pd.DataFrame, seed: int) -> list["Fold"]:
        """The rows of each value are held out together."""
        numbers = pd.factorize(self.values(table))[0]
        shuffled = np.random.default_rng(seed).permutation(numbers.max() + 1)[numbers]
        splits = k_folds(shuffled, CODE_FOLDS) if numbers.any() else []
        return [Fold(split, np.ones(len(split[1])), 1.0) for split in splits]


@dataclass
class Clock(Part, name="clock"):
    """A date, or a counter of days, that moves on. Dates are counted in days."""

    columns: list[Column]  # the clock, and then any that run with it
    start: float
    end: float
    step: float  # a day or, if that is longer, the usual distance between two times

    kind: ClassVar = "later"

    @classmethod
    def from_table(cls, columns: list[Column], table: pd.DataFrame) -> Self:
        times = times_in(columns[0], table)
        times = split_off_strays(times[~np.isnan(times)])[1]
        step = max(float(np.median(np.diff(np.unique(times)))), 1.0)
        return cls(columns, *edges(times), step)

    @property
    def named(self) -> list[Column]:
        return self.columns[:1]

    def distance(self, table: pd.DataFrame) -> np.ndarray:
        """How far each row lies after training, as a share of its span, and at most all of it."""
        return self._after(self.end, self.times(table))

    def times(self, table: pd.DataFrame) -> np.ndarray:
        return times_in(self.columns[0], table)

    def values(self, table: pd.DataFrame) -> np.ndarray:
        return self._periods(table, 1)

    def groupings(self, table: pd.DataFrame) -> list[np.ndarray]:
        """From the finest to the coarsest, which holds all later rows."""
        periods = [self._periods(table, length) for length in (1, LONG_PERIOD)]
        return [*periods, np.zeros(len(table), np.uint64)]

    def folds(self, table: pd.DataFrame, seed: int) -> list["Fold"]:
        """Each learns up to a cutoff, and predicts the rows after it (Tashman, 2000).

        Each counts twice as much as the one before, as the future is most like the recent past.
        """
        times = self.times(table)
        known, folds = times[~np.isnan(times)], []
        if len(np.unique(known)) < 2:
            return []
        before_last = known[known < known.max()].max()
        for number, share in enumerate(CUTOFFS):
            cutoff, stop = np.quantile(known, [share, min(share + LOOK_AHEAD, 1)], method="lower")
            cutoff = min(cutoff, before_last)
            stop = max(stop, known[known > cutoff].min())
            test = np.flatnonzero((times > cutoff) & (times <= stop))
            split = np.flatnonzero(times <= cutoff), test
            folds.append(Fold(split, self._after(cutoff, times[test]), 2.0**number / len(test)))
        return folds

    def spelled(self, distance: float) -> str:
        """A distance in words, such as "30 days"."""
        length = round(distance * (self.end - self.start))
        if self.columns[0].kind != "date":
            return f"{length:,}"
        return "1 day" if length <= 1 else f"{length:,} days"

    def _after(self, cutoff: float, times: np.ndarray) -> np.ndarray:
        return np.nan_to_num((times - cutoff) / (self.end - self.start)).clip(0, 1)

    def _periods(self, table: pd.DataFrame, n_steps: int) -> np.ndarray:
        periods = np.floor(np.nan_to_num(self.times(table)) / (n_steps * self.step))
        return (periods + 0.0).view(np.uint64)


Axis = Code | Clock


@dataclass(frozen=True)
class Fold:
    """Rows that are new to the rest."""

    split: Split
    distance: np.ndarray  # of each held-out row
    weight: float  # likewise


def times_in(column: Column, table: pd.DataFrame) -> np.ndarray:
    """A column's numbers, or its dates as days."""
    if column.kind != "date":
        return column.numbers(table[column.name])
    since = column.dates(table[column.name]) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return (since / pd.Timedelta(days=1)).to_numpy(float)


def _hashes(columns: list[Column], table: pd.DataFrame) -> np.ndarray:
    return combine(cell_fingerprints(Schema(columns, named=True), table))
