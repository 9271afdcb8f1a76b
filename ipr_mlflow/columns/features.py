"""Turn a table into the one dense, standardised matrix that all named learners share.

The target plays no part here, so no row's target can reach its features.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.parts import Part
from ..core.rows import Rows
from .schema import Column
from .shared import middle, spread
from .vocabulary import Vocabulary

FEW_LABELS = 30  # up to this many, each gets an indicator
INDICATOR_CELLS, MIN_INDICATORS = 20_000_000, 128  # what all text columns share, in a long table
FARTHEST = 1e9  # standard deviations; keeps squares finite in the trees' float32
DATE_PARTS = 4


class Encoder(Part, name="encoder_1"):
    """Numbers are centred on their middle, which also stands in for missing values.

    A date gives its local time, month, weekday and hour. Text gives an indicator for each common
    label and, where there are too many labels for that, its rank by frequency. Such labels and
    their words also go into `Rows` as numbers, unless the encoder is `plain`, as the papers' is.
    """

    columns: list[Column]
    vocabularies: list[Vocabulary]
    has_gaps: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def __init__(self, columns: list[Column], table: pd.DataFrame, *, plain: bool = False) -> None:
        self.columns = columns
        labels = self._labels(table)
        share = max(INDICATOR_CELLS // len(table), MIN_INDICATORS) // max(len(labels), 1)
        few = None if plain else min(max(share, 2), FEW_LABELS)
        self.vocabularies = [Vocabulary(column, few) for column in labels]
        numbers = self._numbers(table, self._ranks(labels))
        missing = np.isnan(numbers)
        numbers = np.where(missing.all(axis=0), 0.0, numbers)
        self.has_gaps = missing.any(axis=0)
        self.center = np.array([middle(values[~np.isnan(values)]) for values in numbers.T])
        self.scale = np.array([spread(values[~np.isnan(values)]) for values in numbers.T])

    @property
    def sources(self) -> list[Column]:
        """The column that each feature comes from."""
        texts = list(zip(self._by_kind["category"], self.vocabularies, strict=True))
        numbers = self._by_kind["number"] + self._by_kind["boolean"]
        numbers += [column for column in self._by_kind["date"] for _ in range(DATE_PARTS)]
        numbers += [column for column, vocabulary in texts if vocabulary.ranked]
        gaps = [numbers[place] for place in np.flatnonzero(self.has_gaps)]
        return numbers + gaps + [c for c, known in texts for _ in range(known.n_indicators)]

    @property
    def zeros(self) -> np.ndarray:
        """Where 0 lies on the first features, which are those of the columns of numbers."""
        return (-self.center / self.scale)[: len(self._by_kind["number"])]

    def encode(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The features, and which rows have a label or a gap that training never showed."""
        rows, novel = self.read(table)
        return rows.features, np.asarray(novel.any(axis=1))

    def read(self, table: pd.DataFrame) -> tuple[Rows, np.ndarray]:
        """The rows, and for each of their features whether it stands for a new label or gap."""
        labels = self._labels(table)
        ranks = self._ranks(labels)
        numbers = self._numbers(table, ranks)
        missing, width = np.isnan(numbers), numbers.shape[1]
        counts = [self.has_gaps.sum(), *(known.n_indicators for known in self.vocabularies)]
        ends = width + np.cumsum(counts)
        features = np.zeros((len(table), ends[-1]))
        standardised = ((numbers - self.center) / self.scale).clip(-FARTHEST, FARTHEST)
        np.copyto(features[:, :width], standardised, where=~missing)
        features[:, width : ends[0]] = missing[:, self.has_gaps]
        novel = np.zeros(features.shape, bool)
        novel[:, :width] = missing & ~self.has_gaps
        place = width - sum(known.ranked for known in self.vocabularies)
        for known, rank, start in zip(self.vocabularies, ranks, ends, strict=False):
            common = np.flatnonzero(rank < known.n_indicators)
            features[common, start + rank[common]] = 1.0
            novel[:, place if known.ranked else start] = rank == len(known.ranks)
            place += known.ranked
        return Rows(features, **self._terms(labels, ranks)), novel

    @cached_property
    def _by_kind(self) -> dict[str, list[Column]]:
        kinds = ("number", "boolean", "date", "category")
        return {kind: [column for column in self.columns if column.kind == kind] for kind in kinds}

    def _labels(self, table: pd.DataFrame) -> list[np.ndarray]:
        return [column.labels(table[column.name]) for column in self._by_kind["category"]]

    def _ranks(self, labels: list[np.ndarray]) -> list[np.ndarray]:
        return [known.rank(column) for known, column in zip(self.vocabularies, labels, strict=True)]

    def _numbers(self, table: pd.DataFrame, ranks: list[np.ndarray]) -> np.ndarray:
        blocks = [_number_block(table, self._by_kind["number"])]
        blocks += [column.numbers(table[column.name]) for column in self._by_kind["boolean"]]
        for column in self._by_kind["date"]:
            dates = column.local_times(table[column.name])
            days = (dates - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)
            blocks += [days, dates.month, dates.day_of_week, dates.hour]
        for vocabulary, rank in zip(self.vocabularies, ranks, strict=True):
            if vocabulary.ranked:
                blocks.append(rank.clip(max=vocabulary.n_repeated))
        return np.column_stack(blocks).astype(float, copy=False) if blocks[1:] else blocks[0]

    def _terms(self, labels: list[np.ndarray], ranks: list[np.ndarray]) -> dict[str, Any]:
        """The labels and words of the columns with many, numbered through from 1; 0 is unknown."""
        terms: dict[str, list[np.ndarray]] = {"labels": [], "words": []}
        first = 1
        for known, column, rank in zip(self.vocabularies, labels, ranks, strict=True):
            if known.many:
                terms["labels"].append(np.where(rank < len(known.ranks), first + rank, 0))
                first += len(known.ranks)
            if known.n_slots:
                words = known.word_numbers(column)
                terms["words"].append(np.where(words < 0, 0, first + words))
                first += len(known.words)
        return {name: np.column_stack(at).astype(np.int32) for name, at in terms.items() if at}


def _number_block(table: pd.DataFrame, columns: list[Column]) -> np.ndarray:
    block = table if len(columns) == table.shape[1] else table[[c.name for c in columns]]
    # Going column by column is most of a one-row request's cost, so plain tables skip it.
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(block.dtypes)):
        numbers = block.to_numpy(float)
        if not np.isinf(numbers).any():
            return numbers
    return np.column_stack([column.numbers(table[column.name]) for column in columns])
