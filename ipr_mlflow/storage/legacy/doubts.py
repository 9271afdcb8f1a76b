"""What widens rows unlike training's in formats 2 and 3.

Format 2's `auto` widens rows beyond the range by itself, and its totals must share that doubt.
Format 3 assumes a doubt about a linear trend without end, about new labels, and about gaps.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...columns.fingerprints import hash_labels
from ...conformal.estimate import Estimate
from ...core.parts import Part
from ...core.rows import Rows
from ...learners import LoggedPredictions
from .auto_format_2 import SecondLearners

BEND, TAIL = 0.25, 0.05


class SecondDoubts(Part, name="doubts_2"):
    """Stands in for `Doubts`, and leaves each row's estimate as it is."""

    def widened(
        self, model: Any, table: pd.DataFrame, rows: Rows, novel: np.ndarray, estimate: Estimate
    ) -> Estimate:
        return estimate

    def shared(self, model: Any, table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        rows, doubt = model.reader.read(table)[0], np.empty(0)
        if len(rows):
            signals = model.reliability.base_learners.predict(rows)
            trend, swing = signals.beyond.T
            lead = model.outcome.predict(rows) - signals.predictions[:, 0]
            followed = lead.clip(trend.clip(max=0), trend.clip(min=0))
            doubt = np.abs(trend - followed) / 2 + swing  # as the head adds them to its quantiles
        return [(np.zeros(len(rows), int), doubt)]


class ThirdTrend(Part, name="trend"):
    places: np.ndarray
    low: np.ndarray
    high: np.ndarray
    slopes: np.ndarray
    logged_slopes: np.ndarray
    slope_errors: np.ndarray
    means: np.ndarray
    spreads: np.ndarray

    def excess(self, features: np.ndarray) -> np.ndarray:
        values = features[:, self.places]
        return values - values.clip(self.low, self.high)

    def variance(self, excess: np.ndarray) -> np.ndarray:
        edge = np.where(excess > 0, self.high, self.low) - self.means
        of_slopes = (excess**2 + 2 * edge * excess) @ self.slope_errors**2
        return BEND**2 * excess**2 @ self.spreads**2 + of_slopes


class Doubt(NamedTuple):
    """Of some rows, in the target's units. The last three are standard deviations."""

    followed: np.ndarray  # how far the prediction has moved since the edge of the range
    shift: np.ndarray
    trend: np.ndarray
    labels: np.ndarray  # (rows, text columns)
    gaps: np.ndarray


class ThirdDoubts(Part, name="doubts"):
    trend: ThirdTrend
    edges: list[tuple[Any, float, float]]
    label_places: np.ndarray
    label_stds: np.ndarray
    label_shifts: np.ndarray
    tail_scores: np.ndarray

    def widened(
        self, model: Any, table: pd.DataFrame, rows: Rows, novel: np.ndarray, estimate: Estimate
    ) -> Estimate:
        doubt, method = self._about(model, table, rows, novel), model.reliability
        if getattr(method, "part_name", "").startswith("auto") and doubt.followed.any():
            at_edge = rows.but(prediction=rows.prediction - doubt.followed)
            estimate = method.estimate(at_edge, model.outcome).shifted(doubt.followed)

        low, high = self.tail_scores
        variance = doubt.trend**2 + (doubt.labels**2).sum(axis=1) + doubt.gaps**2
        if not len(doubted := np.flatnonzero(variance)) or low == high:
            return estimate
        n_stds, variance = 2 * ndtri(1 - TAIL), variance[doubted]
        deviates = n_stds * (np.arange(estimate.knots.shape[1]) - (low + high) / 2) / (high - low)
        own = np.ptp(estimate[doubted].targets_at(self.tail_scores), axis=1) / n_stds
        added, shift = np.sqrt(own**2 + variance) - own, doubt.shift[doubted]

        knots, error = estimate.knots.copy(), estimate.error.copy()
        knots[doubted] += shift[:, None] + added[:, None] * deviates
        error[doubted] = np.sqrt(error[doubted] ** 2 + 2 / np.pi * (shift**2 + variance))
        return replace(estimate, knots=knots, error=error)

    def shared(self, model: Any, table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        rows, novel = model.reader.read(table)
        doubt = self._about(model, table, rows.but(prediction=model.outcome.predict(rows)), novel)
        texts = [column for column in model.reader.encoder.columns if column.kind == "category"]
        labels = [hash_labels(column.labels(table[column.name])) for column in texts]
        return [(np.zeros(len(table), int), doubt.trend), *zip(labels, doubt.labels.T, strict=True)]

    def _about(self, model: Any, table: pd.DataFrame, rows: Rows, novel: np.ndarray) -> Doubt:
        excess, at_edge = self.trend.excess(rows.features), rows.prediction.copy()
        if len(far := np.flatnonzero(excess.any(axis=1))):
            at_edge[far] = self._predict_at_edge(model, table.iloc[far], excess[far])
        unit, moved = np.ones(len(rows)), rows.prediction - at_edge
        if model.outcome.log_target:
            unit = rows.prediction
            moved = np.log(unit.clip(min=1e-300)) - np.log(at_edge.clip(min=1e-300))

        half_left = (excess @ self.trend.slopes - moved) / 2
        return Doubt(
            followed=rows.prediction - at_edge,
            shift=unit * (half_left + novel[:, self.label_places] @ self.label_shifts),
            trend=unit * np.sqrt(half_left**2 + self.trend.variance(excess)),
            labels=unit[:, None] * novel[:, self.label_places] * self.label_stds,
            gaps=unit * np.sqrt(novel[:, self.trend.places] @ self.trend.spreads**2),
        )

    def _predict_at_edge(self, model: Any, table: pd.DataFrame, excess: np.ndarray) -> np.ndarray:
        reader, outcome = model.reader, model.outcome
        if isinstance(outcome.estimator, LoggedPredictions):
            return outcome.predict(reader.read(table)[0]) - excess @ self.trend.logged_slopes
        if reader.original:
            table = table.copy()
            for column, least, most in self.edges:
                table[column.name] = column.numbers(table[column.name]).clip(least, most)
        rows, places = reader.read(table)[0], self.trend.places
        rows.features[:, places] = rows.features[:, places].clip(self.trend.low, self.trend.high)
        return outcome.predict(rows)


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    base_learners = getattr(state["reliability"], "base_learners", None)
    return {"doubts": SecondDoubts()} if isinstance(base_learners, SecondLearners) else {}
