"""Notice a table that looks like a log of forecasts, or like many series, but has no timeline."""

from typing import Any

import numpy as np
import pandas as pd

from ..columns.timeline import Timeline

LEAST_REPEATS = 5  # rows for each series
MOST_ROWS, MOST_CANDIDATES = 100_000, 20


def suggested_timeline(table: pd.DataFrame, time: pd.Series) -> Timeline | None:
    """One whose series, time and cutoff tell every row apart, if there are such columns."""
    if time.dtype.kind not in "iufM":
        return None
    table = table.head(MOST_ROWS).reset_index(drop=True)
    time = time.head(MOST_ROWS).reset_index(drop=True)
    cutoff = next((name for name in table if _is_cutoff(table[name], time)), None)
    keys = pd.DataFrame({"time": time, "cutoff": 0 if cutoff is None else table[cutoff]})
    name = "time" if time.name is None else time.name
    if not keys.duplicated().any():
        return None if cutoff is None else Timeline(name, None, cutoff)
    if keys.duplicated().mean() < 0.4:  # a few rows that share a time are no second series
        return None
    for series in _candidates(table.drop(columns=[name, cutoff], errors="ignore")):
        if not pd.concat([keys, table[series]], axis=1, ignore_index=True).duplicated().any():
            return Timeline(name, series[0] if len(series) == 1 else series, cutoff)
    return None


def _is_cutoff(column: pd.Series, time: pd.Series) -> bool:
    """It precedes the time, by one of a few horizons that do not grow with the time."""
    if column.dtype != time.dtype and not (_is_naive(column) and _is_naive(time)):
        return False
    if not column.notna().all() or not (column < time).all():
        return False
    horizons_recur = (time - column).nunique() < min(len(time) / 2, time.nunique())
    cutoffs_recur = 1 < column.nunique() <= len(time) / 2
    return horizons_recur and cutoffs_recur and column.rank().corr(time.rank()) > 0.5


def _is_naive(column: pd.Series) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind == "M"


def _candidates(table: pd.DataFrame) -> list[list[Any]]:
    """Each column of labels or whole numbers that recur, and then all those of labels together."""
    recurring = [
        name
        for name, column in table.items()
        if column.dtype.kind in "Oiu" and 1 < column.nunique() <= len(table) / LEAST_REPEATS
    ][:MOST_CANDIDATES]
    labels = [name for name in recurring if table[name].dtype.kind == "O"]
    return [[name] for name in recurring] + [labels] * (len(labels) > 1)
