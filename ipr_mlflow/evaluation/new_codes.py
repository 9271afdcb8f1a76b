"""Judge the labels of a new code as one case, though nobody has named the code as a group."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.dependence import effective_count
from ipr_mlflow.evaluation.misses import misses
from ipr_mlflow.novelty.new_codes import NewCodes
from ipr_mlflow.regressor import ReliabilityRegressor


def sharing_luck(model: ReliabilityRegressor, X: Any, target: np.ndarray) -> NewCodes:
    """No code's luck explains a gross miss, such as cents for euros, so each of those counts."""
    codes, level = model.fitted_.new_codes(model.fitted_.select(X)), model.confidence_level
    if not codes.code.any() or not model.supports(level):
        return codes
    return codes.only(misses(target, model.predict_reliability(X), level) < 1)


def grouped_by_new_codes(model: ReliabilityRegressor, rows: Labelled, fewest: int = 0) -> Labelled:
    """Unless that gives under the `fewest` groups. A user's groups stay, and periods of time give
    way only if most rows share a new code.
    """
    if rows.groups is not None or not len(rows):
        return rows
    codes = sharing_luck(model, rows.X, rows.target)
    if np.mean(codes.sizes > 1) <= (0 if rows.time is None else 0.5):
        return rows
    if effective_count(np.bincount(codes.groups)) < fewest:
        return rows
    return replace(rows, groups=pd.Series(codes.groups))
