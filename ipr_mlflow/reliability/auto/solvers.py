"""Linear fits that stay near a prior until the rows say otherwise."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import nnls

# From inputs, target and weights to coefficients.
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

QUANTILE_PRIOR_ROWS, QUANTILE_ROUNDS = 2, 12


def nonnegative(prior: np.ndarray, prior_rows: float) -> Solver:
    """Least squares without negative coefficients, drawn to `prior` as if by so many rows."""

    def solve(inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        weighted = inputs.T * (weight / weight.mean())
        gram = weighted @ inputs
        penalty = prior_rows * np.diag(gram) / len(target) + 1e-9 * np.trace(gram) + 1e-30
        root = np.linalg.cholesky(gram + np.diag(penalty))
        return nnls(root.T, np.linalg.solve(root, weighted @ target + penalty * prior))[0]

    return solve


def quantile(level: float) -> Solver:
    """Quantile regression by reweighted least squares.

    The first input must be the constant 1. The others' coefficients are drawn to 0.
    """

    def solve(inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        coefficients = np.zeros(inputs.shape[1])
        coefficients[0] = np.quantile(target, level)
        penalty = QUANTILE_PRIOR_ROWS * (inputs[:, 1:] ** 2).mean(axis=0)
        penalty = np.diag(np.append(0, penalty) + 1e-9)
        lean = (2 * level - 1) * (weight @ inputs)
        for smoothing in np.geomspace(1, 0.02, QUANTILE_ROUNDS):
            weighted = inputs.T * (weight / (np.abs(target - inputs @ coefficients) + smoothing))
            coefficients = np.linalg.solve(weighted @ inputs + penalty, weighted @ target + lean)
        return coefficients

    return solve


def pinball(level: Any, miss: np.ndarray) -> np.ndarray:
    """The loss that the quantile at `level` minimises."""
    return np.maximum(level * miss, (level - 1) * miss)
