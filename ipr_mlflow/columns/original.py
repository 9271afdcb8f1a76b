"""Give a user's estimator its rows as training gave them, whatever way they have travelled."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.parts import Part
from .schema import Column, Schema
from .values import as_dates, as_flags, as_labels, as_numbers, type_name

GAPS = {"None": None, "nan": np.nan, "<NA>": pd.NA, "NaT": pd.NaT}
# What a column of objects held, by pandas' name for it, and how to make that from a number.
NUMBER_TYPES: dict[str, Any] = {
    "boolean": bool,
    "decimal": lambda number: Decimal(str(number)),
    "integer": lambda number: number if number % 1 else int(number),
}


@dataclass
class OriginalColumn(Part, name="original_column"):
    column: Column
    held: str = ""  # the type of its objects, or of its categories
    gap: str | None = None  # a key of GAPS, if training wrote all its missing objects one way
    values: list[Any] = field(
        default_factory=list
    )  # its categories, or its labels that are no text
    ordered: bool = False

    @classmethod
    def from_cells(cls, column: Column, cells: pd.Series) -> Self:
        if isinstance(cells.dtype, pd.CategoricalDtype):
            known = cells.cat.categories
            return cls(column, str(known.dtype), None, known.tolist(), cells.cat.ordered)
        if column.kind == "date" and pd.api.types.infer_dtype(cells) == "string":
            return cls(replace(column, dtype="datetime64[us]"))  # a file's times with offsets
        if cells.dtype != object:
            return cls(column)
        held, gaps = pd.api.types.infer_dtype(cells), set(map(str, cells[cells.isna()]))
        mixed = cells.dropna().unique() if column.kind == "category" and held != "string" else []
        others = [value for value in mixed if not isinstance(value, str)]
        return cls(column, held, gaps.pop() if len(gaps) == 1 else None, others)

    def restore_cells(self, cells: pd.Series) -> pd.Series:
        """The cells in their training type, wherever that type can hold them."""
        dtype = self.column.dtype
        if dtype == "category":
            known = pd.Index(self.values, _known_type(self.held or None), tupleize_cols=False)
            texts = (
                pd.Series(self.column.texts(cells), cells.index) if self.column.spellings else cells
            )
            return as_categories(texts, known, ordered=self.ordered)
        if dtype == "object":
            return self._as_objects(cells)
        if type_name(cells) == dtype:
            return cells
        if self.column.kind == "category":
            labels = pd.Series(self.column.texts(cells), cells.index, dtype=object)
            return labels.where(labels.notna(), np.nan).astype(_known_type(dtype))
        if self.column.kind == "date":
            return self._as_dates(cells).astype(dtype)
        return self._as_number_type(cells)

    def _as_dates(self, cells: pd.Series) -> pd.Series:
        return pd.Series(as_dates(cells).tz_convert(self.column.zone), cells.index)

    def _as_numbers(self, cells: pd.Series) -> pd.Series:
        return pd.Series(self.column.numbers(cells), cells.index)

    def _as_number_type(self, cells: pd.Series) -> pd.Series:
        # Integers go straight across, since a float holds only 53 bits of one.
        numbers = cells if cells.dtype.kind in "iu" else self._as_numbers(cells)
        floats = numbers.to_numpy(float, na_value=np.nan)
        try:
            retyped = numbers.astype(self.column.dtype)
        except (TypeError, ValueError):
            return pd.Series(floats, cells.index)
        # 1.7 is never cut to 1, nor a missing flag turned into True.
        exact = np.array_equal(retyped.to_numpy(float, na_value=np.nan), floats, equal_nan=True)
        return retyped if exact or retyped.dtype.kind == "f" else pd.Series(floats, cells.index)

    def _as_objects(self, cells: pd.Series) -> pd.Series:
        came = cells.to_numpy(object)
        if self.column.kind == "category":
            others = dict(zip(_labels(self.values), self.values, strict=True))
            pairs = zip(self.column.texts(cells), came, strict=True)
            objects = [others.get(label, cell if others else label) for label, cell in pairs]
        elif cells.dtype == object and pd.api.types.infer_dtype(cells) == self.held:
            objects = list(came)
        elif self.column.kind == "date":
            dates = self._as_dates(cells)
            objects = list(dates if self.held == "datetime" else dates.dt.date)
        else:
            convert = NUMBER_TYPES.get(self.held, float)
            objects = [n if np.isnan(n) else convert(n) for n in self._as_numbers(cells)]
        restored = np.fromiter(objects, object, len(objects))
        missing = cells.isna().to_numpy() | pd.isna(restored)
        if self.gap or cells.dtype != object:
            restored[missing] = GAPS[self.gap or "nan"]
        else:
            restored[missing] = np.where(pd.isna(came), came, np.nan)[missing]
        return pd.Series(restored, cells.index, dtype=object)


@dataclass
class OriginalForm(Part, name="original_form"):
    columns: list[OriginalColumn]
    container: str  # "pandas", "series", "array" or "polars"
    arrow_schema: np.ndarray | None = None  # the bytes of a polars table's types

    @classmethod
    def from_table(cls, X: Any, schema: Schema) -> Self:
        table = schema.select(X)
        columns = [OriginalColumn.from_cells(c, table[c.name]) for c in schema.columns]
        if type(X).__module__.startswith("polars"):
            return cls(columns, "polars", np.frombuffer(X.to_arrow().schema.serialize(), np.uint8))
        if isinstance(X, pd.Series):
            return cls(columns, "series")
        return cls(columns, "pandas" if schema.named else "array")

    @classmethod
    def from_numbers(cls, columns: list[Column]) -> Self:
        """A data frame of only these columns, as floats."""
        return cls(
            [OriginalColumn(replace(c, kind="number", dtype="float64")) for c in columns], "pandas"
        )

    def restore_table(self, table: pd.DataFrame) -> Any:
        """`table` holds the model's columns, in their order."""
        rows = table.reset_index(drop=True)
        cells = {own.column.name: own.restore_cells(rows[own.column.name]) for own in self.columns}
        restored = pd.DataFrame(cells).set_axis(table.index)
        if self.container == "polars":
            return self._as_polars(restored)
        if self.container == "series":
            return restored.iloc[:, 0]
        return restored.to_numpy() if self.container == "array" else restored

    def _as_polars(self, table: pd.DataFrame) -> Any:
        import polars
        import pyarrow as pa

        assert self.arrow_schema is not None
        types = pa.ipc.read_schema(pa.py_buffer(self.arrow_schema.tobytes())).empty_table()
        rows = polars.from_pandas(table)
        for name, dtype in polars.DataFrame(types).schema.items():
            # A file gives 7.0 for 7, which may be cast back. 1.7 may not.
            if not (dtype.is_integer() and (table[name].dropna() % 1).any()):
                is_label = self.columns[table.columns.get_loc(name)].column.kind == "category"
                cells = rows[name].cast(polars.String) if is_label else rows[name]
                rows = rows.with_columns(cells.cast(dtype, strict=False))
        return rows


def as_categories(
    cells: pd.Series, known: pd.Index, *, ordered: bool = False, closed: bool = False
) -> pd.Series:
    """The cells among the `known` categories, however each is spelled.

    Other labels go last, so that the known ones keep their codes, or are missing if `closed`.
    """
    labels = as_labels(cells)
    spellings = {label: code for code, label in enumerate(_labels(known))}
    new: dict[str, Any] = {}
    for label, cell in dict(zip(labels, cells, strict=True)).items():
        if label is not None and label not in spellings:
            spellings[label] = _code_by_value(cell, known)
            if spellings[label] < 0 and not closed:
                spellings[label] = len(known) + len(new)
                new[label] = label if known.inferred_type == "string" else cell
    codes = np.array([spellings.get(label, -1) for label in labels], int)
    categories = pd.Index([*known, *new.values()], tupleize_cols=False) if new else known
    return pd.Series(pd.Categorical.from_codes(codes, categories, ordered), cells.index)


def _code_by_value(cell: Any, known: pd.Index) -> int:
    """For categories that are spelled in several ways, such as dates."""
    readers: dict[str, Any] = {
        **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], as_numbers),
        **dict.fromkeys(["date", "datetime", "datetime64"], as_dates),
        "boolean": as_flags,
    }
    if known.inferred_type not in readers:
        return list(known).index(cell) if cell in list(known) else -1
    try:
        read = readers[known.inferred_type]
        same = read(pd.Series(known)) == read(pd.Series([cell]))[0]
    except ValueError:
        return -1
    return int(same.argmax()) if same.any() else -1


def _labels(values: Any) -> np.ndarray:
    return as_labels(pd.Series(list(values), dtype=object))


def _known_type(dtype: Any) -> Any:
    """Before pandas 3, "str" is no type of its own, and would spell out missing values."""
    return object if dtype == "str" and pd.Series(["text"]).dtype == object else dtype
