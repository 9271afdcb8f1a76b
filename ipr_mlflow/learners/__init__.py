"""Learner names for both stages, and one way to fit any regressor on `Rows`."""

from .learner import Learner, blend_weights, make_learner, weighed_on_other_folds
from .logged import LoggedPredictions
from .named import LEARNERS, NETWORKS, OUTCOMES, Stage

__all__ = [
    "LEARNERS",
    "NETWORKS",
    "OUTCOMES",
    "Learner",
    "LoggedPredictions",
    "Stage",
    "blend_weights",
    "make_learner",
    "weighed_on_other_folds",
]
