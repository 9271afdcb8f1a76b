"""Warnings about columns that are not what they seem, or would flatter a model."""

import re

import numpy as np
import pandas as pd

_FEWEST_ROWS = 20
_SAMPLE_ROWS = 2_000
_GIVEAWAY_CORRELATION = 0.999
_DAY_ZERO = pd.Timestamp("1899-12-30")
_SERIAL_DAYS = (36_526, 49_310)  # the years 2000 to 2034
_CODE_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|key)$|zip|post|plz|code)|[a-z]Id$|ID$")


def suspicious_columns(X: pd.DataFrame, y: pd.Series) -> list[str]:
    """A sentence for each column that gives the target away.

    Examples
    --------
    >>> from ipr_mlflow.data import friedman, suspicious_columns
    >>> X, y = friedman(100)
    >>> suspicious_columns(X.assign(tax=0.2 * y), y)
    ["Column 'tax' gives the target away: ..."]
    """
    rows = np.flatnonzero(y.notna())
    if len(rows) < _FEWEST_ROWS:
        return []
    if len(rows) > _SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, replace=False))
    sample, target = X.iloc[rows], y.iloc[rows].set_axis(X.index[rows])
    numbers = sample.select_dtypes("number").astype(float)
    numbers = numbers.loc[:, numbers.nunique() > 1]

    copies = _copies(numbers, target)
    parts = _parts(numbers.drop(columns=copies), target)
    unknown = "If not known at the time of predicting, list"
    warnings = [
        f"Column {name!r} gives the target away: they rise and fall together almost exactly. "
        f"{unknown} it in --drop."
        for name in copies
    ]
    if parts:
        warnings.append(
            f"Columns {' and '.join(map(repr, parts))} give the target away: it is an exact "
            f"weighted sum of them. {unknown} them in --drop."
        )
    return warnings


def serial_dates(X: pd.DataFrame) -> list[str]:
    """A sentence for each column of numbers that are days, or whole minutes, to a spreadsheet."""
    return [
        f"Column {name!r} may hold a spreadsheet's dates as numbers: {days.iloc[0]:.7g} is "
        f"{_DAY_ZERO + pd.Timedelta(days=days.iloc[0]):%Y-%m-%d}. If so, format it as dates and "
        "save it again, for the model to learn from months and weekdays."
        for name, column in X.select_dtypes("number").items()
        if column.between(*_SERIAL_DAYS).sum() == column.count() > 0
        and _are_whole_minutes(days := column.dropna())
        and not _CODE_NAME.search(str(name))
    ]


def _are_whole_minutes(days: pd.Series) -> bool:
    minutes = days * 24 * 60
    return bool(((minutes - minutes.round()).abs() < 0.01).all())


def _copies(numbers: pd.DataFrame, target: pd.Series) -> list[str]:
    """Columns in the target's order, as its logarithm or its value in other units would be."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return [
            name
            for name, values in numbers.items()
            if values.count() >= _FEWEST_ROWS
            and abs(values.rank().corr(target.where(values.notna()).rank())) > _GIVEAWAY_CORRELATION
        ]


def _parts(numbers: pd.DataFrame, target: pd.Series) -> list[str]:
    """Columns that add up to the target, as casual and registered riders do to all riders."""
    complete = numbers.dropna(axis=1)
    # With few rows for each column, least squares fits anything.
    if complete.empty or len(complete) < 2 * complete.shape[1] or target.nunique() < 2:
        return []
    A = ((complete - complete.mean()) / complete.std()).to_numpy()
    b = ((target - target.mean()) / target.std()).to_numpy()
    weights = np.linalg.lstsq(A, b, rcond=None)[0]
    return list(complete.columns[np.abs(weights) > 1e-4]) if np.std(A @ weights - b) < 1e-6 else []
