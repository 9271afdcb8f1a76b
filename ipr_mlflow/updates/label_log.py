"""The log of labels: which ones a model knows, in which order, and how it first answered them.

A label is known by its id or else by its inputs, target, time and occurrence among equal rows.
The log keeps the latest `MOST_LABELS`, or the latest `LEAST_DAYS` days if those are more. Of a busy
day it keeps the `DAY_LABELS` with the smallest hashes, which is a uniform sample that does not
depend on how the labels were sent. With numbers for times, each value counts as a day.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine
from ..columns.wild_times import DAY, latest_time, wild_times
from ..core.parts import Part

MOST_LABELS, LEAST_DAYS, DAY_LABELS = 5_000, 21, 3_000
NO_HASHES = np.empty(0, np.uint64)


@dataclass(frozen=True, eq=False, repr=False)
class Columns(Part):
    """Arrays with one entry for each label."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    def __add__(self, later: Self) -> Self:
        pairs = ((getattr(self, f.name), getattr(later, f.name)) for f in fields(self))
        return type(self)(*map(np.concatenate, pairs)) if len(self) else later

    @classmethod
    def none(cls) -> Self:
        return cls(*(np.empty(0, np.uint64) for _ in fields(cls)))


@dataclass(frozen=True, eq=False, repr=False)
class Identities(Columns, name="label_identities"):
    row: np.ndarray  # the hash of the inputs and the target
    key: np.ndarray  # the hash of those, the time and the occurrence
    id: np.ndarray  # the hash of the user's id, or 0
    time: np.ndarray  # as the user gave it, or NaN
    call: np.ndarray  # the number of the update that brought it
    arrival: np.ndarray  # the latest time that was known then, wild ones aside

    @property
    def hash(self) -> np.ndarray:
        """It stays the same when a label is corrected."""
        return np.where(self.id > 0, self.id, self.key)

    def periods(self, length: float | None = None) -> np.ndarray:
        """A hash of each label's time, or its period. A call without times is one period."""
        time = np.nan_to_num(self.time if length is None else self.time // length) + 0.0
        return combine([time.view(np.uint64), (self.call * np.isnan(self.time)).astype(np.uint64)])


@dataclass(frozen=True, eq=False, repr=False)
class Outcomes(Columns, name="label_outcomes"):
    """The targets, and what the model says of their rows without updates."""

    target: np.ndarray
    pool: np.ndarray  # the hash of the value of `calibrate_by`
    prediction: np.ndarray
    error: np.ndarray
    knots: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    deviation: np.ndarray  # the mean distance from the mean
    case: np.ndarray  # a number that labels of one new code share, or 0


@dataclass(frozen=True, eq=False, repr=False)
class Served(Columns, name="label_answers"):
    """How the model answered each row just before it learned the label."""

    expected_error: np.ndarray
    level: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pit_low: np.ndarray
    pit_high: np.ndarray
    shift: np.ndarray  # see `drift.Move`
    spread: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class LabelLog(Part, name="label_log"):
    """The oldest label comes first."""

    identities: Identities = Identities.none()  # noqa: RUF009
    outcomes: Outcomes = Outcomes.none()  # noqa: RUF009
    served: Served = Served.none()  # noqa: RUF009
    clock: str = ""  # "dates" or "numbers", once a call has given times
    since: float = -np.inf  # earlier labels have been dropped
    # The `row` and the `key` of labels that were learned before this log began.
    earlier_rows: np.ndarray = field(default_factory=lambda: NO_HASHES)
    earlier_keys: np.ndarray = field(default_factory=lambda: NO_HASHES)

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved)  # which gives the fields that it lacks their defaults

    def __len__(self) -> int:
        return len(self.identities)

    @property
    def rows(self) -> np.ndarray:
        """The hashes of the inputs and targets that it has learned."""
        return np.append(self.earlier_rows, self.identities.row)

    @property
    def first_time(self) -> float:
        """It cannot tell how rows before this were answered."""
        return float(np.fmax(self.since, self.identities.time[0])) if len(self) else self.since

    def identify(
        self, rows: np.ndarray, ids: np.ndarray, time: np.ndarray, *, few_values: bool
    ) -> Identities:
        """The identities of the next call's labels, from their hashes and times."""
        key = rows if np.isnan(time).all() else combine([rows, (time + 0.0).view(np.uint64)])
        if few_values and np.isnan(time).all():
            key = rows.cumsum()  # equal rows are common, so all the rows before must be equal too
        known = np.append(self.identities.time, time)
        arrival = np.full(len(rows), latest_time(known[~np.isnan(known)], self.clock))
        call = np.full(len(rows), int(self.identities.call.max(initial=0)) + 1)
        return Identities(rows, numbered(key), ids, time, call, arrival)

    def find(self, sought: Identities, *, few_values: bool) -> np.ndarray:
        """Each label's position in the log, or -1."""
        own, found = self.identities, np.full(len(sought), -1)
        free = np.ones(len(own), bool)

        def match(ours: np.ndarray, theirs: np.ndarray, usable: np.ndarray | bool = True) -> None:
            """Pair off equal values, the first with the first, among the labels still single."""
            rows = np.flatnonzero(found < 0)
            positions = np.flatnonzero(free & usable & pd.Index(ours).isin(theirs[rows]))
            at = pd.Index(numbered(ours[positions])).get_indexer(numbered(theirs[rows]))
            found[rows[at >= 0]], free[positions[at[at >= 0]]] = positions[at[at >= 0]], False

        if has_ids := sought.id.any():
            match(own.id, sought.id)
        same_id_possible = (own.id == 0) | (not has_ids)
        match(own.key, sought.key, same_id_possible)
        if not few_values:  # then the row alone tells, where either side has no time
            timeless = np.isnan(own.time) | np.isnan(sought.time).all()
            match(own.row, sought.row, same_id_possible & timeless)
        return found

    def unlisted(self, sought: Identities, found: np.ndarray) -> np.ndarray:
        """The labels that were learned, but have no entry."""
        return self._unsampled(sought, found) | np.isin(sought.key, self.earlier_keys)

    def _unsampled(self, sought: Identities, found: np.ndarray) -> np.ndarray:
        """The labels that came before on a busy day, and were not among its sample.

        They left no trace, so they are judged by the labels of their day that would have.
        """
        own, matched = self.identities, found >= 0
        if matched.all() or not matched.any():
            return np.zeros(len(sought), bool)
        hashes = pd.Series(own.hash / 2.0**64).groupby(self._days(own))
        rate = hashes.transform("max").where(hashes.transform("size") >= DAY_LABELS, 1.0)
        day, share = self._days(sought), sought.hash / 2.0**64
        rate = pd.Series(np.append(rate, np.nan)[found]).groupby(day).transform("max").to_numpy()
        known_share = pd.Series(matched, dtype=float).where(share <= rate).groupby(day)
        return ~matched & (share > rate) & (known_share.transform("mean").to_numpy() > 0.5)

    def kept(self, labels: Identities) -> tuple[np.ndarray, float]:
        """Which of these labels a log keeps, the oldest first, and the time since which it does."""
        # A label whose time is missing or wildly late stands where it arrived.
        by_arrival = np.isnan(labels.time)
        by_arrival[~by_arrival] = wild_times(labels.time[~by_arrival], self.clock) > 0
        time = np.where(by_arrival, labels.arrival, labels.time)
        days = self._days(labels)

        by_hash = np.argsort(labels.hash, kind="stable")
        sample = by_hash[_occurrence(days[by_hash]) < DAY_LABELS]
        ties = np.nan_to_num(labels.time[sample]), (labels.call * by_arrival)[sample]
        order = sample[np.lexsort([*ties, time[sample]])]

        newest_first = order[::-1]
        in_latest_days = np.maximum.accumulate(pd.factorize(days[newest_first])[0]) < LEAST_DAYS
        moment = pd.factorize(labels.periods()[newest_first])[0]
        n_kept = min(max(MOST_LABELS, in_latest_days.sum()), len(order))
        n_kept += np.count_nonzero(moment[n_kept:] == moment[n_kept - 1])  # a time stays whole
        since = time[order[-n_kept]] if n_kept < len(order) else -np.inf
        return order[len(order) - n_kept :], max(float(since), self.since)

    def without(self, positions: np.ndarray) -> Self:
        return self.only(np.delete(np.arange(len(self)), positions))

    def only(self, positions: np.ndarray) -> Self:
        return replace(
            self,
            identities=self.identities[positions],
            outcomes=self.outcomes[positions],
            served=self.served[positions],
        )

    def plus(self, identities: Identities, outcomes: Outcomes, served: Served) -> Self:
        order, since = self.kept(self.identities + identities)
        return replace(
            self,
            identities=(self.identities + identities)[order],
            outcomes=(self.outcomes + outcomes)[order],
            served=(self.served + served)[order],
            since=since,
        )

    def _days(self, labels: Identities) -> np.ndarray:
        return labels.periods(DAY if self.clock == "dates" else None)


def numbered(hashes: np.ndarray) -> np.ndarray:
    """Distinct hashes for the first, second and later occurrences of each."""
    return combine([hashes, _occurrence(hashes).astype(np.uint64)])


def _occurrence(values: np.ndarray) -> np.ndarray:
    """How many equal values come before each."""
    order = np.argsort(values, kind="stable")
    occurrence = np.empty(len(values), int)
    occurrence[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return occurrence
