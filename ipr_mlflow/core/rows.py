"""Rows as the models see them."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .parts import Part


def _absent() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class Rows(Part, name="rows"):
    """Parallel arrays with one entry per row. What is not known is left empty."""

    features: np.ndarray
    table: Any = field(default_factory=_absent)  # the user's own columns, for their estimators
    target: np.ndarray = field(default_factory=_absent)
    weight: np.ndarray = field(default_factory=_absent)
    blocks: np.ndarray = field(default_factory=_absent)  # see `folds`
    prediction: np.ndarray = field(default_factory=_absent)
    # For text columns with many labels: (rows, columns) and (rows, slots). See `Encoder`.
    labels: Any = ()
    words: Any = ()
    # What a blend's base learners said of these features, so that stage 2 need not ask again.
    signals: Any = ()

    saved_as: ClassVar = {"blocks": "units"}

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return type(self)(*(_take(values, index) for values in self._arrays()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(_join, self._arrays(), other._arrays()))

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def sample(self, size: int | None, seed: int) -> Self:
        return self[sample_index(len(self), size, seed)]

    @property
    def error(self) -> np.ndarray:
        return np.abs(self.target - self.prediction)

    @property
    def sample_weight(self) -> np.ndarray | None:
        return self.weight if len(self.weight) else None

    @property
    def weight_or_ones(self) -> np.ndarray:
        return self.weight if len(self.weight) else np.ones(len(self))

    def _arrays(self) -> list[Any]:
        return [getattr(self, column.name) for column in fields(self)]


def sample_index(n_rows: int, size: int | None, seed: int) -> np.ndarray:
    """At most `size` positions, in order."""
    if size is None or n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, size, replace=False))


def _take(values: Any, index: np.ndarray | slice) -> Any:
    if not len(values):
        return values
    if isinstance(values, np.ndarray):
        return values[index]
    return getattr(values, "iloc", values)[np.arange(len(values))[index]]  # pandas or polars


def _join(first: Any, second: Any) -> Any:
    if not len(first) or not len(second):
        return _absent()
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    return pd.concat([first, second]) if hasattr(first, "iloc") else first.vstack(second)
