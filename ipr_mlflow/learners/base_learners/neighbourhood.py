"""The forest's votes on a row, and the training rows that share its leaves.

Each tree offers one training row of the leaf. Their targets are averaged with weights 1 / d⁴, for
the distance d in the most relevant features (Shepard, 1968), so no search is needed.
"""

import numpy as np

from .forest import Forest
from .interface import Answer, BaseLearner, Training
from .views import View, Views

N_FEATURES = 8


class Neighbourhood(BaseLearner, name="neighbourhood"):
    names = ("extra_trees", "extra_trees_median", "neighbours")

    forest: Forest
    columns: np.ndarray
    stretch: np.ndarray
    places: np.ndarray  # of the training rows
    targets: np.ndarray

    def __init__(self, training: Training, forest: Forest, views: Views) -> None:
        self.forest, self.columns = forest, views.order[:N_FEATURES]
        self.stretch = np.sqrt(views.relevance[:N_FEATURES] / views.relevance[0])
        self.places, self.targets = self._places(training.view), training.target.astype(np.float32)

    def answer(self, view: View) -> Answer:
        votes, leaves = self.forest.ask(view.squashed)
        votes.sort(axis=1)
        members = self.forest.members.take(leaves).astype(np.intp)
        distances, nearness = distances_and_weights(self.places, members, self._places(view))
        targets = self.targets.take(members)
        return Answer(
            predictions=[
                votes.mean(axis=1),
                votes[:, votes.shape[1] // 2],
                np.einsum("ij,ij->i", nearness, targets),
            ],
            extremes=[votes[:, 1], votes[:, -2], targets.min(axis=1), targets.max(axis=1)],
            spreads=[
                votes.std(axis=1),
                self.forest.leaf_errors.take(leaves).mean(axis=1, dtype=float),
                np.einsum("ij,ij->i", nearness, self.forest.errors.take(members)),
                targets.std(axis=1, dtype=float),
            ],
            distances=[distances.min(axis=1), distances.mean(axis=1)],
        )

    def _places(self, view: View) -> np.ndarray:
        return (view.squashed[:, self.columns] * self.stretch).astype(np.float32)


def distances_and_weights(
    known: np.ndarray, members: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From each place to its `members` among the known ones: (rows, members) each."""
    offsets = known.take(members, axis=0)
    offsets -= places[:, None]
    squares = np.einsum("ijk,ijk->ij", offsets, offsets).astype(float)
    nearest = squares.min(axis=1, keepdims=True)
    nearness = 1 / (squares + (nearest / 2 + 1e-12)) ** 2
    return np.sqrt(squares), nearness / nearness.sum(axis=1, keepdims=True)
