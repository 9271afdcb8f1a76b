"""Recognise rows that a model has learned from, without keeping them.

Among n rows with n2 pairs of equal ones, a fresh row equals one that occurs once with a chance of
about 2 n2 / n (Good, 1953). Matches count only if a batch has more of them than that explains.
"""

from typing import Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine, hash_numbers, row_fingerprints
from ..columns.folds import MOST_COPIES
from ..columns.inputs import Reader
from ..core.parts import Part
from ..updates.label_log import numbered

MAX_ROWS = 250_000
RARE_CHANCE = 1e-3  # a repeat that is less likely than this is a copy
STANDARD_ERRORS = 3


class SeenRows(Part, name="seen"):
    """Fingerprints of rows with their targets. Past `MAX_ROWS` it keeps the latest."""

    fitted: np.ndarray
    calibrated: np.ndarray
    commonplace: np.ndarray  # rows that repeat by chance, so that a match proves nothing
    n_commonplace: np.ndarray = np.empty(0, int)  # how often each of those occurs
    chance: float  # that a fresh row matches one of the others

    def __init__(self, cells: list[np.ndarray], target: np.ndarray, blocks: np.ndarray) -> None:
        latest = np.argsort(blocks, kind="stable")[-MAX_ROWS:]
        cells, target = [column[latest] for column in cells], hash_numbers(target[latest])
        keys = combine([*cells, target])
        self.fitted, first, counts = np.unique(keys, return_index=True, return_counts=True)
        by_chance = counts > 1
        if by_chance.any():
            twins = _expected_twins([column[first] for column in cells], target[first])
            by_chance &= (twins > RARE_CHANCE) | (counts > max(MOST_COPIES, len(keys) / 100))
        self.calibrated, self.commonplace = keys[:0], self.fitted[by_chance]
        self.n_commonplace = counts[by_chance]
        # Left out in turn, each row of a pair would match a row that occurs once.
        self.chance = float(counts[by_chance & (counts == 2)].sum() / len(keys))

    def keys(self, reader: Reader, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
        return row_fingerprints(reader.schema, table, target)

    def also_fitted_on(self, keys: np.ndarray) -> Self:
        return self.but(fitted=np.union1d(self.fitted, keys[-MAX_ROWS:]))

    def recalibrated_on(self, keys: np.ndarray) -> Self:
        return self.but(calibrated=np.unique(keys[-MAX_ROWS:]))

    def among(self, keys: np.ndarray, *, fitted_only: bool = False) -> np.ndarray:
        known = self.fitted if fitted_only else np.union1d(self.fitted, self.calibrated)
        rare = np.setdiff1d(known, self.commonplace, assume_unique=True)
        # Even where no pair was found, a table with commonplace rows leaves a little chance.
        least = bool(len(self.commonplace)) / len(self.fitted)
        chance = max(_at_most(self.chance, self._n_rows) * len(known) / len(self.fitted), least)
        # In a file that keeps growing, the later rows would drown the evidence of the first.
        if not any(_beyond_chance(some, rare, chance) for some in (keys, keys[: self._n_rows])):
            return np.zeros(len(keys), bool)
        if self.few_values and len(self.n_commonplace):
            return _paired(keys, np.append(rare, self.commonplace.repeat(self.n_commonplace)))
        return np.isin(keys, known)

    @property
    def few_values(self) -> bool:
        """Whether fresh rows often equal earlier ones."""
        return len(self.commonplace) > max(len(self.fitted) / 100, 1)

    @property
    def _n_rows(self) -> int:
        return len(self.fitted) + int((self.n_commonplace - 1).sum())


def matches(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which keys are among the known ones, in a table of few values."""
    distinct, counts = np.unique(known, return_counts=True)
    n_known = max(len(known), 1)
    chance = _at_most(2 * max((counts == 2).sum(), 1) / n_known, n_known)
    return _paired(keys, known) & _beyond_chance(keys, distinct[counts == 1], chance)


def _at_most(chance: float, n_rows: int) -> float:
    """An upper limit for a chance that was estimated as twice the pairs among so many rows."""
    return chance + STANDARD_ERRORS * (2 * chance / n_rows) ** 0.5


def _beyond_chance(keys: np.ndarray, rare: np.ndarray, chance: float) -> bool:
    """Whether more rare rows occur than if each key were one of them with this chance."""
    share = -np.expm1(-len(keys) * chance / max(len(rare), 1))
    expected = len(rare) * share
    return np.isin(rare, keys).sum() > expected + STANDARD_ERRORS * (expected * (1 - share)) ** 0.5


def _paired(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A row that is known twice accounts for its first two occurrences, and no later one."""
    return np.isin(numbered(keys), numbered(known))


def _expected_twins(cells: list[np.ndarray], target: np.ndarray) -> np.ndarray:
    """For each of some distinct rows, how many equal ones chance alone would give it."""

    def others(values: np.ndarray) -> np.ndarray:
        _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
        return counts[index] - 1

    n_rows, same_inputs = len(target), others(combine(cells))
    if_independent = np.full(n_rows, float(n_rows))
    for column in cells:
        if_independent *= others(column) / n_rows
    # Where equal inputs never have two targets, the inputs may decide the target.
    same_target = others(target) / n_rows if same_inputs.any() else 1
    return np.maximum(if_independent, same_inputs) * same_target
