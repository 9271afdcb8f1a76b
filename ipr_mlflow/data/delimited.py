"""CSV and its relatives. Libraries find the encoding, the separator and the header."""

import csv
import gzip
import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import chardet
import duckdb
import numpy as np
import pandas as pd

from ipr_mlflow.data.cells import TEXT
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.data.table import (
    HEAD_ROWS,
    MAX_UNPACKED_BYTES,
    Row,
    Table,
    below_titles,
    block_rows,
    check_size,
    column_names,
    filled_rows,
    take_header,
)
from ipr_mlflow.errors import InputError

# Given every encoding to choose from, chardet takes a few accents among numbers for Chinese.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_SNIFFED_BYTES = 1_000_000

logger = logging.getLogger(__name__)


@contextmanager
def open_table(path: Path, options: ReadOptions, whole: bool) -> Iterator[Table]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as raw:
        encoding = options.encoding or _sniff_encoding(raw, path)
        if whole:
            # A gzip file records its size only modulo 4 GiB, so look for a byte past the limit.
            raw.seek(MAX_UNPACKED_BYTES)
            check_size(path, MAX_UNPACKED_BYTES + len(raw.read(1)), MAX_UNPACKED_BYTES)

    with opener(path, "rt", encoding=encoding) as lines:
        separator = options.delimiter or _sniff_separator(lines, options.header_row)
        lines.seek(0)
        rows = filled_rows(_rows(lines, separator, path), options.header_row)
        if options.header_row is None:
            head = list(islice(rows, HEAD_ROWS))
            rows = below_titles(chain(head[_sniff_title_rows(head) :], rows))
        number, header = take_header(rows, path)
        yield Table(
            path.name,
            _blocks(rows, header, path),
            advice=f"The header was read from row {number} and split at {separator!r}. "
            "If that is wrong, pass --header-row or --separator.",
            usual_decimal="." if separator == "," else None,
        )


def _rows(lines: IO[str], separator: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path.name}, row {number + 1}: {error}. Check the quotation marks there and that "
            "the file is complete, or pass --separator."
        ) from error


def _blocks(rows: Iterator[Row], header: list[str], path: Path) -> Iterator[pd.DataFrame]:
    width = len(header)
    last_named = max((i for i, name in enumerate(header) if name), default=0)

    def fitted(number: int, cells: Sequence[str]) -> Sequence[str]:
        """A separator more or less at the end of a row is harmless; a value is not."""
        if len(cells) <= last_named or "".join(cells[width:]).strip():
            raise InputError(
                f"{path.name}, row {number}: the header has {width} fields, this row {len(cells)}. "
                "Correct the row (a value that holds the separator needs quotation marks), "
                "or pass --separator or --header-row."
            )
        return [*cells, *[""] * width][:width]

    def frame(block: list[Row]) -> pd.DataFrame:
        cells = [row if len(row) == width else fitted(number, row) for number, row in block]
        grid = np.array(cells, dtype=object).reshape(-1, width)
        index = pd.Index([number for number, _ in block], dtype=int)
        return pd.DataFrame(grid, index=index, columns=column_names(header), dtype=TEXT)

    yield frame(list(islice(rows, block_rows(width))))
    while block := list(islice(rows, block_rows(width))):
        yield frame(block)


def _sniff_encoding(raw: IO[bytes], path: Path) -> str:
    sample = raw.read(_SNIFFED_BYTES)
    found = chardet.detect(sample, max_bytes=_SNIFFED_BYTES, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"
    if encoding == "Windows-1252":
        logger.warning("Reading %s as Windows-1252. If it is not, pass --encoding.", path.name)
    return "utf-8" if encoding == "ascii" else encoding


def _sniff_separator(lines: IO[str], header_row: str | None) -> str:
    table = filter(str.strip, islice(lines, int(header_row or 1) - 1, None))
    try:
        return csv.Sniffer().sniff("".join(islice(table, HEAD_ROWS)), ",;\t|").delimiter
    except csv.Error:  # as for a file of one column
        return ","


def _sniff_title_rows(head: list[Row]) -> int:
    # DuckDB goes by each row's number of fields, so their content can only mislead it.
    sample = "".join(",".join(cell and "x" for cell in cells) + "\n" for _, cells in head)
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        path = Path(folder) / "sample.csv"
        path.write_text(sample, encoding="ascii")
        try:
            found = database.execute("SELECT SkipRows FROM sniff_csv(?, delim = ',')", [str(path)])
        except duckdb.InvalidInputException:  # uneven rows, which are refused by number later
            return 0
        return found.fetchall()[0][0]
