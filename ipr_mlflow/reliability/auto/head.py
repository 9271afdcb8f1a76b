"""From signals to each row's error: where it centres, how wide it is, and what shape it has.

    quantile(p) = prediction + centre + scale × shape(p)

This is a location-scale model (Rigby and Stasinopoulos, 2005), fitted one part at a time. Each
part learns from the out-of-fold answers of the parts before it. Errors are measured in units of
the mean held-out error, so that nothing depends on the target's scale. Where errors grow with the
target, each row's unit grows with it, and small rows then count as much as large ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import erf

from ...conformal.estimate import Estimate
from ...core.parts import Part
from ...core.rows import Rows
from ...learners.base_learners import Signals
from ...learners.pooled import pooled_quantiles
from ...learners.trees import Trees
from .growth import Growth
from .shape import LEVELS, Clues, Shape, with_tails
from .solvers import nonnegative, pinball, quantiles
from .trainer import Trainer, improved

MIN_CORRELATION = 0.04
ABSURD = 1e12  # mean errors; past it, the trees' 32-bit arithmetic would overflow


class Inputs(NamedTuple):
    gaps: np.ndarray  # from the prediction to each base learner's
    extremes: np.ndarray  # likewise, to the low and high targets of similar rows
    signs: np.ndarray  # of difficulty, each with a mean of 1: a constant, spreads, distances
    everything: np.ndarray  # for trees, with the features and the prediction
    size: np.ndarray  # the row's own unit, in which the above are, as a multiple of the mean error


class Center(Part, name="center_1"):
    """The signed error: a blend of the gaps to the base learners, which trees may correct."""

    weights: np.ndarray
    trees: Trees | None

    def fit(self, inputs: Inputs, residual: np.ndarray, trainer: Trainer) -> np.ndarray:
        distrust = nonnegative(np.zeros(inputs.gaps.shape[1]), prior_rows=10)
        self.weights, center = trainer.linear(distrust, inputs.gaps, residual)
        self.trees, center = trainer.boosted(
            {"objective": "reg:squarederror"},
            inputs.everything,
            residual,
            center,
            loss=lambda fitted: (fitted - residual) ** 2,
        )
        return center

    def predict(self, inputs: Inputs) -> np.ndarray:
        return improved(self.trees, inputs.everything, inputs.gaps @ self.weights)


class Scale(Part, name="scale_1"):
    """The mean distance from the centre: a blend of the signs, times a factor from trees."""

    floor: float
    weights: np.ndarray
    trees: Trees | None

    def __init__(self, signals: Signals) -> None:
        # With few rows to go by, a constant, the spreads and the distances get a third each.
        counts = [1, signals.spreads.shape[1], signals.distances.shape[1]]
        self.prior = np.repeat(1 / (3 * np.array(counts)), counts)

    def fit(self, inputs: Inputs, noise: np.ndarray, trainer: Trainer) -> np.ndarray:
        self.floor = 0.02 * noise.mean() + 1e-9
        # A few huge errors would otherwise decide the fit.
        capped = np.minimum(noise, np.quantile(noise, 0.99)) + 1e-12
        capped *= (noise.mean() + 1e-12) / capped.mean()
        solve = nonnegative(self.prior * noise.mean(), prior_rows=30)
        _, rough = trainer.linear(solve, inputs.signs, capped)
        self.weights, scale = trainer.linear(solve, inputs.signs, capped, 1 / (rough + self.floor))
        self.trees, logarithm = trainer.boosted(
            {"objective": "count:poisson", "max_delta_step": 0.7},  # no default from XGBoost 3.5 on
            inputs.everything,
            capped,
            np.log(scale.clip(self.floor)),
            loss=lambda fitted: np.exp(fitted) - capped * fitted,
        )
        return np.exp(logarithm).clip(self.floor)

    def predict(self, inputs: Inputs) -> np.ndarray:
        start = np.log((inputs.signs @ self.weights).clip(self.floor))
        return np.exp(improved(self.trees, inputs.everything, start)).clip(self.floor)


class Head(Part, name="head_3"):
    unit: float  # the mean error
    origin: float  # the median target
    growth: Growth | None = None
    sign_means: np.ndarray
    sign_caps: np.ndarray
    center: Center
    scale: Scale
    shape: Shape
    weights: np.ndarray  # from the centre and the scale to the mean absolute error

    def fit(self, rows: Rows, signals: Signals, trainer: Trainer) -> Estimate:
        """Also sets `useful`: whether it predicts the size or the quantiles of the errors."""
        self.unit, self.origin = float(rows.error.mean()), float(pooled_quantiles(rows.target, 0.5))
        self.growth = Growth.fit(rows, signals.level, trainer)
        signs = self._signs(signals, self._size(signals))
        self.sign_means, self.sign_caps = signs.mean(axis=0) + 1e-300, pooled_quantiles(signs, 1)
        self.center, self.scale, self.shape = Center(), Scale(signals), Shape()
        inputs = self._inputs(rows, signals)
        residual = (rows.target - rows.prediction) / self.unit
        relative = residual / inputs.size

        center = self.center.fit(inputs, relative, trainer)
        scale = self.scale.fit(inputs, np.abs(relative - center), trainer)
        clues = self._clues(rows.prediction, inputs, center, scale)
        ratios = self.shape.fit(clues, (relative - center) / scale, scale, trainer)
        solve = nonnegative(np.array([1.0, 0, 0, 0]), prior_rows=30)
        self.weights, error = trainer.linear(solve, _error_terms(center, scale), np.abs(relative))
        error, offsets = inputs.size * error, _offsets(inputs, center, scale, ratios)

        _, constant = trainer.linear(quantiles(LEVELS), clues.terms[:, :1], residual)
        losses = (pinball(LEVELS, residual[:, None] - q).sum(axis=1) for q in (constant, offsets))
        tracks_size = trainer.correlation(error, np.abs(residual)) > MIN_CORRELATION
        self.useful = tracks_size or trainer.gains(*losses)
        return self._estimate(rows, error, offsets, clues.scale)

    def estimate(self, rows: Rows, signals: Signals) -> Estimate:
        inputs = self._inputs(rows, signals)
        center, scale = self.center.predict(inputs), self.scale.predict(inputs)
        error = inputs.size * (_error_terms(center, scale) @ self.weights)
        clues = self._clues(rows.prediction, inputs, center, scale)
        offsets = _offsets(inputs, center, scale, self.shape.predict(clues))
        return self._estimate(rows, error, offsets, clues.scale)

    def _size(self, signals: Signals) -> np.ndarray:
        return self.growth.size(signals.level) if self.growth else np.ones(len(signals))

    def _signs(self, signals: Signals, size: np.ndarray) -> np.ndarray:
        return np.hstack([signals.spreads / size[:, None], signals.distances])

    def _inputs(self, rows: Rows, signals: Signals) -> Inputs:
        size, prediction = self._size(signals), rows.prediction[:, None]
        gaps, extremes = (
            ((values - prediction) / self.unit / size[:, None]).clip(-ABSURD, ABSURD)
            for values in (signals.predictions, signals.extremes)
        )
        level = ((self.origin - prediction) / self.unit).clip(-ABSURD, ABSURD)
        signs = self._signs(signals, size).clip(max=self.sign_caps) / self.sign_means
        everything = np.hstack([rows.features, level, gaps, signs], dtype=np.float32)
        signs = np.column_stack([np.ones(len(rows)), signs])
        return Inputs(gaps, extremes, signs, everything, size)

    def _clues(
        self, prediction: np.ndarray, inputs: Inputs, center: np.ndarray, scale: np.ndarray
    ) -> Clues:
        level = (prediction - self.origin) / self.unit + inputs.size * center
        level = level.clip(-ABSURD, ABSURD)
        columns = [inputs.everything, level[:, None], scale[:, None]]
        everything = np.hstack(columns, dtype=np.float32)
        return Clues(shape_terms(inputs, center, scale), everything, level, inputs.size * scale)

    def _estimate(
        self, rows: Rows, error: np.ndarray, offsets: np.ndarray, scale: np.ndarray
    ) -> Estimate:
        marks = rows.prediction[:, None] + self.unit * np.sort(offsets, axis=1)
        return Estimate(self.unit * error, with_tails(marks, self.unit * scale))


def _offsets(
    inputs: Inputs, center: np.ndarray, scale: np.ndarray, ratios: np.ndarray
) -> np.ndarray:
    """From the prediction to each quantile, in units of the mean error."""
    return inputs.size[:, None] * (center[:, None] + scale[:, None] * ratios)


def shape_terms(inputs: Inputs, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """1, and in units of the scale: a constant, and the way from the centre to each signal."""
    marks = np.column_stack([inputs.gaps, inputs.extremes, np.zeros(len(center))])
    return np.column_stack([scale, np.ones(len(scale)), marks - center[:, None]]) / scale[:, None]


def _error_terms(center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The mean absolute error if it were normal, then its parts, for when it is not."""
    offset = np.abs(center)
    z = offset / scale / np.sqrt(np.pi)
    normal = scale * np.exp(-z * z) + offset * erf(z)
    return np.column_stack([normal, offset, scale, np.ones(len(scale))])
