"""Recognise rows that a model has learned from, without keeping them."""

import numpy as np
import pandas as pd

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows

MAX_ROWS = 250_000


class SeenRows(Part, name="seen_1"):
    """Hashes of rows with their targets. Past `MAX_ROWS` it keeps the latest."""

    fitted: np.ndarray
    calibrated: np.ndarray
    repeat_share: float

    def __init__(self, rows: Rows) -> None:
        hashes = _hashes(rows)[np.argsort(rows.units, kind="stable")[-MAX_ROWS:]]
        self.fitted, counts = np.unique(hashes, return_counts=True)
        self.calibrated = hashes[:0]
        self.repeat_share = float(counts[counts > 1].sum() / len(hashes))

    def recalibrated_on(self, rows: Rows) -> None:
        self.calibrated = np.unique(_hashes(rows)[-MAX_ROWS:])

    def among(self, rows: Rows, *, fitted_only: bool = False) -> np.ndarray:
        hashes = _hashes(rows)
        seen = np.isin(hashes, self.fitted)
        if not fitted_only:
            seen |= np.isin(hashes, self.calibrated)
        # Where rows repeat by chance, as in a table of few values, some fresh rows match too.
        chance = len(seen) * self.repeat_share
        return seen & (seen.sum() > chance + 4 * chance**0.5 + 0.002 * len(seen))


def _hashes(rows: Rows) -> np.ndarray:
    hashes = pd.util.hash_array(_rounded(rows.target))
    for column in rows.features.T:
        hashes = pd.util.hash_array(hashes ^ _rounded(column))
    return hashes.astype(np.uint32)


def _rounded(values: np.ndarray) -> np.ndarray:
    """The bits of each value, without the last digits, which a file may not have kept."""
    return ((values + 0.0).view(np.uint64) + np.uint64(2**19)) >> np.uint64(20)
