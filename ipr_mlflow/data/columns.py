"""Deciding what each column holds, and reading it as that or refusing."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_float_dtype, is_integer_dtype

from ipr_mlflow.core.values import Kind
from ipr_mlflow.data import dates, numbers
from ipr_mlflow.data.cells import as_text, filled_text, normalized, refuse, without_placeholders
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.errors import InputError

_TRUE = ("true", "yes", "1", "1.0")
_FALSE = ("false", "no", "0", "0.0")
_CORRECT = "Correct the cell, or list the value in --missing if it means missing."
_CORRECT_OR_RETYPE = f"{_CORRECT} If the column holds labels, list it in --categories."


class ColumnReader:
    """Types the columns of one file.

    The decimal mark and the date order are settled once, from `sample`, so a cell is read the
    same way in any batch. Columns named in `labels` are categories, whatever they look like.
    Every Series that it is given is indexed by row number in the file.
    """

    def __init__(
        self,
        sample: pd.DataFrame,
        options: ReadOptions,
        usual_decimal: str | None,
        labels: Collection[str] = (),
    ):
        self.options = options
        self.labels = labels
        written = [
            self._values(cells[~_stored_as_number(cells)]).drop_duplicates()
            for _, cells in sample.items()
            if cells.dtype.kind in "OU"
        ]
        self.proven_order = dates.date_order(written)
        self.decimal = options.decimal or numbers.decimal_mark(written)
        self.usual_decimal = usual_decimal

    def infer(self, cells: pd.Series) -> pd.Series:
        """Read a column as whatever most of its cells are."""
        return self.read(cells, self._kind(cells), _CORRECT_OR_RETYPE)

    def read(self, cells: pd.Series, kind: Kind, remedy: str = _CORRECT) -> pd.Series:
        """Read a column as float64, text, nullable boolean or naive UTC time."""
        read = {
            "number": self._numbers,
            "category": self._categories,
            "boolean": self._booleans,
            "date": self._dates,
        }[kind]
        return read(cells, remedy).reindex(cells.index).rename(cells.name)

    def _kind(self, cells: pd.Series) -> Kind:
        if cells.name in self.labels:
            return "category"
        if _is_numeric(cells):
            return "number"
        if cells.dtype.kind == "M":
            return "date"
        stored = getattr(cells.dtype, "pyarrow_dtype", pa.null())
        if pa.types.is_dictionary(stored):
            return "category"
        if pa.types.is_nested(stored) or cells.dtype.kind == "m":
            raise InputError(
                f"Column {cells.name!r} holds {cells.dtype}, which is no number, category, boolean "
                "or date. Convert it to one, or list it in --drop."
            )
        text = self._values(cells)
        if text.empty or numbers.looks_like_codes(text[~_stored_as_number(cells)[text.index]]):
            return "category"
        if numbers.looks_numeric(text):
            return "number"
        if text.str.lower().isin(("true", "false")).all():
            return "boolean"
        return "date" if dates.looks_like_dates(text) else "category"

    def _values(self, cells: pd.Series) -> pd.Series:
        return without_placeholders(filled_text(cells, self.options.missing))

    def _numbers(self, cells: pd.Series, remedy: str) -> pd.Series:
        # A number that the file stores as one has no decimal mark to interpret.
        stored = _stored_as_number(cells)
        values = cells[stored].astype(float)
        if not stored.all():
            text = self._values(cells[~stored])
            decimal = self.decimal or (None if text.str.contains(",").any() else self.usual_decimal)
            written = numbers.read_numbers(text, decimal, remedy)
            values = pd.concat([values, written]) if stored.any() else written
        if self.options.missing:
            markers = pd.to_numeric(list(self.options.missing), errors="coerce")
            values = values[~values.isin(markers)]
        refuse(as_text(cells[values.index[np.isinf(values)]]), "is infinite", _CORRECT)
        return values

    def _categories(self, cells: pd.Series, remedy: str) -> pd.Series:
        return normalized(filled_text(cells, self.options.missing), "NFC")

    def _booleans(self, cells: pd.Series, remedy: str) -> pd.Series:
        text = self._values(cells)
        lower = text.str.lower()
        refuse(text[~lower.isin(_TRUE + _FALSE)], "is neither true nor false", remedy)
        return lower.isin(_TRUE).astype("boolean")

    def _dates(self, cells: pd.Series, remedy: str) -> pd.Series:
        if cells.dtype.kind == "M":
            return pd.Series(
                pa.array(cells).cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False),
                index=cells.index,
            )
        order = self.options.date_order
        times = dates.read_dates(self._values(cells), order, self.proven_order, remedy)
        return times.dt.as_unit("us")


def _is_numeric(cells: pd.Series) -> bool:
    stored = getattr(cells.dtype, "pyarrow_dtype", pa.null())
    return is_float_dtype(cells) or is_integer_dtype(cells) or pa.types.is_decimal(stored)


def _stored_as_number(cells: pd.Series) -> pd.Series:
    """A workbook's column may mix real numbers with text."""
    if cells.dtype == object:
        return cells.map(type).isin((int, float))
    return pd.Series(_is_numeric(cells), index=cells.index)
