"""Labelled rows in the form that the log of labels knows them by."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine, hash_labels
from ..columns.labelled import Labelled
from ..columns.times import read_time
from ..columns.values import as_keys


@dataclass(frozen=True)
class Arrivals:
    position: np.ndarray  # among all rows of the call
    table: pd.DataFrame  # the model's columns
    target: np.ndarray
    time: np.ndarray  # NaN without times
    ids: np.ndarray  # hashes, or 0 without ids
    clock: str  # "dates" or "numbers", or empty without times

    @classmethod
    def from_rows(cls, rows: Labelled, table: pd.DataFrame) -> Self:
        time, clock = np.full(len(rows), np.nan), ""
        if rows.time is not None and len(rows):
            time, clock = read_time(rows.time, len(rows))
        ids = np.zeros(len(rows), np.uint64) if rows.ids is None else _hashed(rows.ids)
        return cls(rows.position, table, rows.target, time, ids, clock)

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: np.ndarray) -> Self:
        arrays = self.target[rows], self.time[rows], self.ids[rows]
        return type(self)(self.position[rows], self.table.iloc[rows], *arrays, self.clock)

    def latest_of_each_id(self) -> Self:
        """In a file that only grows, a later row corrects an earlier one."""
        replaced = pd.Series(self.ids).duplicated(keep="last") & (self.ids > 0)
        return self[np.flatnonzero(~replaced)] if replaced.any() else self


def _hashed(ids: pd.Series | pd.DataFrame) -> np.ndarray:
    """The same for 7, 7.0 and "7", since files do not keep types."""
    hashes = [
        column.to_numpy() if column.dtype == np.uint64 else hash_labels(as_keys(column))
        for _, column in pd.DataFrame(ids).items()
    ]
    return combine(hashes)
