"""`conformalize`, and the steps that it shares with `fit`: all that held-out rows decide."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..columns.schema import Schema
from ..columns.times import as_times
from ..conformal.calibration import Calibration
from ..conformal.estimate import Estimate
from ..core.rows import Rows
from ..decisions.periods import hidden_groupings
from ..decisions.reasons import Background
from ..decisions.review import ReviewRule
from ..decisions.totals import Covariance
from ..errors import InputError
from ..novelty.baseline import Baseline
from .cautions import cautions
from .fitted import Fitted
from .settings import Settings, read_bounds


def conformalize(
    fitted: Fitted,
    settings: Settings,
    table: pd.DataFrame,
    y: Any,
    *,
    sample_weight: Any,
    groups: Any,
    time: Any,
) -> Fitted:
    settings.check()
    if not len(table):
        raise InputError("conformalize needs rows to calibrate on, got none.")
    reader, schema = fitted.reader, fitted.reader.schema
    rows = reader.labelled(table, y, sample_weight=sample_weight, groups=groups, time=time)
    caution(settings, rows, table, groups, time)
    counted, n_given = np.flatnonzero(rows.weight_or_ones), len(rows)
    rows, table = rows[counted], table.iloc[counted]
    keys = fitted.seen.keys(reader, table, rows.target)
    if n_seen := fitted.seen.among(keys, fitted_only=True).sum():
        warnings.warn(
            f"{n_seen} of these {len(rows)} rows were used to fit the model, so its intervals "
            "will be too narrow. Recalibrate on fresh rows only.",
            stacklevel=3,
        )

    prediction, estimate = fitted.estimate(table)
    rows = rows.but(prediction=prediction)
    fitted = replace(
        fitted,
        calibration=calibration_of(settings, schema, rows, estimate, table, fitted.calibration),
        updates=None,
        seen=fitted.seen.recalibrated_on(keys),
        background=fitted.background or Background.of(schema, table, 0),
    )
    times = None if time is None else as_times(time, n_given).iloc[counted]
    fitted = measured_on(fitted, settings, rows, estimate, table, times)
    fresh = Covariance.of(
        rows,
        fitted.calibrated(estimate, table, settings),
        fitted.groupings(table),
        hidden_groupings(rows.blocks, None, grouped=groups is not None, timed=time is not None),
        folds=np.zeros(len(rows), int),
    )
    return replace(fitted, covariance=(fitted.covariance or fresh).recalibrated(fresh))


def calibration_of(
    settings: Settings,
    schema: Schema,
    rows: Rows,
    estimate: Estimate,
    table: pd.DataFrame,
    earlier: Calibration | None = None,
) -> Calibration:
    pools = settings.pools(schema, table)
    return Calibration(rows, estimate, pools, relative=settings.relative, earlier=earlier)


def measured_on(
    fitted: Fitted,
    settings: Settings,
    rows: Rows,
    estimate: Estimate,
    table: pd.DataFrame,
    time: pd.Series | None,
) -> Fitted:
    """With what the calibration's own rows show for monitoring and the review rule."""
    calibrated = fitted.calibrated(estimate, table, settings)
    expected = calibrated.expected_error(rows.prediction)
    residual = rows.target - rows.prediction
    baseline = Baseline(fitted.reader.schema, table, residual, expected, rows.blocks, time)
    review = None
    if settings.tolerance is not None and settings.min_precision is not None:
        review = ReviewRule.of(
            rows, calibrated, settings.tolerance, settings.min_precision, relative=settings.relative
        )
        if review.threshold is None:
            warnings.warn(review.message, stacklevel=4)
    return replace(fitted, baseline=baseline, review=review)


def caution(settings: Settings, rows: Rows, table: pd.DataFrame, groups: Any, time: Any) -> None:
    held_together = "groups" if groups is not None else "" if time is None else "times"
    bounds, logged = read_bounds(settings.bounds), settings.log_target
    for sentence in cautions(rows, table.index, bounds, held_together, log_target=logged):
        warnings.warn(sentence, stacklevel=4)
