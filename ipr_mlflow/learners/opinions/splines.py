"""An additive model: a cubic spline of each telling feature, and a slope for every feature."""

from functools import cached_property
from math import factorial
from typing import Any

import numpy as np

from ipr_mlflow.core.parts import Part
from ipr_mlflow.learners.opinions.linear import Ridge, robust_ridge

MAX_CURVES, DEGREE = 32, 3
MAX_ROWS = 12_000
SLOPE_SCALE = 0.25  # at which a slope is held back about as much as a curve


class Splines(Part, name="splines"):
    """The most telling inputs come first. New rows must lie within their range."""

    curved: np.ndarray  # the inputs that have a spline
    knots: list[np.ndarray]
    coefficients: list[np.ndarray]
    slopes: np.ndarray
    intercept: np.ndarray

    def __init__(self, inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> None:
        from scipy.interpolate import BSpline

        ordered = np.sort(inputs, axis=0)
        n_knots = 6 if len(target) < 2_500 else 9
        marks = ordered[np.linspace(0, len(target) - 1, n_knots).astype(int)].T
        self.curved = np.flatnonzero((ordered[1:] > ordered[:-1]).sum(axis=0) > 1)[:MAX_CURVES]
        self.knots = [np.pad(np.unique(marks[column]), DEGREE, "edge") for column in self.curved]
        some = slice(None, None, len(target) // MAX_ROWS + 1)
        bases = [
            BSpline(knots, np.eye(len(knots) - DEGREE - 1), DEGREE)(inputs[some, column])
            for column, knots in zip(self.curved, self.knots, strict=True)
        ]
        rows = np.hstack([*bases, SLOPE_SCALE * inputs[some]]), target[some], weight[some]
        fits = [plain := Ridge(*rows), robust_ridge(*rows, plain)]
        ends = np.cumsum([basis.shape[1] for basis in bases], dtype=int)
        *self.coefficients, slopes = np.split(
            np.column_stack([fit.coefficients for fit in fits]), ends
        )
        self.slopes, self.intercept = (
            SLOPE_SCALE * slopes,
            np.array([fit.intercept for fit in fits]),
        )

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """The plain fit and the robust one: (rows, 2)."""
        total = inputs @ self.slopes + self.intercept
        for curve, values in zip(self._curves, inputs.T[self.curved], strict=True):
            total += curve(values)
        return total

    @cached_property
    def _curves(self) -> list[Any]:
        return list(map(_piecewise, self.knots, self.coefficients))


def _piecewise(knots: np.ndarray, coefficients: np.ndarray) -> Any:
    """A spline as plain polynomials, which are quicker to evaluate."""
    from scipy.interpolate import BSpline, PPoly

    spline, breaks = BSpline(knots, coefficients, DEGREE), np.unique(knots)
    return PPoly([spline(breaks[:-1], k) / factorial(k) for k in range(DEGREE, -1, -1)], breaks)
