"""Recognise rows that a model has learned from, without keeping them."""

from typing import Self

import numpy as np
import pandas as pd

from ipr_mlflow.columns.fingerprints import combine, hash_numbers, row_fingerprints
from ipr_mlflow.columns.folds import MOST_COPIES
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.core.parts import Part

MAX_ROWS = 250_000
RARE_CHANCE = 1e-3  # a repeat that is less likely than this is a copy


class SeenRows(Part, name="seen"):
    """Fingerprints of rows with their targets. Past `MAX_ROWS` it keeps the latest.

    In a table of few values some fresh rows match by chance. Matches count only if a batch has
    more than that explains. Copies of a row are no such chance.
    """

    fitted: np.ndarray
    calibrated: np.ndarray
    commonplace: np.ndarray  # rows that repeat by chance, so that a match proves nothing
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
        # Left out in turn, each row of a pair would match a row that occurs once.
        self.chance = float(counts[by_chance & (counts == 2)].sum() / len(keys))

    def keys(self, reader: Reader, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
        return row_fingerprints(reader.schema, table, target)

    def also_fitted_on(self, keys: np.ndarray) -> Self:
        return self.but(fitted=np.union1d(self.fitted, keys[-MAX_ROWS:]))

    def recalibrated_on(self, keys: np.ndarray) -> Self:
        return self.but(calibrated=np.unique(keys[-MAX_ROWS:]))

    def among(self, keys: np.ndarray, *, fitted_only: bool = False) -> np.ndarray:
        seen = np.isin(keys, self.fitted)
        if not fitted_only:
            seen |= np.isin(keys, self.calibrated)
        return seen & self._beyond_chance(keys, seen)

    def _beyond_chance(self, keys: np.ndarray, seen: np.ndarray) -> bool:
        # Even where no pair was found, a table with commonplace rows leaves a little chance.
        expected = len(keys) * max(self.chance, bool(len(self.commonplace)) / len(self.fitted))
        return (seen & ~np.isin(keys, self.commonplace)).sum() > expected + 4 * expected**0.5


class SeenRows1(SeenRows, name="seen_1"):
    """Format 1 hashed the features with pandas, and took every repeat for chance."""

    repeat_share: float

    def keys(self, reader: Reader, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
        def rounded(values: np.ndarray) -> np.ndarray:
            return ((values + 0.0).view(np.uint64) + np.uint64(2**19)) >> np.uint64(20)

        hashes = pd.util.hash_array(rounded(target))
        for column in reader.read(table)[0].features.T:
            hashes = pd.util.hash_array(hashes ^ rounded(column))
        return hashes.astype(np.uint32)

    def _beyond_chance(self, keys: np.ndarray, seen: np.ndarray) -> bool:
        expected = len(keys) * self.repeat_share
        return seen.sum() > expected + 4 * expected**0.5 + 0.002 * len(keys)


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
