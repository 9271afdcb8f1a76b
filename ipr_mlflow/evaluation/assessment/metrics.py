"""The metrics, each with its confidence interval."""

from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.conformal.metrics import correlation, interval_scores, skill
from ipr_mlflow.evaluation.finding import Measured
from ipr_mlflow.evaluation.resampling import Bootstrap


def measured_metrics(
    target: np.ndarray, outputs: pd.DataFrame, level: float, bootstrap: Bootstrap
) -> dict[str, Measured]:
    error = np.abs(target - outputs["prediction"].to_numpy())
    expected, corrected = outputs["expected_error"].to_numpy(), outputs["corrected_prediction"]
    lower, upper = outputs["lower"].to_numpy(), outputs["upper"].to_numpy()
    scores = interval_scores(target, lower, upper, level)
    return {
        "reliability_corr": measured_correlation(expected, error, bootstrap),
        "reliability_rmse": bootstrap.statistic(np.sqrt, (expected - error) ** 2),
        "reliability_skill": measured_skill(expected, error, bootstrap),
        "picp": bootstrap.share((lower <= target) & (target <= upper)),
        "interval_width": bootstrap.mean(upper - lower),
        "interval_score": bootstrap.mean(scores),
        "outcome_mae": bootstrap.mean(error),
        "outcome_rmse": bootstrap.statistic(np.sqrt, error**2),
        "crps": bootstrap.mean(outputs["crps"]),
        "corrected_rmse": bootstrap.statistic(np.sqrt, (target - corrected) ** 2),
    }


def measured_correction(
    target: np.ndarray, outputs: pd.DataFrame, bootstrap: Bootstrap
) -> Measured:
    """The share by which the corrected prediction's RMSE is below the prediction's."""
    squares = ((target - outputs[name]) ** 2 for name in ("corrected_prediction", "prediction"))
    return bootstrap.statistic(lambda corrected, own: 1 - np.sqrt(corrected / own), *squares)


def measured_skill(expected: np.ndarray, error: np.ndarray, bootstrap: Bootstrap) -> Measured:
    if skill(expected, error) == 0:
        return bootstrap.mean(np.zeros(len(error)))
    centred = error - error.mean()
    return bootstrap.statistic(
        lambda loss, mean, square: 1 - loss / np.maximum(square - mean**2, 0),
        (expected - error) ** 2,
        centred,
        centred**2,
    )


def measured_correlation(expected: np.ndarray, error: np.ndarray, bootstrap: Bootstrap) -> Measured:
    if correlation(expected, error) == 0:
        return bootstrap.mean(np.zeros(len(error)))

    def from_moments(a: Any, b: Any, aa: Any, bb: Any, ab: Any) -> Any:
        return ((ab - a * b) / np.sqrt((aa - a**2) * (bb - b**2))).clip(-1, 1)

    a, b = expected - expected.mean(), error - error.mean()
    return bootstrap.statistic(from_moments, a, b, a * a, b * b, a * b)


def misleads(expected: np.ndarray, error: np.ndarray, bootstrap: Bootstrap) -> bool:
    """Whether the expected errors are clearly worse than their own mean would be."""
    loss = (expected - error) ** 2 - (bootstrap.average(expected) - error) ** 2
    return bool(np.ptp(expected) > 1e-9 * expected.max() and bootstrap.mean(loss).low > 0)
