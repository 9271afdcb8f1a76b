"""Linear fits that stay near a prior until the rows say otherwise.

Each adds k Σⱼ mean(xⱼ²) (βⱼ − priorⱼ)² to its loss, which weighs as much as k rows would.

Sources: Lawson and Hanson (1974) for least squares without negative coefficients; Hunter and Lange
(2000) for quantile regression by reweighting.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import nnls

from ...core.rows import sample_index

# From inputs, target and weights to coefficients.
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

QUANTILE_PRIOR_ROWS, QUANTILE_ROUNDS, QUANTILE_ROWS = 4, 12, 8_000
SHARED_LEVELS = 2


def nonnegative(prior: np.ndarray, prior_rows: float) -> Solver:
    """Least squares without negative coefficients, drawn to `prior` as if by so many rows."""

    def solve(inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        weighted = inputs.T * (weight / weight.mean())
        gram = weighted @ inputs
        penalty = prior_rows * np.diag(gram) / len(target) + 1e-9 * np.trace(gram) + 1e-30
        root = np.linalg.cholesky(gram + np.diag(penalty))
        return nnls(root.T, np.linalg.solve(root, weighted @ target + penalty * prior))[0]

    return solve


def quantiles(levels: np.ndarray) -> Solver:
    """Quantile regression at each level, by reweighted least squares: (inputs, levels).

    The first input must be the constant 1. The others' coefficients are drawn to 0, and toward
    those of the neighbouring levels.
    """
    steps = np.arange(len(levels))
    sharing = np.exp(-(((steps[:, None] - steps) / SHARED_LEVELS) ** 2))

    def solve(inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        coefficients = np.zeros((inputs.shape[1], len(levels)))
        if len(coefficients) > 1:
            some = sample_index(len(target), QUANTILE_ROWS, 0)
            coefficients = _reweighted(levels, inputs[some], target[some], weight[some])
            coefficients = coefficients @ (sharing / sharing.sum(axis=0))
        rests = target - coefficients.T @ inputs.T
        coefficients[0] += [
            weighted_quantiles(r, weight, p) for r, p in zip(rests, levels, strict=True)
        ]
        return coefficients

    return solve


def _reweighted(
    levels: np.ndarray, inputs: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    n_rows, n_inputs = inputs.shape
    coefficients = np.zeros((len(levels), n_inputs))
    coefficients[:, 0] = weighted_quantiles(target, weight, levels)
    penalty = QUANTILE_PRIOR_ROWS * (inputs[:, 1:] ** 2).mean(axis=0)
    penalty = np.diag(np.append(0, penalty) + 1e-9)
    tilt = np.outer(2 * levels - 1, weight @ inputs)
    products = (inputs[:, :, None] * inputs[:, None, :]).reshape(n_rows, -1)
    for smoothing in np.geomspace(1, 0.02, QUANTILE_ROUNDS):
        pull = weight / (np.abs(target - coefficients @ inputs.T) + smoothing)
        grams = (pull @ products).reshape(-1, n_inputs, n_inputs) + penalty
        coefficients = np.linalg.solve(grams, ((pull * target) @ inputs + tilt)[..., None])[..., 0]
    return coefficients.T


def weighted_quantiles(values: np.ndarray, weight: np.ndarray, levels: Any) -> np.ndarray:
    """NumPy's interpolated quantiles, with each value at the share of the weight before it."""
    order = np.argsort(values)
    before = weight[order].cumsum() - weight[order]
    return np.interp(levels * before[-1], before, values[order])


def pinball(level: Any, miss: np.ndarray) -> np.ndarray:
    """The loss that the quantile at `level` minimises."""
    return np.maximum(level * miss, (level - 1) * miss)
