"""How `auto` answers in format 2, whose quantiles move onto the values that targets pile up on.

Format 1 shares its centre and its scale.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import erf, ndtri

from ...conformal.estimate import Estimate
from ...core.parts import Part
from ...core.rows import Rows
from .auto_format_2 import SignalsBeyond

LEVELS = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975])
# How much of a trend's continuation each quantile follows: it may go on, or stop at the edge.
FOLLOWING = np.interp(LEVELS, [0.1, 0.5, 0.9, 0.975], [0, 0.5, 1.2, 1.6])
NORMAL = ndtri(LEVELS)


class Inputs(NamedTuple):
    gaps: np.ndarray
    extremes: np.ndarray
    signs: np.ndarray
    everything: np.ndarray


class Clues(NamedTuple):
    terms: np.ndarray
    everything: np.ndarray
    center: np.ndarray
    scale: np.ndarray


class EarlyHead(Part):
    """The centre and the scale, and the mean absolute error that follows from them."""

    sign_means: np.ndarray
    sign_caps: np.ndarray
    weights: np.ndarray
    unit: float
    origin: float
    center: Any
    scale: Any

    def _inputs(self, rows: Rows, signals: Any) -> Inputs:
        gaps, extremes, level = (
            ((values - rows.prediction[:, None]) / self.unit).clip(-1e12, 1e12)
            for values in (signals.predictions, signals.extremes, self.origin)
        )
        signs = np.hstack([signals.spreads, signals.distances]).clip(max=self.sign_caps)
        signs /= self.sign_means
        everything = np.hstack([rows.features, level, gaps, signs], dtype=np.float32)
        return Inputs(gaps, extremes, np.column_stack([np.ones(len(rows)), signs]), everything)

    def _sizes(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        center, scale = self.center.predict(inputs), self.scale.predict(inputs)
        offset = np.abs(center)
        z = offset / scale / np.sqrt(np.pi)
        normal = scale * np.exp(-z * z) + offset * erf(z)
        error = np.column_stack([normal, offset, scale, np.ones(len(scale))]) @ self.weights
        return error, center, scale


class Atoms(Part, name="atoms"):
    """Common targets. A quantile between `low` and `high` moves onto that one of the `values`."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def snap(self, marks: np.ndarray) -> np.ndarray:
        if not len(self.values):
            return marks
        atom = np.searchsorted(self.low[1:], marks)
        near = (self.low.take(atom) <= marks) & (marks <= self.high.take(atom))
        return np.where(near, self.values.take(atom), marks)


class SecondHead(EarlyHead, name="head"):
    shape: Any
    atoms: Atoms

    def estimate(self, rows: Rows, signals: SignalsBeyond) -> Estimate:
        # As far as the outcome model follows a trend beyond the range, the learners do too.
        trend, swing = signals.beyond.T
        lead = rows.prediction - signals.predictions[:, 0]
        followed = lead.clip(trend.clip(max=0), trend.clip(min=0))[:, None]
        moved = signals._replace(
            predictions=signals.predictions + followed, extremes=signals.extremes + followed
        )
        trend, swing = (trend - followed[:, 0]) / self.unit, swing / self.unit

        inputs = self._inputs(rows, moved)
        error, center, scale = self._sizes(inputs)
        level = (rows.prediction - followed[:, 0] - self.origin) / self.unit + center
        level = level.clip(-1e12, 1e12)
        everything = np.hstack([inputs.everything, np.c_[level, scale]], dtype=np.float32)
        terms = shape_terms(inputs, center, scale)
        ratios = self.shape.predict(Clues(terms, everything, level, scale))
        offsets = center[:, None] + scale[:, None] * ratios
        far = np.flatnonzero(swing)
        offsets[far] = np.sort(offsets[far], axis=1) + _widening(trend[far], swing[far])
        return self._estimate(rows, np.sqrt(error**2 + trend**2 + swing**2), offsets, scale)

    def _estimate(
        self, rows: Rows, error: np.ndarray, offsets: np.ndarray, scale: np.ndarray
    ) -> Estimate:
        marks = self.atoms.snap(rows.prediction[:, None] + self.unit * np.sort(offsets, axis=1))
        low, middle, high = marks[:, 0], marks[:, marks.shape[1] // 2], marks[:, -1]
        least = self.unit * scale / 4 + 1e-12 * np.abs(middle)
        knots = [low - (middle - low) / 2 - least, marks, high + (high - middle) / 2 + least]
        return Estimate(self.unit * error, np.column_stack(knots))


def shape_terms(inputs: Inputs, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    marks = np.column_stack([inputs.gaps, inputs.extremes, np.zeros(len(center))])
    return np.column_stack([scale, np.ones(len(scale)), marks - center[:, None]]) / scale[:, None]


def _widening(trend: np.ndarray, swing: np.ndarray) -> np.ndarray:
    """What each quantile moves by, beyond the training range."""
    rise, fall = trend.clip(min=0)[:, None], trend.clip(max=0)[:, None]
    return rise * FOLLOWING + fall * FOLLOWING[::-1] + swing[:, None] * NORMAL
