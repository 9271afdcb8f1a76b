"""What the readers of every format share: the open table, its header, and the limits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

import pandas as pd

from ipr_mlflow.data.names import tidy
from ipr_mlflow.errors import InputError

MAX_COLUMNS = 5_000
MAX_UNPACKED_BYTES = 2 * 2**30
BLOCK_ROWS = 20_000
HEAD_ROWS = 20  # in which the header is looked for
_BLOCK_CELLS = 2_000_000

# A row's number in its file, and its cells.
Row = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Table:
    """An open source of untyped cells, in blocks indexed by row number. There is always one."""

    name: str
    blocks: Iterator[pd.DataFrame]
    # What to try if an expected column is not there.
    advice: str = ""
    # How to read 1.234 when no other number in the file settles it.
    usual_decimal: str | None = None


def block_rows(n_columns: int) -> int:
    """Fewer rows for a wide table, so that a block always fits in memory."""
    return min(BLOCK_ROWS, _BLOCK_CELLS // max(n_columns, 1))


def slices(frame: pd.DataFrame, n_rows: int = BLOCK_ROWS) -> Iterator[pd.DataFrame]:
    """A frame in pieces; an empty frame is one piece."""
    for start in range(0, max(len(frame), 1), n_rows):
        yield frame.iloc[start : start + n_rows]


def filled_rows(rows: Iterable[Row], header_row: str | None = None) -> Iterator[Row]:
    """The rows that hold something, from `header_row` on."""
    first = int(header_row or 1)
    for number, cells in rows:
        if number >= first and any(map(_is_filled, cells)):
            yield number, cells


def below_titles(rows: Iterator[Row]) -> Iterator[Row]:
    """Skip a spreadsheet's titles: leading rows that stay in the left half of the table."""
    head = list(islice(rows, HEAD_ROWS))
    used = sorted({i for _, cells in head for i, cell in enumerate(cells) if _is_filled(cell)})

    def is_title(row: Row) -> bool:
        return not any(map(_is_filled, row[1][used[len(used) // 2] :]))

    return chain(dropwhile(is_title, head) if len(used) > 1 else head, rows)


def _is_filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())


def take_header(rows: Iterator[Row], path: Path) -> tuple[int, list[str]]:
    """The next row's number, and its cells as names. A cell with no name gives ''."""
    for number, cells in rows:
        names = ["" if cell is None else tidy(str(cell)) for cell in cells]
        check_width(path, sum(map(bool, names)))
        return number, names
    raise InputError(
        f"{path.name} has no header row. Check that it is not empty, and any --header-row."
    )


def column_names(header: list[str]) -> list[str]:
    # The names pandas gives, so that a model trained here accepts a frame read there.
    return [name or f"Unnamed: {i}" for i, name in enumerate(header)]


def check_width(path: Path, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{path.name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep only the columns that you need."
        )


def check_size(path: Path, n_bytes: int, limit: int) -> None:
    if n_bytes > limit:
        raise InputError(
            f"{path.name} unpacks to more than {limit / 2**20:,.0f} MiB, which is the limit. "
            "Train on a sample of the rows; predict streams CSV and Parquet of any size."
        )


def damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path.name} is damaged, or not what its extension says ({error}). Export it again."
    )
