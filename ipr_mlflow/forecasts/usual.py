"""Tell forecasts that are unlike those of training by their place on the timeline, and say why."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..columns.timeline import Stamps, written_span
from ..core.formats import exact, written_time
from ..core.parts import Part
from .history import MIDDLE, History, Labels, Recent
from .scale import Scale

FEWEST_LABELS = 3  # that tell a series' level
LEAP_MARGIN = 2  # times the longest leaps of training


@dataclass(frozen=True, eq=False)
class Usual(Part, name="usual_forecasts"):
    scale: Scale
    oldest: float  # that a series' last label may be at a cutoff
    farthest: float  # that a forecast may leap from its series' level; see `_leaps`

    @classmethod
    def fit(cls, history: History, scale: Scale, labels: Labels) -> Self:
        """From training rows. A label may be a horizon or a missed round older than theirs."""
        stamps, prediction = labels.stamps, labels.prediction
        age, rhythm = stamps.cutoff - history.last_times(stamps), history.rhythm
        usual_age = np.quantile(np.append(age[np.isfinite(age)], 0.0), 0.99)
        leaps = _leaps(scale, history.recent(stamps), prediction)
        farthest = LEAP_MARGIN * max(np.quantile(leaps, 0.999), LEAP_MARGIN)
        return cls(scale, float(usual_age + max(rhythm.longest, rhythm.round)), float(farthest))

    def reasons(self, history: History, stamps: Stamps, prediction: np.ndarray) -> np.ndarray:
        """Why each row is unfamiliar, or "". Of several reasons, the later ones here prevail."""
        reasons, clock = np.full(len(stamps), "", object), stamps.clock
        recent, last_time = history.recent(stamps), history.last_times(stamps)
        for row in np.flatnonzero(_leaps(self.scale, recent, prediction) > self.farthest):
            reasons[row] = (
                f"its forecast of {exact(prediction[row], 4)} is far from its series' recent "
                f"actuals, which were about {exact(recent.target[row, MIDDLE], 3)}"
            )

        is_stale = np.isfinite(last_time) & (stamps.cutoff - last_time > self.oldest)
        for last in np.unique(last_time[is_stale]):
            reasons[is_stale & (last_time == last)] = (
                f"the history is stale: its series' last label is of {written_time(last, clock)}"
            )

        longest = written_span(history.rhythm.longest, clock)
        for horizon in np.unique(stamps.horizon[history.rhythm.is_beyond(stamps)]):
            reasons[stamps.horizon == horizon] = (
                f"its horizon of {written_span(horizon, clock)} is beyond the longest in "
                f"training, {longest}"
            )

        known = history.known_until(stamps)
        for until in np.unique(known[stamps.cutoff < known]):
            reasons[(stamps.cutoff < known) & (known == until)] = (
                "its cutoff precedes labels that the model has learned, up to "
                f"{written_time(until, clock)}"
            )
        return reasons


def _leaps(scale: Scale, recent: Recent, prediction: np.ndarray) -> np.ndarray:
    """From the series' recent actuals to the forecast, in errors of its usual size."""
    weight, error, _, size, level = (means[:, MIDDLE] for means in recent)
    leaps = np.abs(prediction - level) / (error + scale.at_size(size))
    return np.where(weight >= FEWEST_LABELS, leaps, 0.0)
