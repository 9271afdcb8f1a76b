"""Spells in which a fold's model was far off to one side, as after a sudden change."""

import numpy as np

from ipr_mlflow.columns.folds import k_folds
from ipr_mlflow.core.rows import Rows

MAX_PERIODS, PERIOD_ROWS = 100, 24
FAR = 3  # times the mean error of an ordinary period


def in_spells(rows: Rows) -> np.ndarray:
    """Which held-out rows lie in a period whose median error is far from 0.

    The final model has learned from these rows, and will not err the same way after them.
    """
    residual, found = rows.target - rows.prediction, np.zeros(len(rows), bool)
    n_periods = max(min(len(rows) // PERIOD_ROWS, MAX_PERIODS), 1)
    periods = [period for _, period in k_folds(rows.blocks, n_periods)]
    ordinary = np.median([np.abs(residual[period]).mean() for period in periods])
    for period in periods:
        found[period] = abs(np.median(residual[period])) > FAR * ordinary
    return found
