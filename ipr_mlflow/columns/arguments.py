"""Checks of arguments that have one value for each row."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.values import as_numbers, check_complete
from ipr_mlflow.core.arguments import is_number
from ipr_mlflow.errors import InputError


def per_row(values: Any, name: str, index: pd.Index) -> np.ndarray:
    """One number for all rows, or one for each. They go by position, as targets do."""
    if is_number(values) and not math.isnan(values):
        return np.full(len(index), float(values))
    if np.shape(values) != (len(index),):
        found = f"shape {np.shape(values)}" if np.ndim(values) else repr(values)
        raise InputError(
            f"{name} must be a number, or one for each of the {len(index)} rows, got {found}."
        )
    numbers = as_numbers(pd.Series(values, name=name).set_axis(index))
    check_complete(pd.Series(numbers, index), name)
    return numbers


def check_tolerance(tolerance: Any, index: pd.Index, *, relative: bool) -> np.ndarray:
    values = per_row(tolerance, "tolerance", index)
    if (wrong := (values < 0) | np.isinf(values)).any():
        raise InputError(f"tolerance must be a finite number, 0 or more, got {values[wrong][0]:g}.")
    if relative and (largest := values.max(initial=0)) > 1:
        warnings.warn(
            f"With error_scale='relative' a tolerance is a share of the prediction, so "
            f"{largest:,g} means {largest:,.0%}. For 10%, write 0.1.",
            stacklevel=4,
        )
    return values
