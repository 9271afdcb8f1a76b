"""The metrics of every run, from true targets and the output columns."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata

ERROR_BINS = 5


def correlation(first: ArrayLike, second: ArrayLike) -> float:
    """Pearson's correlation; 0 where either side is constant."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    if _is_constant(first) or _is_constant(second):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def rmse(estimate: ArrayLike, truth: ArrayLike) -> float:
    return float(np.sqrt(np.mean((np.asarray(estimate, float) - np.asarray(truth, float)) ** 2)))


def skill(estimate: ArrayLike, truth: ArrayLike) -> float:
    """One minus the squared error over that of the best constant; 0 for a constant truth."""
    truth = np.asarray(truth, float)
    return 0.0 if _is_constant(truth) else 1 - rmse(estimate, truth) ** 2 / float(truth.var())


def interval_scores(
    y: ArrayLike, lower: ArrayLike, upper: ArrayLike, confidence_level: float
) -> np.ndarray:
    """Winkler's score of each row: the width, plus a penalty for the size of a miss."""
    y, lower, upper = (np.asarray(values, float) for values in (y, lower, upper))
    miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return upper - lower + 2 / (1 - confidence_level) * miss


def error_bins(expected_error: ArrayLike, n_bins: int = ERROR_BINS) -> np.ndarray:
    """Each row's bin of expected error, from 0 up. Equal estimates share a bin."""
    ranks = rankdata(expected_error)
    return ((ranks - 0.5) / len(ranks) * n_bins).astype(int)


def reliability_metrics(
    y: ArrayLike, outputs: pd.DataFrame, confidence_level: float
) -> dict[str, float]:
    """Score the output of `predict_reliability` against the true targets."""
    y = np.asarray(y, float)
    prediction, expected, lower, upper = (
        outputs[column].to_numpy(float)
        for column in ("prediction", "expected_error", "lower", "upper")
    )
    error = np.abs(y - prediction)
    covered = pd.Series((lower <= y) & (y <= upper))
    metrics = {
        "reliability_corr": correlation(expected, error),
        "reliability_rmse": rmse(expected, error),
        "picp": covered.mean(),
        "outcome_rmse": rmse(prediction, y),
        "reliability_spearman": correlation(rankdata(expected), rankdata(error)),
        "reliability_skill": skill(expected, error),
        "interval_width": np.mean(upper - lower),
        "interval_score": interval_scores(y, lower, upper, confidence_level).mean(),
        "miss_below": np.mean(y < lower),
        "miss_above": np.mean(y > upper),
        "picp_worst_bin": covered.groupby(error_bins(expected)).mean().min(),
        "outcome_mae": error.mean(),
        "outcome_r2": skill(prediction, y),
    }
    if "noise_std" in outputs:
        total_std = np.hypot(outputs["noise_std"], outputs["model_std"]).to_numpy()
        metrics["picp_raw"] = np.mean(error <= 2 * total_std)
    return {name: float(value) for name, value in metrics.items()}


def _is_constant(values: np.ndarray) -> bool:
    # Rounding alone must not pass for variation.
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())
