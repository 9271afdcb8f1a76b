"""Reading a file's cells as they are, in batches indexed by row number."""

import csv
import gzip
import logging
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ipr_mlflow.data.cells import TEXT
from ipr_mlflow.data.names import listing, matches, tidy
from ipr_mlflow.data.options import ReadOptions

MAX_COLUMNS = 5_000
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_WORKBOOK_BYTES = 512 * 2**20

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data")
_SNIFFED_ROWS = 20
_DAMAGE = (EOFError, OSError, zlib.error, zipfile.BadZipFile, pa.ArrowException)

logger = logging.getLogger(__name__)

_Row = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Table:
    """An open source of rows. There is always a first batch, even if it is empty."""

    batches: Iterator[pd.DataFrame]
    # What to try if an expected column is not there.
    advice: str = ""
    # How to read 1.234 when no other number in the file settles it.
    usual_decimal: str | None = None


@contextmanager
def open_file(path: Path, options: ReadOptions, batch_rows: int, whole: bool) -> Iterator[Table]:
    """Open a file by its extension. One to be held `whole` in memory has a size limit."""
    if not path.is_file():
        raise ValueError(f"{path} is not a file. Name one CSV, Parquet or .xlsx file.")
    opened: AbstractContextManager[Table]
    name = path.name.lower()
    if name.removesuffix(".gz").endswith(_TEXT_SUFFIXES):
        opened = _open_text(path, options, batch_rows, whole)
    elif name.endswith((".parquet", ".pq")):
        opened = _open_parquet(path, batch_rows, whole)
    elif name.endswith((".xlsx", ".xlsm")):
        opened = _open_workbook(path, options, batch_rows)
    else:
        raise ValueError(
            f"Cannot read {path.name}: the extension must be .csv or .tsv (also with .gz), "
            ".parquet or .xlsx. Save the table in one of these formats."
        )
    try:
        with opened as table:
            yield table
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not in the expected encoding ({error}). "
            "Pass --encoding, such as cp1252, or save the file as UTF-8."
        ) from error
    except PermissionError as error:
        raise ValueError(f"No permission to read {path}. Check its owner and mode.") from error
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def slices(frame: pd.DataFrame, batch_rows: int) -> Iterator[pd.DataFrame]:
    """A frame in batches; an empty frame is one batch."""
    for start in range(0, max(len(frame), 1), batch_rows):
        yield frame.iloc[start : start + batch_rows]


@contextmanager
def _open_text(path: Path, options: ReadOptions, batch_rows: int, whole: bool) -> Iterator[Table]:
    import chardet

    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as raw:
        # Among all encodings, a few accents in a table of numbers are guessed wrongly.
        candidates = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]
        detected = chardet.detect(raw.read(200_000), include_encodings=candidates)["encoding"]
        if whole:
            raw.seek(MAX_UNPACKED_BYTES)
            _check_size(path, too_big=bool(raw.read(1)), limit=MAX_UNPACKED_BYTES)
    encoding = options.encoding or ("utf-8" if detected in (None, "ascii") else detected)
    if encoding == "Windows-1252":
        logger.warning("Reading %s as Windows-1252. If it is not, pass --encoding.", path.name)

    with opener(path, "rt", encoding=encoding) as lines:
        separator = options.delimiter or _sniff_separator(lines, options)
        lines.seek(0)
        rows = _filled(_records(lines, separator, path), options)
        if options.header_row is None:
            head = list(islice(rows, _SNIFFED_ROWS))
            rows = chain(head[_sniff_title_rows(head) :], rows)
        number, header = _header(rows, path)
        yield Table(
            _text_batches(rows, header, batch_rows, path),
            advice=f"They were read from row {number}, split at {separator!r}. "
            "If that is wrong, pass --header-row or --separator.",
            usual_decimal="." if separator == "," else None,
        )


def _records(lines: IO[str], separator: str, path: Path) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise ValueError(
            f"{path.name}, row {number + 1}: {error}. Check the quotation marks there, "
            "and that the file is complete."
        ) from error


def _sniff_separator(lines: IO[str], options: ReadOptions) -> str:
    start = int(options.header_row or 1) - 1
    sample = islice(filter(str.strip, islice(lines, start, None)), 10 * _SNIFFED_ROWS)
    return _sniff("".join(sample), "Delimiter", "ignore_errors = true") or ","


def _sniff_title_rows(head: list[_Row]) -> int:
    # The sniffer goes by each row's number of fields, so their content can only mislead it.
    sample = "".join(",".join("x" * len(cells)) + "\n" for _, cells in head)
    return _sniff(sample, "SkipRows", "delim = ','") or 0


def _sniff(sample: str, question: str, setting: str) -> Any:
    """DuckDB's answer about a file's layout, or None if it has none."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        path = Path(folder) / "sample.csv"
        path.write_text(sample, encoding="utf-8")
        # Left to itself, it takes a row that starts with #N/A for a comment.
        query = f"""SELECT {question} FROM sniff_csv(
            ?, {setting}, all_varchar = true, comment = '', quote = '"', escape = '"')"""
        try:
            return database.execute(query, [str(path)]).fetchall()[0][0]
        except duckdb.InvalidInputException:
            return None


def _text_batches(
    rows: Iterator[_Row], header: list[str], batch_rows: int, path: Path
) -> Iterator[pd.DataFrame]:
    width = len(header)
    last_named = max(i for i, name in enumerate(header) if name)

    def fitted(number: int, cells: Sequence[str]) -> Sequence[str]:
        if len(cells) <= last_named or "".join(cells[width:]).strip():
            raise ValueError(
                f"{path.name}, row {number}: {len(cells)} fields, but the header has {width}. "
                "Correct the row (a value that holds the separator needs quotation marks), "
                "or pass --separator or --header-row."
            )
        return [*cells, *[""] * width][:width]

    def frame(batch: list[_Row]) -> pd.DataFrame:
        cells = [row if len(row) == width else fitted(number, row) for number, row in batch]
        grid = np.array(cells, dtype=object).reshape(-1, width)
        index = pd.Index([number for number, _ in batch], dtype=int)
        return pd.DataFrame(grid, index=index, columns=_named(header), dtype=TEXT)

    yield frame(list(islice(rows, batch_rows)))
    while batch := list(islice(rows, batch_rows)):
        yield frame(batch)


@contextmanager
def _open_parquet(path: Path, batch_rows: int, whole: bool) -> Iterator[Table]:
    import pyarrow.parquet as pq

    def batches() -> Iterator[pd.DataFrame]:
        empty = [] if metadata.num_rows else [file.schema_arrow.empty_table().select(kept)]
        start = 1
        for batch in chain(empty, (b.select(kept) for b in file.iter_batches(batch_rows))):
            # Arrow's types keep an integer column whole, whether or not a batch has gaps.
            frame = batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
            frame.index += start
            start += len(frame)
            yield frame.rename(columns=tidy)

    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        metadata, names = file.metadata, file.schema_arrow.names
        _check_width(path, len(names))
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        # Repeated values take almost no room in the file, but eight bytes each in memory.
        size = max(size, 8 * metadata.num_rows * len(names))
        _check_size(path, too_big=whole and size > MAX_UNPACKED_BYTES, limit=MAX_UNPACKED_BYTES)
        kept = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
        yield Table(batches())


@contextmanager
def _open_workbook(path: Path, options: ReadOptions, batch_rows: int) -> Iterator[Table]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    _check_size(path, too_big=size > MAX_WORKBOOK_BYTES, limit=MAX_WORKBOOK_BYTES)
    try:
        # Its warnings are about styles and extensions, which do not touch the values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            rows = _filled(_sheet_rows(_choose_sheet(book, options.sheet, path)), options)
            number, header = _header(rows, path)
            body = dict(rows)
    except (KeyError, SyntaxError) as error:
        raise _damaged(path, error) from error
    frame = pd.DataFrame(list(body.values()), index=pd.Index(body, dtype=int), dtype=object)
    header += [""] * (frame.shape[1] - len(header))
    frame = frame.reindex(columns=range(len(header)))
    used = [bool(name) or frame[i].notna().any() for i, name in enumerate(header)]
    frame = frame.infer_objects().convert_dtypes(convert_floating=False, convert_integer=False)
    yield Table(
        slices(frame.set_axis(_named(header), axis=1).loc[:, used], batch_rows),
        advice=f"They were read from row {number}. If that is wrong, pass --header-row.",
    )


def _choose_sheet(book: Any, name: str | None, path: Path) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None:
        if found := matches(name, titles):
            return book[found[0]]
        raise ValueError(f"{path.name} has no sheet {name!r}. --sheet takes {listing(titles)}.")
    filled = [
        sheet.title
        for sheet in book.worksheets
        if sheet.sheet_state == "visible" and any(_filled(_sheet_rows(sheet), ReadOptions()))
    ]
    if len(filled) > 1:
        raise ValueError(f"{path.name} has the sheets {listing(filled)}. Choose one with --sheet.")
    return book[(filled or titles)[0]]


def _sheet_rows(sheet: Any) -> Iterator[_Row]:
    def value(cell: Any) -> Any:
        # A postcode is often the number 1234 with the format 00000.
        if type(cell.value) is int and set(cell.number_format) == {"0"}:
            padded = str(cell.value).zfill(len(cell.number_format))
            return padded if len(cell.number_format) > 2 else cell.value
        return cell.value

    # Some writers record a wrong size, which would cut the table short.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        yield number, [value(cell) for cell in row]


def _filled(rows: Iterable[_Row], options: ReadOptions) -> Iterator[_Row]:
    """The rows that hold something, from `header_row` on."""
    first = int(options.header_row or 1)
    for row in dropwhile(lambda row: row[0] < first, rows):
        if any(cell is not None and str(cell).strip() for cell in row[1]):
            yield row


def _header(rows: Iterator[_Row], path: Path) -> tuple[int, list[str]]:
    for number, cells in rows:
        names = ["" if cell is None else tidy(str(cell).lstrip("\ufeff")) for cell in cells]
        _check_width(path, sum(map(bool, names)))
        return number, names
    raise ValueError(f"{path.name} has no header row. Check that it is not empty, or --header-row.")


def _named(header: list[str]) -> list[str]:
    # The names pandas gives, so that a model trained here accepts a frame read there.
    return [name or f"Unnamed: {i}" for i, name in enumerate(header)]


def _check_width(path: Path, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"{path.name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep only the columns that you need."
        )


def _check_size(path: Path, too_big: bool, limit: int) -> None:
    if too_big:
        raise ValueError(
            f"{path.name} unpacks to more than {limit / 2**20:,.0f} MiB, which is the limit. "
            "Train on a sample of the rows; predict streams CSV and Parquet of any size."
        )


def _damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(
        f"{path.name} is damaged, or not what its extension says ({error}). Export it again."
    )
