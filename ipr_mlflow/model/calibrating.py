"""`conformalize`, and the steps that it shares with `fit`: all that held-out rows decide."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns.labelled import Labelled
from ..columns.schema import Schema
from ..conformal.calibrated import Calibrated
from ..conformal.calibration import Calibration
from ..conformal.estimate import Estimate
from ..conformal.sample import rows_needed
from ..core.dependence import one_of_each
from ..core.rows import Rows
from ..decisions.periods import hidden_groupings
from ..decisions.review import ReviewRule
from ..decisions.totals import Covariance
from ..errors import InputError
from ..learners import Learner
from ..novelty.baseline import Baseline
from .cautions import cautions
from .predictor import State
from .settings import AnswerSettings

FRESH_ROWS = 40  # the fewest that give a 95% interval


def conformalize(
    fitted: State, settings: AnswerSettings, labelled: Labelled
) -> tuple[State, np.ndarray, Calibrated]:
    """The state, and the positions and distributions of the rows that calibrated it."""
    reader, schema = fitted.reader, fitted.reader.schema
    rows, table = reader.rows(labelled), fitted.select(labelled.X)
    caution(settings, fitted.outcome, labelled, rows, table)
    keys = fitted.seen.keys(reader, table, rows.target)
    fresh = fresh_rows(fitted.seen.among(keys, fitted_only=True), "were used to fit the model", 5)
    counted = np.flatnonzero(rows.weight_or_ones * fresh)
    counted = counted[_independent(fitted.cases(table.iloc[counted]), settings.confidence_level)]
    rows, table, labelled = rows[counted], table.iloc[counted], labelled[counted]
    keys = keys[counted]

    prediction, estimate = fitted.without_drift.estimate(table)
    rows = rows.but(prediction=prediction)
    fitted = replace(
        fitted,
        settings=settings,
        calibration=calibration_of(settings, schema, rows, estimate, table, fitted.calibration),
        updates=None,
        seen=fitted.seen.recalibrated_on(keys),
    )
    grouped, timed = labelled.groups is not None, labelled.time is not None
    fitted = measured_on(fitted, rows, estimate, table, labelled.time)
    calibrated = fitted.calibrated(estimate, table)
    covariance = Covariance.fit(
        rows,
        calibrated,
        fitted.groupings(table),
        hidden_groupings(rows.blocks, None, grouped=grouped, timed=timed),
        folds=np.zeros(len(rows), int),
    )
    covariance = (fitted.covariance or covariance).recalibrated(covariance)
    return replace(fitted, covariance=covariance), counted, calibrated


def _independent(cases: np.ndarray, level: float) -> np.ndarray:
    """One row of each case. A new code's many rows would pass its own level on to all rows."""
    kept = one_of_each(cases)
    if not kept.all() and kept.sum() < rows_needed(level):
        raise InputError(
            f"These {len(cases):,} rows count as {kept.sum():,}, since the rows of a new code err "
            f"together, and this level needs {rows_needed(level):,}. Add rows of other codes, or "
            "train again with these rows, so that the model learns their codes."
        )
    return kept


def fresh_rows(is_seen: np.ndarray, how: str, stacklevel: int) -> np.ndarray:
    """The rows to calibrate on: those that the model has not seen, unless they are too few."""
    if not is_seen.any():
        return ~is_seen
    enough = (~is_seen).sum() >= FRESH_ROWS
    what = "they are left out" if enough else "intervals will be too narrow. Give fresh rows"
    warnings.warn(
        f"{is_seen.sum():,} of these {len(is_seen):,} rows {how}, so {what}.", stacklevel=stacklevel
    )
    return ~is_seen | (not enough)


def calibration_of(
    settings: AnswerSettings,
    schema: Schema,
    rows: Rows,
    estimate: Estimate,
    table: pd.DataFrame,
    earlier: Calibration | None = None,
) -> Calibration:
    pools = settings.pools(schema, table)
    return Calibration(rows, estimate, pools, relative=settings.relative, earlier=earlier)


def measured_on(
    fitted: State, rows: Rows, estimate: Estimate, table: pd.DataFrame, time: pd.Series | None
) -> State:
    """With what the calibration's own rows show for monitoring and the review rule."""
    calibrated = fitted.calibrated(estimate, table)
    expected = calibrated.expected_error(rows.prediction)
    residual = rows.target - rows.prediction
    baseline = Baseline(fitted.reader.schema, table, residual, expected, rows.blocks, time)
    review, settings = None, fitted.settings
    if settings.tolerance is not None and settings.min_precision is not None:
        review = ReviewRule.from_rows(
            rows, calibrated, settings.tolerance, settings.min_precision, relative=settings.relative
        )
        if review.threshold is None:
            warnings.warn(review.message, stacklevel=5)
    return replace(fitted, baseline=baseline, review=review)


def caution(
    settings: AnswerSettings, outcome: Learner, labelled: Labelled, rows: Rows, table: pd.DataFrame
) -> None:
    timed = labelled.time is not None
    held_together = "groups" if labelled.groups is not None else "times" if timed else ""
    logged = outcome.log_target
    for sentence in cautions(rows, table.index, settings.limits, held_together, log_target=logged):
        warnings.warn(sentence, stacklevel=5)
