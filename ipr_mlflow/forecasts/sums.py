"""Exponentially decayed means for many keys at once, as they stood at any time.

For a key's values x_i at times t_i and a half-life h, the sums as of time c are

    W(c) = Σ 2^(-(c - t_i) / h)    and    S(c) = Σ 2^(-(c - t_i) / h) x_i,    over t_i ≤ c.

S / W is the mean, and W says how much recent evidence stands behind it.

No label can pull a mean far. An error counts as at most `limit` times the root mean square of the
errors before it, each half-life going by its own or by the longest's, whichever is larger. A wild
value is so forgotten, while the limit rises step by step with errors that stay large. This is
exponential smoothing with Huber's bounded influence.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from ..core.parts import Part

LIMIT = 6.0
TINY = 1e-300


class Terms(NamedTuple):
    """What some labels add to the sums. A label beyond the limit is drawn toward `errorless`."""

    values: np.ndarray  # (labels, values), of which the first is the absolute error
    errorless: np.ndarray  # the values if both forecast and actual were the smaller of the two
    smaller: np.ndarray  # the size of that

    def take(self, rows: np.ndarray | slice) -> "Terms":
        return Terms(self.values[rows], self.errorless[rows], self.smaller[rows])


@dataclass(frozen=True, eq=False)
class DecayedSums(Part, name="decayed_sums"):
    """Entries in the order of key and time. Each has its key's sums up to its own time."""

    half_lives: np.ndarray
    key: np.ndarray
    time: np.ndarray
    sums: np.ndarray  # (entries, half-lives, W, then each value's S, then that of squared errors)
    limit: float = LIMIT

    @classmethod
    def empty(cls, half_lives: np.ndarray, n_values: int) -> Self:
        sums = np.empty((0, len(half_lives), n_values + 2))
        return cls(half_lives, np.empty(0, np.uint64), np.empty(0), sums)

    def extended(self, key: np.ndarray, time: np.ndarray, terms: Terms) -> Self:
        """With labels that are later than their key's entries.

        The labels of one key and time make one entry, and count as one, their mean.
        """
        if not len(key):
            return self
        # The first new time of every key is added at once, then the second, and so on.
        order, turn = _in_turns(key, time)
        key, time, terms = key[order], time[order], terms.take(order)
        is_first = starts_of_runs(key, time)
        grown, place = self._with_entries(key[is_first], time[is_first])
        follows = ~starts_of_runs(grown.key)
        gap = np.where(follows, np.diff(grown.time, prepend=0), np.inf)

        entry, sums, decay = place[is_first.cumsum() - 1], grown.sums, self._decay(gap)[:, :, None]
        for start, end in pairwise([*np.flatnonzero(starts_of_runs(turn)), len(turn)]):
            own, starts = entry[start:end], np.flatnonzero(is_first[start:end])
            before = decay[own] * sums[own - 1]
            totals = np.add.reduceat(self._limited(terms.take(slice(start, end)), before), starts)
            sums[own[starts]] = before[starts] + totals / np.maximum(totals[:, :, :1], 1)
        return grown

    def latest(self, span: float = 0.0) -> Self:
        """The entries that tell each key's sums from `span` before its last time on."""
        starts = starts_of_runs(self.key)
        is_last = np.roll(starts, -1)
        last_time = self.time[is_last][starts.cumsum() - 1]
        return self._entries(is_last | (np.roll(self.time, -1) > last_time - span))

    def for_keys(self, keys: np.ndarray) -> Self:
        return self._entries(positions_of(self.key, keys))

    def last_times(self, key: np.ndarray, cutoff: np.ndarray | float) -> np.ndarray:
        """Of each key's last entry up to the cutoff, or -inf."""
        return np.append(self.time, -np.inf)[last_entries(self.key, self.time, key, cutoff)]

    def as_of(self, key: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        """W and then each mean, as (1 + values, rows, half-lives). All 0 before a key's first."""
        entry = last_entries(self.key, self.time, key, cutoff)
        known = entry >= 0
        sums, age = self.sums[entry[known], :, :-1], cutoff[known] - self.time[entry[known]]
        means = np.zeros((len(key), *sums.shape[1:]))
        means[known] = sums / np.maximum(sums[:, :, :1], TINY)
        means[known, :, 0] = sums[:, :, 0] * self._decay(age)
        return np.moveaxis(means, 2, 0)

    def _limited(self, terms: Terms, before: np.ndarray) -> np.ndarray:
        """What each label adds to the sums that stood `before` it, in their shape."""
        values, errorless = terms.values[:, None], terms.errorless[:, None]
        squares = before[:, :, -1:] / np.maximum(before[:, :, :1], TINY)
        allowed = np.sqrt(np.maximum(squares, squares[:, -1:]))
        needed = values[:, :, :1] / self.limit
        kept = np.where(allowed > 0, allowed / np.maximum(needed, allowed + TINY), 1.0)
        values = errorless + kept * (values - errorless)
        # A first error has none to go by. It is passed over if it dwarfs the smaller value.
        size = terms.smaller[:, None, None]
        counts = (allowed > 0) | (size == 0) | (needed <= size)
        return counts * np.concatenate([np.ones_like(kept), values, values[:, :, :1] ** 2], axis=2)

    def _with_entries(self, key: np.ndarray, time: np.ndarray) -> tuple[Self, np.ndarray]:
        """With more entries, whose sums are 0, and the place of each."""
        n_old, key, time = len(self.key), np.append(self.key, key), np.append(self.time, time)
        order = np.argsort(key, kind="stable")
        place = np.argsort(order)
        sums = np.zeros((len(key), *self.sums.shape[1:]))
        sums[place[:n_old]] = self.sums
        return replace(self, key=key[order], time=time[order], sums=sums), place[n_old:]

    def _decay(self, age: np.ndarray) -> np.ndarray:
        return np.exp2(-age[:, None] / self.half_lives)

    def _entries(self, index: np.ndarray) -> Self:
        return replace(self, key=self.key[index], time=self.time[index], sums=self.sums[index])


def _in_turns(key: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels in the order of their turn, which counts their key's earlier times, and those."""
    order = np.lexsort([time, key])
    entry = starts_of_runs(key[order], time[order]).cumsum()
    turn = entry - np.maximum.accumulate(entry * starts_of_runs(key[order]))
    by_turn = np.argsort(turn, kind="stable")
    return order[by_turn], turn[by_turn]


def starts_of_runs(*columns: np.ndarray) -> np.ndarray:
    """Which rows differ from the row before in any column."""
    starts = np.ones(len(columns[0]), bool)
    starts[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return starts


def positions_of(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where any of the keys stand in a sorted array, without a pass through all of it."""
    keys = np.unique(keys)
    first = np.searchsorted(ordered, keys, "left")
    counts = np.searchsorted(ordered, keys, "right") - first
    return np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts)


def last_entries(
    keys: np.ndarray, times: np.ndarray, key: np.ndarray, cutoff: np.ndarray | float
) -> np.ndarray:
    """For each `key`, the place of its last time up to its cutoff, or -1. By binary search.

    `keys` and `times` are in the order of key and then time.
    """
    first, cutoff = np.searchsorted(keys, key, "left"), np.broadcast_to(cutoff, key.shape)
    low, high = first.copy(), np.searchsorted(keys, key, "right")
    while len(rows := np.flatnonzero(low < high)):
        middle = (low[rows] + high[rows]) // 2
        known = times[middle] <= cutoff[rows]
        low[rows[known]], high[rows[~known]] = middle[known] + 1, middle[~known]
    return np.where(low > first, low - 1, -1)
