"""Pick out the rows whose targets have arrived."""

from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.inputs import check_target
from ipr_mlflow.errors import InputError


def with_labels(table: pd.DataFrame, y: Any, time: Any) -> tuple[pd.DataFrame, np.ndarray, Any]:
    """The rows whose target is not missing, their targets, and their times."""
    values = None if y is None else pd.Series(np.ravel(y))
    target = check_target(None if values is None else values.where(values.notna(), 0), len(table))
    known = pd.notna(np.ravel(y))
    return table[known], target[known], taken(time, known)


def taken(time: Any, rows: np.ndarray) -> Any:
    """The times of some rows. One time, or none, stands for all."""
    if np.ndim(time) == 0:
        return time
    if np.shape(time) != rows.shape:
        raise InputError(
            f"time needs one value, or one for each of the {len(rows)} rows, got shape "
            f"{np.shape(time)}."
        )
    return pd.Series(time)[rows]
