"""A user's rows, with everything that is given for each of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ipr_mlflow.columns.arguments import check_target, one_per_row
from ipr_mlflow.columns.labels import known_targets
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.columns.timeline import Timeline
from ipr_mlflow.columns.times import as_times
from ipr_mlflow.errors import InputError


@dataclass(frozen=True)
class Labelled:
    X: Any
    y: pd.Series
    groups: pd.Series | None = None
    time: pd.Series | None = None
    sample_weight: pd.Series | None = None
    by: pd.Series | None = None  # splits the report

    @classmethod
    def of(cls, X: Any, y: Any, **columns: Any) -> Self:
        """Everything is matched to X by position, whatever its index."""
        table = as_table(X)
        if not len(table):
            raise InputError("This needs labelled rows, got none. Pass rows with a target.")
        name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
        checked = {
            role: one_per_row(values, role, len(table), gaps=role == "by")
            for role, values in columns.items()
            if values is not None
        }
        if "time" in checked:
            checked["time"] = as_times(checked["time"], len(table))
        target = pd.Series(check_target(y, len(table)), name=name)
        # A user's own estimator must get the container that it was made for.
        as_it_came = isinstance(X, np.ndarray | pd.Series) or hasattr(X, "to_pandas")
        return cls(X if as_it_came else table, target, **checked)

    @classmethod
    def on(cls, timeline: Timeline | None, X: Any, y: Any, **columns: Any) -> Self:
        """As `of`. A timeline gives the time, and leaves out rows whose actual is not known."""
        if timeline is None:
            return cls.of(X, y, **columns)
        table = as_table(X)
        timeline.check_names(table.columns.tolist())
        known, target = known_targets(y, len(table))
        filled = pd.Series(0.0, range(len(table)), name=getattr(y, "name", None))
        filled.iloc[known] = target
        time = pd.Series(timeline.typed(table, timeline.time), name=timeline.time)
        if not len(known):
            raise InputError("This needs labelled rows, got none. Pass rows with a target.")
        return cls.of(X, filled, **columns | {"time": time})[known]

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
    def fit_options(self) -> dict[str, Any]:
        return {"groups": self.groups, "time": self.time, "sample_weight": self.sample_weight}


def _take(part: Any, index: np.ndarray) -> Any:
    return None if part is None else getattr(part, "iloc", part)[index]


def _join(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return None
    if isinstance(first, np.ndarray):
        return np.vstack([first, second])
    if type(first) is not type(second):
        first, second = as_table(first), as_table(second)
    if isinstance(first, pd.DataFrame | pd.Series):
        joined = pd.concat([first, second], ignore_index=True)
        joined.attrs = first.attrs  # how its file was read, which pandas drops if the two differ
        return joined
    return first.vstack(second)
