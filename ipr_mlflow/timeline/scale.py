"""The unit in which a row's error is measured, so that all series can share one model.

A series without a history is taken to err as the others do at its prediction's size x:

    g(x) = a + b √x + c x       (constant, Poisson and proportional noise; Taylor, 1961)

Each decayed mean error of the series is carried over to the row's size by √(g(x) / g(its size)),
and drawn toward a steadier figure as if by one label. The scale is a blend of g and those means.
The weights of both sums are not negative, and are fitted to the absolute errors. The scale is never
less than the lower confidence bound of any of the series' means.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.reliability.auto.solvers import nonnegative
from ipr_mlflow.timeline.history import Past, Recent

PRIOR_ROWS, ROUNDS = 30, 5
WILD = 10  # times the scale; a larger error counts as this large
SURE = 2  # standard errors
FLOOR = 1e-3  # of the median error that is not 0


@dataclass(frozen=True, eq=False)
class Scale(Part, name="series_scale"):
    floor: float
    curve: np.ndarray  # a, b and c
    blend: np.ndarray

    @classmethod
    def of(cls, rows: Rows, past: Past) -> Self:
        errors = rows.error[rows.error > 0]
        floor = FLOOR * float(np.median(errors)) if len(errors) else 1e-12
        terms = _powers(rows.prediction)
        typical = np.maximum(terms.mean(axis=0), 1e-300)
        start = (rows.error.mean() + floor) / typical * (terms.any(axis=0) / terms.shape[1])
        scale = cls(floor, _fit_weights(terms, rows, start, floor, prior_rows=0), np.empty(0))
        terms = scale.terms(rows.prediction, past)
        even = np.full(terms.shape[1], 1 / terms.shape[1])
        return scale.but(blend=_fit_weights(terms, rows, even, floor, PRIOR_ROWS))

    def at_size(self, prediction: np.ndarray) -> np.ndarray:
        """g."""
        return _powers(prediction) @ self.curve + self.floor

    def terms(self, prediction: np.ndarray, past: Past) -> np.ndarray:
        """g, then the series' mean errors, then those at the row's horizon."""
        by_size = self.at_size(prediction)[:, None]

        def drawn_to(steadier: np.ndarray, recent: Recent) -> np.ndarray:
            error = recent.error * np.sqrt(by_size / self.at_size(recent.size))
            return (recent.weight * error + steadier) / (recent.weight + 1)

        long_run = drawn_to(by_size, past.of_series)[:, -1:]
        # Twice, since series of one size may differ a hundredfold, and g must soon fade.
        long_run = drawn_to(long_run, past.of_series)[:, -1:]
        means = (drawn_to(long_run, recent) for recent in (past.of_series, past.of_horizon))
        return np.hstack([by_size, *means])

    def blended(self, terms: np.ndarray, past: Past) -> np.ndarray:
        """Training may show no use in histories, and yet a series may break one day."""
        weight = past.of_series.weight
        doubt = np.exp(-SURE / np.sqrt(weight.clip(1e-6)))
        surely = (terms[:, 1 : 1 + weight.shape[1]] * doubt).max(axis=1)
        return np.maximum(terms @ self.blend, surely) + self.floor


def _powers(prediction: np.ndarray) -> np.ndarray:
    return np.abs(prediction)[..., None] ** np.array([0, 0.5, 1])


def _fit_weights(
    terms: np.ndarray, rows: Rows, start: np.ndarray, floor: float, prior_rows: float
) -> np.ndarray:
    """By reweighted least squares, in which each row's miss counts relative to its scale."""
    solve, weights = nonnegative(np.ones(len(start)), prior_rows), start
    for _ in range(ROUNDS):
        scale = terms @ weights + floor
        ratio = (rows.error / scale).clip(max=WILD)
        weights = start * solve(terms * start / scale[:, None], ratio, rows.weight_or_ones)
    return weights
