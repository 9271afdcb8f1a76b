"""Tune a model of several targets: each gets a search of its own."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.targets.labelled import LabelledTargets
from ipr_mlflow.targets.naming import about

Tuned = tuple[ReliabilityRegressor, pd.DataFrame]


def tune_each(
    tune_one: Callable[..., Tuned],
    model: ReliabilityRegressor,
    rows: LabelledTargets,
    outcome_data: Any,
    timeout: float | None,
) -> Tuned:
    """The model with hyperparameters by target, and the trials. The targets share the time."""
    tuned, histories = {}, []
    for name, alone in model.by_target(rows.names).items():
        own = rows.for_target(name)
        with about(name):
            tuned[name], history = tune_one(
                alone,
                own.X,
                own.y,
                outcome_data=rows.outcome_data_for(name, outcome_data),
                timeout=timeout and timeout / len(rows.names),
                **own.fit_options,
            )
        histories.append(history.assign(target=name))
    for argument in ("outcome_params", "reliability_params"):
        found = {name: getattr(alone, argument) or {} for name, alone in tuned.items()}
        model.set_params(**{argument: found if any(found.values()) else None})
    return model, pd.concat(histories, ignore_index=True)
