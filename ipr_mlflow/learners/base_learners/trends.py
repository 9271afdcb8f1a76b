"""Straight lines that go on beyond the training range, where the blend's members stop.

A feature's line goes on if the additive model found its curve to be straight over the whole range,
with a slope far beyond chance, and the network sees the same rise. A curve that bends says nothing
of what comes after it. A slope that only one model sees may rest on a few rows. Only a line that
leaves next to nothing unexplained, as yesterday's reading of a meter does, needs no second witness.
"""

from collections.abc import Iterator

import numpy as np

from ...core.parts import Part
from ...core.rows import Rows
from . import BaseLearners
from .interface import Training
from .splines import Splines

# A straight curve's deviation from its line is under this share of the line's whole rise, plus so
# many standard errors of the mean target, which is about what noise alone gives a spline.
MOST_BEND, BEND_BY_CHANCE = 0.03, 3
LEAST_EVIDENCE = 5  # standard errors of the slope
MOST_DISAGREEMENT = 0.3  # between the network's rise and the line's, as a share of the line's
NEARLY_EXACT = 0.01  # the additive model's error, as a share of the line's rise
ASKED_ROWS = 100  # over which the network's rise is averaged
FARTHEST = 30  # ranges. A value beyond that is taken for a slip or a code, as 999999 is.


class Trends(Part, name="trends"):
    features: np.ndarray
    low: np.ndarray
    high: np.ndarray
    slopes: np.ndarray  # in the target's units

    def __init__(self, base: BaseLearners, training: Training, rows: Rows) -> None:
        ranges, some = base.views.ranges, rows.sample(ASKED_ROWS, training.seed)
        slopes, unit = np.zeros(rows.features.shape[1]), base.scales.slope(np.zeros(2))[0]
        noise = np.std(training.targets[:, 0] - base.splines.predict(training.view.plain))
        for column, straight_slope in _straight_curves(base.splines, training.view.plain, noise):
            feature = base.views.plain_order[column]
            if feature >= len(slopes) or not np.isnan(ranges.codes[feature]):
                continue  # it is an effect of labels, or has a code beyond its range
            slope = straight_slope * unit * ranges.stretch[feature]
            low, high = ranges.low[feature], ranges.high[feature]
            rise = _mean_at(base, some, feature, high) - _mean_at(base, some, feature, low)
            line_rise = slope * (high - low)
            agrees = abs(rise - line_rise) < MOST_DISAGREEMENT * abs(line_rise)
            if agrees or unit * noise < NEARLY_EXACT * abs(line_rise):
                slopes[feature] = slope
        self.features = np.flatnonzero(slopes)
        self.low, self.high = ranges.low[self.features], ranges.high[self.features]
        self.slopes = slopes[self.features]

    def beyond(self, features: np.ndarray) -> np.ndarray:
        """What the lines add to each row's prediction. It is 0 within the range."""
        values = features[:, self.features]
        excess = values - values.clip(self.low, self.high)
        return np.where(np.abs(excess) > FARTHEST * (self.high - self.low), 0, excess) @ self.slopes


def _straight_curves(
    splines: Splines, inputs: np.ndarray, noise: float
) -> Iterator[tuple[int, float]]:
    """The inputs whose curve is straight and not flat, each with its slope."""
    standard_error = noise / len(inputs) ** 0.5
    for column, points, bends in zip(splines.curved, splines.points, splines.heights, strict=True):
        heights, offsets = bends + splines.slopes[column] * points, points - points.mean()
        slope = offsets @ heights / (offsets @ offsets)
        allowed = MOST_BEND * abs(slope) * np.ptp(points) + BEND_BY_CHANCE * standard_error
        is_straight = np.std(heights - slope * offsets) < allowed
        if is_straight and abs(slope) * inputs[:, column].std() > LEAST_EVIDENCE * standard_error:
            yield column, slope


def _mean_at(base: BaseLearners, rows: Rows, feature: int, value: float) -> float:
    """The network's mean prediction, if all these rows had this value."""
    features = rows.features.copy()
    features[:, feature] = value
    return base.predict(rows.but(features=features)).predictions[:, 0].mean()
