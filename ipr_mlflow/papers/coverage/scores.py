"""How good a committee's uncalibrated 2σ intervals are: overall, and locally."""

import math

import numpy as np
from scipy.stats import norm

from ipr_mlflow.conformal.metrics import correlation, error_bins, interval_scores, rmse
from ipr_mlflow.networks.committee import Prediction
from ipr_mlflow.papers.coverage.sets import BANDS, Draw, noise_band

TWO_SIGMA_LEVEL = math.erf(math.sqrt(2))


def covered(answer: Prediction, y: np.ndarray) -> np.ndarray:
    return np.abs(y - answer.mean) <= 2 * answer.std


def score_committee(answer: Prediction, draw: Draw) -> dict[str, float]:
    y, mean, std = draw.y_test, answer.mean, answer.std
    error, expected_error = np.abs(y - mean), std * math.sqrt(2 / math.pi)
    hits = covered(answer, y)
    bins = error_bins(expected_error)
    scores = {
        "picp": hits.mean(),
        "outcome_rmse": rmse(mean, y),
        "reliability_corr": correlation(expected_error, error),
        "reliability_rmse": rmse(expected_error, error),
        "interval_width": 4 * std.mean(),
        "interval_score": interval_scores(
            y, mean - 2 * std, mean + 2 * std, TWO_SIGMA_LEVEL
        ).mean(),
        "log_likelihood": norm.logpdf(y, mean, std).mean(),
        "picp_worst_bin": min(hits[bins == each].mean() for each in np.unique(bins)),
        "model_variance_share": answer.model_variance.sum() / np.sum(std**2),
    }
    if draw.true_std is not None:
        scores["noise_std_corr"] = correlation(np.sqrt(answer.noise_variance), draw.true_std)
        scores["total_std_corr"] = correlation(std, draw.true_std)
        bands = noise_band(draw.true_std)
        for band in np.unique(bands):
            scores[f"picp_{BANDS[band]}_noise"] = hits[bands == band].mean()
    return {name: float(value) for name, value in scores.items()}
