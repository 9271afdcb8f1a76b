"""Several small networks in NumPy, trained side by side. Each gives a mean μ and a deviation σ.

Each input has a learned gain g, and four SiLU layers follow. Every member minimises, on batches
of its own,

    mean of σ̄ [(y − μ)² / 2σ² + log σ]  +  0.8 Σ |g| / √rows

where σ̄ is σ held constant, so that noisy rows count for less without being given up. The slope
by σ is halved, so that the mean is learned first. The penalty switches off inputs that do not
help, and takes the place of early stopping.

Sources: Holzmüller, Grinsztajn and Steinwart (2024) for the gains; Seitzer and others (2022) for
the loss; Loshchilov and Hutter (2019) for AdamW.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .adam import Adam

UNITS = (32, 32, 32, 32)
LEARNING_RATE, WARM_UP, DECAY, PENALTY = 0.04, 0.15, 0.01, 0.8
LEAST_DEVIATION = 0.01  # of a standardised target
OUTLIER = 5  # deviations; a larger miss widens σ no more than this one


class Layers(NamedTuple):
    """Of all members at once."""

    weights: list[np.ndarray]  # (members, inputs, outputs) each
    biases: list[np.ndarray]  # (members, 1, outputs) each

    def with_gains(self, gains: np.ndarray) -> "Layers":
        return Layers([gains * self.weights[0], *self.weights[1:]], self.biases)


def predict(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    """μ and σ: (2, members, rows)."""
    output, _, _ = _forward(layers, inputs)
    return np.array([output[..., 0], _deviation(output[..., 1])[0]])


def train(
    inputs: np.ndarray,
    targets: np.ndarray,
    batches: np.ndarray,
    first_gains: np.ndarray,
    generator: np.random.Generator,
) -> Layers:
    """Adam with a rate that rises and then falls to 0.

    `targets` is (members, rows), and `batches` is (updates, members, rows of a batch).
    """
    inputs = inputs.astype(np.float32)
    n_members, n_rows = targets.shape
    wanted = targets.astype(np.float32)[np.arange(n_members)[:, None], batches]
    values, gains, layers = _initial(n_members, first_gains, generator)
    adam, penalty = Adam(values, slope_rate=0.1, square_rate=0.05), PENALTY * n_rows**-0.5
    for update, batch in enumerate(batches):
        slopes = gradient(layers.with_gains(gains), inputs.take(batch, axis=0), wanted[update])
        by_gain = np.einsum("mij,mij->mi", slopes.weights[0], layers.weights[0])
        by_gain += penalty * np.sign(gains[..., 0])
        slopes.weights[0] *= gains
        progress = (update + 0.5) / len(batches)
        rate = LEARNING_RATE * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        values *= 1 - rate * DECAY
        adam.step(np.concatenate([by_gain, *slopes.weights, *slopes.biases], axis=None), rate)
    return layers.with_gains(gains)


def gradient(layers: Layers, inputs: np.ndarray, target: np.ndarray) -> Layers:
    """Of the loss without its penalty, by backpropagation."""
    output, values, gates = _forward(layers, inputs)
    deviation, growth = _deviation(output[..., 1])
    score = (output[..., 0] - target) / deviation
    widening = growth * (1 - np.minimum(score * score, OUTLIER**2)) / 2
    slope = np.stack([score, widening], axis=-1) / deviation.sum(axis=1)[:, None, None]
    slopes = [slope]
    for weight, value, gate in zip(layers.weights[:0:-1], values[:0:-1], gates[::-1], strict=True):
        slope = slope @ weight.swapaxes(-1, -2)
        slope *= gate + value * (1 - gate)
        slopes.insert(0, slope)
    return Layers(
        [value.swapaxes(-1, -2) @ slope for value, slope in zip(values, slopes, strict=True)],
        [np.einsum("mij->mj", slope)[:, None] for slope in slopes],
    )


def _forward(
    layers: Layers, inputs: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """The output, what went into each layer, and the sigmoids that gated the hidden values."""
    values, gates = [inputs], []
    *hidden, (last_weight, last_bias) = zip(*layers, strict=True)
    for weight, bias in hidden:
        value = values[-1] @ weight
        value += bias
        gates.append(_sigmoid(value))
        value *= gates[-1]
        values.append(value)
    return values[-1] @ last_weight + last_bias, values, gates


def _sigmoid(values: np.ndarray) -> np.ndarray:
    """(1 + tanh(x / 2)) / 2, which is several times as fast as SciPy's."""
    gate = np.tanh(0.5 * values)
    gate += 1
    gate *= 0.5
    return gate


def _deviation(output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """σ = exp(2 arcsinh output) + its least, and its slope. A plain exponential can run away."""
    free = np.exp(2 * np.arcsinh(output))
    return free + LEAST_DEVIATION, 2 * free / np.hypot(output, 1)


def _initial(
    n_members: int, gains: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Layers]:
    """One vector for Adam, with views of it as the gains and the layers."""
    sizes = [len(gains), *UNITS, 2]
    # Each layer starts with values of about the size of 1, but the last with nearly 0.
    spreads = [1 / np.linalg.norm(gains), *np.power(UNITS[:-1], -0.5), 0.01]
    shapes = [(n_members, *shape) for shape in pairwise(sizes)]
    weights = [*map(generator.normal, np.zeros(len(shapes)), spreads, shapes)]
    biases = [np.zeros((n_members, 1, size)) for size in sizes[1:]]
    biases[0] = generator.normal(0, 0.5, biases[0].shape)

    parts = [np.tile(gains[:, None], (n_members, 1, 1)), *weights, *biases]
    values = np.concatenate(parts, axis=None, dtype=np.float32)
    pieces = np.split(values, np.cumsum([part.size for part in parts[:-1]]))
    gains, *views = (piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True))
    return values, gains, Layers(views[: len(weights)], views[len(weights) :])
