"""How `auto` answers in format 2, whose quantiles move onto the values that targets pile up on."""

import numpy as np
from scipy.special import ndtri

from ...conformal.estimate import Estimate
from ...core.parts import Part
from ...core.rows import Rows
from ...learners.base_learners import Signals
from ...reliability.auto.head import Head
from ...reliability.auto.shape import LEVELS, with_tails
from .auto_format_2 import SignalsBeyond

# How much of a trend's continuation each quantile follows: it may go on, or stop at the edge.
FOLLOWING = np.interp(LEVELS, [0.1, 0.5, 0.9, 0.975], [0, 0.5, 1.2, 1.6])
NORMAL = ndtri(LEVELS)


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


class SecondHead(Head, name="head"):
    atoms: Atoms

    def estimate(self, rows: Rows, signals: SignalsBeyond) -> Estimate:  # type: ignore[override]
        # As far as the outcome model follows a trend beyond the range, the learners do too.
        trend, swing = signals.beyond.T
        lead = rows.prediction - signals.predictions[:, 0]
        followed = lead.clip(trend.clip(max=0), trend.clip(min=0))[:, None]
        moved = Signals(signals.predictions + followed, signals.extremes + followed, *signals[2:4])
        trend, swing = (trend - followed[:, 0]) / self.unit, swing / self.unit

        inputs = self._inputs(rows, moved)
        error, center, scale = self._sizes(inputs)
        ratios = self.shape.predict(
            self._clues(rows.prediction - followed[:, 0], inputs, center, scale)
        )
        offsets = center[:, None] + scale[:, None] * ratios
        far = np.flatnonzero(swing)
        offsets[far] = np.sort(offsets[far], axis=1) + _widening(trend[far], swing[far])
        return self._estimate(rows, np.sqrt(error**2 + trend**2 + swing**2), offsets, scale)

    def _estimate(
        self, rows: Rows, error: np.ndarray, offsets: np.ndarray, scale: np.ndarray
    ) -> Estimate:
        marks = self.atoms.snap(rows.prediction[:, None] + self.unit * np.sort(offsets, axis=1))
        return Estimate(self.unit * error, with_tails(marks, self.unit * scale))


def _widening(trend: np.ndarray, swing: np.ndarray) -> np.ndarray:
    """What each quantile moves by, beyond the training range."""
    rise, fall = trend.clip(min=0)[:, None], trend.clip(max=0)[:, None]
    return rise * FOLLOWING + fall * FOLLOWING[::-1] + swing[:, None] * NORMAL
