"""`outcome="auto"`: a weighted mean of boosted trees, a Gaussian process and the base learners.

The weights w are not negative, sum to 1, and minimise Σᵢ (Σⱼ wⱼ eᵢⱼ)² / sᵢ, where eᵢⱼ is member j's
error on the held-out row i, and sᵢ the size of that row's noise. This is stacked regression
(Breiman, 1996). Dividing by sᵢ keeps a few large targets from choosing the weights for all rows.
"""

import math
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls
from sklearn.base import BaseEstimator

from ..columns.folds import Split, k_folds
from ..core.parts import EstimatorPart
from ..core.rows import Rows
from ..core.threads import one_blas_thread
from .base_learners import BaseLearners, Signals
from .base_learners.committee import THOROUGH
from .base_learners.gaussian_process import GaussianProcess
from .base_learners.trends import Trends
from .boosting import MAX_BINS, SQUARED, boost
from .trees import Trees

N_FOLDS, ENOUGH_ROWS, MAX_WEIGHED_ROWS = 3, 1_200, 4_000  # the last is for each fold
PRIOR_ROWS = 3  # how strongly the weights are drawn to being spread out
LEAST_WEIGHT = 0.02  # below which a member's weight is taken for noise
# In a small table, the trees' time goes with their bins. So the features share this many, and one
# more for each row, by their relevance.
BINS, LEAST_BINS = 2_500, 8


class Blend(EstimatorPart, BaseEstimator, name="blend_4"):
    """The parameters are those of its member `xgb`.

    `fit` gives all members the same weight. `Learner` holds rows out, and calls `weighed`.
    """

    base_learners_: BaseLearners
    trees_: Trees | None
    n_bins_: np.ndarray  # how finely the trees may split each feature
    process_: GaussianProcess | None
    trends_: Trends
    shares_: dict[str, float]

    def __init__(
        self,
        n_estimators: int = 250,
        learning_rate: float = 0.1,
        max_depth: int = 6,
        min_child_weight: float = 5.0,
        subsample: float = 0.8,
        colsample_bytree: float = 0.8,
        reg_lambda: float = 1.0,
        objective: str = SQUARED,
        random_state: int = 0,
    ) -> None:
        self.n_estimators, self.learning_rate = n_estimators, learning_rate
        self.max_depth, self.min_child_weight = max_depth, min_child_weight
        self.subsample, self.colsample_bytree = subsample, colsample_bytree
        self.reg_lambda, self.objective, self.random_state = reg_lambda, objective, random_state

    @one_blas_thread()
    def fit(self, rows: Rows) -> Self:
        rows = rows[rows.weight_or_ones > 0]
        base, training = BaseLearners.fit(rows, self.random_state, THOROUGH)
        self.base_learners_, self.process_ = base, GaussianProcess(training)
        self.trends_ = Trends(base, training, rows)
        relevance = training.relevance[: rows.features.shape[1]]
        self.n_bins_ = (relevance * (BINS + len(rows))).clip(LEAST_BINS, MAX_BINS).astype(int)
        self.trees_ = self._boosted(rows)
        names = [*base.names, "xgb", *GaussianProcess.names]
        self.shares_ = dict.fromkeys(names, 1 / len(names))
        return self

    def with_trees(self, params: dict[str, Any], rows: Rows) -> Self:
        """A copy whose boosted trees are fitted again, with these parameters."""
        blend = self.but(**params)
        return blend.but(trees_=blend._boosted(rows[rows.weight_or_ones > 0]))

    def answer(self, rows: Rows) -> tuple[np.ndarray, Signals]:
        """The prediction, and what the base learners said on the way to it."""
        members, signals = self.members(rows)
        inside = np.column_stack([*members.values()]) @ [self.shares_[name] for name in members]
        return inside + self.trends_.beyond(rows.features), signals

    def members(self, rows: Rows) -> tuple[dict[str, np.ndarray], Signals]:
        """The predictions of those that it still has, and the signals."""
        base, view = self.base_learners_, self.base_learners_.view(rows)
        signals = base.signals(view)
        found = dict(zip(base.names, signals.predictions.T, strict=True))
        if self.trees_:
            found["xgb"] = self.trees_.predict(rows.features)
        if self.process_:
            predictions = self.process_.answer(view, base.scales).predictions
            found |= zip(self.process_.names, predictions, strict=True)
        return found, signals

    def errors(self, rows: Rows) -> np.ndarray:
        """Each member's error on held-out rows, times √(the row's weight / its noise)."""
        members, signals = self.members(rows)
        errors = np.column_stack([*members.values()]) - rows.target[:, None]
        return errors * np.sqrt(rows.weight_or_ones / signals.noise)[:, None]

    def weighed(self, errors: np.ndarray) -> Self:
        """A copy with the weights for these `errors`."""
        return self.with_shares(dict(zip(self.shares_, _weights(errors).tolist(), strict=True)))

    def with_shares(self, shares: dict[str, float]) -> Self:
        """It drops the trees or the process if they get none. Base learners stay for stage 2."""
        needs_process = any(shares[name] for name in GaussianProcess.names)
        return self.but(
            shares_=shares,
            trees_=self.trees_ if shares["xgb"] else None,
            process_=self.process_ if needs_process else None,
        )

    def _boosted(self, rows: Rows) -> Trees:
        settings = self.get_params()
        n_rounds = settings.pop("n_estimators")
        data = rows.features, rows.target, rows.weight_or_ones
        return boost(settings, n_rounds, *data, n_bins=self.n_bins_)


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
