"""Turn a table into the one dense, standardised matrix that all named learners share.

The target plays no part here, so no row's target can reach its features.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.schema import Column
from ipr_mlflow.core.values import as_dates, as_flags, as_keys, as_numbers

MAX_INDICATORS = 64  # per text column
FARTHEST = 1e9  # standard deviations; keeps squares finite in the trees' float32


@dataclass
class Vocabulary(Part, name="vocabulary_1"):
    """A text column's labels, as sorted hashes, with each one's rank by frequency."""

    hashes: np.ndarray
    ranks: np.ndarray
    n_indicators: int
    n_repeated: int  # labels that occur more than once
    closed: bool  # False where new labels are routine, as in a column of names

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        hashes, counts = np.unique(_hashed_labels(column), return_counts=True)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        n_indicators = min(int((counts > 2).sum()), MAX_INDICATORS)
        closed = bool((counts == 1).sum() <= 0.02 * len(column))
        return cls(hashes, ranks, n_indicators, int((counts > 1).sum()), closed)

    def rank(self, column: pd.Series) -> np.ndarray:
        """Unseen labels rank last."""
        hashes = _hashed_labels(column)
        nearest = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[nearest] == hashes, self.ranks[nearest], len(self.ranks))


class Encoder(Part, name="encoder_1"):
    """Numbers are centred on their median, which also stands in for missing values.

    A date gives its time, month, weekday and hour. Text gives an indicator for each common
    label and, where there are too many labels for that, its rank by frequency.
    """

    columns: list[Column]
    vocabularies: list[Vocabulary]
    has_gaps: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def __init__(self, columns: list[Column], table: pd.DataFrame) -> None:
        self.columns = columns
        self.vocabularies = [Vocabulary.of(table[column.name]) for column in self._of("category")]
        numbers = self._numbers(table, self._ranks(table))
        missing = np.isnan(numbers)
        numbers = np.where(missing.all(axis=0), 0.0, numbers)
        self.has_gaps = missing.any(axis=0)
        self.center = np.nanmedian(numbers, axis=0)
        # A constant column's deviation is rounding noise, which must not be blown up.
        constant = np.nanmax(numbers, axis=0) == np.nanmin(numbers, axis=0)
        self.scale = np.where(constant, 1.0, np.nanstd(numbers, axis=0))

    def encode(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The features, and which rows have a label or a gap that training never showed."""
        ranks = self._ranks(table)
        numbers = self._numbers(table, ranks)
        missing = np.isnan(numbers)
        standardised = ((numbers - self.center) / self.scale).clip(-FARTHEST, FARTHEST)
        standardised[missing] = 0.0
        blocks = [standardised, missing[:, self.has_gaps]]
        novel = missing[:, ~self.has_gaps].any(axis=1)
        for vocabulary, rank in zip(self.vocabularies, ranks, strict=True):
            blocks.append(rank[:, None] == np.arange(vocabulary.n_indicators))
            novel |= vocabulary.closed & (rank == len(vocabulary.ranks))
        return np.ascontiguousarray(np.hstack(blocks)), novel

    def _of(self, kind: str) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    def _ranks(self, table: pd.DataFrame) -> list[np.ndarray]:
        pairs = zip(self.vocabularies, self._of("category"), strict=True)
        return [vocabulary.rank(table[column.name]) for vocabulary, column in pairs]

    def _numbers(self, table: pd.DataFrame, ranks: list[np.ndarray]) -> np.ndarray:
        blocks = [_number_block(table, [column.name for column in self._of("number")])]
        blocks += [as_flags(table[column.name]) for column in self._of("boolean")]
        for column in self._of("date"):
            dates = as_dates(table[column.name]).tz_convert(column.zone)
            days = (dates.tz_localize(None) - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)
            blocks += [days, dates.month, dates.day_of_week, dates.hour]
        for vocabulary, rank in zip(self.vocabularies, ranks, strict=True):
            if vocabulary.n_indicators in (0, MAX_INDICATORS):
                # A label that occurred once is to training what an unseen one is to new rows.
                blocks.append(rank.clip(max=vocabulary.n_repeated))
        return np.column_stack(blocks).astype(float, copy=False)


def _number_block(table: pd.DataFrame, names: list) -> np.ndarray:
    block = table if len(names) == table.shape[1] else table[names]
    # Going column by column is most of a one-row request's cost, so plain tables skip it.
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in block.dtypes):
        numbers = block.to_numpy(float)
        if not np.isinf(numbers).any():
            return numbers
    return np.column_stack([as_numbers(column) for _, column in block.items()])


def _hashed_labels(column: pd.Series) -> np.ndarray:
    return pd.util.hash_array(as_keys(column), categorize=len(column) > 100)
