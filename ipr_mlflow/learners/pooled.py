"""Statistics of several rows, where the usual ones would be a single row's value.

A saved model is copied widely, and a median, an extreme or a quantile is one of its training rows.
"""

from typing import Any

import numpy as np

from ..columns.shared import LEAST_ROWS


def pooled_quantiles(values: np.ndarray, levels: Any) -> np.ndarray:
    """Each is the mean of the five values nearest to it in rank. A value that many share stays."""
    places = np.rint(np.multiply(levels, len(values) - 1)).astype(int)
    return means_around(np.sort(values, axis=0), places, 0, len(values) - 1)


def means_around(ordered: np.ndarray, places: np.ndarray, first: Any, last: Any) -> np.ndarray:
    """The mean of the five entries nearest to each place, among those from `first` to `last`."""
    start = np.maximum(np.minimum(places - LEAST_ROWS // 2, last - LEAST_ROWS + 1), first)
    middle = ordered[places]
    # As offsets from the middle one, equal values give exactly that value.
    offsets = [ordered[np.minimum(start + k, last)] - middle for k in range(LEAST_ROWS)]
    return middle + np.mean(offsets, axis=0)
