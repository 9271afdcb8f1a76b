"""Between the user's arrays and the standardised tensors that the networks see."""

import numpy as np
import torch
from torch import Tensor

# Every unit has long saturated by then, and squares of such inputs stay finite.
MAX_STANDARD_SCORE = 1e6


def centre_and_scale(values: np.ndarray, row_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and standard deviation of each column; a constant one is not scaled."""
    centre = np.average(values, axis=0, weights=row_weights)
    spread = np.sqrt(np.average((values - centre) ** 2, axis=0, weights=row_weights))
    # Rounding alone must not pass for variation.
    varies = (np.ptp(values, axis=0) > 1e-15 * np.abs(centre)) & (spread > 0)
    return centre, np.where(varies, spread, 1.0)


def as_inputs(X: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Tensor:
    """Standardised rows as columns, each ending in a 1: (D + 1, N)."""
    inputs = np.ones((X.shape[1] + 1, len(X)))
    inputs[:-1] = ((X - centre) / scale).clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE).T
    return torch.from_numpy(inputs)


def as_tensor(array: np.ndarray) -> Tensor:
    # Torch warns about read-only memory, which is how joblib hands large arrays to workers.
    return torch.from_numpy(np.require(array, requirements="W"))
