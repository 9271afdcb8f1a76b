"""Checks of arguments that have one value for each row. They go by position, not by index."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..core.arguments import is_number
from ..errors import InputError
from .values import as_numbers, check_complete


def one_per_row(
    values: Any, name: str, n_rows: int, *, gaps: bool = False, or_one: bool = False
) -> pd.Series:
    """The values in their own type, indexed from 0.

    With `gaps` some may be missing, and with `or_one` a single value stands for all rows.
    """
    shape = np.shape(values)
    if or_one and not shape:
        column = pd.Series([values]).repeat(n_rows)
    elif shape == (n_rows,):
        column = pd.Series(values)
    elif shape == (n_rows, 1):
        column = pd.DataFrame(values).iloc[:, 0]
    else:
        needed = "one value, or one" if or_one else "one value"
        found = f"shape {shape}" if shape else f"{values!r:.60}"
        raise InputError(
            f"{name} needs {needed} for each of the {n_rows} rows, got {found}. "
            "Pass a column of the same table."
        )
    if not gaps:
        check_complete(column, name)
    return column.reset_index(drop=True)


def per_row(values: Any, name: str, index: pd.Index) -> np.ndarray:
    """One number for all rows, or one for each. Errors name a row by `index`."""
    if is_number(values) and not math.isnan(values):
        return np.full(len(index), float(values))
    if np.ndim(values) == 0:
        raise InputError(f"{name} must be a number, or one for each row, got {values!r:.60}.")
    column = one_per_row(values, name, len(index), gaps=True, or_one=True)
    numbers = as_numbers(column.set_axis(index).rename(name))
    check_complete(pd.Series(numbers, index), name)
    return numbers


def check_target(y: Any, n_rows: int) -> np.ndarray:
    from sklearn.utils import column_or_1d  # slow to import, and files do without it

    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    if (shape := np.asarray(y).shape)[1:] > (1,):
        raise InputError(
            f"y should be a 1d array, got shape {shape}. Pass the column of one target."
        )
    values = in_minutes(one_per_row(column_or_1d(y, warn=True), "y", n_rows, gaps=True))
    target = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~np.isfinite(target) | (values.dtype.kind == "M")
    if wrong.any():
        raise InputError(
            f"y must hold finite numbers (no NaN, inf or text), but row {wrong.argmax()} has "
            f"{values.tolist()[wrong.argmax()]!r}. Drop or correct such rows."
        )
    return np.array(target)


def in_minutes(values: pd.Series) -> pd.Series:
    """Durations as a file's are read. Other values stay as they are."""
    if pd.api.types.infer_dtype(values) not in ("timedelta", "timedelta64"):
        return values
    return pd.to_timedelta(values) / pd.Timedelta(minutes=1)


def weights_as_given(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Ones, if there are none."""
    if sample_weight is None:
        return np.ones(n_rows)
    column = one_per_row(np.asarray(sample_weight, float), "sample_weight", n_rows, gaps=True)
    weight = np.array(column)
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise InputError(
            "sample_weight must be finite, never negative, and not all zero, got values from "
            f"{weight.min():g} to {weight.max():g}. Correct the weights or leave them out."
        )
    return weight


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Weights scaled to a mean of 1 among the rows that count, so that their unit is free."""
    weight = weights_as_given(sample_weight, n_rows)
    return weight / weight[weight > 0].mean()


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
