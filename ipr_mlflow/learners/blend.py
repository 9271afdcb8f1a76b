"""`outcome="auto"`: boosted trees and the second opinions, weighed on held-out rows."""

from typing import Any, Self

import numpy as np
import xgboost
from scipy.optimize import nnls
from sklearn.base import BaseEstimator

from ipr_mlflow.columns.folds import k_folds
from ipr_mlflow.core.parts import EstimatorPart
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners.opinions import MAX_ROWS, NAMES, SecondOpinions
from ipr_mlflow.learners.trees import Trees

MEMBERS = ("xgb", *NAMES)
N_FOLDS, ENOUGH_ROWS = 4, 1_200  # folds are held out in turn, until so many rows have been
PRIOR_ROWS = 3  # how strongly the weights are drawn to being spread out
SAMPLING = {"subsample": 0.8, "colsample_bytree": 0.8}


class Blend(EstimatorPart, BaseEstimator, name="blend"):
    """The parameters are those of its member `xgb`."""

    def __init__(
        self,
        n_estimators: int = 300,
        learning_rate: float = 0.05,
        max_depth: int = 6,
        min_child_weight: float = 3.0,
        random_state: int = 0,
    ) -> None:
        self.n_estimators, self.learning_rate = n_estimators, learning_rate
        self.max_depth, self.min_child_weight = max_depth, min_child_weight
        self.random_state = random_state

    def fit(
        self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        blocks = np.arange(len(y)) if groups is None else groups
        rows = Rows(X, target=y, weight=weight, blocks=blocks)[weight > 0]
        self.weights_ = self._weigh(rows.sample(4 * MAX_ROWS, self.random_state))
        self.members_ = self._fit_members(rows)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _ask(*self.members_, X) @ self.weights_

    def _fit_members(self, rows: Rows) -> tuple[Trees, SecondOpinions]:
        trees = xgboost.XGBRegressor(**self.get_params(), **SAMPLING)
        trees.fit(rows.features, rows.target, sample_weight=rows.weight)
        return Trees.of(trees.get_booster()), SecondOpinions(rows, self.random_state)

    def _weigh(self, rows: Rows) -> np.ndarray:
        """The weights, none negative and with a sum of 1, that have the least held-out error."""
        gram, n_held = np.zeros((len(MEMBERS), len(MEMBERS))), 0
        # The last fold comes first: with `time`, it is the most like the rows to come.
        for train, test in reversed(k_folds(rows.blocks, N_FOLDS) if np.ptp(rows.blocks) else []):
            errors = _ask(*self._fit_members(rows[train]), rows.features[test])
            errors -= rows.target[test, None]
            gram, n_held = gram + (errors.T * rows.weight[test]) @ errors, n_held + len(test)
            if n_held >= ENOUGH_ROWS:
                break
        gram += np.diag(PRIOR_ROWS * np.diag(gram) / max(n_held, 1) + 1e-12 * gram.trace() + 1e-30)
        root = np.linalg.cholesky(gram / gram.diagonal().min()).T
        # Asking only softly for a sum of 1 changes the weights' size, but not their ratios.
        weights = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))[0]
        return weights / weights.sum()


def _ask(trees: Trees, others: SecondOpinions, features: np.ndarray) -> np.ndarray:
    return np.column_stack([trees.predict(features), others.predict(Rows(features)).opinions])
