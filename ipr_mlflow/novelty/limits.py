"""How far each feature may lie outside its training values before a row is out of range.

Suppose a feature's tail is exponential, with a scale β that is estimated from the m largest of the
n blocks' maxima. A new row then exceeds the largest by more than c β with the probability

    (1 + c / m)^(-m) / (n + 1)

The margin c β is chosen so that these add up, over all features, to the false alarms allowed.

Source: Weissman (1978), on quantiles from the largest observations.
"""

import numpy as np
import pandas as pd

from ..columns.ranges import CODE_ROWS, Ranges
from ..core.parts import Part

LEAST_MARGIN = 0.25  # of a range's width, or of its end's distance from 0 if that is less
SLIGHT = 0.02  # standard deviations beyond the main range, which are never worth a flag
TAIL_BLOCKS = 10
ROUNDING = 1e-6  # what a file or a cast may change of a value


class Limits(Part, name="limits"):
    """Each feature's main range, and the strays or codes, such as 0 or 999, below and above it.

    The arrays have the shape (3, features): below, main, above. What is not there is NaN.
    """

    least: np.ndarray
    most: np.ndarray
    low: np.ndarray  # those two with their margins
    high: np.ndarray
    is_code: np.ndarray  # whether the strays are common
    median: np.ndarray  # these two have one value for each feature
    stretch: np.ndarray  # gives a feature back the spread that its strays took in standardising

    def __init__(
        self,
        features: np.ndarray,
        blocks: np.ndarray,
        some: np.ndarray,
        zeros: np.ndarray,
        false_alarms: float,
    ) -> None:
        """`some` rows tell the tails. `zeros` says where 0 lies on the first features."""
        main = Ranges(features)
        below, above = features < main.low, features > main.high
        parts = [below, ~below & ~above, above]
        counts = np.array([part.sum(axis=0) for part in parts])
        least = np.array([features.min(axis=0, where=part, initial=np.inf) for part in parts])
        most = np.array([features.max(axis=0, where=part, initial=-np.inf) for part in parts])
        self.least, self.most = np.where(counts > 0, [least, most], np.nan)
        self.is_code, self.stretch = counts >= CODE_ROWS, main.stretch
        self.is_code[1] = False

        # An amount that is far nearer to 0 than any before it suggests another unit.
        zeros = np.append(zeros, np.full(features.shape[1] - len(zeros), np.inf))
        ends = np.array([self.least, self.most])
        margins = LEAST_MARGIN * np.minimum(self.most - self.least, np.abs(ends - zeros))
        margins += ROUNDING * (np.abs(ends) + 1 / self.stretch)

        self.low, self.high = self.least - margins[0], self.most + margins[1]

        inside = features[some].clip(main.low, main.high)
        self.median = np.median(inside, axis=0)
        by_block = pd.DataFrame(self._squashed(inside)).groupby(blocks[some])
        extremes = np.hstack([-by_block.min().to_numpy(), by_block.max().to_numpy()])
        tails = tail_margins(extremes, len(np.unique(blocks)), false_alarms).reshape(2, -1)
        reach = self._squashed(ends[:, 1]) + [[-1], [1]] * np.maximum(tails, SLIGHT)
        low, high = self.median + np.sinh(reach.clip(-99, 99)) / self.stretch  # sinh stays finite
        self.low[1], self.high[1] = np.minimum(self.low[1], low), np.maximum(self.high[1], high)

    def excess(self, features: np.ndarray) -> np.ndarray:
        """How far each value lies outside the main range. 0 wherever training had such values."""
        excess = np.abs(features - features.clip(self.low[1], self.high[1])) * self.stretch
        for side in (0, 2):
            excess[self._within(features, side)] = 0.0
        return excess

    def placed(self, features: np.ndarray) -> np.ndarray:
        """For distances, which a code must not rule: it counts as the main range's median."""
        for side in np.flatnonzero(self.is_code.any(axis=1)).tolist():
            is_code = self.is_code[side] & self._within(features, side)
            features = np.where(is_code, self.median, features)
        return self._squashed(features)

    def main_range(self, place: int) -> np.ndarray:
        return np.array([self.least[1, place], self.most[1, place]])

    def _squashed(self, features: np.ndarray) -> np.ndarray:
        """On this scale even the tail of an amount is no heavier than an exponential one."""
        return np.arcsinh((features - self.median) * self.stretch)

    def _within(self, features: np.ndarray, side: int) -> np.ndarray:
        return (self.low[side] <= features) & (features <= self.high[side])


def tail_margins(maxima: np.ndarray, n_blocks: int, false_alarms: float) -> np.ndarray:
    """c β for each column of `maxima`, which has some or all of the `n_blocks` as its rows."""
    largest = np.sort(maxima, axis=0)[-TAIL_BLOCKS - 1 :]
    if not (m := len(largest) - 1):
        return np.zeros(maxima.shape[1])
    scale = (largest[1:] - largest[0]).mean(axis=0)
    too_often = np.count_nonzero(scale) / (n_blocks + 1) / false_alarms
    return scale * m * (max(too_often, 1) ** (1 / m) - 1)
