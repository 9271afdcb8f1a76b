"""What a base learner learns from, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from ...core.parts import Part
from .views import View

ROOM = 0.1  # of the targets' range, by which a prediction may pass it


class Training(NamedTuple):
    view: View
    target: np.ndarray  # standardised
    weight: np.ndarray
    seed: int

    @property
    def limits(self) -> np.ndarray:
        """For predictions: a row that is extreme in several features can throw a linear fit far."""
        room = ROOM * np.ptp(self.target)
        return np.array([self.target.min() - room, self.target.max() + room])


class Answer(NamedTuple):
    """Columns with a value for each row. All but `distances` are in the target's units."""

    predictions: Sequence[np.ndarray] = ()  # one for each of the learner's `names`
    extremes: Sequence[np.ndarray] = ()  # low and high targets of similar rows
    spreads: Sequence[np.ndarray] = ()  # each a rough estimate of the size of the noise
    distances: Sequence[np.ndarray] = ()  # to the training rows


class BaseLearner(Part, ABC):
    names: ClassVar[tuple[str, ...]]  # of its predictions, as a run records their weights

    @abstractmethod
    def answer(self, view: View) -> Answer: ...
