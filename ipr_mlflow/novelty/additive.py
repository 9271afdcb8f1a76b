"""The scale on which an outcome model's trends and effects add up: the target, or its logarithm."""

import numpy as np

from ..learners import Learner, LoggedPredictions


def to_additive(outcome: Learner, values: np.ndarray) -> np.ndarray:
    """Targets on that scale."""
    return np.log(values.clip(min=1e-300)) if outcome.log_target else values


def from_additive(outcome: Learner, values: np.ndarray) -> np.ndarray:
    return np.exp(values) if outcome.log_target else values


def unit_at(outcome: Learner, values: np.ndarray) -> np.ndarray:
    """What a step on that scale is worth, at these targets."""
    return values if outcome.log_target else np.ones(len(values))


def is_logged(outcome: Learner) -> bool:
    """Whether the predictions are a column, so that no model can be asked about another row."""
    return isinstance(outcome.estimator, LoggedPredictions)
