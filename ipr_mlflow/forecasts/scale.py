"""The unit in which a row's error is measured, so that all series can share one model.

A series without a history is taken to err as the others do at its prediction's size x:

    g(x) = a + b √x + c x       (constant, Poisson and proportional noise; Taylor, 1961)

Each decayed mean error of the series is carried over to the row's size by √(g(x) / g(its size)),
and drawn toward a steadier figure as if by one label. The scale is a blend of g and those means.
The weights of both sums are not negative, and are fitted to the absolute errors.

A series whose mean error over W labels is r times the usual may have broken. With the deviance
D = 2 W (r - 1 - log r) and its mean φ in training, the quasi-likelihood ratio is exp(D / 2φ)
(Wedderburn, 1974). With the probability that this gives, the mean takes the blend's place.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from ..core.parts import Part
from ..core.rows import Rows
from ..reliability.auto.solvers import nonnegative
from .history import HALF_LIVES, Past, Recent

PRIOR_ROWS, ROUNDS = 30, 5
WILD = 10  # times the scale; a larger error counts as this large
BREAK_ODDS = 1e-3
LEAST_DISPERSION = 0.5  # that of decayed means of independent exponential errors
FLOOR = 1e-3  # of the median error that is not 0


@dataclass(frozen=True, eq=False)
class Scale(Part, name="series_scale"):
    floor: float
    curve: np.ndarray  # a, b and c
    blend: np.ndarray
    dispersion: np.ndarray  # φ for each half-life

    @classmethod
    def of(cls, rows: Rows, past: Past) -> Self:
        errors = rows.error[rows.error > 0]
        floor = FLOOR * float(np.median(errors)) if len(errors) else 1e-12
        terms = _powers(rows.prediction)
        typical = np.maximum(terms.mean(axis=0), 1e-300)
        start = (rows.error.mean() + floor) / typical * (terms.any(axis=0) / terms.shape[1])
        curve = _fit_weights(terms, rows, start, floor, prior_rows=0)
        scale = cls(floor, curve, blend=np.empty(0), dispersion=np.empty(0))

        terms = scale.terms(rows.prediction, past)
        even = np.full(terms.shape[1], 1 / terms.shape[1])
        scale = scale.but(blend=_fit_weights(terms, rows, even, floor, PRIOR_ROWS))
        _, deviance = scale._departures(terms, past)
        return scale.but(dispersion=deviance.mean(axis=0).clip(min=LEAST_DISPERSION))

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
        ratio, deviance = self._departures(terms, past)
        is_break = expit(deviance / self.dispersion / 2 + np.log(BREAK_ODDS))
        excess = (is_break * (ratio - 1)).max(axis=1).clip(min=0)
        return (terms @ self.blend + self.floor) * (1 + excess)

    def _departures(self, terms: np.ndarray, past: Past) -> tuple[np.ndarray, np.ndarray]:
        """For each half-life: the series' mean over the blend, and its deviance from the usual."""
        by_size, means = terms[:, :1], terms[:, 1 : 1 + len(HALF_LIVES)]
        long_run = np.broadcast_to(means[:, -1:], means.shape)
        # Like the means, both are over all horizons.
        blend, usual = (
            (np.hstack([by_size, each, each]) @ self.blend + self.floor)[:, None]
            for each in (means, long_run)
        )
        r = means / usual
        return means / blend, 2 * past.of_series.weight * (r - 1 - np.log(r))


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
