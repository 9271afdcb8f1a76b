"""`update`: take in labels as they arrive, and tell the rows that a model has learned from."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.fingerprints import row_fingerprints
from ipr_mlflow.columns.labels import taken, with_labels
from ipr_mlflow.conformal.updating import Intake, Updates
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.model.fitted import Fitted
from ipr_mlflow.model.settings import Settings


def update(
    fitted: Fitted, settings: Settings, table: pd.DataFrame, y: Any, time: Any
) -> tuple[Fitted, Intake]:
    table, target, time = with_labels(table, y, time)
    fresh = ~fitted.seen.among(fitted.seen.keys(fitted.reader, table, target))
    table, target, time = table[fresh], target[fresh], taken(time, fresh)
    keys = row_fingerprints(fitted.reader.schema, table, target)
    prediction, estimate = fitted.estimate(table)
    rows = Rows(np.empty((len(table), 0)), target=target, prediction=prediction)

    calibration = fitted.calibration
    updates = copy.deepcopy(fitted.updates) or Updates(
        calibration.scores.values, calibration.scores.weight
    )
    known, scores = updates.knows(keys), estimate.drawn_score(target, keys / 2.0**64)
    intake = updates.take(keys, scores, rows.error, calibration.expected_error(estimate), time)
    intake = intake._replace(repeated=intake.repeated + int((~fresh).sum()))
    if not intake.learned:
        return fitted, intake
    fitted = replace(fitted, updates=updates)
    if fitted.review:
        new = np.flatnonzero(updates.knows(keys) & ~known)
        calibrated = fitted.calibrated(estimate[new], table.iloc[new], settings)
        fitted = replace(fitted, review=fitted.review.following(rows[new], calibrated))
    return fitted, intake


def without_updates(fitted: Fitted) -> Fitted:
    review = fitted.review and (fitted.review.fitted or fitted.review)
    return replace(fitted, updates=None, review=review)


def has_seen(fitted: Fitted, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
    seen = fitted.seen.among(fitted.seen.keys(fitted.reader, table, target))
    if not fitted.updates:
        return seen
    return seen | fitted.updates.knows(row_fingerprints(fitted.reader.schema, table, target))
