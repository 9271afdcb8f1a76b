"""The doubt that has to be assumed, because no training row can be held out to measure it.

That is so for rows beyond the training range (see `trend`), and for those with a gap in a column
that had none. All other rows stay as they are.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from ..columns.inputs import Reader
from ..conformal.estimate import Estimate
from ..core.parts import Part
from ..core.rows import Rows
from ..learners import Learner
from ..reliability.auto import Auto
from ..reliability.base import Evidence, Method
from .additive import is_logged, to_additive, unit_at
from .axes import Axis, Code
from .trend import Trend
from .widening import Widening


class Model(Protocol):
    """What doubts need of a fitted model."""

    @property
    def reader(self) -> Reader: ...
    @property
    def outcome(self) -> Learner: ...
    @property
    def reliability(self) -> Method: ...


class Doubt(NamedTuple):
    """Of some rows, in the target's units. The last two are standard deviations."""

    followed: np.ndarray  # how far the prediction has moved since the edge of the range
    shift: np.ndarray
    trend: np.ndarray
    gaps: np.ndarray


@dataclass
class Doubts(Part, name="assumed_doubts"):
    trend: Trend
    assumed: np.ndarray  # which of its features get this doubt; that of a clock is measured
    widening: Widening

    @classmethod
    def fit(
        cls, model: Model, evidence: Evidence, measured: list[Axis], widening: Widening
    ) -> Self:
        encoder, outcome, rows = model.reader.encoder, model.outcome, evidence.labelled
        logged = to_additive(outcome, outcome.predict(rows)) if is_logged(outcome) else 0.0
        codes = [axis.columns[0].name for axis in measured if isinstance(axis, Code)]
        clocks = [c.name for axis in measured if not isinstance(axis, Code) for c in axis.columns]
        trend = Trend(encoder, rows, to_additive(outcome, rows.target), logged, codes)
        sources = encoder.sources
        assumed = np.array([sources[place].name not in clocks for place in trend.places], bool)
        return cls(trend, assumed, widening)

    def widened(
        self, model: Model, table: pd.DataFrame, rows: Rows, novel: np.ndarray, estimate: Estimate
    ) -> Estimate:
        """`rows`, with predictions, and `novel` were read from the table."""
        doubt, method = self._about(model, table, rows, novel), model.reliability
        # Base learners stop at the edge, and would pull a prediction that goes on back to it.
        if isinstance(method, Auto) and len(far := np.flatnonzero(doubt.followed)):
            at_edge = rows[far].but(prediction=(rows.prediction - doubt.followed)[far])
            again = method.estimate(at_edge, model.outcome).shifted(doubt.followed[far])
            estimate = Estimate(estimate.error.copy(), estimate.knots.copy())
            estimate.error[far], estimate.knots[far] = again.error, again.knots
        return self.widening.apply(estimate, doubt.trend**2 + doubt.gaps**2, doubt.shift)

    def shared(self, model: Model, table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """All rows share their doubt about the trend."""
        rows, novel = model.reader.read(table)
        doubt = self._about(model, table, rows.but(prediction=model.outcome.predict(rows)), novel)
        return [(np.zeros(len(table), int), doubt.trend)]

    def _about(self, model: Model, table: pd.DataFrame, rows: Rows, novel: np.ndarray) -> Doubt:
        outcome, excess = model.outcome, self.trend.excess(rows.features)
        at_edge = at_assumed_edge = self._predict_at_edge(model, table, rows, excess)
        if excess[:, ~self.assumed].any():
            excess = excess * self.assumed
            at_assumed_edge = self._predict_at_edge(model, table, rows, excess)

        # The target may follow the trend or stop, so the interval spans what the prediction left.
        moved = to_additive(outcome, rows.prediction) - to_additive(outcome, at_assumed_edge)
        half_left = (excess @ self.trend.slopes - moved) / 2
        unit = unit_at(outcome, rows.prediction)
        return Doubt(
            followed=rows.prediction - at_edge,
            shift=unit * half_left,
            trend=unit * np.sqrt(half_left**2 + self.trend.variance(excess)),
            gaps=unit * np.sqrt(novel[:, self.trend.places] @ self.trend.spreads**2),
        )

    def _predict_at_edge(
        self, model: Model, table: pd.DataFrame, rows: Rows, excess: np.ndarray
    ) -> np.ndarray:
        """The predictions, if each value with an `excess` were at the edge of its range."""
        outcome, trend, prediction = model.outcome, self.trend, rows.prediction.copy()
        if is_logged(outcome):  # it cannot be asked, so its own trend is taken off
            return prediction - excess @ trend.logged_slopes
        if not len(far := np.flatnonzero(excess.any(axis=1))):
            return prediction
        rows, is_out = rows[far], excess[far] != 0
        values = rows.features[:, trend.places]
        rows.features[:, trend.places] = np.where(
            is_out, values.clip(trend.low, trend.high), values
        )
        if not outcome.name:  # a user's estimator reads the table, not the features
            rows = model.reader.read(self._written(model, table.iloc[far], rows, is_out))[0]
        prediction[far] = outcome.predict(rows)
        return prediction

    def _written(
        self, model: Model, table: pd.DataFrame, rows: Rows, is_out: np.ndarray
    ) -> pd.DataFrame:
        """The table with the features of these rows, where a number was out of range."""
        encoder, table = model.reader.encoder, table.copy()
        for k in np.flatnonzero(is_out.any(axis=0)):
            place = self.trend.places[k]
            column = encoder.sources[place]
            if column.kind == "number":
                edge = encoder.center[place] + encoder.scale[place] * rows.features[:, place]
                edge = edge.round() if "int" in column.dtype.lower() else edge
                table[column.name] = np.where(
                    is_out[:, k], edge, column.numbers(table[column.name])
                )
        return table
