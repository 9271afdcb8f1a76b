"""The columns that run with `time`, and the periods within which a shock may linger."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import hash_numbers
from ..columns.schema import Column, Schema
from ..columns.values import as_dates
from ..core.parts import Part
from ..core.rows import sample_index

STEP = 4  # each length of period is this many times the one before, and fits this often
IN_STEP = 0.99  # the rank correlation with time of a column that tells it
SAMPLE_ROWS = 2_000


@dataclass
class Periods(Part, name="periods"):
    clocks: list[Column]  # the columns that tell the time, the most exact first
    lengths: np.ndarray  # in its unit, which for dates is a second

    @classmethod
    def find(cls, schema: Schema, table: pd.DataFrame, blocks: np.ndarray) -> Self | None:
        """`blocks` are in the order of time. None if no column is."""
        some = sample_index(len(table), SAMPLE_ROWS, 0)
        columns = [column for column in schema.columns if column.kind in ("number", "date")]
        values = {k: _numbers(c, table[c.name].iloc[some]) for k, c in enumerate(columns)}
        ranks, order = pd.DataFrame(values).rank(), pd.Series(blocks[some]).rank()
        if not columns or order.nunique() < STEP:
            return None
        in_step = ranks.loc[:, ranks.std() > 0].corrwith(order).sort_values(ascending=False)
        if not (clocks := [columns[k] for k in in_step.index[in_step > IN_STEP]]):
            return None
        times = np.unique(pd.Series(_numbers(clocks[0], table[clocks[0].name])).dropna())
        tick = np.median(np.diff(times))
        return cls(clocks, tick * _lengths_within(np.ptp(times) / tick))

    def groupings(self, table: pd.DataFrame) -> list[np.ndarray]:
        """For each length, a fingerprint of each row's period."""
        times = _numbers(self.clocks[0], table[self.clocks[0].name])
        return [hash_numbers(np.floor(times / length)) for length in self.lengths]


def hidden_groupings(
    blocks: np.ndarray, periods: Periods | None, *, grouped: bool, timed: bool
) -> list[np.ndarray]:
    """The user's groups or times, and the periods of those if no column tells them."""
    numbers = np.unique(blocks, return_inverse=True)[1]
    lengths = _lengths_within(numbers.max() if timed and not periods else 0)
    return [numbers // length for length in [1, *lengths]] if grouped or timed else []


def _lengths_within(n_ticks: float) -> np.ndarray:
    """4, 16, 64 and so on, for as long as so many ticks hold 4 periods."""
    return STEP ** np.arange(1, int(np.log(max(n_ticks, 1)) / np.log(STEP)))


def _numbers(column: Column, values: pd.Series) -> np.ndarray:
    if column.kind != "date":
        return column.numbers(values)
    return ((as_dates(values) - pd.Timestamp(0, tz="UTC").as_unit("s")).total_seconds()).to_numpy()
