"""A committee of small networks, each of which gives a mean and a deviation.

Half of them learn the target on its own scale, and half on its warp. Beside each feature x, a
network sees ramps clip(4 (x − q), −1, 1) at eight of its quantiles q, which let it bend sharply.

Sources: Gorishniy, Rubachev and Babenko (2022) for piecewise linear embeddings; Lakshminarayanan,
Pritzel and Blundell (2017) for the committee's mean and deviation.
"""

from typing import NamedTuple

import numpy as np

from ..pooled import pooled_quantiles
from . import perceptron
from .interface import Answer, BaseLearner, Training
from .views import View
from .warps import Scales

RAMPED_FEATURES = 16  # the most relevant ones
RAMP_LEVELS = (np.arange(8) + 0.5) / 8
STEEPNESS = 4.0  # of a ramp, per standard deviation of its feature
BATCH_ROWS = 64
ROWS_AT_ONCE = 512  # few enough to stay in the processor's cache
REACH = 1.5  # deviations, at which the extremes lie


class Effort(NamedTuple):
    n_pairs: int  # of members, one for each scale
    updates: float  # per square root of the number of rows


QUICK, THOROUGH = Effort(1, 8), Effort(2, 21)


class Committee(BaseLearner, name="committee_4"):
    """It trains in 32 bits, and answers in 64 so that a row's answer is the same in any batch."""

    names = ("network", "network_warped")

    ramped: np.ndarray  # the feature of each ramp
    places: np.ndarray  # and its middle
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def __init__(self, training: Training, effort: Effort) -> None:
        generator, features = np.random.default_rng(training.seed), training.view.smooth
        n_rows, n_features = features.shape
        places = [_ramp_places(column) for column in features.T[:RAMPED_FEATURES]]
        self.ramped = np.repeat(np.arange(len(places)), [*map(len, places)])
        self.places = np.concatenate(places)

        targets = np.tile(training.targets.T, (effort.n_pairs, 1))
        n_updates = int(effort.updates * n_rows**0.5)
        batches = [_batches(training.weight, n_updates, generator) for _ in targets]
        # At first, a ramp is no steeper than its feature.
        gains = np.repeat([1, 1 / STEEPNESS], [n_features, len(self.places)])
        layers = perceptron.train(
            self._inputs(features), targets, np.stack(batches, axis=1), gains, generator
        )
        self.weights, self.biases = ([part.astype(float) for part in kind] for kind in layers)

    def answer(self, view: View, scales: Scales) -> Answer:
        layers = perceptron.Layers(self.weights, self.biases)
        chunks = np.array_split(view.smooth, len(view.smooth) // ROWS_AT_ONCE + 1)
        answers = np.concatenate([perceptron.predict(layers, self._inputs(c)) for c in chunks], -1)
        means, deviations = answers.reshape(2, -1, 2, len(view.smooth))  # (pairs, scales, rows)
        mean = means.mean(axis=0).T
        spread = np.sqrt((deviations**2).mean(axis=0) + means.var(axis=0)).T
        low, high = scales.back(np.array([mean - REACH * spread, mean + REACH * spread]))[..., 1]
        return Answer(
            predictions=[*scales.back(mean).T],
            extremes=[low, high],
            spreads=[*(spread * scales.slope(mean)).T],
        )

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        ramps = STEEPNESS * (features.take(self.ramped, axis=1) - self.places)
        return np.hstack([features, ramps.clip(-1, 1)])


def _ramp_places(column: np.ndarray) -> np.ndarray:
    """Quantiles of the distinct values, so that ties do not draw all ramps to one place."""
    values = np.unique(column)
    if len(values) <= 2:  # a step already
        return np.empty(0)
    if len(values) <= 2 * len(RAMP_LEVELS):  # too few to pool, so the ramps are evenly spaced
        low, high = pooled_quantiles(column, [0, 1])
        return low + RAMP_LEVELS * (high - low)
    return pooled_quantiles(values, RAMP_LEVELS)


def _batches(weight: np.ndarray, n_updates: int, generator: np.random.Generator) -> np.ndarray:
    """Shuffled passes over the rows. In each, a row comes up as often as its weight says."""
    n_rows, n_needed = len(weight), n_updates * BATCH_ROWS
    shares = (np.arange(n_rows) + generator.random((n_needed // n_rows + 1, 1))) / n_rows
    passes = np.searchsorted(weight.cumsum()[:-1] / weight.sum(), shares)
    return generator.permuted(passes, axis=1).ravel()[:n_needed].reshape(n_updates, BATCH_ROWS)
