"""`outcome="auto"`: a weighted mean of boosted trees and the base learners.

The weights w are not negative, sum to 1, and minimise Σᵢ (Σⱼ wⱼ eᵢⱼ)², where eᵢⱼ is member j's
error on the held-out row i. This is stacked regression (Breiman, 1996).
"""

import copy
import math
from typing import Any, Self

import numpy as np
import xgboost
from scipy.optimize import nnls
from sklearn.base import BaseEstimator

from ..columns.folds import Split, k_folds
from ..core.parts import EstimatorPart
from ..core.rows import Rows
from .base_learners import BaseLearners
from .trees import Trees

N_FOLDS, ENOUGH_ROWS, MAX_WEIGHED_ROWS = 3, 1_200, 10_000  # the last is for each fold
PRIOR_ROWS = 3  # how strongly the weights are drawn to being spread out
LEAST_WEIGHT = 0.02  # below which a member is not worth its size and time
SAMPLING = {"subsample": 0.8, "colsample_bytree": 0.8}


class Blend(EstimatorPart, BaseEstimator, name="blend_3"):
    """The parameters are those of its member `xgb`.

    `fit` gives all members the same weight. `Learner` holds rows out, and calls `weighed`.
    """

    trees_: Trees | None
    others_: BaseLearners | None
    shares_: dict[str, float]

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
        trees = xgboost.XGBRegressor(**self.get_params(), **SAMPLING)
        self.trees_ = Trees.of(trees.fit(X, y, sample_weight=weight).get_booster())
        rows = Rows(X, target=y, weight=weight, blocks=blocks)
        self.others_ = BaseLearners(rows, self.random_state, thorough=True)
        names = ["xgb", *self.others_.names]
        self.shares_ = dict.fromkeys(names, 1 / len(names))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        members = self.members(X)
        return np.column_stack([*members.values()]) @ [self.shares_[name] for name in members]

    def members(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """The predictions of those that it still has."""
        found = {"xgb": self.trees_.predict(X)} if self.trees_ else {}
        if self.others_:
            found |= zip(
                self.others_.names, self.others_.predict(Rows(X)).predictions.T, strict=True
            )
        return found

    def weighed(self, errors: np.ndarray) -> Self:
        """A copy with the weights for these (rows, members) errors, and no member without one."""
        assert self.others_
        blend = copy.copy(self)
        blend.shares_ = dict(zip(self.shares_, _weights(errors).tolist(), strict=True))
        earners = {name for name, weight in blend.shares_.items() if weight}
        blend.trees_ = self.trees_ if "xgb" in earners else None
        blend.others_ = self.others_.only(earners) if earners - {"xgb"} else None
        return blend


def weighing_splits(rows: Rows) -> list[Split]:
    """As many folds as hold out enough rows. With `time`, the last are most like those to come."""
    counted = np.flatnonzero(rows.weight_or_ones)
    if not np.ptp(blocks := rows.blocks[counted]):
        return []
    needed = math.ceil(N_FOLDS * ENOUGH_ROWS / len(counted))
    return [(counted[train], counted[test]) for train, test in k_folds(blocks, N_FOLDS)[-needed:]]


def _weights(errors: np.ndarray) -> np.ndarray:
    gram = errors.T @ errors
    prior = PRIOR_ROWS * gram.diagonal() / max(len(errors), 1)
    gram += np.diag(prior + 1e-12 * gram.trace() + 1e-30)
    root = np.linalg.cholesky(gram / gram.diagonal().min()).T
    # Asking only softly for a sum of 1 changes the weights' size, but not their ratios.
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))[0]
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()
