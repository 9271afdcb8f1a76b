"""The shape of each row's error: its quantiles, the values that targets pile up on, and how it
widens beyond the training range.
"""

import numpy as np
from scipy.special import ndtri

from ipr_mlflow.core.parts import Part
from ipr_mlflow.reliability.auto.solvers import pinball, quantiles
from ipr_mlflow.reliability.auto.trainer import Trainer

LEVELS = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975])
MIDDLE = len(LEVELS) // 2
TRUST = np.linspace(0, 1, 5)
ATOM_SHARE, ATOM_ROWS = 0.01, 5
BOUND_SHARE = 0.05  # a least or greatest target this common is taken for a limit
# How much of a trend's continuation each quantile follows: it may go on, or stop at the edge.
FOLLOWING = np.interp(LEVELS, [0.1, 0.5, 0.9, 0.975], [0, 0.5, 1.2, 1.6])
NORMAL = ndtri(LEVELS)


class Shape(Part, name="shape"):
    """The quantiles at `LEVELS` of (residual - centre) / scale, as a linear fit to some terms.

    It is mixed with the quantiles of all rows, in the proportion that does best out of fold.
    """

    weights: np.ndarray  # (terms, levels); the first term is the constant 1

    def fit(
        self, terms: np.ndarray, ratio: np.ndarray, scale: np.ndarray, trainer: Trainer
    ) -> np.ndarray:
        overall, plain = trainer.linear(quantiles(LEVELS), terms[:, :1], ratio)
        weights, rich = trainer.linear(quantiles(LEVELS), terms, ratio, scale / scale.mean())
        mixes = [plain + trust * (rich - plain) for trust in TRUST]
        losses = [pinball(LEVELS, ratio[:, None] - mix).sum(axis=1) for mix in mixes]
        best = np.argmin(losses @ (trainer.weight * scale))
        self.weights = TRUST[best] * weights
        self.weights[:1] += (1 - TRUST[best]) * overall
        return mixes[best]

    def predict(self, terms: np.ndarray) -> np.ndarray:
        return terms @ self.weights


class Atoms(Part, name="atoms"):
    """Values that many targets share, such as 0 or a rating. A quantile that is nearer to one of
    them than to any other target moves onto it.
    """

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __init__(self, target: np.ndarray) -> None:
        values, counts = np.unique(target, return_counts=True)
        padded = np.pad(values, 1, "reflect", reflect_type="odd")
        edges = (padded[1:] + padded[:-1]) / 2
        for end, limit in ((0, -np.inf), (-1, np.inf)):
            if counts[end] > BOUND_SHARE * len(target):
                edges[end] = limit
        common = counts >= max(ATOM_SHARE * len(target), ATOM_ROWS)
        self.values, self.low, self.high = values[common], edges[:-1][common], edges[1:][common]

    def snap(self, marks: np.ndarray) -> np.ndarray:
        if not len(self.values):
            return marks
        atom = np.searchsorted(self.low[1:], marks)
        near = (self.low.take(atom) <= marks) & (marks <= self.high.take(atom))
        return np.where(near, self.values.take(atom), marks)


def widening(trend: np.ndarray, swing: np.ndarray) -> np.ndarray:
    """What each quantile moves by, beyond the training range."""
    rise, fall = trend.clip(min=0)[:, None], trend.clip(max=0)[:, None]
    return rise * FOLLOWING + fall * FOLLOWING[::-1] + swing[:, None] * NORMAL


def with_tails(marks: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Two outer knots keep a tail that is too short in one row from giving a huge score."""
    low, middle, high = marks[:, 0], marks[:, marks.shape[1] // 2], marks[:, -1]
    least = spread / 4 + 1e-12 * np.abs(middle)
    return np.column_stack(
        [low - (middle - low) / 2 - least, marks, high + (high - middle) / 2 + least]
    )
