"""Periods in which a fold's model was far off to one side, as after a sudden change."""

import numpy as np
import pandas as pd

from ...columns.folds import positions
from ...core.rows import Rows

MAX_PERIODS, PERIOD_ROWS = 100, 24
FAR = 3  # times the mean error of an ordinary period


def in_one_sided_period(rows: Rows) -> np.ndarray:
    """Which held-out rows lie in a period whose median error is far from 0.

    The final model has learned from these rows, and will not err the same way after them.
    """
    residual = pd.Series(rows.target - rows.prediction)
    n_periods = max(min(len(rows) // PERIOD_ROWS, MAX_PERIODS), 1)
    period = (positions(rows.blocks) * n_periods).astype(int)
    ordinary = residual.abs().groupby(period).mean().median()
    return residual.groupby(period).transform("median").abs().to_numpy() > FAR * ordinary
