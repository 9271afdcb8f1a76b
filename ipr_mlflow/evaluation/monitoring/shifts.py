"""Name the columns whose values have moved since training.

A column has moved if the total variation distance between its shares then and now is beyond
chance, by a chi-squared test, and further than training's own stretches of that length lay.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ipr_mlflow.columns.schema import Column, Schema
from ipr_mlflow.columns.shared import LEAST_ROWS
from ipr_mlflow.core.formats import number, percent
from ipr_mlflow.novelty.baseline import Baseline, blocks_of_time
from ipr_mlflow.novelty.histogram import Histogram

LEAST_MOVE = 0.1  # the share of rows that would have to change bins, beyond what chance moves
RISK = 0.01  # of naming any column by chance
OTHERS = "less common or new values"


@dataclass(frozen=True)
class Shift:
    column: str
    size: float  # the total variation distance, from 0 to 1
    words: str


class Shifts:
    """A table's rows, sorted into the bins of a model's baseline."""

    def __init__(
        self, baseline: Baseline, schema: Schema, table: pd.DataFrame, time: pd.Series | None
    ) -> None:
        self.n_before, self.block_size, self.table = baseline.n_rows, baseline.block_size, table
        self.blocks = None if time is None else blocks_of_time(time)
        calendar = _calendar(time)
        self.columns = [
            (histogram, column, histogram.bins(column, table[column.name]))
            for histogram in baseline.histograms
            for column in [schema.column(histogram.column)]
            if not _is_calendar(histogram, table[column.name], calendar)
        ]

    def count(self, rows: np.ndarray) -> int:
        span = self._span(rows)
        return sum(self._size(each, bins[rows], span) > 0 for each, _, bins in self.columns)

    def among(self, rows: np.ndarray) -> list[Shift]:
        """The columns that have moved in these rows, the furthest first."""
        span = self._span(rows)
        shifts = [
            Shift(str(column.name), size, _words(histogram, column, values, bins[rows]))
            for histogram, column, bins in self.columns
            if (size := self._size(histogram, bins[rows], span))
            for values in [self.table[column.name].iloc[rows]]
        ]
        return sorted(shifts, key=lambda shift: -shift.size)

    def _span(self, rows: np.ndarray) -> float:
        """How many blocks of time these rows fill."""
        if self.blocks is None:
            return len(rows) / (self.block_size or 1)
        return len(np.unique(self.blocks[rows]))

    def _size(self, histogram: Histogram, bins: np.ndarray, span: float) -> float:
        """How far the column has moved, or 0 unless that is both far and beyond chance."""
        before, now = histogram.shares, histogram.shares_of(bins)
        pooled = (self.n_before * before + len(bins) * now) / (self.n_before + len(bins))
        variance = (pooled * (1 / self.n_before + 1 / len(bins)))[pooled > 0]
        change = (now - before)[pooled > 0]
        size, by_chance = np.abs(change).sum() / 2, np.sqrt(variance / (2 * np.pi)).sum()
        if size - by_chance - histogram.usual_move(span) < LEAST_MOVE:
            return 0.0
        p_value = chdtrc(len(change) - 1, (change**2 / variance).sum())
        return float(size) if p_value < RISK / len(self.columns) else 0.0


def _calendar(time: pd.Series | None) -> list[pd.Series]:
    """The columns that are commonly made of a date."""
    if time is None or time.dtype.kind != "M":
        return []
    dates = time.dt
    fields = [dates.year, dates.quarter, dates.month, dates.day]
    fields += [dates.day_of_year, dates.day_of_week, dates.month_name(), dates.day_name()]
    fields += [dates.isocalendar()[name] for name in ("week", "day")]
    return fields + ([dates.hour] if dates.hour.any() else [])


def _is_calendar(histogram: Histogram, values: pd.Series, calendar: list[pd.Series]) -> bool:
    """Such a column moves as dates do. A flag that is stuck at 1 in January is not one."""
    is_flag = np.count_nonzero(histogram.shares) <= 2 and values.isin([0, 1]).all()
    first = values.iloc[0]
    alike = (field for field in calendar if pd.notna(first) and field.iloc[0] == first)
    return not is_flag and any(values.tolist() == field.tolist() for field in alike)


def _words(histogram: Histogram, column: Column, values: pd.Series, bins: np.ndarray) -> str:
    before, now = histogram.shares, histogram.shares_of(bins)
    risen = int((now - before).argmax())
    shares = f"in {percent(now[risen])} of rows, was {percent(before[risen])}"
    is_last = risen == len(now) - 1
    if histogram.median is None:
        counts = pd.Series(column.labels(values[bins == risen])).value_counts()
        if counts.iloc[0] < LEAST_ROWS:
            return f"{OTHERS} {shares}"
        label = counts.index[0]
        if column.kind == "boolean" and label:
            label = "true" if float(label) else "false"
        what = f"{label[:40]!r}" if label else "missing"
        return f"{OTHERS} such as {what} {shares}" if is_last else f"{what} {shares}"
    if is_last:
        return f"missing {shares}"
    numbers = column.numbers(values)
    median = float(np.nanmedian(numbers))
    # A column may spread out, or pile up, around the same median.
    if np.ptp(np.searchsorted(histogram.marks, [median, histogram.median])) > 1:
        return f"median {_value(median)}, was {_value(histogram.median)}"
    low, high = (_value(end(numbers[bins == risen])) for end in (np.min, np.max))
    return f"{low} {shares}" if low == high else f"{low} to {high} {shares}"


def _value(value: float) -> str:
    """A long number is rounded, since it may be one row's code."""
    if abs(value) >= 1e4:
        return number(float(f"{value:.3g}"))
    return f"{value:z.0f}" if value % 1 == 0 or abs(value) >= 1e3 else number(value)
