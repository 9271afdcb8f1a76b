"""Base learners: quick models of the target, which also give signs of how hard a row is."""

from collections.abc import Collection
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from ...columns.ranges import Ranges
from ...core.parts import Part
from ...core.rows import Rows
from ...core.threads import one_blas_thread
from ..effects import Effects, with_effects
from .committee import Committee, Effort
from .difficulty import Difficulty
from .forest import Forest
from .gaussian_process import GaussianProcess
from .interface import BaseLearner, Training
from .linear import Line
from .neighbourhood import Neighbourhood
from .splines import Additive
from .views import Views, squashed

MAX_ROWS = 30_000
QUICK = Effort(n_members=1, updates=9, batch_rows=128)
THOROUGH = Effort(n_members=6, updates=24, batch_rows=64)


class Signals(NamedTuple):
    """The learners' `Answer`s side by side: (rows, columns) each."""

    predictions: np.ndarray
    extremes: np.ndarray
    spreads: np.ndarray
    distances: np.ndarray

    def of(self, rows: np.ndarray) -> "Signals":
        return Signals(*(part[rows] for part in self))


class BaseLearners(Part, name="base_learners"):
    """Several models of the target, or of its logarithm. Wild features are clipped to their range.

    `thorough` ones take longer: their committee is larger, and a Gaussian process joins them.
    """

    log_target: bool
    center: float
    scale: float
    effects: Effects | None
    ranges: Ranges
    views: Views
    learners: list[BaseLearner]

    def __init__(
        self, rows: Rows, seed: int, *, log_target: bool = False, thorough: bool = False
    ) -> None:
        rows = rows[rows.weight_or_ones > 0].sample(MAX_ROWS, seed)
        target, weight = np.log(rows.target) if log_target else rows.target, rows.weight_or_ones
        self.log_target = log_target
        self.center, self.scale = float(target.mean()), float(target.std()) or 1.0
        target = (target - self.center) / self.scale
        with one_blas_thread(len(rows)):
            self.effects, features = Effects.learn(rows, target)
            self.ranges = Ranges(features)
            features = self.ranges.inside(features)
            forest = Forest(squashed(features), target, weight, rows.blocks, seed)
            self.views = Views(features, forest.relevance())
            training = Training(self.views.of(features, rows.labels), target, weight, seed)
            self.learners = [
                Neighbourhood(training, forest, self.views),
                Additive(training, forest.errors),
                Line(training),
                Committee(training, THOROUGH if thorough else QUICK),
                Difficulty(training, rows, forest.errors, self.views.order),
            ]
        if thorough:
            self.learners.append(GaussianProcess(training, self.views.relevance))

    @property
    def names(self) -> list[str]:
        """Of the columns of the predictions."""
        return [name for learner in self.learners for name in learner.names]

    def only(self, names: Collection[str]) -> Self:
        """Without the learners that make none of these predictions."""
        return self.but(learners=[one for one in self.learners if set(one.names) & set(names)])

    def predict(self, rows: Rows) -> Signals:
        view = self.views.of(self.ranges.inside(with_effects(self.effects, rows)), rows.labels)
        answers = [learner.answer(view) for learner in self.learners]
        predictions, extremes, spreads, distances = (
            np.column_stack([np.empty((len(rows), 0)), *chain.from_iterable(kind)])
            for kind in zip(*answers, strict=True)
        )
        spreads = np.column_stack([spreads, predictions.std(axis=1)])
        predictions, extremes = self._unscaled(predictions), self._unscaled(extremes)
        unit = self.scale * (predictions[:, :1] if self.log_target else 1)
        return Signals(predictions, extremes, unit * spreads, distances)

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        values = self.center + self.scale * values
        return np.exp(values.clip(max=230)) if self.log_target else values
