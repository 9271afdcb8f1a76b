"""From signals to each row's error: where it centres, how wide it is, and what shape it has.

Each part learns from the out-of-fold answers of the parts before it. Errors are measured in
units of the mean held-out error, so that nothing depends on the target's scale.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import erf

from ipr_mlflow.core.calibration import Estimate
from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.trees import Trees
from ipr_mlflow.reliability.auto.solvers import nonnegative, pinball, quantile
from ipr_mlflow.reliability.auto.trainer import Trainer, improved
from ipr_mlflow.reliability.auto.witness import Signals

LEVELS = np.array([0.05, 0.5, 0.95])
MIN_CORRELATION = 0.04
SNAP = 0.03  # of the scale


class Inputs(NamedTuple):
    gaps: np.ndarray  # from the prediction to each second opinion
    extremes: np.ndarray  # likewise, to the low and high targets of similar rows
    signs: np.ndarray  # of difficulty, each with a mean of 1: a constant, spreads, distances
    everything: np.ndarray  # for trees, with the features and the prediction


class Center(Part, name="center_1"):
    """The signed error: a blend of the second opinions' gaps, which trees may correct."""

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
            {"objective": "count:poisson"},
            inputs.everything,
            capped,
            np.log(scale.clip(self.floor)),
            loss=lambda fitted: np.exp(fitted) - capped * fitted,
        )
        return np.exp(logarithm).clip(self.floor)

    def predict(self, inputs: Inputs) -> np.ndarray:
        start = np.log((inputs.signs @ self.weights).clip(self.floor))
        return np.exp(improved(self.trees, inputs.everything, start)).clip(self.floor)


class Shape(Part, name="shape_1"):
    """The quantiles at `LEVELS` of (residual - centre) / scale: the same for all rows, unless
    a linear fit or trees do better.
    """

    weights: np.ndarray
    trees: Trees | None

    def fit(
        self,
        inputs: Inputs,
        center: np.ndarray,
        scale: np.ndarray,
        residual: np.ndarray,
        trainer: Trainer,
    ) -> np.ndarray:
        terms, ratio = self._terms(inputs, center, scale), (residual - center) / scale
        self.weights = np.zeros((terms.shape[1], len(LEVELS)))
        quantiles = np.empty((len(ratio), len(LEVELS)))
        for k, level in enumerate(LEVELS):
            self.weights[:1, k], plain = trainer.linear(quantile(level), terms[:, :1], ratio)
            weights, rich = trainer.linear(quantile(level), terms, ratio, scale / scale.mean())
            quantiles[:, k] = plain
            if trainer.gains(*(scale * pinball(level, ratio - fitted) for fitted in (plain, rich))):
                self.weights[:, k], quantiles[:, k] = weights, rich
        # A tail shows in few of a leaf's rows, so these leaves must be larger.
        leaves = {"min_child_weight": 4 * trainer.boosting["min_child_weight"]}
        self.trees, quantiles = trainer.boosted(
            {"objective": "reg:quantileerror", "quantile_alpha": LEVELS} | leaves,
            np.column_stack([inputs.everything, scale]),
            ratio,
            quantiles,
            loss=lambda fitted: scale * pinball(LEVELS, ratio[:, None] - fitted).sum(axis=1),
        )
        return quantiles

    def predict(self, inputs: Inputs, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
        start = self._terms(inputs, center, scale) @ self.weights
        return improved(self.trees, np.column_stack([inputs.everything, scale]), start)

    def _terms(self, inputs: Inputs, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
        marks = np.column_stack([inputs.gaps, inputs.extremes, np.zeros(len(center))])
        terms = np.column_stack([scale, np.ones(len(scale)), marks - center[:, None]])
        return terms / scale[:, None]


class Head(Part, name="head_1"):
    sign_means: np.ndarray
    sign_caps: np.ndarray
    weights: np.ndarray
    unit: float
    origin: float
    least: float
    most: float
    center: Center
    scale: Scale
    shape: Shape

    def fit(self, rows: Rows, signals: Signals, trainer: Trainer) -> Estimate:
        """Also sets `useful`: whether it foretells the size or the quantiles of the errors."""
        signs = np.hstack([signals.spreads, signals.distances])
        self.sign_means, self.sign_caps = signs.mean(axis=0) + 1e-300, signs.max(axis=0)
        self.unit, self.origin = float(rows.error.mean()), float(np.median(rows.target))
        self.least, self.most = _common_least(rows.target), -_common_least(-rows.target)
        self.center, self.scale, self.shape = Center(), Scale(signals), Shape()
        inputs, residual = self._inputs(rows, signals), (rows.target - rows.prediction) / self.unit

        center = self.center.fit(inputs, residual, trainer)
        scale = self.scale.fit(inputs, np.abs(residual - center), trainer)
        quantiles = self.shape.fit(inputs, center, scale, residual, trainer)
        solve = nonnegative(np.array([1.0, 0, 0, 0]), prior_rows=30)
        self.weights, error = trainer.linear(solve, _error_terms(center, scale), np.abs(residual))
        ours, constant = center[:, None] + scale[:, None] * quantiles, np.quantile(residual, LEVELS)
        losses = (pinball(LEVELS, residual[:, None] - q).sum(axis=1) for q in (constant, ours))
        tracks_size = trainer.correlation(error, np.abs(residual)) > MIN_CORRELATION
        self.useful = tracks_size or trainer.gains(*losses)
        return self._estimate(rows, error, center, scale, quantiles)

    def estimate(self, rows: Rows, signals: Signals) -> Estimate:
        inputs = self._inputs(rows, signals)
        center, scale = self.center.predict(inputs), self.scale.predict(inputs)
        error = _error_terms(center, scale) @ self.weights
        return self._estimate(rows, error, center, scale, self.shape.predict(inputs, center, scale))

    def _inputs(self, rows: Rows, signals: Signals) -> Inputs:
        # Past this a prediction is absurd, and the trees' 32-bit arithmetic would overflow.
        gaps, extremes, level = (
            ((values - rows.prediction[:, None]) / self.unit).clip(-1e12, 1e12)
            for values in (signals.opinions, signals.extremes, self.origin)
        )
        signs = np.hstack([signals.spreads, signals.distances]).clip(max=self.sign_caps)
        signs /= self.sign_means
        everything = np.hstack([rows.features, level, gaps, signs], dtype=np.float32)
        return Inputs(gaps, extremes, np.column_stack([np.ones(len(rows)), signs]), everything)

    def _estimate(
        self,
        rows: Rows,
        error: np.ndarray,
        center: np.ndarray,
        scale: np.ndarray,
        quantiles: np.ndarray,
    ) -> Estimate:
        spread = self.unit * scale
        marks = (rows.prediction + self.unit * center)[:, None] + spread[:, None] * quantiles
        low, middle, high = np.sort(marks, axis=1).T
        # An end that stops just short of a common extreme, such as 0, would miss all those rows.
        low = np.where(low < self.least + SNAP * spread, self.least, low)
        high = np.where(high > self.most - SNAP * spread, self.most, high)
        middle = middle.clip(low, high)
        # The outer knots keep a tail that is too short in one row from giving a huge score.
        lowest = low - (middle - low + spread / 2) / 2
        highest = high + (high - middle + spread / 2) / 2
        return Estimate.of(self.unit * error, np.column_stack([lowest, low, middle, high, highest]))


def _common_least(target: np.ndarray) -> float:
    """The smallest target, if it is common enough to be a quantile."""
    return float(target.min()) if np.mean(target == target.min()) > LEVELS[0] else -np.inf


def _error_terms(center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The mean absolute error if it were normal, then its parts, for when it is not."""
    offset = np.abs(center)
    z = offset / scale / np.sqrt(np.pi)
    normal = scale * np.exp(-z * z) + offset * erf(z)
    return np.column_stack([normal, offset, scale, np.ones(len(scale))])
