"""Ridge regressions that choose their own penalty, and a distance from the middle.

The penalty minimises RSS / (1 − 1.4 df / n)², where df is the fit's degrees of freedom:
generalised cross-validation (Golub, Heath and Wahba, 1979), with Kim and Gu's factor (2004).
"""

import numpy as np

from ...core.parts import Part
from .interface import Answer, BaseLearner, Training
from .views import View
from .warps import Scales

PENALTIES = np.logspace(-9, 1, 21)  # as shares of the inputs' total variance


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


class Line(BaseLearner, name="line_4"):
    names = ("linear",)

    ridge: Ridge

    def __init__(self, training: Training) -> None:
        self.ridge = Ridge(training.view.plain, training.targets[:, 0], training.weight)

    def answer(self, view: View, scales: Scales) -> Answer:
        return Answer([scales.back(self.ridge.predict(view.plain)[:, None])[:, 0]])


class Mahalanobis(Part, name="mahalanobis"):
    """The distance from the middle of the rows, allowing for how the columns vary together."""

    columns: np.ndarray
    middle: np.ndarray
    whitening: np.ndarray

    def __init__(self, features: np.ndarray, columns: np.ndarray) -> None:
        self.columns, self.middle = columns, features[:, columns].mean(axis=0)
        centered = features[:, columns] - self.middle
        # The ridge keeps a direction in which the rows hardly vary from outweighing the rest.
        covariance = centered.T @ centered / len(centered) + 0.05 * np.eye(len(columns))
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T

    def distance(self, features: np.ndarray) -> np.ndarray:
        return np.linalg.norm((features[:, self.columns] - self.middle) @ self.whitening, axis=1)
