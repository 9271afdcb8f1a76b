"""The paper's heuristics as raw scores, for some rows and one fitted outcome model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..core.parts import Part
from ..core.rows import Rows
from ..learners import Learner
from ..learners.neighbours import NeighbourSearch
from . import refits

N_NEIGHBOURS = 20
N_BAGS = 20


class Reference(Part, name="reference"):
    """An outcome model and its training rows. Each costly part is built when first needed."""

    model: Learner
    rows: Rows
    seed: int

    def __init__(self, model: Learner, rows: Rows, seed: int) -> None:
        self.model, self.rows, self.seed = model, rows, seed

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.model.predict(self.rows)

    @cached_property
    def bags(self) -> list[Learner]:
        """The model refitted on bootstrap samples, which draw whole blocks."""
        generator = np.random.default_rng(self.seed)
        _, block = np.unique(self.rows.blocks, return_inverse=True)
        n_blocks = block.max() + 1
        draws = generator.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), size=N_BAGS)
        index = np.arange(len(self.rows))
        return [self.model.fit(self.rows[np.repeat(index, times[block])]) for times in draws]

    def nearest(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distances to, and positions of, the nearest training rows: (rows, neighbours) each."""
        return self._search.nearest(features, min(N_NEIGHBOURS, len(self.rows)))

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_search"}

    __getstate__ = stored

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.rows.features)


class Scores:
    """All scores of the given rows, which share one neighbour search and one set of refits."""

    def __init__(self, reference: Reference, rows: Rows) -> None:
        self.reference, self.rows = reference, rows

    def __getitem__(self, name: str) -> np.ndarray:
        return FORMULAS[name](self)

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        return self.reference.nearest(self.rows.features)

    @property
    def distances(self) -> np.ndarray:
        return self.neighbours[0]

    @property
    def targets(self) -> np.ndarray:
        return self.reference.rows.target[self.neighbours[1]]

    @property
    def predictions(self) -> np.ndarray:
        return self.reference.predictions[self.neighbours[1]]

    @property
    def gaps(self) -> np.ndarray:
        return self.targets - self.rows.prediction[:, None]

    @cached_property
    def bagged(self) -> np.ndarray:
        return np.column_stack([model.predict(self.rows) for model in self.reference.bags])

    @cached_property
    def local_errors(self) -> np.ndarray:
        return refits.local_errors(self.reference.model, self.reference.rows, self.neighbours[1])

    @cached_property
    def shifts(self) -> np.ndarray:
        return refits.shifts(self.reference.model, self.reference.rows, self.rows)

    def mean(self, values: np.ndarray, by: np.ndarray | float = 1.0) -> np.ndarray:
        """The mean over each row's neighbours, by their sample weights."""
        weights = self.reference.rows.weight_or_ones[self.neighbours[1]] * by + 1e-100
        return np.average(values, axis=1, weights=weights)

    def deviations(self, values: np.ndarray) -> np.ndarray:
        return values - self.mean(values)[:, None]


FORMULAS: dict[str, Callable[[Scores], np.ndarray]] = {
    "var_bag": lambda s: s.bagged.var(axis=1),
    "var_a": lambda s: s.mean(s.deviations(s.targets) ** 2),
    "var_p": lambda s: s.mean(s.deviations(s.predictions) ** 2),
    "avg_diff": lambda s: np.abs(s.mean(s.gaps)),
    "mse": lambda s: s.mean((s.targets - s.predictions) ** 2),
    "avg_dist": lambda s: s.mean(s.distances),
    "lcv": lambda s: s.mean(s.local_errors, by=s.distances),
    "sav": lambda s: (s.shifts[:, 0] - s.shifts[:, 1]).mean(axis=1),
    "sab": lambda s: s.shifts.mean(axis=(1, 2)),
    "var_bag_ae": lambda s: np.abs(s.bagged - s.bagged.mean(axis=1, keepdims=True)).mean(axis=1),
    "var_a_ae": lambda s: s.mean(np.abs(s.deviations(s.targets))),
    "var_p_ae": lambda s: s.mean(np.abs(s.deviations(s.predictions))),
    "avg_diff_ae": lambda s: s.mean(np.abs(s.gaps)),
    "mse_ae": lambda s: s.mean(np.abs(s.targets - s.predictions)),
}
REFITS_PER_ROW = ("lcv", "sav", "sab")
REFITS = ("var_bag", "var_bag_ae", *REFITS_PER_ROW)
