"""The columns that the expected error depends on most."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ipr_mlflow.assessment.binning import Bins
from ipr_mlflow.assessment.resampling import Bootstrap
from ipr_mlflow.assessment.segments import Rule, stands_out, z_scores

MAX_DRIVERS = 6
MIN_EXPLAINED = 0.01
FALSE_ALARMS = 0.01
COLUMNS = ["column", "explained", "worst", "rows", "ratio", "confirmed"]


class Driver(NamedTuple):
    column: str
    explained: float  # its share of the variation in expected error
    worst: Rule  # where it raises the expected error most


def find_drivers(
    columns: Sequence[Bins], expected: np.ndarray, weights: np.ndarray
) -> list[Driver]:
    """Columns in turn, each explaining the most of what the earlier ones left unexplained.

    Taking them in turn keeps several copies of one signal from filling the list.
    """
    capped, weights = np.minimum(expected, np.quantile(expected, 0.99)), weights / weights.mean()
    left, candidates = capped - np.average(capped, weights=weights), list(columns)
    variation = weights @ left**2
    drivers: list[Driver] = []
    while candidates and len(drivers) < MAX_DRIVERS and np.ptp(capped) > 0:
        gains = [_gain(bins, left, weights, FALSE_ALARMS / len(columns)) for bins in candidates]
        if (explained := max(gains) / variation) < MIN_EXPLAINED:
            break
        bins = candidates.pop(int(np.argmax(gains)))
        worst = _worst_condition(bins, weights * left)
        rule = Rule({bins.name: bins.conditions[worst]}, bins.rows(worst))
        drivers.append(Driver(bins.name, explained, rule))
        left = left - _bin_means(bins, left, weights)
    return sorted(drivers, key=lambda driver: -driver.explained)


def driver_table(
    drivers: Sequence[Driver], error: np.ndarray, bootstrap: Bootstrap
) -> pd.DataFrame:
    """`confirmed` is whether actual errors are clearly larger where a driver expects them to be."""
    lines = [
        {
            "column": column,
            "explained": explained,
            "worst": worst.conditions[column],
            "rows": int(worst.rows.sum()),
            "ratio": bootstrap.contrast(error, worst.rows).value,
            "confirmed": stands_out(error, worst.rows, bootstrap, len(drivers)),
        }
        for column, explained, worst in drivers
    ]
    return pd.DataFrame(lines, columns=COLUMNS)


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
