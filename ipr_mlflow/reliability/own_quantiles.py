"""A system's own quantiles, recalibrated and averaged with ours.

A row's logged quantiles serve as knots. Where the known targets fell among their knots tells which
point stands for each of our levels, so the logged levels may be few or wrong. With all the share,
this is conformalized quantile regression (Romano, Patterson and Candès, 2019), in a form that
stretches each side of the interval in proportion to its length.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..columns.folds import k_folds
from ..conformal.estimate import Estimate
from ..core.parts import Part
from ..core.rows import Rows
from ..learners.logged import LoggedQuantiles
from .auto.shape import LEVELS, with_tails
from .auto.solvers import weighted_quantiles
from .mixing import Offer, as_estimate, believed_miss, likely_share, lowest_target, mean_size, mixed

FARTHEST = 50  # times our mean error; a logged quantile beyond that counts as lying there
N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class OwnQuantiles(Part, name="own_quantiles"):
    """`ours` are always our quantiles of the rows' errors, at `LEVELS`."""

    scores: np.ndarray  # at which the logged knots give those levels

    @classmethod
    def fit(cls, rows: Rows, logged: LoggedQuantiles, ours: np.ndarray) -> Self | None:
        if not len(logged.levels):
            return None
        scores = _knots(rows.prediction, logged, ours).score(rows.target - rows.prediction)
        return cls(_believed_scores(scores, _meant_scores(logged), rows))

    def quantiles(
        self, prediction: np.ndarray, logged: LoggedQuantiles, ours: np.ndarray
    ) -> np.ndarray:
        return _knots(prediction, logged, ours).targets_at(self.scores)


@dataclass(frozen=True, eq=False)
class OwnQuantilesStep(Part, name="own_quantiles_step"):
    """For a table: from the estimate of any method to its average with the own quantiles."""

    method_scores: np.ndarray  # at which the method's knots give our levels
    own: OwnQuantiles
    share: float

    @classmethod
    def fit(cls, rows: Rows, logged: LoggedQuantiles, estimate: Estimate) -> Self:
        scores = weighted_quantiles(estimate.score(rows.target), rows.weight_or_ones, LEVELS)
        ours = estimate.targets_at(scores) - rows.prediction[:, None]
        own = OwnQuantiles.fit(rows, logged, ours)
        assert own, "the step is only for logged quantiles"
        offer = Offer(ours, own.quantiles(rows.prediction, logged, ours), mean_size(ours))
        return cls(scores, own, likely_share(offer.losses(rows, lowest_target(rows)), rows.blocks))

    @classmethod
    def cross_fit(
        cls, rows: Rows, logged: LoggedQuantiles, estimate: Estimate
    ) -> tuple[Self, Estimate]:
        """The step from all rows, and each row's estimate by a step that did not see its target."""
        parts, places = [], []
        for known, held in k_folds(rows.blocks, N_FOLDS):
            step = cls.fit(rows[known], logged.take(known), estimate[known])
            parts.append(step.apply(rows.prediction[held], logged.take(held), estimate[held]))
            places.append(held)
        held_out = Estimate.joined(parts)[np.argsort(np.concatenate(places))]
        return cls.fit(rows, logged, estimate), held_out

    def apply(
        self, prediction: np.ndarray, logged: LoggedQuantiles, estimate: Estimate
    ) -> Estimate:
        ours = estimate.targets_at(self.method_scores) - prediction[:, None]
        averaged = mixed(ours, self.own.quantiles(prediction, logged, ours), self.share)
        return as_estimate(prediction, averaged, mean_size(averaged))


def _knot_levels(logged: LoggedQuantiles) -> np.ndarray:
    return np.unique(np.round([*logged.levels, *(1 - logged.levels), 0.5], 9))


def _meant_scores(logged: LoggedQuantiles) -> np.ndarray:
    """Those of our levels if the logged ones are right, and errors between them are normal."""
    normal = np.tile(ndtri(_knot_levels(logged)), (len(LEVELS), 1))
    spread = np.ones(len(LEVELS))
    return Estimate.from_knots(spread, with_tails(normal, spread)).score(ndtri(LEVELS))


def _believed_scores(scores: np.ndarray, meant: np.ndarray, rows: Rows) -> np.ndarray:
    """From the meant scores toward those found, as far as the periods agree in refuting them.

    So one bad season does not overrule the forecaster.
    """
    moved = believed_miss(scores[:, None] < meant, LEVELS, rows.blocks)
    found = weighted_quantiles(scores, rows.weight_or_ones, LEVELS)
    return np.sort(meant + moved * (found - meant))


def _knots(prediction: np.ndarray, logged: LoggedQuantiles, ours: np.ndarray) -> Estimate:
    """The logged quantiles of the error, sorted, at each logged level and its opposite.

    Ours stand in for any that are missing, and the prediction for a median that is not logged.
    """
    levels = _knot_levels(logged)
    own = np.where(levels == 0.5, 0.0, np.full((len(ours), 1), np.nan))
    own[:, np.searchsorted(levels, logged.levels.round(9))] = logged.values - prediction[:, None]

    to_levels = np.array([np.interp(levels, LEVELS, unit) for unit in np.eye(len(LEVELS))])
    size = mean_size(ours)
    farthest = FARTHEST * size[:, None]
    filled = np.where(np.isnan(own), ours @ to_levels, own.clip(-farthest, farthest))
    return Estimate.from_knots(size, with_tails(np.sort(filled, axis=1), size))
