"""Name a runaway forecast or a mistyped actual, so that it does not teach or calibrate stage 2.

A label's *miss* is its error over the sum of two usual errors: its series' at the cutoff, and that
of all series at its forecast's size, as far as its actual or its series' past bear that size out.
It is wild if that is far beyond the largest miss of a typical time, so a log whose errors are
heavy-tailed keeps its tails.
"""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..core.formats import exact, written_time
from ..core.parts import Part
from ..core.rows import Rows
from .history import LONG, Labels, Recent
from .scale import Scale

MARGIN = 10  # times the largest miss of a typical time
LEAST_TYPICAL = 1.5  # which a time with a few dozen normal errors has
MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class WildValues(Part, name="wild_values"):
    scale: Scale  # only its curve
    limit: float

    @classmethod
    def fit(cls, rows: Rows, recent: Recent) -> Self:
        scale = Scale.fit_curve(rows)
        misses = pd.Series(_misses(scale, rows.prediction, rows.target, recent))
        return cls(scale, MARGIN * max(misses.groupby(rows.blocks).max().median(), LEAST_TYPICAL))

    def among(self, prediction: np.ndarray, target: np.ndarray, recent: Recent) -> np.ndarray:
        return _misses(self.scale, prediction, target, recent) > self.limit


def warn_of(labels: Labels, names: np.ndarray) -> None:
    """These are wild, and `names` are those of their series."""
    if not len(names):
        return
    # The forecasts of one mistyped actual are named once, and so are a runaway's horizons.
    first = np.flatnonzero(~pd.Index(names).duplicated())[:MOST_NAMED]
    named = "; ".join(
        f"series {names[row]} at {written_time(labels.stamps.time[row], labels.stamps.clock)} has "
        f"a forecast of {exact(labels.prediction[row], 4)} and an actual of "
        f"{exact(labels.target[row], 4)}"
        for row in first
    )
    warnings.warn(
        f"{len(names):,} row(s) are far beyond their series' usual errors: {named}. Such a row has "
        "only a limited pull on its series' history. If it is a mistake, correct it.",
        stacklevel=5,
    )


def _misses(scale: Scale, prediction: np.ndarray, target: np.ndarray, recent: Recent) -> np.ndarray:
    believed = np.maximum(np.abs(target), recent.size[:, LONG])
    size = np.minimum(np.abs(prediction), np.where(believed > 0, believed, np.inf))
    return np.abs(target - prediction) / (recent.error.max(axis=1) + scale.at_size(size))
