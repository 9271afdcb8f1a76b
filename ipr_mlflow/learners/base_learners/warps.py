"""Scales on which skewed or long-tailed values lie about evenly.

A warp is z = arcsinh((x − origin) / width), standardised: the S_U family of Johnson (1949). With
its origin at the low end it is about a logarithm, which also takes zeros. At the high end it is
the mirror image of one, and in the middle it pulls in both tails. A great width changes nothing.

The origin and the width are those of a small grid under which z is most likely to be normal.
"""

from typing import Self

import numpy as np

from ...columns.shared import LEAST_ROWS
from ...core.parts import Part
from ...core.rows import sample_index
from ..pooled import pooled_quantiles

LOW, MIDDLE, HIGH = range(3)
# Each is an origin, and a width in interquartile ranges.
ONE_SIDED, TWO_SIDED = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3), (0.3, 1, 3, 1e3)
TARGET_GRID = [(LOW, width) for width in ONE_SIDED] + [(MIDDLE, width) for width in TWO_SIDED]
FEATURE_GRID = TARGET_GRID + [(HIGH, width) for width in ONE_SIDED]
MAX_VALUES, MAX_ROWS = 300, 3_000  # on which the warp of a feature, and of a target, is judged
STRAIGHT = 1e6  # standard deviations: a width that leaves the values as they are
ROOM = 0.1  # of the targets' range on a scale, by which a prediction may pass it


class Warps(Part, name="warps"):
    """One warp for each column."""

    origin: np.ndarray
    width: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def __init__(self, columns: np.ndarray, shapes: list[tuple[float, float]]) -> None:
        self.origin, self.width = np.reshape(shapes, (-1, 2)).T.copy()
        warped = np.arcsinh((columns - self.origin) / self.width)
        self.center = warped.mean(axis=0)
        self.scale = np.where(np.ptp(warped, axis=0) > 0, warped.std(axis=0), 1.0)

    @classmethod
    def fit(cls, columns: np.ndarray) -> Self:
        return cls(columns, [*map(most_even, columns.T)])

    def forward(self, columns: np.ndarray) -> np.ndarray:
        return (np.arcsinh((columns - self.origin) / self.width) - self.center) / self.scale

    def back(self, warped: np.ndarray) -> np.ndarray:
        return self.origin + self.width * np.sinh(self.center + self.scale * warped)

    def slope(self, warped: np.ndarray) -> np.ndarray:
        """Of `back`."""
        return self.scale * self.width * np.cosh(self.center + self.scale * warped)


class Scales(Part, name="scales"):
    """The two scales on which a target is learned: its own, and its warp.

    Values on them have a last axis of two. Turned back, they stay near the targets' range, since
    a row that is extreme in several features can throw a fit far.
    """

    warps: Warps
    limits: np.ndarray  # the lowest and the highest on both scales

    def __init__(self, target: np.ndarray, features: np.ndarray) -> None:
        shapes = [straight(target), most_linear(target, features)]
        self.warps = Warps(np.column_stack([target, target]), shapes)
        low, high = pooled_quantiles(self.forward(target), [0, 1])
        self.limits = np.array([low - ROOM * (high - low), high + ROOM * (high - low)])

    def forward(self, target: np.ndarray) -> np.ndarray:
        return self.warps.forward(target[:, None])

    def back(self, learned: np.ndarray) -> np.ndarray:
        return self.warps.back(learned.clip(*self.limits))

    def slope(self, learned: np.ndarray) -> np.ndarray:
        return self.warps.slope(learned.clip(*self.limits))


def straight(column: np.ndarray) -> tuple[float, float]:
    """The origin and the width of a warp that only standardises."""
    return column.mean(), STRAIGHT * (column.std() if np.ptp(column) else 1e-12)


def most_even(column: np.ndarray) -> tuple[float, float]:
    """The origin and the width under which the column's distinct values are most nearly normal.

    Were every row to count, a pile of equal values would draw the warp to itself.
    """
    values = np.unique(column)
    if len(values) <= LEAST_ROWS:
        return straight(column)
    origins, widths = _candidates(FEATURE_GRID, column, values)
    values = values[np.linspace(0, len(values) - 1, min(len(values), MAX_VALUES)).astype(int)]
    ratios = (values[:, None] - origins) / widths
    losses = np.log(np.arcsinh(ratios).std(axis=0) * widths) + np.log1p(ratios**2).mean(axis=0) / 2
    return origins[losses.argmin()], widths[losses.argmin()]


def most_linear(target: np.ndarray, features: np.ndarray) -> tuple[float, float]:
    """The same for what a linear fit leaves of the warped target, as in Box and Cox (1964).

    So a target that is skewed only because its features are, with even noise, is left as it is.
    """
    some = sample_index(len(target), MAX_ROWS, 0)
    values, value, counts = np.unique(target[some], return_inverse=True, return_counts=True)
    if len(values) <= LEAST_ROWS:
        return straight(target)
    origins, widths = _candidates(TARGET_GRID, target, values)
    ratios = (target[some, None] - origins) / widths
    warped = np.arcsinh(ratios) - np.arcsinh(ratios).mean(axis=0)
    inputs = Warps.fit(features[some]).forward(features[some])
    gram = inputs.T @ inputs + inputs.shape[1] * np.eye(inputs.shape[1])
    left = warped - inputs @ np.linalg.solve(gram, inputs.T @ warped)
    share = 1 / counts[value] / len(values)  # each distinct value counts once
    losses = np.log(share @ left**2 * widths**2) + share @ np.log1p(ratios**2)
    return origins[losses.argmin()], widths[losses.argmin()]


def _candidates(
    grid: list[tuple[int, float]], column: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The origins and the widths of the grid, for a column with these distinct values."""
    low, high = pooled_quantiles(column, [0, 1])
    places = np.array([low, pooled_quantiles(values, 0.5), high])
    spread = values[3 * len(values) // 4] - values[len(values) // 4]
    origins, widths = zip(*grid, strict=True)
    return places[[*origins]], spread * np.array(widths)
