"""The columns that the expected error depends on most."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ipr_mlflow.evaluation.assessment.binning import Bins
from ipr_mlflow.evaluation.assessment.segments import Rule, stands_out, z_scores
from ipr_mlflow.evaluation.resampling import Bootstrap

MAX_DRIVERS, MAX_LABELS = 6, 5
MIN_EXPLAINED = 0.01
FALSE_ALARMS = 0.01
COLUMNS = ["column", "explained", "worst", "rows", "expected_error", "ratio", "confirmed"]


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
        worst = _worst_values(bins, weights * left)
        if worst.rows.any():  # else its worst values are too rare to be named
            drivers.append(Driver(bins.name, explained, worst))
        left = left - _bin_means(bins, left, weights)
    return sorted(drivers, key=lambda driver: -driver.explained)


def driver_table(
    drivers: Sequence[Driver], judged: pd.DataFrame, bootstrap: Bootstrap
) -> pd.DataFrame:
    """`confirmed` is whether actual errors are clearly larger where a driver expects them to be."""
    error, expected = judged["error"].to_numpy(), judged["expected_error"].to_numpy()
    lines = [
        {
            "column": column,
            "explained": explained,
            "worst": worst.conditions[column],
            "rows": int(worst.rows.sum()),
            "expected_error": bootstrap[worst.rows].average(expected[worst.rows]),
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


def _worst_values(bins: Bins, excess: np.ndarray) -> Rule:
    """The condition, or the few labels, under which the `excess` of expected error is plainest."""

    def rule(condition: str, rows: np.ndarray) -> Rule:
        z = z_scores(excess[rows].sum(), rows.sum(), len(excess))
        return Rule({bins.name: condition}, rows, float(z))

    everywhere = np.arange(len(excess))
    scores = z_scores(bins.totals(everywhere, excess), bins.totals(everywhere), len(excess))
    best = int(scores.argmax())
    rules = [rule(bins.conditions[best], bins.rows(best))]

    totals, sizes = np.bincount(bins.codes, excess), np.bincount(bins.codes)
    worst_labels = np.argsort(-z_scores(totals, sizes, len(excess))[: bins.n_texts])[:MAX_LABELS]
    for count in range(2, len(worst_labels) + 1):
        *others, last = (f"“{bins.labels[code]}”" for code in worst_labels[:count])
        rows = np.isin(bins.codes, worst_labels[:count])
        rules.append(rule(f"{bins.name} is {', '.join(others)} or {last}", rows))
    return max(rules, key=lambda found: found.z)
