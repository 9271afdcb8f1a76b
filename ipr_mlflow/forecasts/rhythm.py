"""How a log is spaced in time. It is read from the times alone, so no label can move it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..columns.timeline import Stamps
from ..core.parts import Part

MOST_HORIZONS = 48  # that get a history of their own; more share them with their neighbours
IN_STEP = 0.9  # of the series; if so many end at the latest time, all share one clock
DAY, WEEK = 86_400, 7 * 86_400


@dataclass(frozen=True, eq=False)
class Rhythm(Part, name="rhythm"):
    """All are in the unit of the times, which for dates is the second."""

    step: float  # from one of a series' times to the next
    round: float  # from one of its cutoffs to the next
    longest: float  # horizon
    edges: np.ndarray  # between the classes of horizons, in steps
    cycles: list[float]  # of the calendar, as far as a step is shorter
    own_clocks: bool = False  # whether the series end at times of their own

    @classmethod
    def from_stamps(cls, stamps: Stamps) -> Self:
        longest = float(stamps.horizon.max())
        step = _usual_gap(stamps.series, stamps.time) or longest
        horizons = np.unique(_whole_steps(stamps.horizon, step))
        classes = np.array_split(horizons, min(len(horizons), MOST_HORIZONS))
        last_times = pd.Series(stamps.time).groupby(stamps.series).max()
        return cls(
            step=step,
            round=_usual_gap(stamps.series, stamps.cutoff) or step,
            longest=longest,
            edges=np.array([members[0] for members in classes[1:]]),
            cycles=[cycle for cycle in (DAY, WEEK) if stamps.clock == "dates" and step < cycle / 2],
            own_clocks=bool((last_times == last_times.max()).mean() < IN_STEP),
        )

    def steps_ahead(self, stamps: Stamps) -> np.ndarray:
        return _whole_steps(stamps.horizon, self.step)

    def horizon_class(self, stamps: Stamps) -> np.ndarray:
        return np.searchsorted(self.edges, self.steps_ahead(stamps), "right").astype(np.uint64)

    def phases(self, stamps: Stamps) -> np.ndarray:
        """Where each time lies in the day and the week: (rows, cycles)."""
        return stamps.time[:, None] / self.cycles % 1

    def is_beyond(self, stamps: Stamps) -> np.ndarray:
        """Months and days vary in length, so it takes half a step more than the longest."""
        return stamps.horizon > self.longest + min(self.step, self.longest) / 2


def _whole_steps(horizon: np.ndarray, step: float) -> np.ndarray:
    return np.maximum(np.round(horizon / step), 1)


def _usual_gap(series: np.ndarray, times: np.ndarray) -> float:
    """The mean of the gaps near the median: 30.4 days for months, and 1 for business days."""
    order = np.lexsort([times, series])
    gaps = np.diff(times[order])[series[order][1:] == series[order][:-1]]
    if not len(gaps := gaps[gaps > 0]):
        gaps = np.diff(np.unique(times))
    if not len(gaps):
        return 0.0
    median = np.quantile(gaps, 0.5, method="lower")
    return float(gaps[np.abs(gaps - median) < median / 4].mean())
