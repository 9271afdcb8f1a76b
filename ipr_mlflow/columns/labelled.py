"""A user's rows with all that is given for each of them, checked once where a call comes in."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import InputError
from .arguments import check_target, in_minutes, one_per_row, weights_as_given
from .schema import as_table
from .times import as_times


@dataclass(frozen=True)
class Labelled:
    """Every row has a target. All fields are matched by position, whatever their index."""

    X: Any  # in the container that it came in, which a user's own estimator may need
    y: pd.Series
    position: np.ndarray  # among the rows of the call, of which some may have had no target
    sample_weight: pd.Series | None = None
    groups: pd.Series | None = None
    time: pd.Series | None = None
    ids: pd.Series | pd.DataFrame | None = None
    by: pd.Series | None = None  # splits the report

    @classmethod
    def checked(cls, X: Any, y: Any, **per_row: Any) -> Self:
        """Refuses a row without a target. `per_row` has the fields from `sample_weight` on."""
        n_rows = len(as_table(X))
        target = pd.Series(check_target(y, n_rows), name=name_of(y))
        return cls._from_known(X, target, np.arange(n_rows), n_rows, per_row).not_empty()

    @classmethod
    def arrived(cls, X: Any, y: Any, *, time: Any = None, **per_row: Any) -> Self:
        """The rows whose targets are known so far, which may be none. One time may serve all."""
        n_rows = len(as_table(X))
        known, target = known_targets(y, n_rows)
        if time is not None and np.shape(time) != (n_rows,):
            time = one_per_row(time, "time", n_rows, gaps=True, or_one=True)
        X = X if len(known) == n_rows else _take(X, known)
        named = pd.Series(target, name=name_of(y))
        return cls._from_known(X, named, known, n_rows, per_row | {"time": time})

    @classmethod
    def _from_known(
        cls, X: Any, y: pd.Series, known: np.ndarray, n_rows: int, per_row: dict[str, Any]
    ) -> Self:
        """Rows without a target need no weight, group, time or id."""
        columns = {
            role: _checked(role, values, known, n_rows)
            for role, values in per_row.items()
            if values is not None and len(known)
        }
        return cls(X, y, known, **columns)

    def not_empty(self) -> Self:
        if not len(self):
            raise InputError("This needs labelled rows, got none. Pass rows with a target.")
        return self

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: np.ndarray) -> Self:
        positions = np.arange(len(self))[index]  # polars takes no mask
        return type(self)(*(_take(part, positions) for part in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(_join, vars(self).values(), vars(other).values()))

    @property
    def target(self) -> np.ndarray:
        return self.y.to_numpy()

    @property
    def counted(self) -> Self:
        """Without the rows of weight 0."""
        return self if self.sample_weight is None else self[self.sample_weight.to_numpy() > 0]

    @property
    def fit_options(self) -> dict[str, Any]:
        return {"groups": self.groups, "time": self.time, "sample_weight": self.sample_weight}


def known_targets(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows whose targets are known, and those targets."""
    values = None if y is None else in_minutes(pd.Series(np.ravel(y)))
    target = check_target(None if values is None else values.where(values.notna(), 0), n_rows)
    known = np.flatnonzero(pd.notna(np.ravel(y)))
    return known, target[known]


def name_of(y: Any) -> Any:
    return y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)


def _checked(role: str, values: Any, known: np.ndarray, n_rows: int) -> Any:
    """The values at the `known` positions."""
    if role == "ids" and np.ndim(values) == 2:
        columns = [column for _, column in pd.DataFrame(values).items()]
        return pd.concat([_checked(role, column, known, n_rows) for column in columns], axis=1)
    if role == "sample_weight" and not isinstance(values, pd.Series):
        values = np.asarray(values)  # scikit-learn allows anything that converts to an array
    column = one_per_row(values, role, n_rows, gaps=True)
    if isinstance(values, pd.Series):
        column.index = values.index  # so that an error names the row as the user knows it
    column = column.iloc[known]
    column = one_per_row(column, role, len(known), gaps=role in ("by", "sample_weight"))
    if role == "sample_weight":
        return pd.Series(weights_as_given(column, len(column)), name=column.name)
    return as_times(column, len(column)) if role == "time" else column


def _take(part: Any, index: np.ndarray) -> Any:
    if part is None:
        return None
    if not (isinstance(part, np.ndarray | pd.Series | pd.DataFrame) or hasattr(part, "to_pandas")):
        part = as_table(part)
    return getattr(part, "iloc", part)[index]


def _join(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return None
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    if type(first) is not type(second) or isinstance(first, list):
        first, second = as_table(first), as_table(second)
    if isinstance(first, pd.Series):
        return pd.concat([first, second], ignore_index=True)
    # The second may have further columns, even the target. They must not become inputs.
    if not isinstance(first, pd.DataFrame):
        return first.vstack(second.select(first.columns))
    if isinstance(second.columns, pd.RangeIndex) and second.shape[1] == first.shape[1]:
        second = second.set_axis(first.columns, axis="columns")
    return pd.concat([first, second], ignore_index=True)[first.columns]
