"""How far a label lies outside the interval that it was served, in widths of a 90% interval.

A miss of 1 or more is gross: for normal errors, about five standard deviations. So is a label
under a third of the interval's lower end, since a positive target cannot miss far downwards.
"""

import numpy as np
import pandas as pd
from scipy import stats

LOWEST_FACTOR = 1 / 3


def misses(target: np.ndarray, outputs: pd.DataFrame, level: float) -> np.ndarray:
    lower, upper = outputs["lower"].to_numpy(), outputs["upper"].to_numpy()
    to_ninety = stats.norm.ppf(0.95) / stats.norm.ppf((1 + level) / 2)
    # An interval of counts may be one point, such as [0, 0], though errors are expected.
    width = np.maximum((upper - lower) * to_ninety, 4 * outputs["expected_error"].to_numpy())
    beyond = np.maximum(lower - target, target - upper).clip(min=0)
    miss = beyond / np.maximum(width, 1e-9 * np.abs(target) + np.finfo(float).tiny)
    is_fraction = (lower > 0) & (target < LOWEST_FACTOR * lower)
    return np.maximum(miss, is_fraction)
