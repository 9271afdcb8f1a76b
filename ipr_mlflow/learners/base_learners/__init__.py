"""Base learners: quick models of the target, which also give signs of how hard a row is.

Most learn the target twice, on its own scale and on a warp such as the logarithm. Held-out rows
then weigh the two. None keeps a training row: only statistics of at least five.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from ...core.parts import Part
from ...core.rows import Rows
from ..effects import Effects, with_effects
from .committee import QUICK, Committee, Effort
from .difficulty import Difficulty
from .forest import Forest
from .interface import BaseLearner, Signals, Training
from .linear import Line
from .splines import Additive, Splines
from .views import View, Views
from .warps import Scales

__all__ = ["BaseLearners", "Signals"]

MAX_ROWS = 30_000


@dataclass(frozen=True)
class BaseLearners(Part, name="base_learners_4"):
    scales: Scales
    effects: Effects | None
    views: Views
    learners: list[BaseLearner]  # the committee comes first, as `Signals` expects

    @classmethod
    def fit(cls, rows: Rows, seed: int, effort: Effort = QUICK) -> tuple[Self, Training]:
        """The learners, and the rows as they saw them, from which others may learn too."""
        rows = rows[rows.weight_or_ones > 0].sample(MAX_ROWS, seed)
        scales, weight = Scales(rows.target, rows.features), rows.weight_or_ones
        targets = scales.forward(rows.target)
        effects, features = Effects.learn(rows, targets[:, 1])
        views = Views(features)
        everything = views.view(features, rows.labels).everything
        forest, errors, relevance = Forest.grow(everything, targets, weight, rows.blocks, seed)
        views = views.ranked(relevance)
        view = views.view(features, rows.labels)
        training = Training(view, targets, scales, weight, relevance, seed)
        learners = [
            Committee(training, effort),
            forest,
            Additive(training, errors[:, 1]),
            Line(training),
            Difficulty(training, rows, errors),
        ]
        return cls(scales, effects, views, learners), training

    @property
    def names(self) -> list[str]:
        """Of the columns of the predictions."""
        return [name for learner in self.learners for name in learner.names]

    @property
    def splines(self) -> Splines:
        """The additive model on the target's own scale."""
        return next(one.plain for one in self.learners if isinstance(one, Additive))

    def predict(self, rows: Rows) -> Signals:
        return self.signals(self.view(rows))

    def view(self, rows: Rows) -> View:
        return self.views.view(with_effects(self.effects, rows), rows.labels)

    def signals(self, view: View) -> Signals:
        answers = [learner.answer(view, self.scales) for learner in self.learners]
        predictions, extremes, spreads, distances = (
            np.array([*chain.from_iterable(kind)], float).T for kind in zip(*answers, strict=True)
        )
        spreads = np.column_stack([spreads, predictions.std(axis=1)])
        return Signals(predictions, extremes, spreads, distances)
