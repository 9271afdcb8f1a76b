"""Estimate a model's error on rows whose targets have not arrived."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ipr_mlflow.assessment.periods import period_starts
from ipr_mlflow.assessment.resampling import per_row
from ipr_mlflow.core.calibration import LOWEST_LEVEL
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.core.values import as_numbers
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor

BAND_LEVEL = 0.9
# How far the estimate is typically off for a batch of any size, as a share of itself: it was
# learned from fold models and for the training mix of rows.
MISFIT = 0.1
SPREAD_ROWS, SPREAD_LEVELS = 2_000, 24


@dataclass(frozen=True)
class Monitoring:
    """`periods` has each period's start, row count and metrics.

    Where there are labels it also has `labelled_rows`, and `outside_band`: whether the true MAE
    of those rows is outside the band for those same rows.
    """

    metrics: dict[str, float]
    periods: pd.DataFrame
    n_rows: int
    band_level: float = BAND_LEVEL


@dataclass(frozen=True)
class Band:
    """Where the mean of actual errors should fall, given their expected values."""

    row_variance: float  # of one row's error, over its expected error squared
    shared_variance: float  # of a relative deviation that all rows share

    def around(self, expected: np.ndarray) -> tuple[float, float]:
        if not expected.any():
            return 0.0, 0.0
        weights = expected / expected.sum()
        # A mean of errors is positive and skewed, so the band is that of a log-normal variable.
        variance = math.log1p(self.row_variance * weights @ weights) + self.shared_variance
        reach = ndtri((1 + BAND_LEVEL) / 2) * math.sqrt(variance)
        low, high = expected.mean() * np.exp(np.array([-reach, reach]) - variance / 2)
        return float(low), float(high)


def watch(
    model: ReliabilityRegressor,
    X: Any,
    y: Any = None,
    *,
    time: Any = None,
    period: str | None = None,
    seed: int = 0,
) -> Monitoring:
    """Estimated MAE with a band, for all rows and for each period of `time`.

    `y` may be missing for some or all rows; it never changes the estimate or the band.
    """
    table = model.schema_.select(X)
    if not len(table):
        raise InputError("Monitoring needs at least 1 row, got none. Pass the rows to be scored.")
    if time is None and period is not None:
        raise InputError(f"{period=} needs time, the column that dates each row. Pass it too.")
    starts = None if time is None else period_starts(per_row(time, "time", len(table)), period)
    target = np.nan if y is None else as_numbers(per_row(y, "y", len(table), gaps=True))

    outputs = model.predict_reliability(table, LOWEST_LEVEL).reset_index(drop=True)
    rows = outputs.assign(error=(target - outputs["prediction"]).abs())
    row_variance = _row_variance(model, table.iloc[sample_index(len(table), SPREAD_ROWS, seed)])
    band = Band(row_variance, row_variance / len(model.calibration_.scores) + MISFIT**2)

    parts = [("all rows", rows)] if starts is None else rows.groupby(starts, observed=True)
    periods = pd.DataFrame(
        {"period": start, "rows": len(part), **_metrics(part, band), **_labels(part, band)}
        for start, part in parts
    )
    if rows["error"].isna().all():
        periods = periods.drop(columns=["labelled_rows", "outside_band"])
    return Monitoring(_metrics(rows, band), periods, len(rows))


def _metrics(rows: pd.DataFrame, band: Band) -> dict[str, float]:
    lower, upper = band.around(rows["expected_error"].to_numpy())
    metrics = {
        "estimated_mae": float(rows["expected_error"].mean()),
        "estimated_mae_lower": lower,
        "estimated_mae_upper": upper,
        "unfamiliar_share": float(rows["unfamiliar"].mean()),
    }
    if rows["error"].notna().any():
        metrics["true_mae"] = float(rows["error"].mean())
    return metrics


def _labels(rows: pd.DataFrame, band: Band) -> dict[str, float]:
    """Labels seldom arrive at random, so their rows are held to a band of their own."""
    labelled = rows.dropna(subset="error")
    lower, upper = band.around(labelled["expected_error"].to_numpy())
    true_mae = labelled["error"].mean()
    return {"labelled_rows": len(labelled), "outside_band": true_mae < lower or true_mae > upper}


def _row_variance(model: ReliabilityRegressor, table: pd.DataFrame) -> float:
    """The variance of a row's absolute error over its mean squared, read off the intervals."""
    # Slices of probability that thin out toward the tails, where most of the variance lies.
    n_scores = len(model.calibration_.scores)
    edges = np.geomspace(1 / (n_scores + 1), 0.5, SPREAD_LEVELS + 1)
    tails, chances = np.sqrt(edges[:-1] * edges[1:]), 2 * np.diff([0, *edges[1:]])
    outputs = model.predict_levels(table, (1 - 2 * tails).tolist())
    errors = np.array(
        [at[["lower", "upper"]].sub(at["prediction"], axis=0).abs().to_numpy() for at in outputs]
    )
    mean, square = chances @ errors.mean(axis=2), chances @ (errors**2).mean(axis=2)
    return max(float(square.sum() / (mean @ mean)) - 1, 0.0) if mean.any() else 0.0
