"""The range of each feature in training, without stray values such as one 999999.

The least and the greatest value are cells of single rows, so a model keeps neither. It keeps
`ends`, which are means of 5 rows, or `edges`, which are estimated from such means.
"""

import numpy as np

from ..core.parts import Part
from .shared import LEAST_ROWS, first_digit

MAX_STRAYS = 3  # distinct values on each side
MIN_OTHERS = 5  # distinct values that must remain
STRAY_GAP = 10  # times the range of the others


class Ranges(Part, name="ranges"):
    low: np.ndarray
    high: np.ndarray
    codes: np.ndarray  # a common stray, such as -9999 for "unknown"; NaN where a feature has none
    stretch: np.ndarray  # gives a feature back the spread that its strays took in standardising

    def __init__(self, features: np.ndarray) -> None:
        described = np.reshape([_describe(column) for column in features.T], (-1, 4))
        self.low, self.high, self.codes, self.stretch = described.T.copy()

    def inside(self, features: np.ndarray) -> np.ndarray:
        """A wild value counts as the nearest edge. A code keeps a place of its own."""
        room = (self.high - self.low) / 4
        low, high = self.low - room * (self.codes < 0), self.high + room * (self.codes > 0)
        return features.clip(low, high) * self.stretch


def split_off_strays(column: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The strays below the main range, the values in it, and the strays above it, each sorted."""
    ordered = np.sort(column)
    values = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    n_doubted = max(min(MAX_STRAYS, (len(values) - MIN_OTHERS) // 2), 0)
    first, last = n_doubted, len(values) - 1 - n_doubted
    # The range takes in its nearest neighbour for as long as that is near enough.
    while True:
        reach = STRAY_GAP * (values[last] - values[first])
        if first > 0 and values[first] - values[first - 1] <= reach:
            first -= 1
        elif last < len(values) - 1 and values[last + 1] - values[last] <= reach:
            last += 1
        else:
            break
    start, stop = ordered.searchsorted(values[first]), ordered.searchsorted(values[last], "right")
    return ordered[:start], ordered[start:stop], ordered[stop:]


def ends(ordered: np.ndarray) -> tuple[float, float]:
    """The means of the 5 least and of the 5 greatest of some sorted values."""
    return _mean(ordered[:LEAST_ROWS]), _mean(ordered[-LEAST_ROWS:])


def edges(ordered: np.ndarray) -> tuple[float, float]:
    """About the least and the greatest of some sorted values."""
    return -_upper_edge(-ordered[::-1]), _upper_edge(ordered)


def blurred(values: np.ndarray) -> np.ndarray:
    """The values, with each that under 5 rows have replaced by a mean of at least 5 neighbours.

    This is known as microaggregation. Too few rare values beside a common one become that one.
    The order is kept.
    """
    if len(values) < LEAST_ROWS:
        return np.full(len(values), _mean(values)) if len(values) else values
    order = np.argsort(values, kind="stable")
    ordered = values[order].astype(float)
    counts = np.unique(ordered, return_counts=True)[1]
    is_rare = np.repeat(counts < LEAST_ROWS, counts)
    runs = np.flatnonzero(np.diff(is_rare, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in runs:
        if n_groups := (stop - start) // LEAST_ROWS:
            group = np.minimum(np.arange(stop - start) // LEAST_ROWS, n_groups - 1)
            means = np.bincount(group, ordered[start:stop]) / np.bincount(group)
            ordered[start:stop] = means[group]
        else:
            ordered[start:stop] = ordered[start - 1 if start else stop]
    return ordered[np.argsort(order)]


def _upper_edge(ordered: np.ndarray) -> float:
    """As far beyond the mean of the last 5 values as that lies beyond the mean of the 5 before.

    In an exponential tail, that is where the greatest value is expected.
    """
    last, before = ordered[-LEAST_ROWS:], ordered[-2 * LEAST_ROWS : -LEAST_ROWS]
    if last[0] == last[-1] or len(last) < LEAST_ROWS:
        return _mean(last)
    if len(before) < LEAST_ROWS:
        return float(ordered.mean() + 2 * ordered.std())
    return 2 * _mean(last) - _mean(before)


def _mean(ordered: np.ndarray) -> float:
    if len(ordered) < LEAST_ROWS:
        return first_digit(ordered.mean())
    return float(ordered[0] if ordered[0] == ordered[-1] else ordered.mean())


def _describe(column: np.ndarray) -> tuple[float, float, float, float]:
    below, main, above = split_off_strays(column)
    if len(main) == len(column):
        return *edges(main), np.nan, 1.0
    strays, counts = np.unique(np.append(below, above), return_counts=True)
    code = strays[counts.argmax()] if counts.max() >= LEAST_ROWS else np.nan
    return *edges(main), code, 1 / main.std()
