"""A user's own estimator: how to copy it, fit it and ask it."""

from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from ipr_mlflow.core.parts import EstimatorPart
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.values import as_numbers, refuse
from ipr_mlflow.errors import InputError


class LoggedPredictions(EstimatorPart, RegressorMixin, BaseEstimator, name="logged_predictions"):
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


def unfitted(estimator: Any) -> Any:
    return clone(estimator)


def fit(estimator: Any, rows: Rows, target: np.ndarray) -> None:
    estimator.fit(rows.table, target, **fit_params(estimator, rows))


def predict(estimator: Any, rows: Rows) -> Any:
    return estimator.predict(rows.table)


def innermost(estimator: Any) -> Any:
    """The estimator that has the last word, inside any freezing and pipelines."""
    if isinstance(estimator, FrozenEstimator):
        return innermost(estimator.estimator)
    return innermost(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def fit_params(estimator: Any, rows: Rows) -> dict[str, np.ndarray]:
    if hasattr(estimator, "steps"):
        step, last = estimator.steps[-1]
        return {f"{step}__{key}": value for key, value in fit_params(last, rows).items()}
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
