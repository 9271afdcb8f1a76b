"""The columns that a model was trained on, and how to find them in another table."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.parts import Part
from ..errors import InputError
from . import values as cells
from .amounts import PLAIN_NUMBERS, Measure
from .dates import as_iso
from .frames import infer_columns
from .inference import Content
from .shared import LEAST_ROWS, middle
from .typed_table import TypedTable
from .values import Kind, as_dates, as_flags, as_labels, as_numbers

MAX_COLUMNS = 5_000
TYPICAL_ROWS = 1_000
MADE_UP_LABEL = "example"  # the typical label where all are rare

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
    typical: Any = None  # for the model's input example; never the cell of only a few rows
    measure: Measure | None = None  # for numbers that were written with a unit or as ranges
    # Labels that could also mean missing, such as NA.
    words: list[str] | None = None
    # Labels that a CSV reader would change, by what it leaves of them: {"1234": ["01234"]}.
    spellings: dict[str, list[str]] | None = None
    date_order: str | None = None  # such as "dmy", for dates that were written as 31.01.2024
    local: bool = False  # a date counts by the local time that was written, and not in UTC
    missing: tuple[str, ...] = ()  # what else meant missing in the training file
    had_gaps: bool = False  # then a request may leave it out
    is_id: bool = False  # it only counts or names the rows, but a user's estimator gets it
    older_rule: Any = None  # a model of format 1 brings its own rule for labels

    @classmethod
    def from_values(cls, values: pd.Series, content: Content | None = None) -> Self:
        """Text is read as labels, unless its `content` is known."""
        held = pd.api.types.infer_dtype(values)
        if not content and held not in _KINDS:
            raise InputError(
                f"Column {values.name!r} must hold numbers, text, booleans or dates, not {held} "
                "values. Convert or drop it."
            )
        name = values.name.item() if isinstance(values.name, np.generic) else values.name
        content = content or Content(_KINDS[held])
        column = cls(
            name,
            content.kind,
            cells.type_name(values),
            measure=content.measure,
            date_order=content.date_order,
            local=content.kind == "date",
            missing=content.missing,
            had_gaps=bool(values.isna().any()),
        )
        if column.kind == "category":
            column._learn_labels(values)
        elif len(known := values.dropna().head(TYPICAL_ROWS)):
            column.typical = column._typical(column.standardised(known))
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            column.zone = str(values.dtype.tz)
        return column

    @property
    def unit(self) -> str:
        """Such as kg, or "" if the column has none."""
        return self.measure.unit if self.measure else ""

    @property
    def missing_in_files(self) -> frozenset[str]:
        return self.older_rule.missing_in_files if self.older_rule else cells.MISSING

    def numbers(self, values: pd.Series) -> np.ndarray:
        """A column of numbers or flags as floats, with NaN for missing values."""
        if self.kind == "boolean":
            return as_flags(values)
        return as_numbers(values, self.measure or PLAIN_NUMBERS)

    def dates(self, values: pd.Series) -> pd.DatetimeIndex:
        """A column of dates in UTC."""
        return as_dates(values)

    def local_times(self, values: pd.Series) -> pd.DatetimeIndex:
        """A column of dates as the calendar and the clock show them."""
        if not self.local:
            return as_dates(values).tz_convert(self.zone).tz_localize(None)
        # A bare offset is no place: the next season may have another.
        is_place = self.zone and not self.zone.startswith(("UTC", "pytz.FixedOffset"))
        return cells.as_local_times(values, self.zone if is_place else None)

    def standardised(self, values: pd.Series) -> pd.Series:
        """The cells with ISO dates and real gaps, in place of the training file's spellings."""
        values = cells.without_cells(values, self.missing)
        if not self.date_order or values.dtype.kind == "M":
            return values

        def respelled(value: object) -> object:
            return as_iso(cells.label_of(value).strip(), self.date_order) or value

        dates = cells.read_each(values, respelled, None)
        return pd.Series(dates, values.index, object, values.name)

    def labels(self, values: pd.Series) -> np.ndarray:
        """The values as text that is the same however they were typed, with "" for missing."""
        if self.kind != "category":
            read = as_dates if self.kind == "date" else self.numbers
            return cells.read_each(pd.Series(read(values)), cells.label_of, "")
        if self.older_rule:
            return cells.read_each(values, self.older_rule.key, "")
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

    def _learn_labels(self, values: pd.Series) -> None:
        """Only labels that enough rows share leave a trace."""
        counts = pd.Series(as_labels(values), dtype=object).value_counts()
        shared = counts[counts >= LEAST_ROWS]
        if len(counts):
            self.typical = min(shared.index[shared == shared.max()], default=MADE_UP_LABEL)
        by_key = counts.groupby([*map(cells.key_of, counts.index)]).sum()
        keys = set(by_key.index[by_key >= LEAST_ROWS])
        self.words = sorted((keys & cells.DOUBTFUL) - {""})
        if all(isinstance(value, str) for value in values.dropna().unique()):
            parsed = defaultdict(list)
            for key in sorted(keys):
                parsed[cells.as_parsed(key)].append(key)
            self.spellings = {bare: same for bare, same in parsed.items() if same != [bare]}

    def _typical(self, values: pd.Series) -> Any:
        if self.kind == "date":
            latest = self.dates(values).dropna().sort_values()[-LEAST_ROWS:]
            if latest.empty:
                return None
            day = latest.mean().floor("D")
            return (day if len(latest) == LEAST_ROWS else day.replace(month=1, day=1)).isoformat()
        numbers = self.numbers(values)
        if self.kind == "boolean":
            return bool(numbers.mean() > 0.5)
        numbers = numbers[~np.isnan(numbers)]
        if not len(numbers):
            return None
        return middle(numbers) if (numbers % 1).any() else float(round(middle(numbers)))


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
    # The columns of training that the model does without, by their positions there.
    left_out: tuple[tuple[int, Any], ...] = ()

    @classmethod
    def from_table(cls, X: Any, *, verbatim: bool = False) -> Self:
        """Text such as 12 kg or 2024-01-31 is read, unless it is to be passed on `verbatim`."""
        table = as_table(X)
        if not 0 < table.shape[1] <= MAX_COLUMNS:
            raise InputError(f"X must have 1 to {MAX_COLUMNS} columns, got {table.shape[1]}.")
        contents = infer_columns(table, verbatim=verbatim)
        columns = [Column.from_values(values, contents.get(name)) for name, values in table.items()]
        if verbatim:  # a user's estimator that learned bare times gets later ones in UTC
            columns = [replace(c, local=False) if _is_bare_time(c) else c for c in columns]
        return cls(columns, named=_has_names(X))

    def without(self, names: list[Any]) -> Self:
        left_out = tuple((place, name) for place, name in enumerate(self.names) if name in names)
        columns = [column for column in self.columns if column.name not in names]
        return replace(self, columns=columns, left_out=left_out)

    @property
    def ids(self) -> list[Any]:
        """The columns of training that only counted or named its rows."""
        return [name for _, name in self.left_out] + [c.name for c in self.columns if c.is_id]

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
        return self.standardised(self._own_columns(X))

    def standardised(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with the model's columns in a spelling that needs no knowledge of training."""
        special = [c for c in self.columns if (c.date_order or c.missing) and c.name in table]
        if special:
            table = table.copy()
            for column in special:
                table[column.name] = column.standardised(table[column.name])
        return table

    def _own_columns(self, X: Any) -> pd.DataFrame:
        table = as_table(X)
        if isinstance(table, TypedTable):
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
        elif self.left_out and table.shape[1] == len(self.columns) + len(self.left_out):
            unwanted = [place for place, _ in self.left_out]
            table = table.iloc[:, np.delete(np.arange(table.shape[1]), unwanted)]
        if table.shape[1] != len(self.columns):
            raise InputError(
                f"X has {table.shape[1]} features, but ReliabilityRegressor is expecting "
                f"{len(self.columns)} features as input."
            )
        return table.set_axis(self.names, axis="columns")

    def _as_trained(self, table: TypedTable) -> pd.DataFrame:
        """A file may have been read by another model's rules, or by nobody's."""
        columns = {column.name: column for column in self.columns}
        for name, found in table.contents().items():
            if (column := columns.get(name)) is None:
                continue
            own, measure = column.measure or PLAIN_NUMBERS, found.measure or PLAIN_NUMBERS
            other_kind = column.kind != found.kind
            if table.readings[name].texts and (other_kind or (own.durations and own != measure)):
                table = table.as_written(name)
            elif own.unit and measure.unit and not measure.is_in(own.unit):
                raise InputError(
                    f"Column {name!r} was read in {measure.unit}, but the model needs {own.unit}. "
                    "Convert it."
                )
        return pd.DataFrame(table)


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


def _is_bare_time(column: Column) -> bool:
    return column.dtype.startswith("datetime64") and column.zone is None


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas") or _is_text_series(X)


def _is_text_series(X: Any) -> bool:
    """What a pipeline for text takes. A Series of numbers may as well be one row."""
    return isinstance(X, pd.Series) and pd.api.types.infer_dtype(X) == "string"
