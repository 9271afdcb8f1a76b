"""Scorers with which scikit-learn's searches can tell reliability methods apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ipr_mlflow.conformal.metrics import METRICS, reliability_metrics
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor


@dataclass(frozen=True)
class Scorer:
    name: str
    confidence_level: float | None

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        while isinstance(model, Pipeline):
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        if not isinstance(model, ReliabilityRegressor):
            raise InputError(
                f"scorer({self.name!r}) needs a ReliabilityRegressor, or a pipeline that ends in "
                f"one, got {type(model).__name__}."
            )
        level = self.confidence_level or model.confidence_level
        outputs = model.knowing(X, y).answer(X).against(y, level)
        metrics = reliability_metrics(np.ravel(y), outputs, level, sample_weight)
        if self.name == "accept_precision" and model.review_:
            return metrics.get(self.name, 0.0)  # so that a rule that accepts nothing cannot win
        if self.name not in metrics:
            needs = "a variance network" if self.name == "picp_raw" else "min_precision"
            raise InputError(f"The metric {self.name!r} needs a model with {needs}.")
        return -metrics[self.name] if METRICS[self.name].better == "lower" else metrics[self.name]

    def _accept_sample_weight(self) -> bool:
        """A search asks this before it passes on the weights that it was given."""
        return True


def scorer(name: str, confidence_level: float | None = None) -> Scorer:
    """One of a run's metrics, as the `scoring` of a search or of `cross_validate`.

    Parameters
    ----------
    name : str
        Such as "interval_score", "crps" or "reliability_corr". Greater is always better, so a
        metric that should be low is negated. Those that should be near a level, such as "picp",
        come as they are: report them, but do not search on them.
    confidence_level : float, optional
        The level of the intervals. By default it is the model's own.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from ipr_mlflow import ReliabilityRegressor, scorer
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(600, 1))
    >>> y = np.random.default_rng(1).normal(0, X[:, 0])
    >>> grid = {"reliability": ["constant", "lr"]}
    >>> model = ReliabilityRegressor("lr", random_state=0)
    >>> GridSearchCV(model, grid, scoring=scorer("interval_score"), cv=2).fit(X, y).best_params_
    {'reliability': 'lr'}
    """
    if name not in METRICS:
        raise InputError(f"scorer needs one of the metrics {list(METRICS)}, got {name!r}.")
    if confidence_level is not None:
        rows_needed(confidence_level)
    return Scorer(name, confidence_level)
