"""Format 1 left ties between neighbours to scikit-learn's search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.parts import Part

N_NEIGHBOURS = 20


@dataclass(frozen=True)
class LibraryNeighbours(Part, name="neighbours_1"):
    """`knn`, whose search is built again from the rows."""

    features: np.ndarray
    target: np.ndarray
    params: dict[str, Any]

    def kneighbors(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._fitted.kneighbors(inputs)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self._fitted.predict(inputs)

    @cached_property
    def _fitted(self) -> Any:
        from sklearn.neighbors import KNeighborsRegressor

        return KNeighborsRegressor(**self.params).fit(self.features, self.target)

    def __getstate__(self) -> dict[str, Any]:
        return self.stored()


class ShortListReference(Part, name="reference_1"):
    """Format 1 broke ties among twice as many neighbours as it needed, and no further."""

    model: Any
    rows: Any
    seed: int
    predictions: np.ndarray  # these two were saved if the model's score needs them
    bags: list[Any]

    @cached_property
    def _search(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors().fit(self.rows.features)

    def __getstate__(self) -> dict[str, Any]:
        return self.stored()

    def nearest(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        known, count = self.rows.features, min(N_NEIGHBOURS, len(self.rows))
        found = self._search.kneighbors(features, min(2 * count, len(known)), False)
        listed = np.sort(found, axis=1)
        distance = np.column_stack(
            [np.linalg.norm(known[column] - features, axis=1) for column in listed.T]
        )
        order = np.argsort(distance, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(distance, order, 1), np.take_along_axis(listed, order, 1)
