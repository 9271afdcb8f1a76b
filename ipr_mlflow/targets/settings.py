"""The estimator's arguments as they apply to one of several targets."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.frozen import FrozenEstimator

from ..core.parts import EstimatorPart
from ..core.rows import Rows
from ..errors import InputError
from ..learners import LoggedPredictions, own
from .naming import value_for


def params_for(name: str, params: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Some arguments may be a dict with a value for each target."""
    own_params = {
        argument: value_for(name, params[argument], names, argument)
        for argument in ("tolerance", "bounds", "log_target")
    }
    own_params["log_target"] = bool(own_params["log_target"])
    if own_params["tolerance"] is None and params["tolerance"] is not None:
        own_params["min_precision"] = None
    for argument in ("outcome_params", "reliability_params"):
        given = params[argument] or {}
        if given and all(isinstance(value, Mapping) for value in given.values()):
            own_params[argument] = value_for(name, given, names, argument)
    return params | own_params | {"outcome": _outcome_for(name, params["outcome"], names)}


def _outcome_for(name: str, outcome: Any, names: Sequence[str]) -> Any:
    if isinstance(outcome, FrozenEstimator):
        return FrozenEstimator(OneOutput(outcome.estimator, name, list(names)))
    if isinstance(outcome, LoggedPredictions) or (
        isinstance(outcome, Mapping) and name not in outcome
    ):
        raise InputError(
            f"Each of the targets {list(names)} needs an outcome of its own. Pass a dict, such as "
            f"outcome={{{name!r}: LoggedPredictions('{name}_forecast'), ...}}."
        )
    return value_for(name, outcome, names, "outcome")


class OneOutput(EstimatorPart, RegressorMixin, BaseEstimator, name="one_output"):
    """What a fitted model with several outputs predicts for one target."""

    def __init__(self, estimator: Any, target: str, targets: list[str]) -> None:
        self.estimator = estimator
        self.target = target
        self.targets = targets

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: Any) -> np.ndarray:
        return self.pick(own.predict(self.estimator, Rows(np.empty((len(X), 0)), table=X)))

    def pick(self, outputs: Any) -> np.ndarray:
        """Outputs go by name if they have the targets' names, and otherwise by position."""
        outputs = pd.DataFrame(outputs)
        if set(self.targets) <= set(outputs.columns):
            return outputs[self.target].to_numpy()
        if outputs.shape[1] != len(self.targets):
            raise InputError(
                f"The model has {outputs.shape[1]} output(s), but the targets are {self.targets}. "
                "Name one target for each output, in the model's order."
            )
        return outputs.iloc[:, self.targets.index(self.target)].to_numpy()
