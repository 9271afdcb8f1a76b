"""The columns that a model was trained on, and how to find them in another table."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..core.parts import Part
from ..errors import InputError
from . import file_notes
from . import values as cells
from .amounts import PLAIN_NUMBERS, Measure
from .frames import infer_text_columns
from .inference import Content
from .values import Kind, as_dates, as_flags, as_labels, as_numbers

MAX_COLUMNS = 5_000

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["string", "categorical", "mixed", "mixed-integer"], "category"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "date"),
    "boolean": "boolean",
}


@dataclass
class Column(Part, name="column"):
    """A column as training saw it, which settles how its later values are read."""

    name: Any
    kind: Kind
    dtype: str
    zone: str | None = None
    typical: Any = None  # for the model's input example
    measure: Measure | None = None  # for numbers that were written with a unit or as ranges
    # Labels that could also mean missing, such as NA.
    words: list[str] | None = None
    # Labels that a CSV reader would change, by what it leaves of them: {"1234": ["01234"]}.
    spellings: dict[str, list[str]] | None = None

    missing_in_files: ClassVar[frozenset[str]] = cells.MISSING

    @classmethod
    def of(cls, values: pd.Series, content: Content | None = None) -> Self:
        """Text is read as labels, unless its `content` is known."""
        held = pd.api.types.infer_dtype(values)
        if not content and held not in _KINDS:
            raise InputError(
                f"Column {values.name!r} must hold numbers, text, booleans or dates, not {held} "
                "values. Convert or drop it."
            )
        name = values.name.item() if isinstance(values.name, np.generic) else values.name
        kind, measure, _ = content or Content(_KINDS[held])
        column = cls(name, kind, cells.type_name(values), measure=measure)
        if column.kind == "category":
            column._note_labels(values)
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            column.zone = str(values.dtype.tz)
        if len(known := values.dropna().head(1_000)):
            column.typical = column._typical(known)
        return column

    @property
    def unit(self) -> str:
        """Such as kg, or "" if the column has none."""
        return self.measure.unit if self.measure else ""

    def numbers(self, values: pd.Series) -> np.ndarray:
        """A column of numbers or flags as floats, with NaN for missing values."""
        if self.kind == "boolean":
            return as_flags(values)
        return as_numbers(values, self.measure or PLAIN_NUMBERS)

    def labels(self, values: pd.Series) -> np.ndarray:
        """The values as text that is the same however they were typed, with "" for missing."""
        if self.kind != "category":
            read = as_dates if self.kind == "date" else self.numbers
            return cells.read_each(pd.Series(read(values)), cells.label_of, "")
        words = self.words or ()
        return cells.read_each(values, lambda value: cells.key_of(self._text(value), words), "")

    def texts(self, values: pd.Series) -> np.ndarray:
        """Labels as they came, with None for missing. 1234 is 01234 if training had that."""
        return cells.read_each(values, self._text, None)

    def _text(self, value: object) -> str:
        label = cells.label_of(value)
        if isinstance(value, str) or not self.spellings:
            return label
        first, *others = self.spellings.get(label, [label])
        if others:
            raise InputError(
                f"Column {self.name!r} has {value} where it needs text: that may be the label "
                f"{first!r} or {others[0]!r}. Pass the column as text. `mlflow models predict` "
                "keeps text in JSON only, and `ipr-mlflow predict` in any file."
            )
        return first

    def _note_labels(self, values: pd.Series) -> None:
        keys = {cells.key_of(label) for label in set(as_labels(values)) - {None}}
        self.words = sorted((keys & cells.DOUBTFUL) - {""})
        if all(isinstance(value, str) for value in values.dropna().unique()):
            parsed = defaultdict(list)
            for key in sorted(keys):
                parsed[cells.as_parsed(key)].append(key)
            self.spellings = {bare: same for bare, same in parsed.items() if same != [bare]}

    def _typical(self, values: pd.Series) -> Any:
        if self.kind == "category":
            return pd.Series(as_labels(values)).mode()[0]
        if self.kind == "date":
            return as_dates(values).max().isoformat()
        numbers = self.numbers(values)
        if self.kind == "boolean":
            return bool(numbers.mean() > 0.5)
        numbers = numbers[~np.isnan(numbers)]
        return float(np.quantile(numbers, 0.5, method="lower")) if len(numbers) else None


class Kinds(dict[str, Kind]):
    """Each column's kind by its name. With `columns`, a file is read by the model's own rules."""

    def __init__(self, columns: list[Column]) -> None:
        self.columns = {str(column.name): column for column in columns}
        super().__init__({name: column.kind for name, column in self.columns.items()})

    def __or__(self, more: Mapping[str, Kind]) -> "Kinds":  # type: ignore[override]
        kinds = Kinds(list(self.columns.values()))
        kinds.update(more)
        return kinds


@dataclass
class Schema(Part, name="schema"):
    columns: list[Column]
    named: bool  # False for a model trained on an array, whose columns go by position

    @classmethod
    def of(cls, X: Any, *, verbatim: bool = False) -> Self:
        """Text such as 12 kg or 2024-01-31 is read, unless it is to be passed on `verbatim`."""
        table = as_table(X)
        if not 0 < table.shape[1] <= MAX_COLUMNS:
            raise InputError(f"X must have 1 to {MAX_COLUMNS} columns, got {table.shape[1]}.")
        if verbatim or file_notes.came_from_a_file(table):
            measures = file_notes.measures(table)
            contents = {name: Content("number", measure) for name, measure in measures.items()}
        else:
            contents = infer_text_columns(table)
        columns = [Column.of(values, contents.get(name)) for name, values in table.items()]
        return cls(columns, named=_has_names(X))

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.columns]

    @property
    def kinds(self) -> Kinds:
        return Kinds(self.columns)

    def column(self, name: Any) -> Column:
        if name not in self.names:
            raise InputError(f"{name!r} is not among the model's columns {self.names}.")
        return self.columns[self.names.index(name)]

    def select(self, X: Any) -> pd.DataFrame:
        """The model's columns of X, in training order. Other columns are ignored."""
        table = as_table(X)
        if table.attrs:
            table = self._as_trained(table)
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

    def _as_trained(self, table: pd.DataFrame) -> pd.DataFrame:
        """A file may have been read by another model's rules, or by nobody's."""
        for name, measure in file_notes.measures(table).items():
            if name not in self.names:
                continue
            column = self.column(name)
            own = column.measure or PLAIN_NUMBERS
            if measure.durations and (column.kind == "category" or own.durations):
                if own != measure:
                    table = file_notes.as_written(table, name)
            elif own.unit and measure.unit and not measure.is_in(own.unit):
                raise InputError(
                    f"Column {name!r} was read in {measure.unit}, but the model needs {own.unit}. "
                    "Convert it."
                )
        return table


def as_table(X: Any) -> pd.DataFrame:
    if _is_text_series(X):
        return X.to_frame("text" if X.name is None else X.name)
    if not _has_names(X):
        from sklearn.utils import check_array  # slow to import, and files do without it

        array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        return pd.DataFrame(array).infer_objects()
    if not isinstance(X, pd.DataFrame):
        X = X.to_pandas()
    if X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()].unique().tolist()
        raise InputError(f"Column names must be unique, but {repeated} repeat. Rename them.")
    return X


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas") or _is_text_series(X)


def _is_text_series(X: Any) -> bool:
    """What a pipeline for text takes. A Series of numbers may as well be one row."""
    return isinstance(X, pd.Series) and pd.api.types.infer_dtype(X) == "string"
