"""What differs when MLflow's scoring server is the caller: CSV requests, and limits on size."""

import csv
import inspect
import re
from functools import cache
from io import StringIO
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import PyFuncModel, scoring_server
from mlflow.types import Schema
from mlflow.types.schema import AnyType

from ..decisions.outputs import OUTPUTS
from ..errors import InputError
from ..regressor import ReliabilityRegressor
from .loading import FLAVOR_NAME

MOST_CELLS = 5_000_000  # of one answer, which is about 150 MB of JSON
MOST_ROWS_WITH_REASONS = 10_000  # a batch of Spark's; each row takes 160 or more predictions

_PADDED_QUOTED_CELL = re.compile(r'(?m)(?:^|(?<=,)) *+("[^"]*+(?:""[^"]*+)*+") *+(?=,|\r?$)')


def check_size(model: ReliabilityRegressor, n_rows: int, params: dict[str, Any]) -> None:
    """Refuse at once a request that would hold up the server. Other callers have no limit."""
    if params.get("reasons") and n_rows > MOST_ROWS_WITH_REASONS and _is_rest_request():
        raise InputError(
            f"A request with reasons may have {MOST_ROWS_WITH_REASONS:,} rows, got {n_rows:,}. "
            "Send it in parts, or ask for the reasons of the least reliable rows only."
        )
    n_quantiles = np.size(params.get("quantiles", []))
    if n_rows * (len(OUTPUTS) + n_quantiles) <= MOST_CELLS or not _is_rest_request():
        return  # this spares an ordinary request the exact count
    n_columns = len(model.output_columns(**params | {"quantiles": None})) + n_quantiles
    if n_rows * n_columns > MOST_CELLS:
        raise InputError(
            f"An answer may have {MOST_CELLS:,} cells, but {n_rows:,} rows of {n_columns:,} "
            "columns are more. Send fewer rows at once, or ask for fewer quantiles."
        )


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


def is_untyped(inputs: Schema | None) -> bool:
    return inputs is None or all(isinstance(kind, AnyType) for kind in inputs.input_types())


def _is_for_this_flavor() -> bool:
    """MLflow's reader is not told the model, but the function that calls it holds that."""
    frame = _servers_frame()
    held = frame.f_locals.values() if frame else []
    return any(isinstance(it, PyFuncModel) and FLAVOR_NAME in it.metadata.flavors for it in held)


def _is_rest_request() -> bool:
    """`mlflow models predict` runs in the same module, but holds up no server."""
    frame = _servers_frame()
    return frame is not None and frame.f_code.co_name == "invocations"


def _servers_frame() -> FrameType | None:
    """The innermost call of a function of the scoring server that led here."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is not vars(scoring_server):
        frame = frame.f_back
    return frame
