"""Ridge regressions that choose their own penalty: the smooth second opinions."""

import numpy as np

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import sample_index

PENALTIES = np.logspace(-9, 1, 21)  # as shares of the inputs' total variance
LANDMARKS = 256
ROBUST_ROWS, ROBUST_ROUNDS = 4_000, 3


class Ridge(Part, name="ridge"):
    """Ridge regression with the penalty that generalised cross-validation prefers."""

    coefficients: np.ndarray
    intercept: float

    def __init__(self, inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> None:
        share = weight / weight.sum()
        mean, target_mean = share @ inputs, share @ target
        scaled = (inputs - mean) * np.sqrt(share)[:, None]
        centered = (target - target_mean) * np.sqrt(share)
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        values, along = values.clip(0), vectors.T @ (scaled.T @ centered)
        damped = values + PENALTIES[:, None] * (values.sum() + 1e-12)
        loss = centered @ centered - (along**2 * (2 * damped - values) / damped**2).sum(axis=1)
        # Counting each degree of freedom 1.4 times guards against choosing too little penalty.
        free = (1 - 1.4 * (values / damped).sum(axis=1) / len(target)).clip(1e-6)
        best = np.argmin(loss.clip(1e-12) / free**2)
        self.coefficients = vectors @ (along / damped[best])
        self.intercept = float(target_mean - mean @ self.coefficients)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.coefficients + self.intercept


class KernelRidge(Part, name="kernel_ridge_1"):
    """Ridge regression on Gaussian bumps around some of the rows, plain and robust.

    The robust fit follows the bulk of the rows where a few have huge errors.
    """

    landmarks: np.ndarray
    width: float
    plain: Ridge
    robust: Ridge

    def __init__(
        self, inputs: np.ndarray, target: np.ndarray, weight: np.ndarray, seed: int
    ) -> None:
        n_landmarks = min(LANDMARKS, len(inputs) // 4 + 1)
        self.landmarks = inputs[sample_index(len(inputs), n_landmarks, seed)]
        self.width = 2 * float(inputs.var(axis=0).sum()) + 1e-12
        bumps = self._bumps(inputs)
        self.plain = self.robust = Ridge(bumps, target, weight)
        some = sample_index(len(inputs), ROBUST_ROWS, seed)
        bumps, target, weight = bumps[some], target[some], weight[some]
        for _ in range(ROBUST_ROUNDS):
            error = np.abs(target - self.robust.predict(bumps))
            usual = np.median(error) + 1e-12
            if error.std() < 1.5 * usual:
                break
            self.robust = Ridge(bumps, target, weight / (1 + (error / (2 * usual)) ** 2))

    def predict(self, inputs: np.ndarray) -> list[np.ndarray]:
        bumps = self._bumps(inputs)
        return [self.plain.predict(bumps), self.robust.predict(bumps)]

    def _bumps(self, inputs: np.ndarray) -> np.ndarray:
        exponent = inputs @ (self.landmarks.T * (2 / self.width))
        exponent -= (inputs**2).sum(axis=1, keepdims=True) / self.width
        exponent -= (self.landmarks**2).sum(axis=1) / self.width
        return np.exp(exponent, out=exponent)
