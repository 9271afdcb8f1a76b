"""Additive models, and boosted trees for what they miss.

ŷ = a + Σ bⱼ xⱼ + Σ fⱼ(xⱼ), with a cubic spline fⱼ for each of the most relevant features, is
fitted by ridge regression (Hastie and Tibshirani, 1990).
"""

import numpy as np

from ...core.parts import Part
from ..boosting import boost
from ..pooled import pooled_quantiles
from ..trees import Trees
from .interface import Answer, BaseLearner, Training
from .linear import Ridge
from .views import View
from .warps import Scales

MAX_CURVES, DEGREE = 24, 3
POINTS_PER_KNOT = 12  # at which a curve is kept; straight lines join them
MAX_ROWS = 12_000
SLOPE_SCALE = 0.25  # at which a slope is held back about as much as a curve
BOOSTING = {"eta": 0.15, "max_depth": 6, "colsample_bytree": 0.6, "max_bin": 64}
BOOSTING_ROUNDS, BOOSTED_FEATURES = 60, 48


class Splines(Part, name="splines_4"):
    """The most relevant inputs come first. Beyond its outer knots, only an input's slope acts."""

    curved: np.ndarray  # the inputs that have a spline
    points: list[np.ndarray]  # of each of those
    heights: list[np.ndarray]  # of its spline at the points
    slopes: np.ndarray
    intercept: float

    def __init__(self, inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> None:
        some = slice(None, None, len(target) // MAX_ROWS + 1)
        inputs, target, weight = inputs[some], target[some], weight[some]
        marks = pooled_quantiles(inputs, np.linspace(0, 1, 6 if len(target) < 2_500 else 9)).T
        n_steps = (np.diff(np.sort(inputs, axis=0), axis=0) > 0).sum(axis=0)
        self.curved = np.flatnonzero((n_steps > 1) & (marks[:, -1] > marks[:, 0]))[:MAX_CURVES]
        knots = [np.unique(marks[column]) for column in self.curved]
        bases = [*map(_basis, knots, inputs.T[self.curved])]
        ridge = Ridge(np.hstack([*bases, SLOPE_SCALE * inputs]), target, weight)
        ends = np.cumsum([basis.shape[1] for basis in bases], dtype=int)
        *coefficients, slopes = np.split(ridge.coefficients, ends)
        self.slopes, self.intercept = SLOPE_SCALE * slopes, ridge.intercept
        self.points = [*map(_points_between, knots)]
        curves = zip(knots, self.points, coefficients, strict=True)
        self.heights = [_basis(marks, points) @ sizes for marks, points, sizes in curves]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        total = inputs @ self.slopes + self.intercept
        for curve in zip(inputs.T[self.curved], self.points, self.heights, strict=True):
            total += np.interp(*curve)
        return total


class Additive(BaseLearner, name="additive_4"):
    """One model has all on their own scales. The other, and its trees, have all warped."""

    names = ("splines", "splines_warped", "boosted_splines")

    plain: Splines
    warped: Splines
    boosted: Trees
    head_start: float  # the share of the splines' prediction from which the trees set out

    def __init__(self, training: Training, forest_errors: np.ndarray) -> None:
        view, (own, target), weight = training.view, training.targets.T, training.weight
        self.plain = Splines(view.plain, own, weight)
        self.warped = Splines(view.even, target, weight)
        additive = self._warped(view, training.scales)
        # Where the forest errs far less than the splines, their curves would only mislead trees.
        squared_error = np.mean((target - additive) ** 2) + 1e-30
        self.head_start = min(float(np.mean(forest_errors**2) / squared_error), 1.0)
        settings, start = BOOSTING | {"seed": training.seed}, self.head_start * additive
        inputs = _beside(view, additive)
        self.boosted = boost(settings, BOOSTING_ROUNDS, inputs, target, weight, start)

    def answer(self, view: View, scales: Scales) -> Answer:
        additive = self._warped(view, scales)
        boosted = self.boosted.predict(_beside(view, additive), self.head_start * additive)
        plain, warped = scales.back(np.column_stack([self.plain.predict(view.plain), additive])).T
        return Answer([plain, warped, scales.back(boosted[:, None])[:, 1]])

    def _warped(self, view: View, scales: Scales) -> np.ndarray:
        return self.warped.predict(view.even).clip(*scales.limits[:, 1])


def _beside(view: View, additive: np.ndarray) -> np.ndarray:
    return np.hstack([view.even[:, :BOOSTED_FEATURES], additive[:, None]], dtype=np.float32)


def _basis(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The cubic B-splines on these knots, at these values."""
    from scipy.interpolate import BSpline  # slow to import, and serving does without

    padded = np.concatenate([knots[:1].repeat(DEGREE), knots, knots[-1:].repeat(DEGREE)])
    splines = BSpline.construct_fast(padded, np.eye(len(knots) + DEGREE - 1), DEGREE)
    return splines(values.clip(knots[0], knots[-1]))


def _points_between(knots: np.ndarray) -> np.ndarray:
    places = np.arange((len(knots) - 1) * POINTS_PER_KNOT + 1) / POINTS_PER_KNOT
    return np.interp(places, np.arange(len(knots)), knots)
