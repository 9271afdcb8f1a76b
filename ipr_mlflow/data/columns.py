"""Read a file's columns by the rules in `columns`. A refusal names the row and the remedy."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_float_dtype, is_integer_dtype

from ipr_mlflow.columns import dates
from ipr_mlflow.columns.amounts import PLAIN, PLAIN_NUMBERS, Measure
from ipr_mlflow.columns.inference import (
    Content,
    decimal_mark,
    infer,
    infer_numbers,
    infer_stored,
    with_mark,
)
from ipr_mlflow.columns.schema import Column
from ipr_mlflow.columns.typed_table import Reading
from ipr_mlflow.columns.values import FLAGS, FORMULA_ERRORS, MISSING, Kind, without_cells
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
_CHOOSE_MARK = (
    "Pass --decimal , if the file writes a half as 0,5, or --decimal . if as 0.5. "
    "One file cannot use both."
)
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
        self.readings: dict[str, Reading] = {}
        self.notes: dict[str, str] = {}

    def infer(self, cells: pd.Series, *, for_any_model: bool = False) -> pd.Series:
        """Read a column as whatever most of its cells are.

        `for_any_model` leaves durations as text and 20240131 a number, as a model may know them.
        """
        found = self._noted(cells, self._find(cells))
        if for_any_model and found.measure and found.measure.durations:
            found = Content("category")
        if for_any_model and found.kind == "date" and dates.are_compact_dates(self._values(cells)):
            found = Content("number", PLAIN_NUMBERS)
        if found.measure:
            return self._numbers(cells, found.measure, _CORRECT_OR_RETYPE)
        return self._others(cells, found.kind, None, _CORRECT_OR_RETYPE)

    def read(self, cells: pd.Series, kind: Kind, trained: Column | None = None) -> pd.Series:
        """Read a column as float64, text, nullable boolean or times.

        Where a model was `trained` on it, whatever this file leaves open is as in training.
        Without one, times are in UTC.
        """
        known = trained.missing if trained else ()
        cells = without_cells(cells, known)
        if kind == "number":
            values = self._numbers_as_trained(cells, trained)
        else:
            values = self._others(cells, kind, trained, _CORRECT)
        reading = self.readings[cells.name]
        missing = tuple(dict.fromkeys([*known, *self.options.missing]))
        self._record(cells, reading.content._replace(missing=missing), reading.texts)
        if kind == "date" and trained is None:
            return dates.iso_dates(values).dt.tz_localize(None).dt.as_unit("us")
        return values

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
            return infer_stored(cells) or Content("number", PLAIN_NUMBERS)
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

    def _record(self, cells: pd.Series, content: Content, texts: Mapping[Any, str]) -> None:
        missing = content.missing or tuple(self.options.missing)
        self.readings[cells.name] = Reading(content._replace(missing=missing), texts)

    def _others(
        self, cells: pd.Series, kind: Kind, trained: Column | None, remedy: str
    ) -> pd.Series:
        self._record(cells, Content(kind), {})
        if kind == "category":
            values = self._categories(cells, trained)
        elif kind == "boolean":
            values = self._booleans(cells, remedy)
        else:
            values = self._dates(cells, trained, remedy)
        return values.reindex(cells.index).rename(cells.name)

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
        return dates.proven_order(self.used.values()) or dates.proven_order(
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
        texts = {}
        if not stored.all():
            text = self._amounts(cells[~stored], measure)
            decimal = self.decimal or self._own_decimal(text, measure) or measure.decimal
            written = _read_numbers(text, replace(measure, decimal=decimal), remedy)
            values = pd.concat([values, written]) if stored.any() else written
            if measure.durations:
                texts = dict(zip(written, text, strict=True))
            elif not measure.decimal:
                measure = with_mark(measure, decimal, text)
        self._record(cells, Content("number", None if measure == PLAIN_NUMBERS else measure), texts)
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
            return "," if measure.thousands else self.usual_decimal
        if measure.decimal:
            return measure.decimal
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

    def _dates(self, cells: pd.Series, trained: Column | None, remedy: str) -> pd.Series:
        """Times without a zone, unless that would lose the local time or the moment.

        Stored times then keep their zone, and text stays ISO 8601 with its offsets.
        """
        has_zone = bool(trained and trained.zone)
        if cells.dtype.kind == "M":
            return _stored_dates(cells, keep_utc=has_zone)
        text = self._values(cells)
        order = self._date_order(text, trained, remedy)
        iso = dates.all_as_iso(text, order)
        moments = dates.iso_dates(iso).dt.tz_localize(None).dt.as_unit("us")
        how = f"Dates are read as {order}; --date-order changes that. " if order else ""
        refuse(text[moments.isna()], "is not a date", how + remedy)
        has_offsets = iso.str.contains(":.*[-+](?:0[1-9]|[1-9]|00:?[1-9])").any()
        values = iso if has_zone or has_offsets else moments

        # An older model may have learned 20240131 as a number, or a span as a label.
        is_compact = dates.are_compact_dates(text)
        may_be_text = is_compact or text.head(1).str.fullmatch(dates.SPAN).any()
        known = trained.date_order if trained else None
        order = "ymd" if is_compact else order or known
        texts = dict(zip(values, text, strict=True)) if may_be_text else {}
        self._record(cells, Content("date", date_order=order), texts)
        return values

    def _date_order(self, text: pd.Series, trained: Column | None, remedy: str) -> str | None:
        """The user's word, or else the file's proof, or else training's. None if none is needed."""
        if dates.needing_order(text).empty:
            return None
        if self.options.date_order:
            return self.options.date_order
        proven = dates.proven_order(self._written([text.name]).values()) or self._proven_order
        known = trained.date_order if trained else None
        if known and proven in (None, known):
            return known
        refuse(
            dates.unsettled(text, proven),
            "may have its day, month and year in more than one order",
            f"Pass --date-order dmy, mdy or ymd. If it is no date: {remedy}",
        )
        return proven


def _read_numbers(text: pd.Series, measure: Measure, remedy: str) -> pd.Series:
    """Floats from text. With no decimal mark, a value that depends on it is refused."""
    decimal = measure.decimal
    plain = text.str.fullmatch(PLAIN[decimal] if decimal else "[-+]?[0-9]+").to_numpy(bool)
    digits = text[plain].str.replace(",", ".") if decimal == "," else text[plain]
    # Arrow rounds correctly; pandas.to_numeric can be off in the last digit.
    numbers = digits.astype("float64[pyarrow]").astype(float)
    if plain.all():
        return numbers
    values = {}
    for row, cell in text[~plain].drop_duplicates().items():
        if problem := measure.fault(cell):
            refuse(text.loc[[row]], problem, remedy)
        if problem := measure.fault_of_mark(cell, decimal):
            refuse(text.loc[[row]], problem, _CHOOSE_MARK)
        values[cell] = measure.read(cell)
    return pd.concat([numbers, text[~plain].map(values).astype(float)]).sort_index()


def _stored_dates(cells: pd.Series, *, keep_utc: bool) -> pd.Series:
    stored = pa.array(cells)
    utc = stored.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
    times, zone = pd.Series(utc, cells.index), getattr(stored.type, "tz", None)
    if zone is None or (zone == "UTC" and not keep_utc):
        return times
    return times.dt.tz_localize("UTC").dt.tz_convert(zone)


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
