"""Calibrate a forecaster, whose held-out rows are only a few periods of one history.

If forecasts ran high all through the held-out cutoffs, as in the decline of an epidemic, their
scores would move every later interval down. So the scores' quantiles are drawn toward the knots
that stage 2 meant them to be, and keep only the share

    Z = τ² / (τ² + V)

of their distance, which has the form of Bühlmann's credibility weight. V is the variance that the
periods' own biases add to the mean PIT, and τ is how far off that mean may well be for good.
Independent errors have Z near 1.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from ..columns.schema import Schema
from ..columns.timeline import as_column
from ..conformal.calibration import Calibration
from ..conformal.estimate import Estimate
from ..conformal.sample import Sample
from ..conformal.support import PILE_SHARE, Support
from ..core.dependence import design_effect
from ..core.rows import Rows
from ..decisions.totals import Bias, Covariance
from ..model.calibrating import measured_on
from ..model.settings import AnswerSettings
from ..reliability.auto.shape import LEVELS
from ..reliability.mixing import periods_of
from .predictor import ForecastPredictor

Kind = TypeVar("Kind", bound=ForecastPredictor)

LASTING_BIAS = 0.03  # τ
# In lengths of the outer knots' gap, or some 13 standard deviations. A few wilder scores, of rows
# that were thought nearly certain, would decide every row's variance and so every total.
FARTHEST = 10
MISSING_BELOW = 3  # where so many negative targets are expected, none has a chance of 5%


def calibration_of(
    settings: AnswerSettings, schema: Schema, rows: Rows, estimate: Estimate, table: pd.DataFrame
) -> Calibration:
    """A series moves on to other values, so the axis is not bent to fit those of training.

    Only amounts that pile up at an end need bends. For whole numbers, rounding makes the piles.
    A summer's temperatures were never below 0 either, so 0 is a floor only where it showed as one.
    """
    support, pools = Support.from_rows(rows), settings.pools(schema, table)
    at_an_end = np.isin(rows.target, [support.low, support.high]).mean()
    if at_an_end >= PILE_SHARE and not support.whole:
        return Calibration(rows, estimate, pools, relative=settings.relative)
    no_floor = replace(support, floor=-np.inf)
    found = Calibration(rows, estimate, pools, relative=settings.relative, support=no_floor)
    expected_below = found.apply(estimate, pools).cdf(np.zeros(len(rows)), strict=True).sum()
    return found.but(support=support) if expected_below >= MISSING_BELOW else found


def measured(fitted: Kind, rows: Rows, estimate: Estimate, table: pd.DataFrame) -> Kind:
    """With what the folds' rows show of the calibration's credibility, and for totals."""
    stamps = fitted.stamps(table)
    pits = fitted.calibrated(estimate, table).pit(rows.target, stamps.ids / 2.0**64)
    fitted = replace(fitted, calibration=credible(fitted.calibration, pits, rows.blocks))
    fitted = replace(fitted, covariance=_covariance(fitted, rows, estimate, table))
    times = pd.Series(as_column(stamps.time, stamps.clock))
    return measured_on(fitted, rows, estimate, table, times)


def _covariance(
    fitted: ForecastPredictor, rows: Rows, estimate: Estimate, table: pd.DataFrame
) -> Covariance:
    calibrated = fitted.calibrated(estimate, table)
    # Errors persist from one time to the next, so only whole periods tell a bias from luck.
    rows = rows.but(blocks=periods_of(rows.blocks))
    # A few calm periods do not narrow the rows' intervals much, and so must not narrow totals.
    mean, spread = calibrated.moments[0], Bias.fit(rows, calibrated).spread
    rows = rows.but(target=mean + (rows.target - mean) / min(spread or 1.0, 1.0))
    found = Covariance.fit(rows, calibrated, fitted.groupings(table), [], np.zeros(len(rows), int))
    # The rows' distributions have all the bias that is believed. The rest only widens a total.
    return found.after_updates(found.bias.variance + found.bias.shift**2)


def credible(calibration: Calibration, pits: np.ndarray, blocks: np.ndarray) -> Calibration:
    """`pits` are those of its own rows, and `blocks` their times."""
    periods, bias = periods_of(blocks), pits - pits.mean()
    variance = (design_effect(bias, periods) - 1) * bias.var() / len(bias)
    found = calibration.scores.at_shares(LEVELS)
    meant = 1 + np.arange(len(LEVELS))  # the first knot is that of the tail
    moves = (meant - found) * variance / (LASTING_BIAS**2 + variance)

    def moved(scores: Sample) -> Sample:
        values = scores.values + np.interp(scores.values, found, moves)
        return Sample(values.clip(meant[0] - FARTHEST, meant[-1] + FARTHEST), scores.weight)

    pools = [pool and moved(pool) for pool in calibration.pools]
    return calibration.but(scores=moved(calibration.scores), pools=pools)
