"""A committee of small networks in NumPy, each of which gives a mean μ and a deviation σ.

The inputs are each feature x and its waves cos(ω x + φ). Each input has a learned gain g, and two
SiLU layers follow. Every member minimises, on batches of its own,

    mean of σ̄ [(y − μ)² / 2σ² + log σ]  +  Σ |g| / √rows

where σ̄ is σ held constant, so that noisy rows count for less without being given up. The slope
by log σ is halved, so that the mean is learned first. The penalty switches off inputs that do not
help, and takes the place of early stopping.

Sources: Holzmüller, Grinsztajn and Steinwart (2024) for the gains and waves; Seitzer and others
(2022) for the loss; Loshchilov and Hutter (2019) for AdamW.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from ipr_mlflow.learners.base_learners.interface import Answer, BaseLearner, Training
from ipr_mlflow.learners.base_learners.views import View

FREQUENCIES = np.array([1.5, 4.0])  # of the waves, per standard deviation
UNITS, BATCH_ROWS = 48, 64
LEARNING_RATE, WARM_UP, DECAY = 0.03, 0.15, 0.05
LOG_DEVIATIONS = (-4, 2)  # the range of log σ
ROWS_AT_ONCE = 512  # few enough to stay in the processor's cache


class Effort(NamedTuple):
    n_members: int
    steps: float  # per square root of the number of rows


class Layers(NamedTuple):
    """Of all members at once: each array is (members, inputs or 1, outputs)."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    last: np.ndarray
    last_bias: np.ndarray


class Committee(BaseLearner, name="committee"):
    """It trains in 32 bits, and answers in 64 so that a row's answer is the same in any batch."""

    names = ("network",)

    phases: np.ndarray  # (features, waves)
    layers: list[np.ndarray]  # as in `Layers`, with the gains multiplied into the first

    def __init__(self, training: Training, effort: Effort) -> None:
        generator, features = np.random.default_rng(training.seed), training.view.smooth
        n_rows, n_features = features.shape
        self.phases = generator.uniform(0, 2 * np.pi, (n_features, len(FREQUENCIES)))
        shape = int(effort.steps * n_rows**0.5), effort.n_members, BATCH_ROWS
        batches = generator.choice(n_rows, shape, p=training.weight / training.weight.sum())
        inputs, target = self._inputs(features), training.target
        self.layers = [*_train(inputs, target, batches, n_features, generator)]

    def answer(self, view: View) -> Answer:
        layers, inputs = Layers(*self.layers), self._inputs(view.smooth)
        chunks = np.array_split(inputs, len(inputs) // ROWS_AT_ONCE + 1)
        output = np.hstack([_forward(layers, chunk)[0] for chunk in chunks])
        means, deviations = _mean_and_deviation(output)
        spread = np.sqrt((deviations**2).mean(axis=0) + means.var(axis=0))
        return Answer(predictions=[means.mean(axis=0)], spreads=[spread])

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        angles = features[:, :, None] * FREQUENCIES + self.phases
        return np.hstack([features, np.cos(angles).reshape(len(features), self.phases.size)])


def _forward(layers: Layers, inputs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The output, and each hidden layer's values with the sigmoids that gated them."""
    first, first_gate = _silu(inputs @ layers.first + layers.first_bias)
    second, second_gate = _silu(first @ layers.second + layers.second_bias)
    return second @ layers.last + layers.last_bias, [first, first_gate, second, second_gate]


def _silu(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gate = np.exp(np.negative(values).clip(-30, 30))
    gate += 1
    np.reciprocal(gate, out=gate)
    values *= gate
    return values, gate


def _mean_and_deviation(output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return output[..., 0], np.exp(output[..., 1].clip(*LOG_DEVIATIONS))


def _gradient(layers: Layers, inputs: np.ndarray, target: np.ndarray) -> Layers:
    """Of the loss without its penalty, by backpropagation."""
    output, (first, first_gate, second, second_gate) = _forward(layers, inputs)
    mean, deviation = _mean_and_deviation(output)
    score = (mean - target) / deviation
    # An outlier widens σ as a miss of five deviations would.
    widening = deviation * (1 - np.minimum(score * score, 25)) / 2
    at_output = np.stack([score, widening], axis=-1) / deviation.sum(axis=1)[:, None, None]
    at_second = (at_output @ _transposed(layers.last)) * (second_gate + second * (1 - second_gate))
    at_first = (at_second @ _transposed(layers.second)) * (first_gate + first * (1 - first_gate))
    slopes = []
    for before, after in [(inputs, at_first), (first, at_second), (second, at_output)]:
        slopes += [_transposed(before) @ after, after.sum(axis=1, keepdims=True)]
    return Layers(*slopes)


def _train(
    inputs: np.ndarray,
    target: np.ndarray,
    batches: np.ndarray,
    n_features: int,
    generator: np.random.Generator,
) -> Layers:
    """AdamW with a rate that rises and then falls to 0. `batches` is (steps, members, rows)."""
    inputs, target = inputs.astype(np.float32), target.astype(np.float32)
    n_steps, n_members, _ = batches.shape
    values, gains, layers = _initial(n_members, n_features, generator)
    penalty = len(target) ** -0.5
    momentum, square = np.zeros_like(values), np.zeros_like(values)
    for step, batch in enumerate(batches, 1):
        slopes = _gradient(
            layers._replace(first=gains * layers.first), inputs[batch], target[batch]
        )
        of_gains = (slopes.first * layers.first).sum(axis=2, keepdims=True)
        of_gains += penalty * np.sign(gains)
        slope = np.concatenate([of_gains, gains * slopes.first, *slopes[1:]], axis=None)
        # The small constants keep a dead unit's figures from becoming denormal, and slow.
        momentum += 0.1 * (slope + 1e-20 - momentum)
        square += 0.05 * (slope * slope + 1e-14 - square)
        progress = (step - 0.5) / n_steps
        rate = LEARNING_RATE * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        values *= 1 - rate * DECAY
        values -= rate * momentum / np.sqrt(square)
    return layers._replace(first=gains * layers.first)


def _initial(
    n_members: int, n_features: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Layers]:
    """One vector for Adam, with views of it as the gains and the layers."""
    n_inputs = n_features * (1 + len(FREQUENCIES))
    shapes = [(n_inputs, 1), (n_inputs, UNITS), (1, UNITS), (UNITS, UNITS), (1, UNITS)]
    shapes += [(UNITS, 2), (1, 2)]
    ends = np.cumsum([n_members * prod(shape) for shape in shapes])
    values = np.zeros(ends[-1], np.float32)
    parts = zip(np.split(values, ends[:-1]), shapes, strict=True)
    gains, *matrices = (part.reshape(n_members, *shape) for part, shape in parts)
    # Waves start faint, and the faster the fainter.
    gains[..., 0] = np.append(np.ones(n_features), np.tile(0.3 / FREQUENCIES, n_features))
    spreads = [n_features**-0.5, 0.5, UNITS**-0.5, 0, 0.01, 0]
    for matrix, spread in zip(matrices, spreads, strict=True):
        matrix[:] = generator.normal(0, spread, matrix.shape)
    return values, gains, Layers(*matrices)


def _transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)
