"""The unit in which a row's error is measured, so that all series can share one model.

A series without a history is taken to err as the others do at its prediction's size x:

    g(x) = a + b √x + c x       (constant, Poisson and proportional noise)

Each decayed mean error of the series is carried over to the row's size by √(g(x) / g(its size)),
and drawn toward a steadier figure as if by one label. The scale is a blend of g and those means.
The weights of both sums are not negative, and are fitted to the absolute errors.

A series whose mean error over W labels is r times the usual may have broken. With the deviance
D = 2 W (r - 1 - log r) and its dispersion φ in training, the quasi-likelihood ratio is
exp(D / 2φ) (Wedderburn, 1974). With the probability that this gives, the mean takes the blend's
place.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from ..core.parts import Part
from ..core.rows import Rows
from ..reliability.auto.solvers import nonnegative
from .history import HALF_LIVES, LONG, Past, Recent

PRIOR_ROWS, ROUNDS = 30, 5
WILD = 10  # times the scale; a larger error counts as this large
BREAK_ODDS = 1e-3
LEAST_DISPERSION = 0.5  # that of decayed means of independent exponential errors
CHI_SQUARE_99 = 6.63  # the 0.99 quantile of a deviance whose dispersion is 1
FLOOR = 1e-3  # of the median error that is not 0


@dataclass(frozen=True, eq=False)
class Scale(Part, name="series_scale"):
    floor: float
    curve: np.ndarray  # a, b and c
    blend: np.ndarray
    dispersion: np.ndarray  # φ for each half-life

    @classmethod
    def fit_curve(cls, rows: Rows) -> Self:
        """One that knows only g."""
        errors = rows.error[rows.error > 0]
        floor = FLOOR * float(np.median(errors)) if len(errors) else 1e-12
        terms = _powers(rows.prediction)
        typical = np.maximum([tame_mean(term) for term in terms.T], 1e-300)
        start = (tame_mean(rows.error) + floor) / typical * (terms.any(axis=0) / terms.shape[1])
        curve = _fit_weights(terms, rows, start, floor, prior_rows=0)
        return cls(floor, curve, blend=np.empty(0), dispersion=np.empty(0))

    @classmethod
    def fit(cls, rows: Rows, past: Past, n_series: int) -> Self:
        scale = cls.fit_curve(rows)
        terms = scale.terms(rows.prediction, past)
        even = np.full(terms.shape[1], 1 / terms.shape[1])
        blend = _fit_weights(terms, rows, even, scale.floor, PRIOR_ROWS)
        # g was fitted to these very rows, so each series has a part in it that is mere hindsight.
        # That part of g's weight goes to the series' long-run mean, which goes on learning.
        hindsight = blend[0] / n_series
        blend[[0, 1 + LONG]] += [-hindsight, hindsight]
        scale = scale.but(blend=blend)
        _, deviance = scale._departures(terms, past)
        # Spikes that were common in training, as after promotions, are no breaks.
        by_tail = np.quantile(deviance, 0.99, axis=0) / CHI_SQUARE_99
        dispersion = np.maximum(deviance.mean(axis=0), by_tail)
        return scale.but(dispersion=dispersion.clip(min=LEAST_DISPERSION))

    def at_size(self, prediction: np.ndarray) -> np.ndarray:
        """g."""
        return _powers(prediction) @ self.curve + self.floor

    def long_run(self, prediction: np.ndarray, recent: Recent) -> np.ndarray:
        """The series' mean error with the longest half-life, as a column."""
        by_size = self.at_size(prediction)[:, None]
        once = self._drawn_to(by_size, by_size, recent)[:, -1:]
        # Twice, since series of one size may differ a hundredfold, and g must soon fade.
        return self._drawn_to(once, by_size, recent)[:, -1:]

    def terms(self, prediction: np.ndarray, past: Past) -> np.ndarray:
        """g, then the series' mean errors, then those at the row's horizon."""
        by_size = self.at_size(prediction)[:, None]
        long_run = self.long_run(prediction, past.of_series)
        of_series = self._drawn_to(long_run, by_size, past.of_series)
        return np.hstack([by_size, of_series, self._drawn_to(long_run, by_size, past.of_horizon)])

    def blended(self, terms: np.ndarray, past: Past) -> np.ndarray:
        """Training may show no use in histories, and yet a series may break one day."""
        ratio, deviance = self._departures(terms, past)
        is_break = expit(deviance / self.dispersion / 2 + np.log(BREAK_ODDS))
        excess = (is_break * (ratio - 1)).max(axis=1).clip(min=0)
        return (terms @ self.blend + self.floor) * (1 + excess)

    def _drawn_to(self, steadier: np.ndarray, by_size: np.ndarray, recent: Recent) -> np.ndarray:
        error = recent.error * np.sqrt(by_size / self.at_size(recent.size))
        return (recent.weight * error + steadier) / (recent.weight + 1)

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


def tame_mean(sizes: np.ndarray) -> float:
    """A mean that a few wild values cannot move."""
    positive = sizes[sizes > 0]
    return float(sizes.clip(max=np.quantile(positive, 0.9)).mean()) if len(positive) else 0.0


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
