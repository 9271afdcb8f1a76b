"""Learner names for both stages, and one way to fit any regressor on `Rows`."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from inspect import Parameter, signature
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.values import as_numbers, refuse
from ipr_mlflow.errors import InputError

Stage = Literal["outcome", "reliability"]


@dataclass(frozen=True)
class Recipe:
    """An estimator class and its defaults. Errors are noisy, so stage 2's are smoother."""

    path: str
    outcome: dict[str, Any]
    reliability: dict[str, Any] = field(default_factory=dict)
    max_rows: float = math.inf
    keeps_rows: bool = False

    def defaults(self, stage: Stage) -> dict[str, Any]:
        return self.outcome | (self.reliability if stage == "reliability" else {})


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
            "min_child_weight": 3.0,
            "subsample": 0.8,
            "colsample_bytree": 0.8,
            "reg_lambda": 1.0,
        },
        {"n_estimators": 100, "max_depth": 4, "min_child_weight": 20.0},
    ),
}
NETWORKS = {
    f"mlp_{method}": Recipe("ipr_mlflow.networks.VarianceNetwork", {"method": method})
    for method in ("ml", "bayes", "bootstrap")
}
OUTCOMES = LEARNERS | NETWORKS


class LoggedPredictions(RegressorMixin, BaseEstimator):
    """The outcome for a system that cannot be loaded: its predictions arrive as a column."""

    def __init__(self, column: str) -> None:
        self.column = column

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        if self.column not in X:
            raise InputError(f"The logged predictions need the missing column {self.column!r}.")
        refuse(X[self.column], X[self.column].isna().to_numpy(), "a prediction in every row")
        return as_numbers(X[self.column])


@dataclass(frozen=True)
class Learner:
    """A regressor with its handling of inputs and target. `fit` returns a fitted copy.

    A named learner gets the encoded features and a standardised target. A user's estimator
    (`name` is None) gets their own columns and their own target.
    """

    estimator: Any
    name: str | None = None
    log_target: bool = False
    center: float = 0.0
    scale: float = 1.0

    @property
    def frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator | LoggedPredictions)

    @property
    def keeps_rows(self) -> bool:
        return self.name is not None and OUTCOMES[self.name].keeps_rows

    def check(self, rows: Rows) -> None:
        """Refuse rows that `fit` cannot take."""
        if self.name and len(rows) > (limit := OUTCOMES[self.name].max_rows):
            raise InputError(
                f"{self.name!r} takes at most {limit:,} rows, got {len(rows):,}. "
                "Use a sample, or another learner such as 'xgb'."
            )
        if self.log_target and rows.target.min() <= 0:
            raise InputError(
                f"log_target needs positive targets, got {rows.target.min():g}. "
                "Shift the target, or turn log_target off."
            )

    def fit(self, rows: Rows) -> Self:
        if self.frozen:
            return self
        self.check(rows)
        target = np.log(rows.target) if self.log_target else rows.target
        estimator, center, scale = clone(self.estimator), 0.0, 1.0
        if self.name:
            center, scale = float(target.mean()), float(np.ptp(target) and target.std())
            estimator.set_params(**_sized_params(self.name, estimator, rows))
        with _quiet_but_interruptible():
            estimator.fit(
                self._inputs(rows), (target - center) / (scale or 1), **_fit_params(estimator, rows)
            )
        return replace(self, estimator=estimator, center=center, scale=scale)

    def predict(self, rows: Rows) -> np.ndarray:
        if not len(rows):
            return np.empty(0)
        raw = _one_per_row(self.estimator.predict(self._inputs(rows)), len(rows))
        prediction = raw * self.scale + self.center
        # The cap is beyond any real target, and keeps squared errors finite.
        return np.exp(prediction.clip(max=230)) if self.log_target else prediction

    def predict_std(self, rows: Rows) -> np.ndarray:
        _, std = self.estimator.predict(self._inputs(rows), return_std=True)
        return _one_per_row(std, len(rows)) * self._slope(rows)

    def std_parts(self, rows: Rows) -> dict[str, np.ndarray]:
        """`noise_std` and `model_std` of a variance network; nothing for other models."""
        if not hasattr(self.estimator, "predict_variance"):
            return {}
        if not len(rows):
            return {"noise_std": np.empty(0), "model_std": np.empty(0)}
        variances = self.estimator.predict_variance(self._inputs(rows))
        return {
            f"{part}_std": np.sqrt(np.asarray(variances[f"{part}_variance"])) * self._slope(rows)
            for part in ("noise", "model")
        }

    def _inputs(self, rows: Rows) -> Any:
        return rows.features if self.name else rows.table

    def _slope(self, rows: Rows) -> np.ndarray | float:
        """Target units per unit of the estimator's output, at each row's prediction."""
        return self.scale * rows.prediction if self.log_target else self.scale


def make_learner(
    choice: Any, stage: Stage, params: dict[str, Any] | None, seed: int, *, log_target: bool = False
) -> Learner:
    """An unfitted learner from a name or a user's estimator."""
    if not isinstance(choice, str):
        if isinstance(choice, type) or not (hasattr(choice, "fit") and hasattr(choice, "predict")):
            raise InputError(f"{stage} must be a name or a regressor, got {choice!r}.")
        learner = Learner(clone(choice), log_target=log_target)
        if learner.frozen and (params or log_target):
            raise InputError(f"A frozen model is never refitted: drop {stage}_params, log_target.")
        if params:
            learner.estimator.set_params(**params)
        return learner
    if choice not in OUTCOMES:
        raise InputError(f"{stage} must be a regressor or one of {list(OUTCOMES)}, got {choice!r}.")
    module, _, class_name = OUTCOMES[choice].path.rpartition(".")
    estimator = getattr(import_module(module), class_name)(**OUTCOMES[choice].defaults(stage))
    known = estimator.get_params()
    if unknown := sorted(set(params or {}) - set(known)):
        raise InputError(f"{choice!r} has no parameter {unknown}. It has {sorted(known)}.")
    seeded = {"random_state": seed} if "random_state" in known else {}
    return Learner(estimator.set_params(**seeded | (params or {})), choice, log_target)


def _sized_params(name: str, estimator: Any, rows: Rows) -> dict[str, Any]:
    """Settings that follow from the number of rows."""
    if name == "knn":
        return {"n_neighbors": min(estimator.n_neighbors, len(rows))}
    if name == "nn" and estimator.max_iter == type(estimator)().max_iter:
        # A budget of steps: early stopping would need a split that knows nothing of groups.
        return {"max_iter": int(np.clip(400_000 // len(rows), 20, 200))}
    return {}


def _fit_params(estimator: Any, rows: Rows) -> dict[str, np.ndarray]:
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return {f"{step}__{key}": value for key, value in _fit_params(last, rows).items()}
    params = {}
    if len(rows.units) and has_fit_parameter(estimator, "groups"):
        params["groups"] = rows.units
    if len(rows.weight):
        kinds = [parameter.kind for parameter in signature(estimator.fit).parameters.values()]
        if not has_fit_parameter(estimator, "sample_weight") and Parameter.VAR_KEYWORD not in kinds:
            raise InputError(
                f"{type(estimator).__name__} cannot use sample_weight. "
                "Choose another learner, or fit without weights."
            )
        params["sample_weight"] = rows.weight
    return params


def _one_per_row(output: Any, n_rows: int) -> np.ndarray:
    if np.shape(output) not in [(n_rows,), (n_rows, 1)]:
        raise InputError(
            f"The model must return one number for each of the {n_rows} rows, "
            f"got shape {np.shape(output)}."
        )
    values = np.asarray(output, float).ravel()
    if not np.isfinite(values).all():
        raise InputError(
            f"The model must return finite numbers, but gave NaN or infinity for "
            f"{(~np.isfinite(values)).sum()} of {n_rows} rows."
        )
    return values


@contextmanager
def _quiet_but_interruptible() -> Iterator[None]:
    # MLPRegressor turns Ctrl-C into a warning and carries on with a half-trained model.
    interrupted = "Training interrupted by user"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stochastic Optimizer", ConvergenceWarning)
        warnings.filterwarnings("error", interrupted)
        try:
            yield
        except UserWarning as warning:
            if str(warning).startswith(interrupted):
                raise KeyboardInterrupt from None
            raise
