"""The measured doubt about rows of a new code or a later date.

Rows that lie at the distance h along an axis, with the standard deviation s and the prediction p,
get the doubt

    d² = (a + b p² + c s²) (u + v h + w h²)

For a new code h is 1. `measuring` fits the coefficients, none negative, to held-out new rows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..conformal.estimate import Estimate
from ..core.parts import Part
from .axes import Axis, Code
from .causes import Causes, absence, cell_text
from .familiarity import FALSE_ALARMS
from .widening import Widening


@dataclass(frozen=True)
class Figures(Part, name="new_row_figures"):
    """What held-out rows showed of new codes, or of later dates.

    Attributes
    ----------
    kind : {"code", "later"}
    column : str
    n_values : int
        How many codes or days were held out.
    mae, known_mae : float
        The error of those rows when they were new, and under shuffled folds.
    level, coverage, unwidened_coverage : float
        How many of them lay in their intervals, with and without the doubt. The doubt was fitted
        to these very rows, so `coverage` is no independent test.
    ahead : str
        How far after its cutoff the latest row lay, such as "30 days". Empty for a code.
    """

    kind: str
    column: str
    n_values: int
    mae: float
    known_mae: float
    level: float
    coverage: float
    unwidened_coverage: float
    ahead: str


@dataclass
class MeasuredDoubt(Part, name="measured_doubt"):
    axis: Axis
    widening: Widening
    sizes: np.ndarray  # a, b and c
    growth: np.ndarray  # u, v and w
    shares: np.ndarray  # of a new row's variance, which it has in common with each grouping
    figures: Figures | None  # only if they were measured with the outcome model itself

    shift: float = 0.0  # brings a new label's distribution to where the average label's lies
    relative: bool = False  # whether that is a share of the prediction

    def widened(self, table: pd.DataFrame, prediction: np.ndarray, estimate: Estimate) -> Estimate:
        distance = self.axis.distance(table)
        if not distance.any():
            return estimate
        shift = self.shift * prediction if self.relative else self.shift
        return self.widening.apply(estimate, self.variance(distance, prediction, estimate), shift)

    def variance(
        self, distance: np.ndarray, prediction: np.ndarray, estimate: Estimate
    ) -> np.ndarray:
        """d², which is 0 for known rows."""
        size = size_terms(prediction, self.widening.std(estimate)) @ self.sizes
        return np.where(distance > 0, size * (growth_terms(distance) @ self.growth), 0.0)

    def shared(self, table: pd.DataFrame, widened: Estimate) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groupings, each with the standard deviation that new rows with one value in it share."""
        std = self.widening.std(widened) * (self.axis.distance(table) > 0)
        groupings = zip(self.axis.groupings(table), self.shares, strict=True)
        return [(grouping, np.sqrt(share) * std) for grouping, share in groupings]

    def is_unfamiliar(self, table: pd.DataFrame) -> np.ndarray:
        """A new code is, unless training had many. A date is once it lies a whole span ahead."""
        if not isinstance(self.axis, Code):
            return self.axis.distance(table) >= 1
        if self.axis.new_share > FALSE_ALARMS:
            return np.zeros(len(table), bool)
        return self.axis.is_new(table)

    def causes(self, table: pd.DataFrame) -> Causes:
        axis, flagged, causes = self.axis, self.is_unfamiliar(table), Causes.none(len(table))
        if isinstance(axis, Code):
            why = absence(axis.new_share > 0)
        else:
            why = f"is more than {axis.spelled(1)} after the end of training"
        causes.column[flagged] = str(axis.columns[0].name)
        causes.reason[flagged] = [
            f"{' with '.join(cell_text(column, values) for column in axis.named)} {why}"
            for values in table[flagged].astype(object).to_dict("records")
        ]
        return causes


def size_terms(prediction: np.ndarray, std: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(std)), prediction**2, std**2])


def growth_terms(distance: np.ndarray) -> np.ndarray:
    return distance[:, None] ** np.arange(3)
