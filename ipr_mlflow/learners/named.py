"""The learners that have a name, and their defaults for both stages."""

import math
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

import numpy as np

from ..core.rows import Rows

PACKAGE = __name__.partition(".")[0]  # a saved model's copy has a name of its own

Stage = Literal["outcome", "reliability"]


@dataclass(frozen=True)
class Recipe:
    """An estimator class and its defaults. Errors are noisy, so stage 2's are smoother."""

    path: str
    outcome: dict[str, Any]
    reliability: dict[str, Any] = field(default_factory=dict)
    max_rows: float = math.inf
    keeps_rows: bool = False
    side_by_side: bool = False  # whether its folds gain from threads, and are safe in them

    def defaults(self, stage: Stage) -> dict[str, Any]:
        return self.outcome | (self.reliability if stage == "reliability" else {})

    def build(self, params: dict[str, Any]) -> Any:
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(module), name)().set_params(**params)


LEARNERS = {
    "knn": Recipe(
        "sklearn.neighbors.KNeighborsRegressor",
        {"n_neighbors": 8},
        {"n_neighbors": 40},
        keeps_rows=True,
    ),
    # Least squares, with just enough ridge to settle collinear columns.
    "lr": Recipe("sklearn.linear_model.Ridge", {"alpha": 1e-6}),
    "nn": Recipe(
        "sklearn.neural_network.MLPRegressor",
        {"hidden_layer_sizes": 64, "alpha": 0.1, "learning_rate_init": 0.01, "tol": 1e-5},
        {"hidden_layer_sizes": 32, "alpha": 1.0},
    ),
    "rf": Recipe(
        "sklearn.ensemble.RandomForestRegressor",
        {"n_estimators": 60, "max_features": 0.5, "min_samples_leaf": 2},
        {"max_features": 0.33, "min_samples_leaf": 10},
        side_by_side=True,
    ),
    "rt": Recipe(
        "sklearn.tree.DecisionTreeRegressor",
        {"max_depth": 16, "min_samples_leaf": 8},
        {"max_depth": 6, "min_samples_leaf": 30},
    ),
    "svr": Recipe(
        "sklearn.svm.SVR",
        {"C": 2.0, "epsilon": 0.1, "gamma": "auto"},
        {"C": 0.5, "epsilon": 0.3},
        max_rows=20_000,
        keeps_rows=True,
    ),
    "xgb": Recipe(
        "xgboost.XGBRegressor",
        {
            "n_estimators": 300,
            "learning_rate": 0.05,
            "max_depth": 6,
            "min_child_weight": 5.0,
            "subsample": 0.8,
            "colsample_bytree": 0.8,
            "reg_lambda": 1.0,
        },
        {"n_estimators": 100, "max_depth": 4, "min_child_weight": 20.0},
        side_by_side=True,
    ),
}
NETWORKS = {
    f"mlp_{method}": Recipe(f"{PACKAGE}.networks.VarianceNetwork", {"method": method})
    for method in ("ml", "bayes", "bootstrap")
}
BLEND = Recipe(f"{PACKAGE}.learners.blend.Blend", {}, side_by_side=True)
LOSS_PARAMS = ("objective", "criterion", "loss")  # what the libraries call the choice of a loss
# The libraries' names for losses of counts and amounts, and whether each takes a target of 0.
RATIO_LOSSES = {"count:poisson": True, "poisson": True, "reg:tweedie": True, "reg:gamma": False}
LEAF_INFORMATION = 20  # see `leaf_params`
OUTCOMES = {"auto": BLEND} | LEARNERS | NETWORKS


def ratio_loss(params: dict[str, Any]) -> str | None:
    """The loss, if it compares targets with predictions as ratios, and so needs their true 0."""
    losses = [params.get(name) for name in LOSS_PARAMS]
    return next((loss for loss in losses if loss in list(RATIO_LOSSES)), None)


def sized_params(name: str, estimator: Any, rows: Rows) -> dict[str, Any]:
    """Settings that follow from the number of rows."""
    if name == "knn":
        return {"n_neighbors": min(estimator.n_neighbors, len(rows))}
    if name == "nn" and estimator.max_iter == type(estimator)().max_iter:
        # A budget of steps: early stopping would need a split that knows nothing of groups.
        return {"max_iter": int(np.clip(400_000 // len(rows), 20, 200))}
    return {}


def leaf_params(estimator: Any, target: np.ndarray, given: tuple[str, ...]) -> dict[str, float]:
    """XGBoost's least leaf and its penalty, for a ratio loss and a target whose mean is 1.

    A leaf of n rows knows its mean to a relative variance of Var(y) / n. Smaller leaves often hold
    only zeros and sink without limit, and on rare claims the predictions lose most of their sum.
    """
    n_rows = LEAF_INFORMATION * float(target.var())
    names = [name for name in ("min_child_weight", "reg_lambda") if name not in given]
    return {name: max(getattr(estimator, name), n_rows) for name in names}
