"""What a model may keep of a column: only what at least 5 rows share, and never one row's cell."""

import numpy as np

LEAST_ROWS = 5


def middle(values: np.ndarray) -> float:
    """The median if enough rows have that very value, and otherwise the mean of those around it.

    Of fewer than 5 values it gives only the first digit. None of them may be missing.
    """
    if len(values) < LEAST_ROWS:
        return first_digit(values.mean())
    median = np.median(values)
    if np.count_nonzero(values == median) >= LEAST_ROWS:
        return float(median)
    first = (len(values) - LEAST_ROWS) // 2
    last = len(values) - 1 - first
    return float(np.partition(values, [first, last])[first : last + 1].mean())


def spread(values: np.ndarray) -> float:
    """The standard deviation, or 1 for a constant, whose deviation is only rounding noise."""
    if values.min() == values.max():
        return 1.0
    return float(values.std()) if len(values) >= LEAST_ROWS else first_digit(values.std())


def first_digit(number: float) -> float:
    return float(f"{number:.0e}")
