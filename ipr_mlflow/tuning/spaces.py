"""What Optuna searches, for each name and stage."""

from collections.abc import Mapping
from types import NoneType
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import NETWORKS, Stage
from ipr_mlflow.learners.named import LOSS_PARAMS

# A list holds choices of any kind, which Optuna knows by their position.
Space = dict[str, BaseDistribution | list[Any]]

_OUTCOME: dict[str, Space] = {
    "auto": {  # of the blend's boosted member
        "n_estimators": IntDistribution(60, 300, log=True),
        "learning_rate": FloatDistribution(0.03, 0.25, log=True),
        "max_depth": IntDistribution(2, 8),
        "min_child_weight": FloatDistribution(5, 30, log=True),
    },
    "knn": {"n_neighbors": IntDistribution(2, 100, log=True)},
    "lr": {"alpha": FloatDistribution(1e-6, 1e3, log=True)},
    "nn": {
        "hidden_layer_sizes": IntDistribution(8, 128, log=True),
        "alpha": FloatDistribution(1e-3, 30, log=True),
        "learning_rate_init": FloatDistribution(2e-3, 3e-2, log=True),
    },
    "rf": {
        "max_features": FloatDistribution(0.2, 1.0),
        "min_samples_leaf": IntDistribution(1, 20, log=True),
    },
    "rt": {
        "max_depth": IntDistribution(2, 24, log=True),
        "min_samples_leaf": IntDistribution(2, 100, log=True),
    },
    "svr": {
        "C": FloatDistribution(0.1, 50, log=True),
        "epsilon": FloatDistribution(0.03, 0.5, log=True),
        "gamma": FloatDistribution(2e-3, 1, log=True),
    },
    "xgb": {
        "n_estimators": IntDistribution(100, 600, log=True),
        "learning_rate": FloatDistribution(0.015, 0.15, log=True),
        "max_depth": IntDistribution(2, 8),
        "min_child_weight": FloatDistribution(5, 30, log=True),
        "subsample": FloatDistribution(0.5, 1.0),
        "colsample_bytree": FloatDistribution(0.4, 1.0),
        "reg_lambda": FloatDistribution(0.1, 30, log=True),
    },
    **{
        name: {
            "hidden_units": IntDistribution(2, 48, log=True),
            "variance_units": IntDistribution(1, 8, log=True),
            "alpha": FloatDistribution(1e-2, 30, log=True),
            "variance_alpha": FloatDistribution(1e-2, 30, log=True),
        }
        for name in NETWORKS
    },
}
_RELIABILITY: dict[str, Space] = _OUTCOME | {
    "auto": {
        "max_depth": IntDistribution(2, 6),
        "learning_rate": FloatDistribution(0.05, 0.25, log=True),
        "min_leaf_rows": IntDistribution(5, 100, log=True),
    },
    "knn": {"n_neighbors": IntDistribution(3, 200, log=True)},
    "rf": _OUTCOME["rf"] | {"min_samples_leaf": IntDistribution(2, 50, log=True)},
    "xgb": _OUTCOME["xgb"]
    | {
        "n_estimators": IntDistribution(30, 300, log=True),
        "min_child_weight": FloatDistribution(5, 100, log=True),
    },
}


def built_in_space(choice: Any, stage: Stage) -> Space:
    """Empty for a user's estimator, and for a method without hyperparameters."""
    spaces = _OUTCOME if stage == "outcome" else _RELIABILITY
    return spaces.get(choice, {}) if isinstance(choice, str) else {}


def scale_variants(
    choice: Any, given: Mapping[str, Any], target: np.ndarray
) -> list[dict[str, Any]]:
    """Other ways to learn a target that is never negative. Each still predicts the mean."""
    is_chosen = {"target_power", *LOSS_PARAMS} & set(given)
    if not isinstance(choice, str) or is_chosen or target.min() < 0 or not np.ptp(target):
        return []
    if choice == "xgb":
        return [{"objective": "count:poisson"}, {"objective": "reg:tweedie"}]
    if choice in ("rf", "rt"):
        return [{"criterion": "poisson"}]
    if choice in (
        "knn",
        "auto",
    ):  # a mean of neighbours follows any scale, and a blend picks its own
        return []
    powers = [0.5, 0] if target.min() > 0 else [0.5]
    return [{"target_power": power} for power in powers]


def users_space(search_space: Mapping[str, Any] | None, stage: Stage) -> Space:
    """One stage's part of `search_space`. Parameters under no stage belong to the outcome."""
    given = dict(search_space or {})
    if not set(given) <= {"outcome", "reliability"}:
        given = {"outcome": given}
    return {name: _distribution(name, values) for name, values in given.get(stage, {}).items()}


def storable(space: Space) -> dict[str, BaseDistribution]:
    """The space as Optuna sees it."""
    return {
        name: CategoricalDistribution(range(len(values))) if isinstance(values, list) else values
        for name, values in space.items()
    }


def chosen(space: Space, drawn: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a draw from `storable(space)` stands for."""
    return {
        name: values[drawn[name]] if isinstance(values, list) else drawn[name]
        for name, values in space.items()
        if name in drawn
    }


def _distribution(name: str, values: Any) -> BaseDistribution | list[Any]:
    match values:
        case CategoricalDistribution(choices=choices) | list([_, *_] as choices):
            # Optuna stores anything else as JSON, and would not know it again.
            plain = all(type(value) in (NoneType, bool, int, float, str) for value in choices)
            return CategoricalDistribution(choices) if plain else list(choices)
        case BaseDistribution():
            return values
        case (int(low), int(high)) if low <= high:
            return IntDistribution(low, high)
        case (int(low) | float(low), int(high) | float(high)) if low <= high:
            return FloatDistribution(low, high)
    raise InputError(
        f"search_space[{name!r}] must be a list of choices, a (low, high) pair or an Optuna "
        f"distribution, got {values!r}."
    )
