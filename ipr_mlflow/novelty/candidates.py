"""Pick the few columns that may be a code or a clock, without fitting more than a straight line."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..columns.features import Encoder
from ..columns.fingerprints import cell_fingerprints, combine
from ..columns.schema import Column, Schema
from ..core.dependence import intraclass_correlation, pair_sum
from ..core.rows import Rows, sample_index
from .axes import Clock, Code, times_in
from .trend import linear_fit, ordered_features

MOST_ROWS, MOST_CODES, MOST_CLOCKS = 50_000, 5, 3
LEAST_EXPLAINED, STANDARD_ERRORS = 0.02, 4  # that a code needs, of the straight line's errors
FEWEST_NUMBERS, ROUGH = 5, 0.5  # see `_is_rough`
MOSTLY, ALWAYS = 0.25, 0.95  # see `agreement`
FINER = 0.8  # of the variance within a value, which a further column must leave at most
FEWEST_TIMES, LONGEST_CYCLE = 8, 31  # hours and days of the month count up too, but come back
MOST_SKIPPED = 2  # steps that a counter spans for each of its values
IN_STEP = 0.99  # the rank correlation of two columns that tell the same time
TIME_NAME = re.compile(
    r"(t|time|timestamp|date|day|week|month|period)([ _]?(index|idx|id|no|nr|num|number|counter))?"
)


class Candidates:
    """Judges the `columns` of a table by the errors of a linear fit to the `rows`."""

    def __init__(
        self, columns: list[Column], table: pd.DataFrame, encoder: Encoder, rows: Rows
    ) -> None:
        some, places = sample_index(len(rows), MOST_ROWS, 0), ordered_features(encoder)
        self.columns, self.table = columns, table
        self.sample, self.blocks = table.iloc[some], rows.blocks[some]
        features = np.arcsinh(rows.features[np.ix_(some, places)])
        slopes, errors = linear_fit(features, rows.target[some])
        self.errors = tamed(errors) - tamed(errors).mean()
        sources = encoder.sources
        names = [sources[place].name for place in places]
        self.linear_parts = dict(zip(names, (features * slopes).T, strict=True))

    def clocks(self) -> Iterator[Clock]:
        """Dates and then counters, each with the columns that run with it."""
        ordered = [c for kind in ("date", "number") for c in self.columns if c.kind == kind]
        left = [column for column in ordered if self._tells_time(column)]
        for _ in range(MOST_CLOCKS):
            if not left:
                return
            first, *others = left
            ranks = pd.Series(times_in(first, self.sample)).rank()
            alike = [
                column
                for column in others
                if ranks.corr(pd.Series(times_in(column, self.sample)).rank()) > IN_STEP
            ]
            left = [column for column in others if column not in alike]
            clock = Clock.from_table([first, *alike], self.table)
            if clock.start < clock.end:
                yield clock

    def codes(self, clock: Clock | None = None) -> Iterator[Code]:
        """The most telling first, and none that the clock decides or that repeats another."""
        cells = cell_fingerprints(Schema(self.columns, named=True), self.sample)
        repeating = {k: key for k, key in enumerate(cells) if self._repeats(key)}
        within = {k: self._within(key) for k, key in repeating.items()}
        days, found = clock.values(self.sample) if clock else None, list[np.ndarray]()
        for k in sorted(within, key=within.__getitem__):
            if len(found) == MOST_CODES or within[k] > (1 - LEAST_EXPLAINED) * self.errors.var():
                return
            if not shared_part(self.errors, cells[k]) or not self._holds_names(self.columns[k]):
                continue
            if days is not None and agreement(days, cells[k]) > ALWAYS:
                continue
            members, key = self._refined(k, repeating)
            if any(min(agreement(key, other), agreement(other, key)) > ALWAYS for other in found):
                continue
            constant = [j for j, other in enumerate(cells) if agreement(key, other) == 1]
            yield Code.from_table(
                [self.columns[j] for j in members], [self.columns[j] for j in constant], self.table
            )
            found.append(key)

    def _holds_names(self, column: Column) -> bool:
        """Rather than amounts, times or a flag."""
        if column.kind == "date" and _is_calendar(times_in(column, self.sample)):
            return False
        return column.kind == "category" or self._is_rough(column)

    def _tells_time(self, column: Column) -> bool:
        """A number must be whole, and be named for time or count up with the rows."""
        times = times_in(column, self.sample)
        times = times[~np.isnan(times)]
        if len(times) < len(self.sample) / 2 or (column.kind == "number" and (times % 1).any()):
            return False
        if (n_times := len(pd.unique(times))) < FEWEST_TIMES:
            return False
        if column.kind == "date":
            return _is_calendar(times)
        rising, is_long = (np.diff(times) >= 0).mean(), n_times > LONGEST_CYCLE
        if TIME_NAME.fullmatch(str(column.name).lower()):
            return rising == 1 or is_long
        # In a table that is sorted by shop and then by day, the days start again for each shop.
        counts_up = rising == 1 or (is_long and rising > ALWAYS)
        steps = np.diff(np.unique(times))
        is_even = steps.mean() < MOST_SKIPPED * np.median(steps)
        return counts_up and is_even and not self._is_rough(column)

    def _is_rough(self, column: Column) -> bool:
        """Whether neighbouring numbers have unrelated effects, as codes do and amounts do not.

        That is so if half the mean square of successive differences is near the effects' variance
        (von Neumann, 1941). The noise in each value's mean is taken out of both.
        """
        numbers = times_in(column, self.sample)
        effect = pd.Series(self.errors + self.linear_parts.get(column.name, 0.0))
        by_value = effect.groupby(numbers).agg(["mean", "size"])
        if not FEWEST_NUMBERS <= len(by_value) <= 0.75 * len(effect):
            return False
        noise = self._within(numbers) * (1 / by_value["size"]).mean()
        successive = (by_value["mean"].diff() ** 2).mean() / 2
        return bool(successive - noise > ROUGH * (by_value["mean"].var() - noise))

    def _refined(self, k: int, repeating: dict[int, np.ndarray]) -> tuple[list[int], np.ndarray]:
        """With the columns that tell apart what shares a value by chance, as patients an age."""
        members, key = [k], repeating[k]
        for j, other in repeating.items():
            if MOSTLY < agreement(key, other) < 1:
                crossed = combine([key, other])
                if self._repeats(crossed) and self._within(crossed) < FINER * self._within(key):
                    members, key = [*members, j], crossed
        return members, key

    def _repeats(self, key: np.ndarray) -> bool:
        """Whether most rows share their value with a row that shuffled folds may set apart."""
        numbers, values = pd.factorize(key)
        if not 1 < len(values) <= 0.75 * len(key):
            return False
        first_block = self.blocks[np.unique(numbers, return_index=True)[1]]
        is_split = np.bincount(numbers, self.blocks != first_block[numbers]) > 0
        return bool(is_split[numbers].mean() > 0.5)

    def _within(self, key: np.ndarray) -> float:
        """The variance of the errors within a value."""
        numbers = pd.factorize(key, use_na_sentinel=False)[0]
        means = np.bincount(numbers, self.errors) / np.bincount(numbers)
        return float(((self.errors - means[numbers]) ** 2).sum() / max(len(key) - len(means), 1))


def shared_part(errors: np.ndarray, key: np.ndarray) -> float:
    """The intraclass correlation, or 0 if chance could explain it."""
    n_pairs = pair_sum(np.ones(len(key)), key) / 2
    correlation = intraclass_correlation(errors, key)
    return correlation if correlation * np.sqrt(n_pairs) > STANDARD_ERRORS else 0.0


def tamed(errors: np.ndarray) -> np.ndarray:
    """A few wild errors must not decide."""
    most = np.quantile(np.abs(errors), 0.98)
    return errors.clip(-most, most)


def agreement(key: np.ndarray, other: np.ndarray) -> float:
    """How far rows with the same key have the same `other` value: 0 by chance, and 1 always."""
    ones = np.ones(len(key))
    chance = pair_sum(ones, other) / (len(key) * (len(key) - 1))
    if chance == 1 or not (n_pairs := pair_sum(ones, key)):
        return 0.0
    return (pair_sum(ones, combine([key, other])) / n_pairs - chance) / (1 - chance)


def _is_calendar(days: np.ndarray) -> bool:
    """Dates that repeat, but lie at random, belong to something else, as a patient's birth does."""
    distinct = np.unique(days[~np.isnan(days)])
    short, usual = np.quantile(np.diff(distinct), [0.25, 0.5]) if len(distinct) > 1 else (0, 1)
    return bool(short >= 0.75 * usual or len(distinct) > 0.5 * len(days))
