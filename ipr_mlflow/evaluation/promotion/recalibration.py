"""After a large change, a retrained model is calibrated on the latest rows alone.

Folds that span the change give intervals of the wrong shape. Updates would need weeks to outweigh
those folds, while a new calibration forgets them at once.
"""

import copy
import warnings

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.core.dependence import one_of_each
from ipr_mlflow.evaluation.promotion.comparisons import WORST_RATIO
from ipr_mlflow.evaluation.targets import targets_of, with_labels
from ipr_mlflow.regressor import ReliabilityRegressor


def needs_recalibrating(model: ReliabilityRegressor, test: Labelled) -> bool:
    """Whether its intervals score far worse on the test rows than they would if recalibrated."""
    level, targets = model.confidence_level, list(with_labels(model, test))
    if not all(can_cross_calibrate(target.model, rows, level) for target, rows in targets):
        return False
    for target, rows in targets:
        before = _score(target.model.predict_reliability(rows.X, level), rows, level)
        if before > WORST_RATIO * _score(cross_calibrated(target.model, rows, level), rows, level):
            return True
    return False


def can_calibrate(model: ReliabilityRegressor, rows: Labelled, level: float) -> bool:
    """Whether every target has enough independent rows, for this level and for the model's own."""
    needed = rows_needed(max(level, model.confidence_level))
    for target in targets_of(model):
        state, own = target.model.fitted_, target.rows(rows).counted
        if one_of_each(state.cases(state.select(own.X))).sum() < needed:
            return False
    return True


def can_cross_calibrate(model: ReliabilityRegressor, rows: Labelled, level: float) -> bool:
    if rows.time is None:
        return False
    return all(can_calibrate(model, half, level) for half in halves_in_time(rows))


def cross_calibrated(model: ReliabilityRegressor, rows: Labelled, level: float) -> pd.DataFrame:
    """The outputs for each half of the rows, once the model is calibrated on the other half."""
    is_later, outputs = _is_later(rows), []
    for chosen in (~is_later, is_later):
        other = rows[~chosen]
        with warnings.catch_warnings(action="ignore"):  # this copy is thrown away
            calibrated = copy.copy(model).conformalize(other.X, other.y, **other.fit_options)
        answered = calibrated.predict_reliability(rows[chosen].X, level)
        outputs.append(answered.set_axis(np.flatnonzero(chosen)))
    return pd.concat(outputs).sort_index()


def halves_in_time(rows: Labelled) -> tuple[Labelled, Labelled]:
    """The earlier rows, and the later half or a little more. Equal times stay together."""
    is_later = _is_later(rows)
    return rows[~is_later], rows[is_later]


def _is_later(rows: Labelled) -> np.ndarray:
    assert rows.time is not None
    return rows.time.rank(method="max").to_numpy() > len(rows) / 2


def _score(outputs: pd.DataFrame, rows: Labelled, level: float) -> float:
    scores = interval_scores(rows.target, outputs["lower"], outputs["upper"], level)
    return float(np.average(scores, weights=rows.sample_weight))
