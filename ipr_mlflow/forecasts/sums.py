"""Exponentially decayed means for many keys at once, as they stood at any time.

For a key's values x_i at times t_i and a half-life h, the sums as of time c are

    W(c) = Σ 2^(-(c - t_i) / h)    and    S(c) = Σ 2^(-(c - t_i) / h) x_i,    over t_i ≤ c.

S / W is the mean, and W says how much recent evidence stands behind it. The running sums come
from a prefix scan (Hillis and Steele, 1986), in which no entry reads a later one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.parts import Part


@dataclass(frozen=True, eq=False)
class DecayedSums(Part, name="decayed_sums"):
    """Entries in the order of key and time. Each has its key's sums up to its own time."""

    half_lives: np.ndarray
    key: np.ndarray
    time: np.ndarray
    sums: np.ndarray  # (entries, half-lives, W and then each value's S)

    @classmethod
    def empty(cls, half_lives: np.ndarray, n_values: int) -> Self:
        sums = np.empty((0, len(half_lives), 1 + n_values))
        return cls(half_lives, np.empty(0, np.uint64), np.empty(0), sums)

    def extended(self, key: np.ndarray, time: np.ndarray, values: np.ndarray) -> Self:
        """With values that are later than their key's entry, of which there is at most one.

        The values of one key and time count as one, their mean.
        """
        if not len(key):
            return self
        order = np.lexsort([time, key])
        key, time = key[order], time[order]
        starts = np.flatnonzero(starts_of_runs(key, time))
        totals = np.add.reduceat(np.column_stack([np.ones(len(key)), values[order]]), starts)
        means = np.repeat((totals / totals[:, :1])[:, None], len(self.half_lives), axis=1)

        key, time = np.append(self.key, key[starts]), np.append(self.time, time[starts])
        order = np.argsort(key, kind="stable")
        key, time, sums = key[order], time[order], np.concatenate([self.sums, means])[order]
        lag = 1
        while len(later := lag + np.flatnonzero(key[lag:] == key[:-lag])):
            decay = self._decay(time[later] - time[later - lag])
            sums[later] += decay[:, :, None] * sums[later - lag]
            lag *= 2
        return type(self)(self.half_lives, key, time, sums)

    def latest(self) -> Self:
        """Each key's last entry, which is all that later times need."""
        return self._entries(np.roll(starts_of_runs(self.key), -1))

    def of_keys(self, keys: np.ndarray) -> Self:
        return self._entries(positions_of(self.key, keys))

    def last_times(self, key: np.ndarray, cutoff: np.ndarray | float) -> np.ndarray:
        """Of each key's last entry up to the cutoff, or -inf."""
        return np.append(self.time, -np.inf)[last_entries(self.key, self.time, key, cutoff)]

    def as_of(self, key: np.ndarray, cutoff: np.ndarray) -> np.ndarray:
        """W and then each mean, as (1 + values, rows, half-lives). All 0 before a key's first."""
        entry = last_entries(self.key, self.time, key, cutoff)
        known = entry >= 0
        sums, age = self.sums[entry[known]], cutoff[known] - self.time[entry[known]]
        means = np.zeros((len(key), *self.sums.shape[1:]))
        means[known] = sums / sums[:, :, :1]
        means[known, :, 0] = sums[:, :, 0] * self._decay(age)
        return np.moveaxis(means, 2, 0)

    def _decay(self, age: np.ndarray) -> np.ndarray:
        return np.exp2(-age[:, None] / self.half_lives)

    def _entries(self, index: np.ndarray) -> Self:
        return type(self)(self.half_lives, self.key[index], self.time[index], self.sums[index])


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
