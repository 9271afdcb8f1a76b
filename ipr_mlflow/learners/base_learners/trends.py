"""Straight lines that go on beyond the training range, where the blend's members stop.

A feature's line goes on if the additive model found its curve to be straight over the whole range,
and its slope is far beyond chance. A curve that bends says nothing of what comes after it.
"""

import numpy as np

from ...core.parts import Part
from .interface import Training
from .splines import Splines
from .views import Views

MOST_BEND = 0.1  # how far the curve may stray from its line, as a share of the line's whole rise
LEAST_EVIDENCE = 5  # standard errors of the slope
FARTHEST = 30  # ranges. A value beyond that is taken for a slip or a code, as 999999 is.


class Trends(Part, name="trends"):
    features: np.ndarray
    low: np.ndarray
    high: np.ndarray
    slopes: np.ndarray  # in the target's units

    def __init__(self, training: Training, views: Views, splines: Splines, n_features: int) -> None:
        """Only the first `n_features` are the rows' own. The others are effects of labels."""
        inputs, ranges = training.view.plain, views.ranges
        noise = np.std(training.targets[:, 0] - splines.predict(inputs))
        slopes = np.zeros(len(ranges.low))
        for column, points, bends in zip(
            splines.curved, splines.points, splines.heights, strict=True
        ):
            heights = bends + splines.slopes[column] * points
            offsets = points - points.mean()
            slope = offsets @ heights / (offsets @ offsets)
            bend = np.abs(heights - heights.mean() - slope * offsets).max()
            is_straight = bend < MOST_BEND * abs(slope) * np.ptp(points)
            standard_error = noise / inputs[:, column].std() / len(inputs) ** 0.5
            if is_straight and abs(slope) > LEAST_EVIDENCE * standard_error:
                slopes[views.plain_order[column]] = slope
        slopes *= ranges.stretch * np.isnan(ranges.codes) * training.scales.slope(np.zeros(2))[0]
        self.features = np.flatnonzero(slopes[:n_features])
        self.low, self.high = ranges.low[self.features], ranges.high[self.features]
        self.slopes = slopes[self.features]

    def beyond(self, features: np.ndarray) -> np.ndarray:
        """What the lines add to each row's prediction. It is 0 within the range."""
        values = features[:, self.features]
        excess = values - values.clip(self.low, self.high)
        return np.where(np.abs(excess) > FARTHEST * (self.high - self.low), 0, excess) @ self.slopes
