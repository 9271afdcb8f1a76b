"""A committee of small networks, each of which gives a mean and a deviation.

Beside each feature x, a network sees ramps clip(3 (x − q), −1, 1) at six of its quantiles q, which
let it bend sharply in few layers.

Sources: Gorishniy, Rubachev and Babenko (2022) for piecewise linear embeddings; Lakshminarayanan,
Pritzel and Blundell (2017) for the committee's mean and deviation.
"""

from typing import NamedTuple

import numpy as np

from . import perceptron
from .interface import Answer, BaseLearner, Training
from .views import View

RAMPED_FEATURES = 16  # the most relevant ones
RAMP_LEVELS = (np.arange(6) + 0.5) / 6
STEEPNESS = 3.0  # of a ramp, per standard deviation of its feature
ROWS_AT_ONCE = 512  # few enough to stay in the processor's cache


class Effort(NamedTuple):
    n_members: int
    updates: float  # per square root of the number of rows
    batch_rows: int


class Committee(BaseLearner, name="committee"):
    """It trains in 32 bits, and answers in 64 so that a row's answer is the same in any batch."""

    names = ("network",)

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

        shape = int(effort.updates * n_rows**0.5), effort.n_members, effort.batch_rows
        batches = generator.choice(n_rows, shape, p=training.weight / training.weight.sum())
        # At first, a ramp is no steeper than its feature.
        gains = np.repeat([1, 1 / STEEPNESS], [n_features, len(self.places)])
        self.weights, self.biases = perceptron.train(
            self._inputs(features), training.target, batches, gains, generator
        )

    def answer(self, view: View) -> Answer:
        layers = perceptron.Layers(self.weights, self.biases)
        chunks = np.array_split(view.smooth, len(view.smooth) // ROWS_AT_ONCE + 1)
        answers = [perceptron.predict(layers, self._inputs(chunk)) for chunk in chunks]
        means, deviations = np.concatenate(answers, axis=-1)
        spread = np.sqrt((deviations**2).mean(axis=0) + means.var(axis=0))
        return Answer(predictions=[means.mean(axis=0)], spreads=[spread])

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        ramps = STEEPNESS * (features.take(self.ramped, axis=1) - self.places)
        return np.hstack([features, ramps.clip(-1, 1)])


def _ramp_places(column: np.ndarray) -> np.ndarray:
    """Quantiles of the distinct values, so that ties do not draw all ramps to one place."""
    values = np.unique(column)
    is_binary = len(values) <= 2
    return np.empty(0) if is_binary else np.quantile(values, RAMP_LEVELS)
