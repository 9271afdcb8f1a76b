"""CSV and its relatives. Libraries find the encoding, the separator and the header."""

import csv
import gzip
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from ipr_mlflow.data.cells import TEXT
from ipr_mlflow.data.margins import data_rows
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

MAX_CELL_CHARACTERS = 10_000_000
# Given every encoding, a detector takes a few accents among numbers for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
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

    with opener(path, "rt", encoding=encoding, newline="") as lines:
        separator = options.delimiter or _sniff_separator(lines, options.header_row)
        lines.seek(0)
        rows = filled_rows(_rows(lines, separator, path), options.header_row)
        if options.header_row is None:
            rows = below_titles(_below_other_widths(rows))
        number, header = take_header(rows, path)
        yield Table(
            path.name,
            data_rows(_blocks(rows, header, path), path.name, options.missing),
            advice=f"The header was read from row {number} and split at {separator!r}. "
            "If that is wrong, pass --header-row or --separator.",
            usual_decimal="." if separator == "," else None,
        )


def _rows(lines: IO[str], separator: str, path: Path) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    reader = csv.reader(
        _unpadded(lines, separator), delimiter=separator, skipinitialspace=True, strict=True
    )
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{path.name}, row {number + 1}: a cell has more than {MAX_CELL_CHARACTERS:,} "
                "characters, which is the limit. Shorten it, or close its quotation marks."
            ) from error
        raise InputError(
            f"{path.name}, row {number + 1}: {error}. Check the quotation marks there and that "
            "the file is complete, or pass --separator."
        ) from error


def _unpadded(lines: Iterable[str], separators: str) -> Iterator[str]:
    """Without the blanks between a closing quotation mark and the end of its cell.

    The strict reader refuses them, and the lenient one lets a stray mark swallow whole rows.
    """
    blanks = "".join(blank for blank in " \t" if blank not in separators)
    ends = re.escape(separators)
    # Marks inside a cell come in pairs, so a closing one is odd, unless its cell is empty.
    closing = rf'(?<!")(?:"")*"|(?:^|(?<=[{ends}])) *""'
    padded = re.compile(rf"({closing})[{blanks}]+(?=[{ends}\r\n]|$)")
    for line in lines:
        yield padded.sub(r"\1", line) if '" ' in line or '"\t' in line else line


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
    # Whole lines, so that no character is cut in two; UTF-16 needs an even length for that.
    sample = raw.read(_SNIFFED_BYTES) + raw.readline(_SNIFFED_BYTES)
    sample += raw.readline(len(sample) % 2) if b"\0" in sample else b""
    # The first encoding that decodes every byte wins. Text among numbers is too little to be
    # judged by its language: on longer chunks, the detector takes UTF-8's €5 for Windows-1252.
    found = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=_ENCODINGS
    ).best()
    if found is None:
        raise UnicodeError("it is none of UTF-8, UTF-16 and Windows-1252")
    encoding = found.encoding
    if encoding == "cp1252":
        logger.warning("Reading %s as Windows-1252. If it is not, pass --encoding.", path.name)
    return "utf-8-sig" if encoding == "utf_8" else encoding


def _sniff_separator(lines: IO[str], header_row: str | None) -> str:
    table = filter(str.strip, islice(lines, int(header_row or 1) - 1, None))
    sample = re.sub(r"\r\n?", "\n", "".join(_unpadded(islice(table, HEAD_ROWS), _SEPARATORS)))
    # The sniffer's time grows with the square of a quoted cell's length.
    sample = re.sub('"[^"]*"', lambda cell: cell[0] if len(cell[0]) < 1_000 else '"x"', sample)
    try:
        return csv.Sniffer().sniff(sample, _SEPARATORS).delimiter
    except csv.Error:  # as for a file of one column
        return ","


def _below_other_widths(rows: Iterator[Row]) -> Iterator[Row]:
    """Skip titles: leading rows that have more or fewer fields than the table's."""
    head = list(islice(rows, HEAD_ROWS))
    widths = Counter(len(cells) for _, cells in head)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)

    def filled(cells: Sequence[str]) -> int:
        return max(i for i, cell in enumerate(cells, 1) if cell.strip())

    needed = max((filled(cells) for _, cells in head if len(cells) == usual), default=0)
    return chain(dropwhile(lambda row: len(row[1]) < needed or filled(row[1]) > usual, head), rows)
