"""Signs that a row is hard, from its features and labels alone."""

import numpy as np

from ...core.rows import Rows
from ..effects import label_means
from .interface import Answer, BaseLearner, Training
from .linear import Mahalanobis, Ridge
from .views import SMOOTH_FEATURES, View

LABEL_PRIOR_ROWS = 10  # how many rows' worth of the overall error each label's error starts with


class Difficulty(BaseLearner, name="difficulty"):
    """A linear fit of the forest's out-of-bag errors, their mean by label, and how odd a row is."""

    names = ()

    columns: np.ndarray
    linear: Ridge
    by_label: np.ndarray | None  # as a share of the mean error, less 1
    oddness: Mahalanobis

    def __init__(
        self, training: Training, rows: Rows, errors: np.ndarray, columns: np.ndarray
    ) -> None:
        view, errors = training.view, np.minimum(errors, np.quantile(errors, 0.99))
        self.columns, self.by_label = columns, None
        self.linear = Ridge(view.squashed[:, columns].astype(float), errors, training.weight)
        if len(rows.labels):
            self.by_label = label_means(rows, errors / (errors.mean() or 1) - 1, LABEL_PRIOR_ROWS)
        self.oddness = Mahalanobis(view.ordered, np.arange(min(len(columns), SMOOTH_FEATURES)))

    def answer(self, view: View) -> Answer:
        spreads = [self.linear.predict(view.squashed[:, self.columns]).clip(0)]
        if self.by_label is not None:
            excess = self.by_label.take(view.labels, mode="clip").sum(axis=1, dtype=float)
            spreads.append((1 + excess).clip(0))
        return Answer(spreads=spreads, distances=[self.oddness.of(view.ordered)])
