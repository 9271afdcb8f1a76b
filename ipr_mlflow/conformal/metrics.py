"""The metrics of every run, from true targets and the output columns.

An interval [l, u] at level 1 − α has the score (u − l) + (2 / α) × the distance by which it misses.

Source: Gneiting and Raftery (2007), "Strictly proper scoring rules, prediction, and estimation".
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score, root_mean_squared_error

from ..columns.arguments import check_weights, in_minutes

ERROR_BINS = 5


@dataclass(frozen=True)
class Metric:
    """`better` is None where the aim is a level, not an extreme."""

    name: str
    better: Literal["higher", "lower"] | None
    meaning: str


_METRICS = [
    Metric("reliability_corr", "higher", "The correlation of the expected and the true error."),
    Metric("reliability_rmse", "lower", "The RMSE of the expected error against the true one."),
    Metric("picp", None, "Coverage: the share of targets inside their interval."),
    Metric(
        "picp_joint", None, "The share of rows whose targets are all inside their joint intervals."
    ),
    Metric("outcome_rmse", "lower", "The prediction's root mean squared error."),
    Metric(
        "reliability_spearman", "higher", "The rank correlation of the expected and the true error."
    ),
    Metric(
        "reliability_skill",
        "higher",
        "The share of the true error's variance that the expected error explains; 0 is no better "
        "than a constant.",
    ),
    Metric("interval_width", "lower", "The mean of upper minus lower."),
    Metric("interval_score", "lower", "The width, plus a penalty for the size of each miss."),
    Metric("miss_below", None, "The share of targets below their interval."),
    Metric("miss_above", None, "The share of targets above their interval."),
    Metric("picp_worst_bin", "higher", "The lowest coverage among five bins of expected error."),
    Metric("outcome_mae", "lower", "The prediction's mean absolute error."),
    Metric("outcome_r2", "higher", "The share of the target's variance that is predicted."),
    Metric(
        "picp_raw",
        None,
        "For a variance network, the coverage of two standard deviations, before calibration.",
    ),
    Metric(
        "crps",
        "lower",
        "The continuous ranked probability score: the whole distribution's error, in the target's "
        "units. It is comparable with outcome_mae.",
    ),
    Metric("corrected_rmse", "lower", "The root mean squared error of corrected_prediction."),
    Metric("accept_share", "higher", "The share of rows that may skip review."),
    Metric("accept_precision", "higher", "The share of accepted rows within the tolerance."),
]
METRICS = {metric.name: metric for metric in _METRICS}


def reliability_metrics(
    y: ArrayLike, outputs: pd.DataFrame, confidence_level: float, sample_weight: Any = None
) -> dict[str, float]:
    """Score the output of `predict_reliability` against the true targets.

    The last four of `METRICS` need the further columns of `Answers.against`.
    """
    y = np.asarray(in_minutes(pd.Series(np.ravel(y))), float)
    weight = np.ones(len(y)) if sample_weight is None else check_weights(sample_weight, len(y))
    if not weight.all():
        y, outputs, weight = y[weight > 0], outputs[weight > 0], weight[weight > 0]

    def mean(values: ArrayLike, among: Any = slice(None)) -> float:
        return float(np.average(np.asarray(values, float)[among], weights=weight[among]))

    prediction, expected, lower, upper = (
        outputs[column].to_numpy(float)
        for column in ("prediction", "expected_error", "lower", "upper")
    )
    error, covered, bins = np.abs(y - prediction), (lower <= y) & (y <= upper), error_bins(expected)
    metrics = {
        "reliability_corr": correlation(expected, error, weight),
        "reliability_rmse": rmse(expected, error, weight),
        "picp": mean(covered),
        "outcome_rmse": rmse(prediction, y, weight),
        "reliability_spearman": correlation(ranks(expected, weight), ranks(error, weight), weight),
        "reliability_skill": skill(expected, error, weight),
        "interval_width": mean(upper - lower),
        "interval_score": mean(interval_scores(y, lower, upper, confidence_level)),
        "miss_below": mean(y < lower),
        "miss_above": mean(y > upper),
        "picp_worst_bin": min(mean(covered, bins == number) for number in np.unique(bins)),
        "outcome_mae": mean(error),
        "outcome_r2": skill(prediction, y, weight),
    }
    if "noise_std" in outputs:
        total_std = np.hypot(outputs["noise_std"], outputs["model_std"]).to_numpy()
        metrics["picp_raw"] = mean(error <= 2 * total_std)
    if "crps" in outputs:
        metrics["crps"] = mean(outputs["crps"])
    if "corrected_prediction" in outputs:
        metrics["corrected_rmse"] = rmse(outputs["corrected_prediction"], y, weight)
    if "accept" in outputs:
        metrics["accept_share"] = mean(accepted := outputs["accept"].to_numpy(bool))
        if "within" in outputs and accepted.any():
            metrics["accept_precision"] = mean(outputs["within"], accepted)
    return metrics


def correlation(first: ArrayLike, second: ArrayLike, weight: Any = None) -> float:
    """Pearson's correlation; 0 where either side is constant."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    if _is_constant(first) or _is_constant(second):
        return 0.0
    (a, both), (_, b) = np.cov(first, second, aweights=weight, ddof=0)
    return float(np.clip(both / np.sqrt(a) / np.sqrt(b), -1, 1)) if a and b else 0.0


def rmse(estimate: ArrayLike, truth: ArrayLike, weight: Any = None) -> float:
    return float(root_mean_squared_error(truth, estimate, sample_weight=weight))


def skill(estimate: ArrayLike, truth: ArrayLike, weight: Any = None) -> float:
    """One minus the squared error over that of the best constant; 0 for a constant truth."""
    if _is_constant(np.asarray(truth, float)):  # for thirty times 0.1, `r2_score` gives -1e29
        return 0.0
    return float(r2_score(truth, estimate, sample_weight=weight))


def interval_scores(
    y: ArrayLike, lower: ArrayLike, upper: ArrayLike, confidence_level: float
) -> np.ndarray:
    """Winkler's score of each row: the width, plus a penalty for the size of a miss."""
    y, lower, upper = (np.asarray(values, float) for values in (y, lower, upper))
    miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return upper - lower + 2 / (1 - confidence_level) * miss


def error_bins(expected_error: ArrayLike, n_bins: int = ERROR_BINS) -> np.ndarray:
    """Each row's bin of expected error, from 0 up. Equal estimates share a bin."""
    rank = ranks(expected_error)
    return (rank / len(rank) * n_bins).astype(int)


def ranks(values: ArrayLike, weight: Any = None) -> np.ndarray:
    """The weight of the smaller values, and half that of the equal ones."""
    index = np.unique(values, return_inverse=True)[1]
    tied = np.bincount(index, weight)
    return (tied.cumsum() - tied / 2)[index]


def _is_constant(values: np.ndarray) -> bool:
    # Rounding alone must not pass for variation.
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())
