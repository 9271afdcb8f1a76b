"""Read the CSV requests that MLflow's scoring server gets for our models."""

import csv
import inspect
import re
from functools import cache
from io import StringIO
from pathlib import Path
from types import FrameType
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import PyFuncModel, scoring_server
from mlflow.types import Schema

from ..errors import InputError
from .loading import FLAVOR_NAME, is_untyped

_PADDED_QUOTED_CELL = re.compile(r'(?m)(?:^|(?<=,)) *+("[^"]*+(?:""[^"]*+)*+") *+(?=,|\r?$)')


def read_csv(text: str) -> pd.DataFrame:
    """Every cell as text, which keeps the zero of 01234 and the label None."""
    text = _PADDED_QUOTED_CELL.sub(r"\1", text)
    rows = filter(None, csv.reader(StringIO(text, newline="")))
    width = len(next(rows, []))
    for number, cells in enumerate(rows, 1):
        if "".join(cells[width:]).strip():
            raise InputError(
                f"Row {number} has {len(cells)} cells, but the header names {width}. "
                "Name every column, and put quotes around a cell that holds a comma."
            )
    as_text = {"dtype": object, "keep_default_na": False, "na_values": [""]}
    # Left to itself, pandas would make an index of the first cell of rows that end in a comma.
    return pd.read_csv(StringIO(text), usecols=range(width), index_col=False, **as_text)


@cache
def take_over_csv_requests() -> None:
    """Read the CSV requests of this flavor's models. Those of any other model are left to MLflow.

    MLflow has no hook for this. It refuses CSV for untyped inputs, or from 3.19 guesses the types.
    """
    mlflows_own = scoring_server.parse_csv_input

    def parse_csv_input(csv_input: Any, schema: Schema | None = None) -> pd.DataFrame:
        if not _is_for_this_flavor():
            return mlflows_own(csv_input, schema)
        try:
            is_path = isinstance(csv_input, str | Path)
            table = read_csv(Path(csv_input).read_text("utf-8") if is_path else csv_input.read())
        except (ValueError, csv.Error) as error:
            raise MlflowException.invalid_parameter_value(f"The CSV is faulty: {error}") from error
        if is_untyped(schema):
            return table
        return mlflows_own(StringIO(table.to_csv(index=False)), schema)  # a signature of the user's

    scoring_server.parse_csv_input = parse_csv_input


def _is_for_this_flavor() -> bool:
    """MLflow's reader is not told the model, but the function that calls it holds that."""
    frame = _servers_frame()
    held = frame.f_locals.values() if frame else []
    return any(isinstance(it, PyFuncModel) and FLAVOR_NAME in it.metadata.flavors for it in held)


def _servers_frame() -> FrameType | None:
    """The innermost call of a function of the scoring server that led here."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is not vars(scoring_server):
        frame = frame.f_back
    return frame
