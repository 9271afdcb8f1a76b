"""Cut any column into a few bins, with conditions on them that read naturally."""

import calendar
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from ipr_mlflow.columns.schema import Column
from ipr_mlflow.core.formats import exact

MAX_VALUES = 50  # a column with no more distinct values gets a bin for each
OTHERS = "(all others)"


@dataclass(frozen=True)
class Bins:
    name: str
    codes: np.ndarray  # each row's bin
    labels: list[str]  # of the bins; the last is for missing values
    conditions: list[str]
    members: np.ndarray  # (conditions, bins): the bins that meet each condition
    n_texts: int = 0  # how many of the first bins are each one label of a text column

    def rows(self, condition: int) -> np.ndarray:
        return self.members[condition][self.codes]

    def totals(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """For each condition, how many of these rows meet it, or the sum of their values."""
        return self.members @ np.bincount(self.codes[rows], values, len(self.labels))


def bin_column(column: Column, values: pd.Series, n_bins: int, least_named: int) -> Bins:
    """No condition names a label or a code that fewer than `least_named` rows have."""
    name = str(column.name)
    if column.kind == "number":
        return _numbers(name, column.numbers(values), n_bins, least_named)
    if column.kind == "date":
        return _dates(name, column.local_times(values), n_bins)
    if column.kind == "boolean":
        flags = np.nan_to_num(column.numbers(values), nan=2).astype(int)
        return _unordered(name, flags, ["false", "true"])
    return _text(name, column.texts(values), least_named)


def bin_table(columns: Sequence[Column], table: pd.DataFrame, least_named: int) -> list[Bins]:
    """Bins of every column, and of the calendar parts of dates."""
    n_bins = int(np.clip(len(table) // 40, 3, 20))
    binned = []
    for column in columns:
        binned.append(bin_column(column, table[column.name], n_bins, least_named))
        if column.kind == "date":
            binned += _calendar_parts(str(column.name), column.local_times(table[column.name]))
    return [bins for bins in binned if np.ptp(bins.codes) > 0]


def _numbers(name: str, values: np.ndarray, n_bins: int, least_named: int) -> Bins:
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) <= min(MAX_VALUES, max(2, len(known) // 3)):
        rare = np.flatnonzero(counts < least_named).tolist()
        return _ordered(name, np.searchsorted(distinct, values), _briefly(distinct), rare=rare)
    cuts = _round_cuts(known, n_bins)
    codes = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
    edges = [*map(_exactly, cuts)]
    spans = {(0, k): f"{name} ≤ {edge}" for k, edge in enumerate(edges)}
    spans |= {(k + 1, len(edges)): f"{name} > {edge}" for k, edge in enumerate(edges)}
    spans |= {
        (first + 1, last): f"{edges[first]} < {name} ≤ {edges[last]}"
        for first, last in combinations(range(len(edges)), 2)
    }
    between = [f"over {low}, up to {high}" for low, high in pairwise(edges)]
    return _spanned(name, codes, [f"up to {edges[0]}", *between, f"over {edges[-1]}"], spans)


def _round_cuts(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Quantiles, each with no more digits than it takes to tell it from its neighbours."""
    marks = np.unique(np.quantile(values, np.linspace(0, 1, n_bins + 1), method="lower"))
    if len(marks) < 3:
        return marks[:1]
    gaps = np.minimum(np.diff(marks)[:-1], np.diff(marks)[1:])
    digits = [-math.floor(math.log10(gap)) for gap in gaps]
    cuts = [*map(round, marks[1:-1].tolist(), digits)]
    # A crowded lowest value, usually zero, deserves a bin of its own.
    crowded = np.mean(values == marks[0]) > 1 / n_bins
    return np.unique([marks[0], *cuts] if crowded else cuts)


def _ordered(
    name: str, codes: np.ndarray, labels: list[str], is_: str = "=", rare: Sequence[int] = ()
) -> Bins:
    """One bin for each value, in order. No condition names a `rare` one."""
    end = len(labels) - 1
    spans = {(k, k): f"{name} {is_} {label}" for k, label in enumerate(labels) if k not in rare}
    for first, last in combinations(range(end + 1), 2):
        if is_ == "=" and (first == 0) != (last == end):
            named = [last] if first == 0 else [first]
            text = f"{'≤' if first == 0 else '≥'} {labels[named[0]]}"
        else:
            named, text = [first, last], f"is {labels[first]} to {labels[last]}"
        if not any(k in rare for k in named):
            spans[first, last] = f"{name} {text}"
    return _spanned(name, codes, labels, spans)


def _dates(name: str, dates: pd.DatetimeIndex, n_bins: int) -> Bins:
    days = dates.normalize()
    known = days.dropna().sort_values()
    if not len(known):
        return _unordered(name, np.zeros(len(dates), int), [])
    starts = known.unique()
    if len(starts) > n_bins:
        starts = known[np.arange(n_bins) * len(known) // n_bins].unique()
    codes = np.where(days.isna(), len(starts), starts.searchsorted(days, "right") - 1)
    ends = known[known.searchsorted(starts[1:]) - 1].append(known[-1:])
    since, until = starts.strftime("%Y-%m-%d").tolist(), ends.strftime("%Y-%m-%d").tolist()
    labels = [a if a == b else f"{a} to {b}" for a, b in zip(since, until, strict=True)]
    end = len(labels) - 1
    spans = {(k, k): f"{name} is {label}" for k, label in enumerate(labels)}
    for first, last in combinations(range(end + 1), 2):
        spans[first, last] = f"{name} is {since[first]} to {until[last]}"
    for k in range(1, end + 1):
        spans[0, k - 1] = f"{name} is before {since[k]}"
        spans[k, end] = f"{name} is {since[k]} or later"
    return _spanned(name, codes, labels, spans)


def _calendar_parts(name: str, dates: pd.DatetimeIndex) -> Iterator[Bins]:
    parts = [
        ("month", dates.month - 1, list(calendar.month_name)[1:], "is"),
        ("weekday", dates.day_of_week, list(calendar.day_name), "is"),
        ("hour", dates.hour, [str(hour) for hour in range(24)], "="),
    ]
    for part, values, labels, is_ in parts:
        if values.nunique() > 1:
            codes = values.fillna(len(labels)).to_numpy(int)
            yield _ordered(f"{part} of {name}", codes, labels, is_)


def _text(name: str, values: np.ndarray, least_named: int) -> Bins:
    counts = pd.Series(values, dtype=object).value_counts()
    common = sorted(counts.index[counts >= least_named][:MAX_VALUES])
    codes = pd.Index(common, dtype=object).get_indexer(values)
    codes = np.where(pd.isna(values), len(common) + 1, np.where(codes < 0, len(common), codes))
    conditions = {f"{name} is “{label}”": [k] for k, label in enumerate(common)}
    if len(counts) > len(common):
        conditions[f"{name} is none of its {len(common)} commonest values"] = [len(common)]
    for k, label in enumerate(common):
        conditions[f"{name} is not “{label}”"] = [*range(k), *range(k + 1, len(common) + 2)]
    return replace(_bins(name, codes, [*common, OTHERS], conditions), n_texts=len(common))


def _unordered(name: str, codes: np.ndarray, labels: list[str]) -> Bins:
    return _bins(name, codes, labels, {f"{name} is {label}": [k] for k, label in enumerate(labels)})


def _spanned(
    name: str, codes: np.ndarray, labels: list[str], spans: dict[tuple[int, int], str]
) -> Bins:
    """Conditions that are runs of bins, from the first to the last."""
    spans.pop((0, len(labels) - 1), None)
    runs = {text: list(range(first, last + 1)) for (first, last), text in spans.items()}
    return _bins(name, codes, labels, runs)


def _bins(
    name: str, codes: np.ndarray, labels: list[str], conditions: dict[str, list[int]]
) -> Bins:
    # Of conditions that pick the same rows the first is reported, so the plainest come first.
    conditions = {
        f"{name} is missing": [len(labels)],
        f"{name} is not missing": list(range(len(labels))),
        **conditions,
    }
    members = np.zeros((len(conditions), len(labels) + 1), bool)
    for row, bins in zip(members, conditions.values(), strict=True):
        row[bins] = True
    return Bins(name, codes, [*labels, "(missing)"], list(conditions), members)


def _briefly(values: np.ndarray) -> list[str]:
    """Labels without the long tails of thirds and single floats, if they stay distinct."""
    labels = [exact(value, 7, commas=False) for value in values]
    return labels if len(set(labels)) == len(labels) else [*map(str, values)]


def _exactly(value: float) -> str:
    """A value as it would be typed into a filter."""
    return exact(value, 15, commas=False)
