"""Each series' past errors, as they stood at any recent cutoff.

The latest labels are kept one by one, so that they can be corrected, and left out for a row whose
cutoff precedes them. Older ones are *settled*: folded into decayed sums, of which there are a fixed
number for each series. So the state grows with the series, and never with time.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine
from ..columns.timeline import Stamps
from ..columns.wild_times import latest_time
from ..core.parts import Part
from .rhythm import Rhythm
from .sums import DecayedSums, last_entries, positions_of, starts_of_runs

# In steps for a series, and in rounds of forecasts for one of its horizons.
HALF_LIVES = np.array([0.5, 3, 12, 100])
MIDDLE_LIFE = 2  # the place of the one that tells a series' level, and whether it is new
OPEN_ROUNDS = 7  # a label can be corrected for this many rounds and the longest horizon
N_VALUES = 4  # see `Recent`


@dataclass(frozen=True, eq=False)
class Labels(Part, name="forecast_labels"):
    stamps: Stamps
    prediction: np.ndarray
    target: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.stamps[rows], self.prediction[rows], self.target[rows])

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.stamps + other.stamps,
            np.append(self.prediction, other.prediction),
            np.append(self.target, other.target),
        )

    @property
    def values(self) -> np.ndarray:
        """Those whose means `Recent` has, in its order."""
        residual = self.target - self.prediction
        return np.column_stack([np.abs(residual), residual, np.abs(self.prediction), self.target])


class Recent(NamedTuple):
    """Decayed means of the labels up to each row's cutoff: (rows, half-lives) each."""

    weight: np.ndarray  # how many times stand behind them, decayed too
    error: np.ndarray
    residual: np.ndarray
    size: np.ndarray  # of the predictions
    target: np.ndarray

    def of(self, rows: np.ndarray) -> "Recent":
        return Recent(*(means[rows] for means in self))


class Past(NamedTuple):
    """All that is known of each row's series at its cutoff."""

    of_series: Recent
    of_horizon: Recent  # from the series' labels at the row's horizon

    def of(self, rows: np.ndarray) -> "Past":
        return Past(self.of_series.of(rows), self.of_horizon.of(rows))


@dataclass(frozen=True, eq=False)
class History(Part, name="history"):
    rhythm: Rhythm
    open: Labels  # not yet settled, in the order of series, time and cutoff
    by_series: DecayedSums
    by_horizon: DecayedSums
    latest: float = -np.inf  # the time of the latest label when it last settled, wild ones aside

    @classmethod
    def of(cls, rhythm: Rhythm, labels: Labels) -> Self:
        """With every label open."""
        by_series = DecayedSums.empty(HALF_LIVES * rhythm.step, N_VALUES)
        by_horizon = DecayedSums.empty(HALF_LIVES * rhythm.round, N_VALUES)
        return cls(rhythm, labels[np.arange(0)], by_series, by_horizon).with_labels(labels)

    @property
    def clock(self) -> str:
        return self.open.stamps.clock

    def is_settled(self, stamps: Stamps) -> np.ndarray:
        """Which rows lie at or before their series' settled labels, where nothing can change."""
        return stamps.time <= self.by_series.last_times(stamps.series, np.inf)

    def is_forgotten(self, stamps: Stamps) -> np.ndarray:
        """Which rows' cutoffs precede settled labels, so that their history cannot be told."""
        return stamps.cutoff < self.by_series.last_times(stamps.series, np.inf)

    def last_times(self, stamps: Stamps) -> np.ndarray:
        """Of each row's series' latest label up to its cutoff, or -inf."""
        series, cutoff, known = stamps.series, stamps.cutoff, self.open.stamps
        entry = last_entries(known.series, known.time, series, cutoff)
        times = self.by_series.last_times(series, cutoff)
        times[entry >= 0] = known.time[entry[entry >= 0]]
        return times

    def held(self, stamps: Stamps) -> Labels:
        """The open labels with these ids. NaN where there is none."""
        labels = self.open[self._of_times(stamps)]
        place = pd.Index(labels.stamps.ids).get_indexer(stamps.ids)
        values = (np.append(column, np.nan)[place] for column in (labels.prediction, labels.target))
        return Labels(stamps, *values)

    def with_labels(self, labels: Labels) -> Self:
        """A label replaces an open one with its id. One that comes too late is left out."""
        labels = labels[~self.is_settled(labels.stamps)]
        replaced = self._of_times(labels.stamps)
        replaced[replaced] = pd.Index(self.open.stamps[replaced].ids).isin(labels.stamps.ids)
        labels = self.open[~replaced] + labels
        order = np.lexsort([labels.stamps.cutoff, labels.stamps.time, labels.stamps.series])
        return replace(self, open=labels[order])

    def settled(self, *, everything: bool = False) -> Self:
        """With no more open labels than later calls need."""
        stamps, rhythm = self.open.stamps, self.rhythm
        latest = max(self.latest, latest_time(stamps.time, stamps.clock))
        # Each series goes by its own last time, since it may lag behind the others.
        starts = starts_of_runs(stamps.series)
        last = stamps.time[np.roll(starts, -1)][starts.cumsum() - 1].clip(max=latest)
        is_old = stamps.time < last - rhythm.longest - OPEN_ROUNDS * rhythm.round
        if everything:
            is_old = stamps.time <= latest
        old = self.open[is_old]
        series, time, values = old.stamps.series, old.stamps.time, old.values
        return replace(
            self,
            open=self.open[~is_old],
            by_series=self.by_series.extended(series, time, values).latest(),
            by_horizon=self.by_horizon.extended(self._horizons(old.stamps), time, values).latest(),
            latest=latest,
        )

    def as_of(self, stamps: Stamps) -> Past:
        """No label dated after a row's cutoff is read. Before the open labels, none at all is."""
        return Past(self.of_series(stamps), self._recent(self.by_horizon, self._horizons, stamps))

    def of_series(self, stamps: Stamps) -> Recent:
        return self._recent(self.by_series, attrgetter("series"), stamps)

    def _recent(
        self, settled: DecayedSums, key_of: Callable[[Stamps], np.ndarray], stamps: Stamps
    ) -> Recent:
        asked, labels = (
            key_of(stamps),
            self.open[positions_of(self.open.stamps.series, stamps.series)],
        )
        keys = key_of(labels.stamps)
        needed = pd.Index(keys).isin(asked)
        time, values = labels.stamps.time[needed], labels.values[needed]
        running = settled.of_keys(asked).extended(keys[needed], time, values)
        return Recent(*running.as_of(asked, stamps.cutoff))

    def _of_times(self, stamps: Stamps) -> np.ndarray:
        """Which open labels have one of these rows' times."""
        return pd.Index(self.open.stamps.time).isin(np.unique(stamps.time))

    def _horizons(self, stamps: Stamps) -> np.ndarray:
        return combine([stamps.series, self.rhythm.horizon_class(stamps)])
