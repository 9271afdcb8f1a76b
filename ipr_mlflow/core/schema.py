"""The columns that a model was trained on, and how to find them in another table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.values import Kind, as_dates, as_flags, as_keys, as_labels, as_numbers
from ipr_mlflow.errors import InputError

MAX_COLUMNS = 5_000

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["string", "categorical", "mixed", "mixed-integer"], "category"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "date"),
    "boolean": "boolean",
}


@dataclass
class Column(Part, name="column"):
    name: Any
    kind: Kind
    dtype: str
    zone: str | None = None
    typical: Any = None  # for the model's input example

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        found = pd.api.types.infer_dtype(values)
        if found not in _KINDS:
            raise InputError(
                f"Column {values.name!r} must hold numbers, text, booleans or dates, not {found} "
                "values. Convert or drop it."
            )
        name = values.name.item() if isinstance(values.name, np.generic) else values.name
        column = cls(name, _KINDS[found], str(values.dtype))
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            column.zone = str(values.dtype.tz)
        if len(known := values.dropna().head(1_000)):
            column.typical = _typical(known, column.kind)
        return column

    def labels(self, values: pd.Series) -> np.ndarray:
        """The values as text that is the same however they were typed."""
        read = {"number": as_numbers, "boolean": as_flags, "date": as_dates}.get(self.kind)
        return as_keys(pd.Series(read(values)) if read else values)


@dataclass
class Schema(Part, name="schema"):
    columns: list[Column]
    named: bool  # False for a model trained on an array, whose columns go by position

    @classmethod
    def of(cls, X: Any) -> Self:
        table = as_table(X)
        if not 0 < table.shape[1] <= MAX_COLUMNS:
            raise InputError(f"X must have 1 to {MAX_COLUMNS} columns, got {table.shape[1]}.")
        columns = [Column.of(values) for _, values in table.items()]
        return cls(columns, named=_has_names(X))

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.columns]

    @property
    def kinds(self) -> dict[str, Kind]:
        return {str(column.name): column.kind for column in self.columns}

    def column(self, name: Any) -> Column:
        if name not in self.names:
            raise InputError(f"{name!r} is not among the model's columns {self.names}.")
        return self.columns[self.names.index(name)]

    def select(self, X: Any) -> pd.DataFrame:
        """The model's columns of X, in training order. Other columns are ignored."""
        table = as_table(X)
        if table.columns.tolist() == self.names:
            return table
        # JSON and CSV turn every column name into text.
        positions = {str(name): position for position, name in enumerate(table.columns)}
        missing = [name for name in self.kinds if name not in positions]
        if self.named and _has_names(X) and missing:
            raise InputError(
                f"The model needs the missing column(s) {missing}. "
                "Add them, with empty values where they are unknown."
            )
        if not missing and _has_names(X):
            table = table.iloc[:, [positions[name] for name in self.kinds]]
        if table.shape[1] != len(self.columns):
            raise InputError(
                f"X has {table.shape[1]} features, but ReliabilityRegressor is expecting "
                f"{len(self.columns)} features as input."
            )
        return table.set_axis(self.names, axis="columns")


def as_table(X: Any) -> pd.DataFrame:
    if _is_text_series(X):
        return X.to_frame("text" if X.name is None else X.name)
    if not _has_names(X):
        array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        return pd.DataFrame(array).infer_objects()
    if not isinstance(X, pd.DataFrame):
        X = X.to_pandas()
    if X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()].unique().tolist()
        raise InputError(f"Column names must be unique, but {repeated} repeat. Rename them.")
    return X


def _typical(values: pd.Series, kind: Kind) -> Any:
    if kind == "category":
        return pd.Series(as_labels(values)).mode()[0]
    if kind == "date":
        return as_dates(values).max().isoformat()
    if kind == "boolean":
        return bool(as_flags(values).mean() > 0.5)
    return float(np.quantile(as_numbers(values), 0.5, method="lower"))


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas") or _is_text_series(X)


def _is_text_series(X: Any) -> bool:
    """What a pipeline for text takes. A Series of numbers may as well be one row."""
    return isinstance(X, pd.Series) and pd.api.types.infer_dtype(X) == "string"
