"""The range of each feature in training, without stray values such as one 999999."""

import numpy as np

from ..core.parts import Part

MAX_STRAYS = 3  # distinct values on each side
MIN_OTHERS = 5  # distinct values that must remain
STRAY_GAP = 10  # times the range of the others
CODE_ROWS = 5  # a stray value this common is a code, such as -9999 for "unknown"


class Ranges(Part, name="ranges"):
    low: np.ndarray
    high: np.ndarray
    codes: np.ndarray  # NaN where a feature has none
    stretch: np.ndarray  # gives a feature back the spread that its strays took in standardising

    def __init__(self, features: np.ndarray) -> None:
        described = np.reshape([_describe(column) for column in features.T], (-1, 4))
        self.low, self.high, self.codes, self.stretch = described.T.copy()

    def inside(self, features: np.ndarray) -> np.ndarray:
        """A wild value counts as the nearest that was seen. A code keeps a place of its own."""
        room = (self.high - self.low) / 4
        low, high = self.low - room * (self.codes < 0), self.high + room * (self.codes > 0)
        return features.clip(low, high) * self.stretch


def _describe(column: np.ndarray) -> tuple[float, float, float, float]:
    values, counts = np.unique(column, return_counts=True)
    n_doubted = min(MAX_STRAYS, (len(values) - MIN_OTHERS) // 2)
    if n_doubted < 1:
        return values[0], values[-1], np.nan, 1.0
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
    low, high = values[first], values[last]
    counts[first : last + 1] = 0
    if not counts.any():
        return low, high, np.nan, 1.0
    code = values[counts.argmax()] if counts.max() >= CODE_ROWS else np.nan
    return low, high, code, 1 / column[(low <= column) & (column <= high)].std()
