"""Which columns say what a forecast is of and when it was made, and how they are read."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.formats import exact, written_time
from ..core.parts import Part
from ..errors import InputError
from . import log_layouts
from .dates import are_compact_dates
from .fingerprints import combine, hash_labels
from .labelled import Labelled
from .schema import Schema, as_table
from .times import read_time
from .values import as_dates, check_complete


@dataclass(frozen=True, eq=False)
class Stamps(Part, name="stamps"):
    """For each row, a hash of its series, and its times as `read_time` gives them."""

    series: np.ndarray
    time: np.ndarray
    cutoff: np.ndarray
    clock: str

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.series[rows], self.time[rows], self.cutoff[rows], self.clock)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            np.append(self.series, other.series),
            np.append(self.time, other.time),
            np.append(self.cutoff, other.cutoff),
            self.clock,
        )

    @property
    def horizon(self) -> np.ndarray:
        return self.time - self.cutoff

    @property
    def ids(self) -> np.ndarray:
        return self.key("series", "time", "cutoff")

    def key(self, *names: str) -> np.ndarray:
        """A hash that is the same for rows that agree in all the named fields."""
        return combine([getattr(self, name).view(np.uint64) for name in names])


@dataclass(frozen=True)
class Timeline(Part, name="timeline"):
    """The columns of X that make it a log of forecasts. `time` and `cutoff` hold dates or numbers.

    With a timeline, a row's distribution comes from its series' errors up to its cutoff.

    Parameters
    ----------
    time : column name
        When the target falls. It serves as `time=` in `fit`, `update` and the jobs.
    series : column name or list of them, optional
        What is followed over time, such as a store. Without it there is one series.
    cutoff : column name, optional
        The last time whose target was known when the forecast was made. Without it, all earlier
        times were known. A request may leave it out, which means the latest label.

    Examples
    --------
    >>> from ipr_mlflow import Timeline
    >>> Timeline(time="date", series=["store", "item"], cutoff="cutoff").columns
    ['date', 'store', 'item', 'cutoff']
    """

    time: Any
    series: Any = None
    cutoff: Any = None

    @property
    def series_columns(self) -> list[Any]:
        if isinstance(self.series, list | tuple):
            return list(self.series)
        return [] if self.series is None else [self.series]

    @property
    def time_columns(self) -> list[Any]:
        return [self.time] if self.cutoff is None else [self.time, self.cutoff]

    @property
    def columns(self) -> list[Any]:
        return [self.time, *self.series_columns, *self.time_columns[1:]]

    def check_names(self, known: list[Any]) -> None:
        if missing := [name for name in self.columns if not np.isscalar(name) or name not in known]:
            raise InputError(
                f"The timeline names {missing!r:.80}, but the columns are {known}. "
                "Give it the names of columns of X."
            )
        if len(set(self.columns)) < len(self.columns):
            raise InputError(f"A timeline needs a different column for each role, got {self}.")

    def labelled(self, X: Any, y: Any, **per_row: Any) -> Labelled:
        """The rows of a log whose actuals are known, whose times and ids the timeline gives."""
        self.check_names(as_table(X).columns.tolist())
        rows = Labelled.arrived(X, y, **per_row | {"time": None, "ids": None})
        time = pd.Series(self.typed(as_table(rows.X), self.time), name=self.time)
        return replace(rows, time=time.reset_index(drop=True))

    def read(self, schema: Schema, table: pd.DataFrame) -> Stamps:
        """Without a column of cutoffs, each lies just before its time."""
        time, clock = self.read_times(table, self.time)
        cutoff = np.nextafter(time, -np.inf)
        if self.cutoff is not None:
            cutoff, cutoff_clock = self.read_times(table, self.cutoff)
            if cutoff_clock != clock:
                raise InputError(
                    f"Column {self.time!r} holds {clock}, but {self.cutoff!r} holds "
                    f"{cutoff_clock}. Write both the same way. If {self.cutoff!r} is the horizon, "
                    f"the timeline needs a cutoff instead. {log_layouts.CUTOFF_FROM_HORIZON}"
                )
        hashes = [hash_labels(labels) for labels in self._labels(schema, table)]
        return Stamps(combine([np.zeros(len(table), np.uint64), *hashes]), time, cutoff, clock)

    def read_alone(self, table: pd.DataFrame) -> Stamps:
        """`read` for a table that no model has been fitted on yet."""
        self.check_names(table.columns.tolist())
        return self.read_log(Schema.from_table(table[self.columns], verbatim=True), table)

    def read_log(self, schema: Schema, table: pd.DataFrame) -> Stamps:
        """`read` for a whole log, which shows whether its numbers are what they are named as."""
        stamps = self.read(schema, table)
        if stamps.clock == "numbers":
            log_layouts.refuse_coded_periods(self.time, stamps.time)
            if self.cutoff is not None:
                log_layouts.refuse_horizon_as_cutoff(self.cutoff, stamps.time, stamps.cutoff)
        return stamps

    def typed(self, table: pd.DataFrame, name: Any) -> Any:
        """A column of times as dates or numbers, however it was written."""
        if table[name].dtype.kind in "iufM" and not are_compact_dates(table[name]):
            return table[name]
        return as_column(*self.read_times(table, name))

    def series_names(self, schema: Schema, table: pd.DataFrame) -> np.ndarray:
        """Each row's series as text, such as "north / bread"."""
        first, *others = self._labels(schema, table) or [np.full(len(table), "all", object)]
        for labels in others:
            first = first + " / " + labels
        return first

    def check_order(self, stamps: Stamps, index: pd.Index) -> None:
        if (late := stamps.horizon <= 0).any():
            log_layouts.refuse_doubled_hour(self.time, stamps.time[late], stamps.clock)
            row = late.argmax()
            cutoff, time = (
                written_time(t[row], stamps.clock) for t in (stamps.cutoff, stamps.time)
            )
            raise InputError(
                f"Row {index[row]} has {self.cutoff} = {cutoff} and {self.time} = {time}, but a "
                "cutoff must lie before its time: it is the last time whose target was known "
                f"when the forecast was made. Correct or drop the {late.sum():,} such row(s)."
            )

    def distinct(self, stamps: Stamps, target: np.ndarray, table: pd.DataFrame) -> np.ndarray:
        """The position of one row for each id, in the order of time whatever the rows' order."""
        order, index = np.lexsort([stamps.cutoff, stamps.series, stamps.time]), table.index
        ids, target = stamps.ids[order], target[order]
        repeated = ids[1:] == ids[:-1]
        if (conflicts := repeated & (target[1:] != target[:-1])).any():
            times = stamps.time[order[1:][conflicts]]
            log_layouts.refuse_doubled_hour(self.time, times, stamps.clock)
        if repeated.any() and self.cutoff is None:
            log_layouts.refuse_unnamed_horizon(table.drop(columns=self.columns), stamps.ids)
        if conflicts.any():
            at = conflicts.argmax()
            raise InputError(
                f"Rows {index[order[at]]} and {index[order[at + 1]]} agree in {self.columns}, but "
                f"have the targets {exact(target[at])} and {exact(target[at + 1])}. Keep the "
                "right one, or name all the columns of the series and the cutoff in the timeline."
            )
        earlier, later = order[:-1][repeated], order[1:][repeated]
        self._warn_of_rivals(*(table.iloc[rows] for rows in (earlier, later)))
        return np.delete(order, np.flatnonzero(repeated))

    def _warn_of_rivals(self, earlier: pd.DataFrame, later: pd.DataFrame) -> None:
        """Several forecasts of one actual under one id suggest that their cutoffs are missing."""
        first, second = (
            pd.util.hash_pandas_object(rows.drop(columns=self.columns).assign(_=0), index=False)
            for rows in (earlier, later)
        )
        if len(differ := np.flatnonzero(first.to_numpy() != second.to_numpy())):
            warnings.warn(
                f"Rows {earlier.index[differ[0]]} and {later.index[differ[0]]} agree in "
                f"{self.columns}, but not in their other columns. Only the last of such rows "
                f"counts, which leaves out {len(differ):,}. If they were forecast at different "
                "times, give each its cutoff.",
                stacklevel=2,
            )

    def _labels(self, schema: Schema, table: pd.DataFrame) -> list[np.ndarray]:
        columns = [schema.column(name).labels(table[name]) for name in self.series_columns]
        for name, labels in zip(self.series_columns, columns, strict=True):
            check_complete(table[name].where(labels != ""), f"The series in {name!r}")
        return columns

    @staticmethod
    def read_times(table: pd.DataFrame, name: Any) -> tuple[np.ndarray, str]:
        check_complete(table[name], f"Column {name!r}")
        codes, distinct = pd.factorize(table[name])
        if not len(distinct):
            return np.empty(0), ""
        values = pd.Series(distinct)
        values = pd.Series(as_dates(values)) if are_compact_dates(values) else values
        try:
            moments, clock = read_time(values, len(values))
        except InputError as error:
            raise InputError(f"Column {name!r} of the timeline is faulty: {error}") from error
        return moments[codes] + 0.0, clock  # -0.0 would hash differently


def as_column(moments: np.ndarray, clock: str) -> Any:
    """The inverse of `read_time`."""
    if clock != "dates":
        return moments
    return pd.DatetimeIndex(np.round(moments * 1e6).astype(np.int64).astype("M8[us]"), tz="UTC")


def written_span(span: float, clock: str) -> str:
    if clock != "dates":
        return exact(span, 4)
    units = {"day": 86_400, "hour": 3_600, "minute": 60}
    unit = next((unit for unit, seconds in units.items() if span >= seconds), "second")
    count = exact(span / units.get(unit, 1), 4)
    return f"{count} {unit}{'s' * (count != '1')}"
