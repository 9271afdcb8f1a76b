"""What updates add to a fitted model: a log of labels, and the drift that is read from it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..conformal.calibrated import Calibrated
from ..conformal.calibration import Calibration
from ..conformal.estimate import Estimate
from ..core.parts import Part
from .drift import Drift, Move
from .label_log import LabelLog

PILE_GONE = 100  # labels in a row that are on no pile


class Intake(NamedTuple):
    """What became of the labels of one call. A correction counts as learned."""

    learned: int
    repeated: int
    too_old: int


class Updates(Part, name="label_updates"):
    log: LabelLog
    drift: Drift

    def __init__(self, log: LabelLog, drift: Drift) -> None:
        self.log, self.drift = log, drift

    @property
    def shared(self) -> float:
        """The share of the errors' variance that all new rows have in common."""
        return self.drift.shared

    def start(self, fitted: Calibration) -> Calibration:
        """The calibration from which the drift is measured."""
        return fitted

    def in_force(self, fitted: Calibration) -> Calibration:
        return self.drift.rescored(admitting(self.start(fitted), self.log.outcomes.target))

    def moved(
        self, start: Calibrated, prediction: np.ndarray, pool: np.ndarray, is_new: np.ndarray
    ) -> tuple[Estimate, Move]:
        """The estimates of rows whose distributions are these at the `start`.

        A row whose code `is_new` is never narrowed: known codes tell nothing of its level.
        """
        mean, std = start.moments
        move = self.drift.move(mean, pool)
        move = move._replace(spread=np.maximum(move.spread, is_new))
        ratio = self.drift.error_factor * move.error_ratio(mean - prediction, std)
        return replace(
            move.applied_to(start.estimate, mean, std), error=ratio * start.estimate.error
        ), move


def admitting(calibration: Calibration, target: np.ndarray) -> Calibration:
    """Without the rounding, the ends or the piles that these targets, oldest first, contradict."""
    support = calibration.support.admitting(target)
    is_gone = len(target) >= PILE_GONE and not np.isin(target[-PILE_GONE:], support.piles).any()
    if support.has_piles and is_gone:
        support = replace(support, hidden=np.empty(0), targets=np.empty(0))
    return calibration.but(support=support)
