"""What a model knows that it does not know, and how that widens any method's estimates.

Held-out rows say nothing of three kinds of row: those beyond the training range (see `trend`),
with a new label (see `new_labels`), or with a gap in a column that had none. Each adds a doubt
d, and a row whose own standard deviation is s gets √(s² + Σd²). All other rows stay as they are.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..columns.inputs import Reader
from ..columns.schema import Column
from ..conformal.calibrated import Calibrated
from ..conformal.estimate import Estimate
from ..core.parts import Part
from ..core.rows import Rows
from ..learners import Learner
from ..reliability.auto import Auto
from ..reliability.base import Evidence, Method
from .additive import is_logged, linear, unit_at
from .familiarity import text_cells
from .new_labels import label_shifts, label_stds
from .trend import Trend

TAIL = 0.05  # a distribution's width is taken between this quantile and its opposite


class Model(Protocol):
    """What doubts need of a fitted model."""

    @property
    def reader(self) -> Reader: ...
    @property
    def outcome(self) -> Learner: ...
    @property
    def reliability(self) -> Method: ...


@dataclass(frozen=True)
class Doubt:
    """Of some rows, in the target's units. The last three are standard deviations."""

    followed: np.ndarray  # how far the prediction has moved since the edge of the range
    shift: np.ndarray
    trend: np.ndarray
    labels: np.ndarray  # (rows, text columns)
    gaps: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.trend**2 + (self.labels**2).sum(axis=1) + self.gaps**2


@dataclass
class Doubts(Part, name="doubts"):
    trend: Trend
    edges: list[tuple[Column, float, float]]  # the range of its columns of numbers, as written
    label_places: np.ndarray  # for each text column, the feature that tells of a new label
    label_stds: np.ndarray
    label_shifts: np.ndarray
    tail_scores: np.ndarray  # of the held-out rows

    @classmethod
    def of(
        cls, model: Model, evidence: Evidence, table: pd.DataFrame, calibrated: Calibrated
    ) -> Self:
        """`table` has all training rows, and `calibrated` is of the held-out ones."""
        encoder, outcome, rows = model.reader.encoder, model.outcome, evidence.labelled
        logged = linear(outcome, outcome.predict(rows)) if is_logged(outcome) else 0.0
        trend = Trend(encoder, rows, linear(outcome, rows.target), logged)
        sources = encoder.sources
        columns = [sources[place] for place in trend.places if sources[place].kind == "number"]
        numbers = [pd.Series(column.numbers(table[column.name])) for column in columns]
        edges = [(c, float(n.min()), float(n.max())) for c, n in zip(columns, numbers, strict=True)]

        labels = text_cells(encoder, table.iloc[evidence.positions])
        names = [column.name for column in sources]
        places = np.array([names.index(name) for name in labels], int)
        stds = label_stds(labels, trend, evidence, calibrated)
        tail_scores = calibrated.pools.overall.at_shares(np.array([TAIL, 1 - TAIL]))
        shifts = label_shifts(model.reader, outcome, model.reliability, table, tail_scores)
        return cls(trend, edges, places, stds, shifts, tail_scores)

    def widened(
        self, model: Model, table: pd.DataFrame, rows: Rows, novel: np.ndarray, estimate: Estimate
    ) -> Estimate:
        """`rows`, with predictions, and `novel` were read from the table."""
        doubt, method = self._about(model, table, rows, novel), model.reliability
        # Base learners stop at the edge, and would pull a prediction that goes on back to it.
        if isinstance(method, Auto) and doubt.followed.any():
            at_edge = rows.but(prediction=rows.prediction - doubt.followed)
            estimate = method.estimate(at_edge, model.outcome).shifted(doubt.followed)
        return self._widened(estimate, doubt)

    def shared(self, model: Model, table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """All rows share their doubt about the trend, and those of a new label that about it."""
        rows, novel = model.reader.read(table)
        doubt = self._about(model, table, rows.but(prediction=model.outcome.predict(rows)), novel)
        labels = text_cells(model.reader.encoder, table).values()
        return [(np.zeros(len(table), int), doubt.trend), *zip(labels, doubt.labels.T, strict=True)]

    def _about(self, model: Model, table: pd.DataFrame, rows: Rows, novel: np.ndarray) -> Doubt:
        reader, outcome = model.reader, model.outcome
        excess, unit = self.trend.excess(rows.features), unit_at(outcome, rows.prediction)
        at_edge = rows.prediction.copy()
        if len(far := np.flatnonzero(excess.any(axis=1))):
            at_edge[far] = self._predict_at_edge(reader, outcome, table.iloc[far], excess[far])

        # The target may follow the trend or stop, so the interval spans what the prediction left.
        moved = linear(outcome, rows.prediction) - linear(outcome, at_edge)
        half_left = (excess @ self.trend.slopes - moved) / 2
        gaps = np.sqrt(novel[:, self.trend.places] @ self.trend.spreads**2)
        return Doubt(
            followed=rows.prediction - at_edge,
            shift=unit * (half_left + novel[:, self.label_places] @ self.label_shifts),
            trend=unit * np.sqrt(half_left**2 + self.trend.variance(excess)),
            labels=unit[:, None] * novel[:, self.label_places] * self.label_stds,
            gaps=unit * gaps,
        )

    def _widened(self, estimate: Estimate, doubt: Doubt) -> Estimate:
        """Each knot moves out in proportion to its distance, in scores, from the middle."""
        low, high = self.tail_scores
        doubted = np.flatnonzero(variance := doubt.variance)
        if not len(doubted) or low == high:
            return estimate
        n_stds, variance = 2 * ndtri(1 - TAIL), variance[doubted]
        deviates = n_stds * (np.arange(estimate.knots.shape[1]) - (low + high) / 2) / (high - low)
        own = np.ptp(estimate[doubted].targets_at(self.tail_scores), axis=1) / n_stds
        added, shift = np.sqrt(own**2 + variance) - own, doubt.shift[doubted]

        knots, error = estimate.knots.copy(), estimate.error.copy()
        knots[doubted] += shift[:, None] + added[:, None] * deviates
        error[doubted] = np.sqrt(error[doubted] ** 2 + 2 / np.pi * (shift**2 + variance))
        return replace(estimate, knots=knots, error=error)

    def _predict_at_edge(
        self, reader: Reader, outcome: Learner, table: pd.DataFrame, excess: np.ndarray
    ) -> np.ndarray:
        if is_logged(outcome):  # it cannot be asked, so its own trend is taken off
            return outcome.predict(reader.read(table)[0]) - excess @ self.trend.logged_slopes
        if reader.original:  # a user's estimator reads the table, not the features
            table = table.copy()
            for column, least, most in self.edges:
                table[column.name] = column.numbers(table[column.name]).clip(least, most)
        rows, places = reader.read(table)[0], self.trend.places
        rows.features[:, places] = rows.features[:, places].clip(self.trend.low, self.trend.high)
        return outcome.predict(rows)
