"""Deciding what each column holds, and reading it as that or refusing."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_float_dtype, is_integer_dtype

from ipr_mlflow.columns.amounts import PLAIN_NUMBERS, Measure
from ipr_mlflow.columns.inference import Content, decimal_mark, infer, infer_numbers
from ipr_mlflow.columns.schema import Column
from ipr_mlflow.columns.values import FLAGS, FORMULA_ERRORS, MISSING, Kind
from ipr_mlflow.data import dates, numbers
from ipr_mlflow.data.cells import (
    TEXT,
    as_text,
    filled_text,
    normalized,
    refuse,
    without_placeholders,
)
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.errors import InputError

_ENOUGH_COMMAS = 10  # distinct cells
_CORRECT = "Correct the cell, or list the value in --missing if it means missing."
_CORRECT_OR_RETYPE = f"{_CORRECT} If the column holds labels, list it in --categories."


class ColumnReader:
    """Types the columns of one file.

    The decimal mark and the date order are settled once, from `sample`, so a cell is read the
    same way in any batch. The `used` columns have the first say in that. Columns named in
    `labels` are categories, whatever they look like. Every Series that it is given is indexed
    by row number in the file.
    """

    def __init__(
        self,
        sample: pd.DataFrame,
        options: ReadOptions,
        usual_decimal: str | None,
        labels: Collection[str] = (),
        used: Collection[str] | None = None,
    ):
        self.sample, self.options, self.labels = sample, options, labels
        self.usual_decimal = usual_decimal
        self.missing = MISSING | set(options.missing)
        self.used = self._written(
            [n for n in (sample if used is None else used) if n not in labels]
        )
        self.decimal = options.decimal or decimal_mark(self.used.values())
        # What was found out on the way, by column.
        self.measures: dict[str, Measure] = {}
        self.spellings: dict[str, dict[float, str]] = {}  # of durations
        self.notes: dict[str, str] = {}

    def infer(self, cells: pd.Series, *, durations: bool = True) -> pd.Series:
        """Read a column as whatever most of its cells are. Its `durations` may stay labels."""
        kind, measure, _ = self._noted(cells, self._find(cells))
        if measure is None or (measure.durations and not durations):
            return self.read(cells, "category" if measure else kind, remedy=_CORRECT_OR_RETYPE)
        return self._numbers(cells, measure, _CORRECT_OR_RETYPE)

    def read(
        self, cells: pd.Series, kind: Kind, trained: Column | None = None, remedy: str = _CORRECT
    ) -> pd.Series:
        """Read a column as float64, text, nullable boolean or naive UTC time.

        Where a model was `trained` on it, its unit and its labels are those of training.
        """
        if kind == "number":
            return self._numbers_as_trained(cells, trained)
        if kind == "category":
            values = self._categories(cells, trained)
        else:
            values = (self._booleans if kind == "boolean" else self._dates)(cells, remedy)
        return values.reindex(cells.index).rename(cells.name)

    def read_target(self, cells: pd.Series) -> pd.Series:
        """Numbers in one unit. Leaving out the rows in another would bias every figure."""
        found = self._measure(cells)
        if found.durations:
            self.notes.setdefault(cells.name, f"is read as durations, in {found.unit}.")
        return self._numbers(cells, replace(found, ranges=False, mixed=False), _CORRECT)

    def warn(self, cells: pd.DataFrame) -> None:
        """Say what was not read as it is written, in these columns."""
        for name, column in cells.items():
            if note := self.notes.pop(name, ""):
                warnings.warn(f"Column {name!r} {note}", stacklevel=1)
            if column.dtype.kind in "OU" and len(errors := _among(column, FORMULA_ERRORS)):
                warnings.warn(
                    f"Column {name!r} has {len(errors):,} formula error(s), which are read as "
                    f"missing. The first is {errors.iloc[0]} in row {errors.index[0]}.",
                    stacklevel=1,
                )

    def _find(self, cells: pd.Series) -> Content:
        stored = getattr(cells.dtype, "pyarrow_dtype", pa.null())
        if cells.name in self.labels or pa.types.is_dictionary(stored):
            return Content("category")
        if _is_numeric(cells):
            return Content("number", PLAIN_NUMBERS)
        if cells.dtype.kind == "M":
            return Content("date")
        if pa.types.is_nested(stored):
            raise InputError(
                f"Column {cells.name!r} holds {cells.dtype}, which is no number, category, boolean "
                "or date. Convert it to one, or list it in --drop."
            )
        return infer(self._values(cells))

    def _measure(self, cells: pd.Series) -> Measure:
        """How a column that must hold numbers writes them."""
        if _is_numeric(cells):
            return PLAIN_NUMBERS
        found = infer_numbers(self._values(cells).value_counts(sort=False), numeric=True)
        return self._noted(cells, found).measure or PLAIN_NUMBERS

    def _noted(self, cells: pd.Series, found: Content) -> Content:
        if found.warning:
            remedy = "convert it, or list it in --categories" if found.measure else "correct it"
            self.notes[cells.name] = f"{found.warning} If that is wrong, {remedy}."
        return found

    def _values(self, cells: pd.Series) -> pd.Series:
        return without_placeholders(filled_text(cells, self.missing))

    def _written(self, names: Collection[str]) -> dict[str, pd.Series]:
        """The distinct cells of the sample that may show a decimal mark or a date order."""
        return {
            name: self._values(cells[~_stored_as_number(cells)]).drop_duplicates()
            for name, cells in self.sample.loc[:, self.sample.columns.isin(names)].items()
            if cells.dtype.kind in "OU"
        }

    @cached_property
    def _proven_order(self) -> str | None:
        return dates.date_order(self.used.values()) or dates.date_order(
            self._written([name for name in self.sample if name not in self.labels]).values()
        )

    def _numbers_as_trained(self, cells: pd.Series, trained: Column | None) -> pd.Series:
        if trained is None:
            return self._numbers(cells, self._measure(cells), _CORRECT)
        measure = trained.measure or PLAIN_NUMBERS
        values = self._numbers(cells, measure, _CORRECT)
        if measure.mixed and len(lost := self._amounts(cells[values.isna()], measure)):
            self.notes[cells.name] = (
                f"has {len(lost):,} cell(s) in another unit, which are read as missing. "
                f"The first is {lost.iloc[0]!r} in row {lost.index[0]}."
            )
        return values

    def _amounts(self, cells: pd.Series, measure: Measure) -> pd.Series:
        """The text of the cells that are not missing, as a unit without its number is."""
        text = self._values(cells)
        words = text[~text.str.contains("[0-9]")].unique()
        return text[~text.isin([word for word in words if measure.is_bare_unit(word)])]

    def _numbers(self, cells: pd.Series, measure: Measure, remedy: str) -> pd.Series:
        # A number that the file stores as one has no decimal mark to interpret.
        stored = _stored_as_number(cells)
        values = cells[stored].dropna().astype(float) if stored.any() else pd.Series(dtype=float)
        if not stored.all():
            text = self._amounts(cells[~stored], measure)
            decimal = self.decimal or self._own_decimal(text, measure)
            written = numbers.read_numbers(text, measure, decimal, remedy)
            values = pd.concat([values, written]) if stored.any() else written
            if measure.durations:
                self.spellings[cells.name] = dict(zip(written, text, strict=True))
            elif measure != PLAIN_NUMBERS:
                measure = replace(measure, decimal=measure.decimal or decimal)
        if measure != PLAIN_NUMBERS:
            self.measures[cells.name] = measure
        if self.options.missing:
            markers = pd.to_numeric(list(self.options.missing), errors="coerce")
            values = values[~values.isin(markers)]
        refuse(as_text(cells[values.index[np.isinf(values)]]), "is infinite", _CORRECT)
        return values.reindex(cells.index).rename(cells.name)

    def _own_decimal(self, text: pd.Series, measure: Measure) -> str | None:
        """The mark for a column of a file whose bare numbers prove none."""
        sampled = self.used.get(text.name)
        if measure != PLAIN_NUMBERS or sampled is None:
            written = self._written([text.name])
            if proven := decimal_mark(written.values(), units=True):
                return proven
            sampled = written.get(text.name, text.head(0))
        if not text.str.contains(",").any():
            return self.usual_decimal
        # Decimals seldom have three digits in cell after cell, least of all between commas.
        grouped = sampled[sampled.str.contains(",")]
        if self.usual_decimal != "." or len(grouped) < _ENOUGH_COMMAS:
            return None
        self.notes[text.name] = (
            f"is read with the comma in {grouped.iloc[0]!r} marking thousands. "
            "If it marks decimals, pass --decimal ,"
        )
        return "."

    def _categories(self, cells: pd.Series, trained: Column | None) -> pd.Series:
        if trained is None:
            return normalized(filled_text(cells, self.missing), "NFC")
        missing = trained.missing_in_files.union(self.options.missing)
        text = normalized(filled_text(cells, missing), "NFC")
        if trained.spellings and (stored := _stored_as_number(cells)[text.index]).any():
            spelled = trained.texts(cells[text.index[stored]].astype(object))
            text = text.mask(stored, pd.Series(spelled, text.index[stored], TEXT))
        if trained.spellings and len(cut := _among(text, _lost_spellings(trained))):
            self.notes[cells.name] = (
                f"has {cut.iloc[0]!r} in row {cut.index[0]}, which is read as a new label, but "
                f"training had {trained.spellings[cut.iloc[0]][0]!r}. A spreadsheet may have taken "
                "the labels for numbers: export them as text."
            )
        if len(erased := _among(cells, missing.intersection(trained.words or ()))):
            self.notes[cells.name] = (
                f"has {erased.iloc[0]!r} in row {erased.index[0]}, which is missing in a file, "
                "but was a label in training. Rename that label, or predict in Python."
            )
        return text

    def _booleans(self, cells: pd.Series, remedy: str) -> pd.Series:
        text = self._values(cells)
        flags = text.str.lower().astype(object).map(FLAGS)
        refuse(text[flags.isna()], "is neither true nor false", remedy)
        return (flags == 1).astype("boolean")

    def _dates(self, cells: pd.Series, remedy: str) -> pd.Series:
        if cells.dtype.kind == "M":
            return pd.Series(
                pa.array(cells).cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False),
                index=cells.index,
            )
        proven = dates.date_order(self._written([cells.name]).values()) or self._proven_order
        times = dates.read_dates(self._values(cells), self.options.date_order, proven, remedy)
        return times.dt.as_unit("us")


def _among(cells: pd.Series, words: Collection[str]) -> pd.Series:
    text = as_text(cells if words else cells.head(0))
    return text[text.isin(list(words))]


def _lost_spellings(trained: Column) -> list[str]:
    """What is left of a label such as 01234 as a number, unless that is a label too."""
    return [bare for bare, labels in (trained.spellings or {}).items() if bare not in labels]


def _is_numeric(cells: pd.Series) -> bool:
    stored = getattr(cells.dtype, "pyarrow_dtype", pa.null())
    return is_float_dtype(cells) or is_integer_dtype(cells) or pa.types.is_decimal(stored)


def _stored_as_number(cells: pd.Series) -> pd.Series:
    """A workbook's column may mix real numbers with text."""
    if cells.dtype == object:
        return cells.map(type).isin((int, float))
    return pd.Series(_is_numeric(cells), index=cells.index)
