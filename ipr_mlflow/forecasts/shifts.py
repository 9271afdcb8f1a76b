"""Follow a series whose level has shifted, while its forecasts have not.

The history has two mean errors for each series: e₀ of its forecasts, and e₁ had each been moved by
the bias known at its cutoff. For W labels with Laplace errors, the likelihood ratio of the second
account is (e₀ / e₁)^W. Since errors in time are dependent, its logarithm is divided by what moving
typically lost in training. With the probability that this gives, the row's errors lie around the
bias and are as large as e₁. A forecaster that notices shifts by itself is so left alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from ..core.parts import Part
from .history import LONG, MIDDLE, SHORT, Past

SHIFT_ODDS = 1e-3


@dataclass(frozen=True, eq=False)
class Shifts(Part, name="level_shifts"):
    """`by_size` is always the error that other series have at the rows' sizes."""

    dispersion: float
    stretch: float  # of the errors at all horizons to those of the last forecasts

    @classmethod
    def fit(cls, past: Past, by_size: np.ndarray) -> Self:
        evidence = _evidence(past, by_size)
        last, every = past.of_actuals.recent.error[:, LONG], past.of_series.error[:, LONG]
        stretch = _median(every[last > 0] / last[last > 0])
        return cls(max(_median(-evidence[evidence < 0]), 1.0), stretch)

    def probability(self, past: Past, by_size: np.ndarray) -> np.ndarray:
        return expit(_evidence(past, by_size) / self.dispersion + np.log(SHIFT_ODDS))

    def quantiles(
        self, prediction: np.ndarray, past: Past, by_size: np.ndarray, shape: np.ndarray
    ) -> np.ndarray:
        """Of the errors after a shift. `shape` has those of ordinary errors, over their scale."""
        corrected = past.of_actuals.corrected_error[:, [SHORT, MIDDLE]].mean(axis=1)
        scale = self.stretch * np.maximum(corrected, _least_error(past, by_size))
        centred = shape - np.median(shape, axis=1, keepdims=True)
        return past.of_actuals.recent.bias(prediction)[:, None] + scale[:, None] * centred


def _evidence(past: Past, by_size: np.ndarray) -> np.ndarray:
    """The logarithm of the likelihood ratio."""
    recent, least = past.of_actuals.recent, _least_error(past, by_size)
    plain = np.maximum(recent.error[:, MIDDLE], least)
    corrected = np.maximum(past.of_actuals.corrected_error[:, MIDDLE], least)
    return recent.weight[:, MIDDLE] * np.log(plain / corrected)


def _least_error(past: Past, by_size: np.ndarray) -> np.ndarray:
    """No correction does better than is usual, or a slow item's run of zeros would be a shift."""
    return np.minimum(by_size, past.of_actuals.recent.error[:, LONG]) + 1e-9 * by_size


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else 1.0
