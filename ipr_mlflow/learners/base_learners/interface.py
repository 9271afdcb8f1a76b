"""What a base learner learns from, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...core.parts import Part
from .views import View
from .warps import Scales


class Training(NamedTuple):
    view: View
    targets: np.ndarray  # (rows, 2): on the target's own scale and on its warp, standardised
    scales: Scales
    weight: np.ndarray
    relevance: np.ndarray  # each column of `View.everything` has this share of what trees explain
    seed: int


class Answer(NamedTuple):
    """Columns with a value for each row. All but `distances` are in the target's units."""

    predictions: Sequence[np.ndarray] = ()  # one for each of the learner's `names`
    extremes: Sequence[np.ndarray] = ()  # low and high targets of similar rows
    spreads: Sequence[np.ndarray] = ()  # each a rough estimate of the size of the noise
    distances: Sequence[np.ndarray] = ()  # signs of difficulty that have no unit


@dataclass(frozen=True)
class Signals:
    """The base learners' `Answer`s side by side: (rows, columns) each."""

    predictions: np.ndarray
    extremes: np.ndarray
    spreads: np.ndarray
    distances: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.vstack, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def level(self) -> np.ndarray:
        """The warped network's prediction, which holds for small targets as for large ones."""
        return self.predictions[:, 1]

    @property
    def noise(self) -> np.ndarray:
        """The warped network's deviation."""
        return self.spreads[:, 1]

    def __len__(self) -> int:
        return len(self.predictions)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(columns[rows] for columns in vars(self).values()))


class BaseLearner(Part, ABC):
    names: ClassVar[tuple[str, ...]]  # of its predictions, as a run records their weights

    @abstractmethod
    def answer(self, view: View, scales: Scales) -> Answer: ...
