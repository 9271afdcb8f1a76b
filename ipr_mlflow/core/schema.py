"""The columns that a model was trained on, and how to find them in another table."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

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
class Column:
    name: Any
    kind: Kind
    dtype: str
    zone: str | None = None
    categories: list[Any] | None = None
    ordered: bool = False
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
        if isinstance(values.dtype, pd.CategoricalDtype):
            column.categories = [
                value if isinstance(value, int | float) else str(value)
                for value in values.cat.categories.tolist()
            ]
            column.ordered = values.cat.ordered
        if len(known := values.dropna().head(1_000)):
            column.typical = _typical(known, column.kind)
        return column

    def labels(self, values: pd.Series) -> np.ndarray:
        """The values as text that is the same however they were typed."""
        read = {"number": as_numbers, "boolean": as_flags, "date": as_dates}.get(self.kind)
        return as_keys(pd.Series(read(values)) if read else values)

    def retype(self, values: pd.Series) -> pd.Series:
        """The values in this column's training type, wherever that type can hold them."""
        if self.categories is not None:
            return self._as_categorical(values)
        if str(values.dtype) == self.dtype != "object":
            return values
        if self.kind == "category":
            labels = pd.Series(as_labels(values), values.index, dtype=object)
            return labels.where(labels.notna(), np.nan).astype(self.dtype)
        if self.kind == "date":
            dates = pd.Series(as_dates(values).tz_convert(self.zone), values.index)
            return dates.dt.date if self.dtype == "object" else dates.astype(self.dtype)
        read = as_flags if self.kind == "boolean" else as_numbers
        numbers = pd.Series(read(values), values.index)
        if self.kind == "boolean" and self.dtype == "object":
            return numbers.map({0: False, 1: True}).astype(object)
        try:
            retyped = numbers.astype(self.dtype)
        except (TypeError, ValueError):
            return numbers
        # 1.7 is never cut to 1, nor a missing flag turned into True.
        exact = np.array_equal(retyped.to_numpy(float, na_value=np.nan), numbers, equal_nan=True)
        return retyped if exact or retyped.dtype.kind == "f" else numbers

    def _as_categorical(self, values: pd.Series) -> pd.Series:
        known = pd.Series(self.categories)
        by_label = dict(zip(as_labels(known), known, strict=True))
        labels = as_labels(values)
        # New categories go last, so that the known ones keep their codes.
        for label, value in zip(labels, values, strict=True):
            if label is not None:
                by_label.setdefault(label, value)
        codes = pd.Index(list(by_label)).get_indexer(labels)
        categorical = pd.Categorical.from_codes(codes, list(by_label.values()), self.ordered)
        return pd.Series(categorical, values.index)


@dataclass
class Schema:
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

    def retype(self, table: pd.DataFrame) -> pd.DataFrame | np.ndarray:
        """Selected columns as a user's estimator was given them in training."""
        retyped = pd.DataFrame(
            {column.name: column.retype(table[column.name]).array for column in self.columns},
            index=table.index,
        )
        return retyped if self.named else retyped.to_numpy()


def as_table(X: Any) -> pd.DataFrame:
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
    return isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas")
