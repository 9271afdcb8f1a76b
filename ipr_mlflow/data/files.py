"""Opening a file with the reader for its extension."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from ipr_mlflow.data.datasets.built_in import BUILT_IN
from ipr_mlflow.data.options import ReadOptions
from ipr_mlflow.data.table import Table, damaged
from ipr_mlflow.errors import InputError

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".data")
# Modules by name, so that only the library for the format at hand is imported.
_READERS = {
    "delimited": (*_TEXT, *(f"{extension}.gz" for extension in _TEXT)),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm"),
}


def existing_file(source: str) -> Path:
    path = Path(source).expanduser().absolute()
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no file {path}. Give one file's path, or a built-in name: "
            f"{', '.join(BUILT_IN)}."
        )
    return path


@contextmanager
def open_file(path: Path, options: ReadOptions, *, whole: bool) -> Iterator[Table]:
    """Open a table. One that is to be held `whole` in memory has a limit on its size."""
    reader = next((name for name, ends in _READERS.items() if path.name.lower().endswith(ends)), "")
    if not reader:
        raise InputError(
            f"Cannot read {path.name}: the extension must be .csv or .tsv (also with .gz), "
            ".parquet or .xlsx. Save the table in one of these formats."
        )
    try:
        with import_module(f"{__package__}.{reader}").open_table(path, options, whole) as table:
            yield table
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not in the expected encoding ({error}). "
            "Pass --encoding, such as cp1252, or save the file as UTF-8."
        ) from error
    except PermissionError as error:
        raise InputError(f"No permission to read {path}. Check its owner and mode.") from error
    except (EOFError, OSError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise damaged(path, error) from error
