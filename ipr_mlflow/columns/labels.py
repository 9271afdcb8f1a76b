"""Pick out the rows whose targets have arrived, with their times and ids."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .arguments import check_target, one_per_row
from .fingerprints import combine, hash_labels
from .times import read_time
from .values import as_keys


def known_targets(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows whose targets are known, and those targets."""
    values = None if y is None else pd.Series(np.ravel(y))
    target = check_target(None if values is None else values.where(values.notna(), 0), n_rows)
    known = np.flatnonzero(pd.notna(np.ravel(y)))
    return known, target[known]


@dataclass(frozen=True)
class Arrivals:
    """The labelled rows of one call."""

    position: np.ndarray  # among all rows of the call
    table: pd.DataFrame
    target: np.ndarray
    time: np.ndarray  # NaN without times
    ids: np.ndarray  # hashes, or 0 without ids
    clock: str  # "dates" or "numbers", or empty without times

    @classmethod
    def of(cls, table: pd.DataFrame, y: Any, time: Any, ids: Any) -> Self:
        """Rows without a target need no time or id."""
        known, target = known_targets(y, len(table))

        def labelled(column: Any, name: str, *, or_one: bool = False) -> pd.Series:
            return one_per_row(column, name, len(table), gaps=True, or_one=or_one).iloc[known]

        n_labels = len(known)
        moments, clock, hashes = np.full(n_labels, np.nan), "", np.zeros(n_labels, np.uint64)
        if time is not None and n_labels:
            moments, clock = read_time(labelled(time, "time", or_one=True), n_labels)
        if ids is not None and n_labels:
            columns = (
                [each for _, each in pd.DataFrame(ids).items()] if np.ndim(ids) == 2 else [ids]
            )
            hashes = combine([_hashed(labelled(column, "ids")) for column in columns])
        return cls(known, table.iloc[known], target, moments, hashes, clock)

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: np.ndarray) -> Self:
        arrays = self.target[rows], self.time[rows], self.ids[rows]
        return type(self)(self.position[rows], self.table.iloc[rows], *arrays, self.clock)

    def latest_of_each_id(self) -> Self:
        """In a file that only grows, a later row corrects an earlier one."""
        replaced = pd.Series(self.ids).duplicated(keep="last") & (self.ids > 0)
        return self[np.flatnonzero(~replaced)] if replaced.any() else self


def _hashed(ids: pd.Series) -> np.ndarray:
    """The same for 7, 7.0 and "7", since files do not keep types."""
    ids = one_per_row(ids, "ids", len(ids))  # refuses gaps
    return ids.to_numpy() if ids.dtype == np.uint64 else hash_labels(as_keys(ids))
