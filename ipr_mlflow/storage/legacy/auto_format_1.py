"""How models of format 1 answer, where `auto` has changed since. Nothing is fitted here."""

from functools import cached_property
from typing import Any

import numpy as np

from ...conformal.estimate import Estimate
from ...core.parts import Part
from ...core.rows import Rows
from ...learners.base_learners import Signals
from .auto_format_3 import FirstForest
from .head import EarlyHead, shape_terms

KERNEL_FEATURES, NEIGHBOUR_FEATURES = 32, 8
N_NEIGHBOURS, N_NEAREST = 10, 3
SNAP = 0.03  # of the scale


class KernelRidge(Part, name="kernel_ridge_1"):
    """Ridge regression on Gaussian bumps around some of the rows, plain and robust."""

    landmarks: np.ndarray
    width: float
    plain: Any
    robust: Any

    def predict(self, inputs: np.ndarray) -> list[np.ndarray]:
        bumps = self._bumps(inputs)
        return [self.plain.predict(bumps), self.robust.predict(bumps)]

    def _bumps(self, inputs: np.ndarray) -> np.ndarray:
        exponent = inputs @ (self.landmarks.T * (2 / self.width))
        exponent -= (inputs**2).sum(axis=1, keepdims=True) / self.width
        exponent -= (self.landmarks**2).sum(axis=1) / self.width
        return np.exp(exponent, out=exponent)


class FirstLearners(Part, name="second_opinions_1"):
    """Without splines or a network, and with SciPy's approximate search for neighbours."""

    center: float
    scale: float
    low: np.ndarray
    high: np.ndarray
    order: np.ndarray
    stretch: np.ndarray
    places: np.ndarray
    targets: np.ndarray
    forest: FirstForest
    boosted: Any
    linear: Any
    kernel: KernelRidge
    linear_noise: Any
    oddness: Any

    def predict(self, rows: Rows) -> Signals:
        features = self._squashed(rows.features)
        ordered = features[:, self.order].astype(float)
        relevant = ordered * self.stretch
        votes, leaves = self.forest.ask(features)
        ranks = np.arange(min(N_NEIGHBOURS, len(self.places))) + 1
        distance, index = self._search.query(relevant[:, :NEIGHBOUR_FEATURES], ranks, eps=2)
        targets, errors = self.targets[index].astype(float), self.forest.errors[index]
        predictions = np.column_stack(
            [
                votes.mean(axis=1),
                self.boosted.predict(features),
                self.linear.predict(ordered),
                *self.kernel.predict(relevant[:, :KERNEL_FEATURES]),
                targets[:, :N_NEAREST].mean(axis=1),
                votes[:, votes.shape[1] // 2],
            ]
        )
        extremes = [votes[:, 1], votes[:, -2], targets.min(axis=1), targets.max(axis=1)]
        spreads = [
            votes.std(axis=1),
            self.forest.leaf_errors[leaves].mean(axis=1),
            errors.mean(axis=1),
            targets.std(axis=1),
            predictions.std(axis=1),
            self.linear_noise.predict(ordered).clip(0),
        ]
        distances = [distance[:, 0], distance.mean(axis=1), self.oddness.distance(rows.features)]
        return Signals(
            self.center + self.scale * predictions,
            self.center + self.scale * np.column_stack(extremes),
            self.scale * np.column_stack(spreads),
            np.column_stack(distances),
        )

    def _squashed(self, features: np.ndarray) -> np.ndarray:
        """Long tails are pulled in, and a wild value counts as the nearest that was seen."""
        return np.arcsinh(features.clip(self.low, self.high) / 2).astype(np.float32)

    @cached_property
    def _search(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.places, leafsize=32)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_search"}


class ThreeQuantiles(Part, name="shape_1"):
    weights: np.ndarray
    trees: Any


class FirstHead(EarlyHead, name="head_1"):
    least: float
    most: float
    shape: ThreeQuantiles

    def estimate(self, rows: Rows, signals: Signals) -> Estimate:
        inputs = self._inputs(rows, signals)
        error, center, scale = self._sizes(inputs)
        start = shape_terms(inputs, center, scale) @ self.shape.weights
        trees, clues = self.shape.trees, np.column_stack([inputs.everything, scale])
        quantiles = trees.predict(clues, start) if trees else start
        spread = self.unit * scale
        marks = (rows.prediction + self.unit * center)[:, None] + spread[:, None] * quantiles
        low, middle, high = np.sort(marks, axis=1).T
        low = np.where(low < self.least + SNAP * spread, self.least, low)
        high = np.where(high > self.most - SNAP * spread, self.most, high)
        middle = middle.clip(low, high)
        lowest = low - (middle - low + spread / 2) / 2
        highest = high + (high - middle + spread / 2) / 2
        knots = np.sort(np.column_stack([lowest, low, middle, high, highest]), axis=1)
        gap = 1e-9 * (knots[:, -1] - knots[:, 0]) + 1e-14 * np.abs(knots).max(axis=1) + 1e-100
        for k in range(1, knots.shape[1]):
            knots[:, k] = np.maximum(knots[:, k], knots[:, k - 1] + gap)
        return Estimate(np.maximum(self.unit * error, 0), knots)
