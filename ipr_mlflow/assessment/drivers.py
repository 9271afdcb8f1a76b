"""The columns that the expected error depends on most."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ipr_mlflow.assessment.binning import Bins
from ipr_mlflow.assessment.resampling import Bootstrap
from ipr_mlflow.assessment.segments import z_scores

MAX_DRIVERS = 6
MIN_EXPLAINED = 0.01
FALSE_ALARMS = 0.01
COLUMNS = ["column", "explained", "worst", "rows", "ratio"]


def find_drivers(
    columns: Sequence[Bins], judged: pd.DataFrame, bootstrap: Bootstrap
) -> pd.DataFrame:
    """Columns in turn, each explaining the most of what the earlier ones left unexplained.

    Taking them in turn keeps several copies of one signal from filling the list.
    """
    expected, error = judged["expected_error"].to_numpy(), judged["error"].to_numpy()
    capped = np.minimum(expected, np.quantile(expected, 0.99))
    left, candidates = capped - bootstrap.average(capped), list(columns)
    weights = bootstrap.weights / bootstrap.weights.mean()
    variation = weights @ left**2
    drivers: list[dict[str, object]] = []
    while candidates and len(drivers) < MAX_DRIVERS and np.ptp(capped) > 0 and error.any():
        gains = [_gain(bins, left, weights, FALSE_ALARMS / len(columns)) for bins in candidates]
        explained = max(gains) / variation
        if explained < MIN_EXPLAINED:
            break
        bins = candidates.pop(int(np.argmax(gains)))
        worst = _worst_condition(bins, weights * left)
        drivers.append(
            {
                "column": bins.name,
                "explained": explained,
                "worst": bins.conditions[worst],
                "rows": int(bins.rows(worst).sum()),
                "ratio": bootstrap.contrast(error, bins.rows(worst)).value,
            }
        )
        left = left - _bin_means(bins, left, weights)
    return pd.DataFrame(drivers, columns=COLUMNS).sort_values("explained", ascending=False)


def _bin_means(bins: Bins, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals, sizes = np.bincount(bins.codes, weights * values), np.bincount(bins.codes, weights)
    return totals[bins.codes] / sizes[bins.codes]


def _gain(bins: Bins, values: np.ndarray, weights: np.ndarray, false_alarms: float) -> float:
    """The sum of squares between bins, less what chance gives; 0 unless an F test is passed."""
    n_bins = np.count_nonzero(np.bincount(bins.codes))
    if n_bins == len(values):
        return 0.0
    means = _bin_means(bins, values, weights)
    between = weights @ means**2
    noise = ((weights * (values - means)) ** 2).sum() / (len(values) - n_bins)
    by_chance = (n_bins - 1) * noise
    if noise and fdtrc(n_bins - 1, len(values) - n_bins, between / by_chance) > false_alarms:
        return 0.0
    return float(between - by_chance)


def _worst_condition(bins: Bins, excess: np.ndarray) -> int:
    everywhere = np.arange(len(excess))
    sizes = bins.totals(everywhere)
    return int(z_scores(bins.totals(everywhere, excess), sizes, len(excess)).argmax())
