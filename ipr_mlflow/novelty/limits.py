"""How far each feature may lie outside its training values before a row is out of range.

Suppose a feature's tail is exponential, with a scale β that is estimated from the m largest of the
n blocks' maxima. A new row then exceeds the largest by more than c β with the probability

    (1 + c / m)^(-m) / (n + 1)

The margin c β is chosen so that these add up, over all features, to the false alarms allowed.

Source: Weissman (1978), on quantiles from the largest observations.
"""

import numpy as np
import pandas as pd

from ..columns.ranges import edges, ends, split_off_strays
from ..columns.shared import LEAST_ROWS, middle
from ..core.parts import Part

LEAST_MARGIN = 0.25  # of a range's width, or of its end's distance from 0 if that is less
SLIGHT = 0.02  # standard deviations beyond the main range, which are never worth a flag
TAIL_BLOCKS = 10
ROUNDING = 1e-6  # what a file or a cast may change of a value


class Limits(Part, name="limits"):
    """Each feature's main range, and the codes, such as 0 or 999, below and above it.

    The arrays have the shape (3, features): below, main, above. What is not there is NaN.
    """

    least: np.ndarray  # these two are means of the 5 outermost rows
    most: np.ndarray
    low: np.ndarray  # these two are the limits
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
        described = np.reshape([_describe(column) for column in features.T], (-1, 5, 3))
        self.least, self.most, first, last, stretch = described.transpose(1, 2, 0).copy()
        self.stretch, self.is_code = stretch[1], ~np.isnan(self.least)
        self.is_code[1] = False

        # An amount that is far nearer to 0 than any before it suggests another unit.
        zeros = np.append(zeros, np.full(features.shape[1] - len(zeros), np.inf))
        outer, inner = np.array([first, last]), np.array([self.least, self.most])
        margins = LEAST_MARGIN * np.minimum(last - first, np.abs(inner - zeros))
        margins += ROUNDING * (np.abs(outer) + 1 / self.stretch)
        self.low, self.high = first - margins[0], last + margins[1]

        inside = np.column_stack(
            [np.empty((len(some), 0)), *(_without_strays(column)[some] for column in features.T)]
        )
        self.median = np.array([middle(column) for column in inside.T])
        by_block = pd.DataFrame(self._squashed(inside)).groupby(blocks[some])
        extremes = np.hstack([-by_block.min().to_numpy(), by_block.max().to_numpy()])
        tails = tail_margins(extremes, len(np.unique(blocks)), false_alarms).reshape(2, -1)
        reach = self._squashed(outer[:, 1]) + [[-1], [1]] * np.maximum(tails, SLIGHT)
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


def _describe(column: np.ndarray) -> np.ndarray:
    """The ends, the edges and the stretch: (5, 3). Strays that few rows have are forgotten."""
    described, parts = np.full((5, 3), np.nan), split_off_strays(column)
    for side, values in enumerate(parts):
        if side == 1 or len(values) >= LEAST_ROWS:
            described[:4, side] = *ends(values), *edges(values)
    described[4] = 1.0 if len(parts[1]) == len(column) else 1 / parts[1].std()
    return described


def _without_strays(column: np.ndarray) -> np.ndarray:
    main = split_off_strays(column)[1]
    return column.clip(main[0], main[-1])


def tail_margins(maxima: np.ndarray, n_blocks: int, false_alarms: float) -> np.ndarray:
    """c β for each column of `maxima`, which has some or all of the `n_blocks` as its rows."""
    largest = np.sort(maxima, axis=0)[-TAIL_BLOCKS - 1 :]
    if not (m := len(largest) - 1):
        return np.zeros(maxima.shape[1])
    scale = (largest[1:] - largest[0]).mean(axis=0)
    too_often = np.count_nonzero(scale) / (n_blocks + 1) / false_alarms
    return scale * m * (max(too_often, 1) ** (1 / m) - 1)
