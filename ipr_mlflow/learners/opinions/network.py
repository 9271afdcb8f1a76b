"""A small neural network, in NumPy: the second opinion for smooth truths."""

from itertools import pairwise

import numpy as np

from ipr_mlflow.learners.plain import Perceptron

UNITS, BATCH_ROWS = 64, 128
ROWS_PER_STEP, MIN_STEPS, MAX_STEPS = 4, 100, 900
LEARNING_RATE, WARM_UP, DECAY = 0.01, 0.1, 0.05


def fit_network(
    inputs: np.ndarray, target: np.ndarray, weight: np.ndarray, seed: int
) -> Perceptron:
    """Two hidden layers, by Adam. A budget of steps stands in for early stopping."""
    generator = np.random.default_rng(seed)
    inputs, target = inputs.astype(np.float32), target.astype(np.float32)[:, None]
    sizes = [inputs.shape[1], UNITS, UNITS, 1]
    flat, weights, biases = _layers(sizes)
    slope, weight_slopes, bias_slopes = _layers(sizes)
    spreads = [1 / np.sqrt(inputs.var(axis=0).sum() + 1e-3), UNITS**-0.5, 0.1 / UNITS]
    for matrix, spread in zip(weights, spreads, strict=True):
        matrix[:] = generator.normal(0, spread, matrix.shape)
    biases[0][:] = generator.normal(0, 0.5, UNITS)

    n_steps = int(np.clip(len(target) // ROWS_PER_STEP, MIN_STEPS, MAX_STEPS))
    batches = generator.choice(len(target), (n_steps, BATCH_ROWS), p=weight / weight.sum())
    progress = (np.arange(n_steps) + 0.5) / n_steps
    rates = LEARNING_RATE * np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
    momentum, square = np.zeros_like(flat), np.zeros_like(flat)
    for batch, rate in zip(batches, rates.tolist(), strict=True):
        layers = [inputs[batch]]
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            layers.append(np.maximum(layers[-1] @ matrix + bias, 0))
        pull = layers[-1] @ weights[-1] + biases[-1] - target[batch]
        for k in reversed(range(len(layers))):
            np.matmul(layers[k].T, pull, out=weight_slopes[k])
            pull.sum(axis=0, out=bias_slopes[k])
            if k:
                pull = np.dot(pull, weights[k].T) * (layers[k] > 0)
        # The small constants keep a dead unit's figures from becoming denormal, and slow.
        momentum += 0.1 * (slope + 1e-20 - momentum)
        square += 0.02 * (slope * slope + 1e-12 - square)
        flat -= rate * (momentum / np.sqrt(square) + DECAY * flat)
    return Perceptron([w.copy() for w in weights], [b.copy() for b in biases], "relu", False)


def _layers(sizes: list[int]) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """One vector of zeros for Adam, with views of it as each layer's weights and biases."""
    ends = np.cumsum([(before + 1) * after for before, after in pairwise(sizes)])
    flat = np.zeros(ends[-1], np.float32)
    parts = zip(np.split(flat, ends[:-1]), sizes[1:], strict=True)
    layers = [part.reshape(-1, width) for part, width in parts]
    return flat, [layer[:-1] for layer in layers], [layer[-1] for layer in layers]
