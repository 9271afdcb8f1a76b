"""An additive model, and boosted trees for what it misses.

ŷ = a + Σ bⱼ xⱼ + Σ fⱼ(xⱼ), with a cubic spline fⱼ for each of the most relevant features, is
fitted by ridge regression (Hastie and Tibshirani, 1990).
"""

from functools import cached_property
from math import factorial
from typing import Any

import numpy as np
import xgboost

from ...core.parts import Part
from ..interrupts import raising_lost_interrupts
from ..trees import Trees
from .interface import Answer, BaseLearner, Training
from .linear import Ridge, robust_ridge
from .views import View

MAX_CURVES, DEGREE = 32, 3
MAX_ROWS = 12_000
SLOPE_SCALE = 0.25  # at which a slope is held back about as much as a curve
BOOSTING: dict[str, Any] = {
    "eta": 0.15,
    "max_depth": 6,
    "min_child_weight": 5,
    "colsample_bytree": 0.6,
    "max_bin": 128,
}
BOOSTING_ROUNDS = 60


class Splines(Part, name="splines"):
    """The most relevant inputs come first. New rows must lie within their range."""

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


class Additive(BaseLearner, name="additive"):
    names = ("boosted_splines", "splines", "robust_splines")

    splines: Splines
    limits: np.ndarray
    boosted: Trees
    head_start: float  # the share of the splines' prediction from which the trees set out

    @raising_lost_interrupts()
    def __init__(self, training: Training, forest_errors: np.ndarray) -> None:
        view, target, weight, seed = training
        self.splines, self.limits = Splines(view.ordered, target, weight), training.limits
        additive = self.splines.predict(view.ordered)[:, 0].clip(*self.limits)
        # Where the forest errs far less than the splines, their curves would only mislead trees.
        squared_error = np.mean((target - additive) ** 2) + 1e-30
        self.head_start = min(float(np.mean(forest_errors**2) / squared_error), 1.0)
        matrix = xgboost.QuantileDMatrix(
            beside(view.squashed, additive),
            target,
            weight=weight,
            base_margin=self.head_start * additive,
            max_bin=BOOSTING["max_bin"],
        )
        self.boosted = Trees.of(xgboost.train(BOOSTING | {"seed": seed}, matrix, BOOSTING_ROUNDS))

    def answer(self, view: View) -> Answer:
        plain, robust = self.splines.predict(view.ordered).T.clip(*self.limits)
        boosted = self.boosted.predict(beside(view.squashed, plain), self.head_start * plain)
        return Answer([boosted, plain, robust])


def beside(features: np.ndarray, column: np.ndarray) -> np.ndarray:
    return np.hstack([features, column[:, None]], dtype=np.float32)


def _piecewise(knots: np.ndarray, coefficients: np.ndarray) -> Any:
    """A spline as plain polynomials, which are quicker to evaluate."""
    from scipy.interpolate import BSpline, PPoly

    spline, breaks = BSpline(knots, coefficients, DEGREE), np.unique(knots)
    return PPoly([spline(breaks[:-1], k) / factorial(k) for k in range(DEGREE, -1, -1)], breaks)
