"""How the answers of a committee's members combine into one."""

from typing import NamedTuple

import numpy as np


class Prediction(NamedTuple):
    """One answer per row, in the target's units."""

    mean: np.ndarray
    noise_variance: np.ndarray
    model_variance: np.ndarray

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self.noise_variance + self.model_variance)


def combine(means: np.ndarray, noise: np.ndarray, delta: np.ndarray | None) -> Prediction:
    """Average the members (M, N). Their spread adds to their own model variances, `delta`.

    Bootstrap members have no such variance, and share one row of `noise`.
    """
    model = means.var(0, ddof=1) if delta is None else means.var(0) + delta.mean(0)
    return Prediction(means.mean(0), noise.mean(0), model)
