"""Signs that a row is hard, from its features and labels alone."""

import numpy as np

from ...core.rows import Rows
from ..effects import label_means
from .interface import Answer, BaseLearner, Training
from .linear import Mahalanobis, Ridge
from .views import View
from .warps import Scales

LABEL_PRIOR_ROWS = 10  # how many rows' worth of the overall error each label's error starts with


class Difficulty(BaseLearner, name="difficulty_4"):
    """A linear fit of the forest's out-of-bag errors, their mean by label, and how odd a row is."""

    names = ()

    linear: Ridge
    by_label: np.ndarray | None  # as a share of the mean error, less 1
    oddness: Mahalanobis

    def __init__(self, training: Training, rows: Rows, errors: np.ndarray) -> None:
        """`errors` are on both scales."""
        own, warped = np.minimum(errors, np.quantile(errors, 0.99, axis=0)).T
        view, self.by_label = training.view, None
        self.linear = Ridge(view.even, own, training.weight)
        if len(rows.labels):
            self.by_label = label_means(rows, warped / (warped.mean() or 1) - 1, LABEL_PRIOR_ROWS)
        self.oddness = Mahalanobis(view.smooth, np.arange(view.smooth.shape[1]))

    def answer(self, view: View, scales: Scales) -> Answer:
        spread = scales.slope(np.zeros(2))[0] * self.linear.predict(view.even).clip(0)
        distances = [self.oddness.distance(view.smooth)]
        if self.by_label is not None:
            excess = self.by_label.take(view.labels, mode="clip").sum(axis=1, dtype=float)
            distances.append((1 + excess).clip(0))
        return Answer(spreads=[spread], distances=distances)
