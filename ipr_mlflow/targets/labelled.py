"""Rows with several targets, of which each row may lack some."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..columns.arguments import one_per_row
from ..columns.labelled import Labelled, known_targets
from ..columns.schema import as_table
from ..errors import InputError
from .naming import about

MOST_TARGETS = 50


class LabelledTargets(Labelled):
    """`y` is a table with a column for each target. Every row has at least one of them."""

    @classmethod
    def read(cls, X: Any, y: Any, names: Sequence[str] = (), **per_row: Any) -> Self:
        """A fitted model gives its targets' `names`. One time may serve all rows."""
        targets = read_targets(y, len(as_table(X)), names)
        has_any = targets.notna().any(axis=1)
        rows = cls.arrived(X, has_any.astype(float).where(has_any), **per_row)
        return replace(rows, y=targets[has_any].reset_index(drop=True))

    @property
    def names(self) -> list[str]:
        return list(self.y.columns)

    def for_target(self, name: str) -> Labelled:
        """The rows that have this target."""
        rows = Labelled(**vars(replace(self, y=self.y[name])))
        is_known = rows.y.notna().to_numpy()
        return rows if is_known.all() else rows[is_known]

    def outcome_data_for(self, name: str, outcome_data: Any) -> tuple[Any, Any] | None:
        """A frozen model's own training rows, with this one of their targets."""
        if outcome_data is None:
            return None
        X, y = outcome_data
        rows = self.read(X, y, self.names).for_target(name)
        return rows.X, rows.y


def are_several(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    return len(shape) == 2 and shape[1] > 1


def read_targets(y: Any, n_rows: int, names: Sequence[str] = ()) -> pd.DataFrame:
    """Numbers, with NaN for gaps. The columns of an array are called y0, y1 and so on."""
    table = _named(y.to_pandas() if hasattr(y, "to_pandas") else y, names)
    if len(table.columns) > MOST_TARGETS:
        raise InputError(
            f"A model takes at most {MOST_TARGETS} targets, got {len(table.columns):,}. Fit "
            "several models, or stack the targets in one column with their name as an input."
        )
    if table.columns.has_duplicates:
        raise InputError(f"Each target needs a name of its own, got {list(table.columns)}.")
    if names and (unknown := [name for name in table.columns if name not in names]):
        raise InputError(f"The model's targets are {list(names)}, but y has {unknown}.")

    targets = pd.DataFrame(np.nan, range(n_rows), list(names or table.columns))
    for name, column in table.items():
        with about(name):
            known, values = known_targets(one_per_row(column, "y", n_rows, gaps=True), n_rows)
        targets.loc[known, name] = values
    return targets


def _named(y: Any, names: Sequence[str]) -> pd.DataFrame:
    if isinstance(y, pd.Series) and y.name in names:
        return y.to_frame()
    if isinstance(y, pd.DataFrame) and not isinstance(y.columns, pd.RangeIndex):
        return y.rename(columns=str)
    table = pd.DataFrame(np.asarray(y) if np.ndim(y) else None)
    if names and table.shape[1] != len(names):
        raise InputError(
            f"The model's targets are {list(names)}, but y has {table.shape[1]} unnamed "
            "column(s). Pass a table with those names, or an array with a column for each."
        )
    return table.set_axis(list(names) or [f"y{k}" for k in table.columns], axis="columns")
