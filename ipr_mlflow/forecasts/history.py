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
from .sums import DecayedSums, Terms, last_entries, positions_of, starts_of_runs

# In steps for a series, and in rounds of forecasts for one of its horizons.
HALF_LIVES = np.array([0.5, 3, 12, 100])
SHORTEST, SHORT, MIDDLE, LONG = range(4)  # their places
OPEN_ROUNDS = 7  # a label can be corrected for this many rounds and the longest horizon


@dataclass(frozen=True, eq=False)
class Labels(Part, name="forecast_labels"):
    stamps: Stamps
    prediction: np.ndarray
    target: np.ndarray

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.stamps[rows], self.prediction[rows], self.target[rows])

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.stamps + other.stamps,
            np.append(self.prediction, other.prediction),
            np.append(self.target, other.target),
        )

    @property
    def residual(self) -> np.ndarray:
        return self.target - self.prediction

    @property
    def terms(self) -> Terms:
        """The values whose means `Recent` has, in its order."""
        prediction, target, none = self.prediction, self.target, np.zeros(len(self.target))
        smaller = np.where(np.abs(target) < np.abs(prediction), target, prediction)
        values = [np.abs(self.residual), self.residual, np.abs(prediction), target]
        errorless = [none, none, np.abs(smaller), smaller]
        return Terms(np.column_stack(values), np.column_stack(errorless), np.abs(smaller))


class Recent(NamedTuple):
    """Decayed means of the labels up to each row's cutoff: (rows, half-lives) each."""

    weight: np.ndarray  # how many times stand behind them, decayed too
    error: np.ndarray
    residual: np.ndarray
    size: np.ndarray  # of the predictions
    target: np.ndarray

    def take(self, rows: np.ndarray) -> "Recent":
        return Recent(*(means[rows] for means in self))

    def bias(self, prediction: np.ndarray) -> np.ndarray:
        """The recent mean residual, as far as the very latest residuals still agree with it.

        Where forecasts keep one sign, it is in proportion to the row's forecast.
        """
        mean_forecast = np.abs(self.target - self.residual)
        is_amount = (self.size > 0) & np.isclose(mean_forecast, self.size, rtol=0.01, atol=0)
        growth = np.abs(prediction)[:, None] / np.where(is_amount, self.size, np.inf)
        carried = self.residual * np.where(is_amount, growth.clip(max=2), 1.0)
        bound = 2 * carried[:, SHORTEST]
        return carried[:, SHORT].clip(np.minimum(bound, 0), np.maximum(bound, 0))


class Actuals(NamedTuple):
    """Decayed means over a series' actuals, each with the last forecast that was made of it."""

    recent: Recent
    corrected_error: np.ndarray  # had each forecast been moved by the `bias` at its cutoff
    nonzero: np.ndarray  # the share of actuals that are not 0
    log_amount: np.ndarray  # the logarithm of an actual's size, or 0 for an actual of 0

    def take(self, rows: np.ndarray) -> "Actuals":
        return Actuals(self.recent.take(rows), *(means[rows] for means in self[1:]))

    @classmethod
    def from_means(cls, means: np.ndarray) -> "Actuals":
        return cls(Recent(*means[: 1 + N_RECENT]), *means[1 + N_RECENT :])


class Past(NamedTuple):
    """All that is known of each row's series at its cutoff."""

    of_series: Recent
    of_horizon: Recent  # from the series' labels at the row's horizon
    of_actuals: Actuals

    def take(self, rows: np.ndarray) -> "Past":
        return Past(
            self.of_series.take(rows), self.of_horizon.take(rows), self.of_actuals.take(rows)
        )


N_RECENT = len(Recent._fields) - 1  # the weight is no value
N_ACTUALS = N_RECENT + len(Actuals._fields) - 1


@dataclass(frozen=True, eq=False)
class History(Part, name="history"):
    rhythm: Rhythm
    open: Labels  # not yet settled, in the order of series, time and cutoff
    by_series: DecayedSums
    by_horizon: DecayedSums
    by_actual: DecayedSums
    latest: float = -np.inf  # the time of the latest label when it last settled, wild ones aside

    @classmethod
    def from_labels(cls, rhythm: Rhythm, labels: Labels) -> Self:
        """With every label open."""
        return cls(
            rhythm,
            open=labels[np.arange(0)],
            by_series=DecayedSums.empty(HALF_LIVES * rhythm.step, N_RECENT),
            by_horizon=DecayedSums.empty(HALF_LIVES * rhythm.round, N_RECENT),
            by_actual=DecayedSums.empty(HALF_LIVES * rhythm.step, N_ACTUALS),
        ).with_labels(labels)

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

    def known_until(self, stamps: Stamps) -> np.ndarray:
        """The time up to which the labels of each row's series have been learned."""
        if not self.rhythm.own_clocks:
            return np.full(len(stamps), self.latest)
        own = self.last_times(stamps.but(cutoff=np.full(len(stamps), self.latest)))
        return np.where(np.isfinite(own), own, np.minimum(stamps.cutoff, self.latest))

    def held(self, stamps: Stamps) -> Labels:
        """The open labels with these ids. NaN where there is none."""
        labels = self.open[self._at_times(stamps)]
        place = pd.Index(labels.stamps.ids).get_indexer(stamps.ids)
        values = (np.append(column, np.nan)[place] for column in (labels.prediction, labels.target))
        return Labels(stamps, *values)

    def with_labels(self, labels: Labels) -> Self:
        """A label replaces an open one with its id. One that comes too late is left out."""
        labels = labels[~self.is_settled(labels.stamps)]
        replaced = self._at_times(labels.stamps)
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
        series, time, terms = old.stamps.series, old.stamps.time, old.terms
        return replace(
            self,
            open=self.open[~is_old],
            by_series=self.by_series.extended(series, time, terms).latest(),
            by_horizon=self.by_horizon.extended(self._horizons(old.stamps), time, terms).latest(),
            # An open label's correction is read as of its cutoff, which may be settled.
            by_actual=_with_actuals(self.by_actual, old).latest(rhythm.longest),
            latest=latest,
        )

    def as_of(self, stamps: Stamps) -> Past:
        """No label dated after a row's cutoff is read. Before the open labels, none at all is."""
        series, labels = stamps.series, self._open_in(stamps)
        cutoff = np.where(self.is_forgotten(stamps), -np.inf, stamps.cutoff)
        running = _with_actuals(self.by_actual.for_keys(series), labels)
        return Past(
            self.recent(stamps),
            _recent(self.by_horizon, self._horizons, labels, stamps),
            Actuals.from_means(running.as_of(series, cutoff)),
        )

    def recent(self, stamps: Stamps) -> Recent:
        """`as_of(stamps).of_series`, for less work."""
        return _recent(self.by_series, attrgetter("series"), self._open_in(stamps), stamps)

    def _open_in(self, stamps: Stamps) -> Labels:
        """The open labels of these rows' series."""
        return self.open[positions_of(self.open.stamps.series, stamps.series)]

    def _at_times(self, stamps: Stamps) -> np.ndarray:
        """Which open labels have one of these rows' times."""
        return pd.Index(self.open.stamps.time).isin(np.unique(stamps.time))

    def _horizons(self, stamps: Stamps) -> np.ndarray:
        return combine([stamps.series, self.rhythm.horizon_class(stamps)])


def _recent(
    settled: DecayedSums, key_of: Callable[[Stamps], np.ndarray], labels: Labels, stamps: Stamps
) -> Recent:
    asked, keys = key_of(stamps), key_of(labels.stamps)
    needed = pd.Index(keys).isin(asked)
    labels = labels[needed]
    running = settled.for_keys(asked).extended(keys[needed], labels.stamps.time, labels.terms)
    return Recent(*running.as_of(asked, stamps.cutoff))


def _with_actuals(sums: DecayedSums, labels: Labels) -> DecayedSums:
    """The sums behind `Actuals`, with labels that are in the order of series, time and cutoff."""
    labels = labels[np.roll(starts_of_runs(labels.stamps.series, labels.stamps.time), -1)]
    stamps, terms, nonzero = labels.stamps, labels.terms, labels.target != 0
    amounts = nonzero, np.log(np.where(nonzero, np.abs(labels.target), 1.0))  # never limited

    def corrected_by(bias: np.ndarray) -> DecayedSums:
        values = np.column_stack([terms.values, np.abs(labels.residual - bias), *amounts])
        errorless = np.column_stack([terms.errorless, np.abs(bias), *amounts])
        return sums.extended(stamps.series, stamps.time, Terms(values, errorless, terms.smaller))

    # The first pass tells the bias at each label's cutoff.
    at_cutoffs = corrected_by(np.zeros(len(stamps))).as_of(stamps.series, stamps.cutoff)
    return corrected_by(Actuals.from_means(at_cutoffs).recent.bias(labels.prediction))
