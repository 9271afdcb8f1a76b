"""The outcome for a system that cannot be loaded, whose answers arrive as columns."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from ..columns.values import as_numbers
from ..core.arguments import is_number
from ..core.parts import EstimatorPart
from ..errors import InputError

PROPHET = {0.1: "yhat_lower", 0.9: "yhat_upper"}  # at its default interval_width of 0.8


class LoggedPredictions(EstimatorPart, RegressorMixin, BaseEstimator, name="logged_predictions"):
    """The outcome for a system that cannot be loaded: its predictions arrive as a column.

    Parameters
    ----------
    column : column name
    quantiles : dict from levels to column names, optional
        The system's own quantiles, such as {0.05: "q5", 0.95: "q95"}. They are averaged with ours
        as far as they help. By default those that Nixtla or Prophet wrote for `column`, if any.

    Examples
    --------
    >>> from ipr_mlflow import ReliabilityRegressor
    >>> from ipr_mlflow.data import friedman
    >>> from ipr_mlflow.learners import LoggedPredictions
    >>> X, y = friedman(100)
    >>> X["quoted"] = 10 + 10 * X.x4
    >>> model = ReliabilityRegressor(LoggedPredictions("quoted"), "constant").fit(X, y)
    >>> bool((model.predict(X) == X.quoted).all())
    True
    """

    def __init__(self, column: str, quantiles: Mapping[float, str] | None = None) -> None:
        self.column = column
        self.quantiles = quantiles

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        if self.column not in X:
            raise InputError(f"The logged predictions need the missing column {self.column!r}.")
        predictions = as_numbers(X[self.column])
        if (missing := np.isnan(predictions)).any():
            raise InputError(
                f"The prediction in {self.column!r} is missing in row {X.index[missing.argmax()]}. "
                f"A row without one has no error to learn or to estimate, so drop the "
                f"{missing.sum():,} such row(s)."
            )
        return predictions


class LoggedQuantiles(NamedTuple):
    """A system's own quantiles for some rows. There may be no levels."""

    levels: np.ndarray  # rising
    values: np.ndarray  # (rows, levels), NaN where one is missing

    @classmethod
    def from_table(cls, outcome: Any, table: pd.DataFrame) -> "LoggedQuantiles":
        columns = quantile_columns(outcome, table.columns)
        values = np.array([as_numbers(table[name]) for name in columns.values()])
        return cls(np.array([*columns]), values.reshape(len(columns), len(table)).T)

    def take(self, rows: np.ndarray) -> "LoggedQuantiles":
        return LoggedQuantiles(self.levels, self.values[rows])


def logged_columns(outcome: Any, names: Iterable[Any]) -> list[Any]:
    """Those that hold the outcome's answers, and so are no inputs. None for other outcomes."""
    if not isinstance(outcome, LoggedPredictions):
        return []
    return list(dict.fromkeys([outcome.column, *quantile_columns(outcome, names).values()]))


def quantile_columns(outcome: Any, names: Iterable[Any]) -> dict[float, Any]:
    """The column of each of the outcome's own quantiles among these, by rising level."""
    if not isinstance(outcome, LoggedPredictions):
        return {}
    names, given = list(names), outcome.quantiles
    if given is None:
        return dict(sorted(_recognised(outcome.column, names).items()))
    if not isinstance(given, Mapping) or not all(is_number(p) and 0 < p < 1 for p in given):
        raise InputError(
            "quantiles must map levels between 0 and 1 to columns, such as "
            f"{{0.05: 'q5', 0.95: 'q95'}}, got {given!r:.80}."
        )
    if absent := [name for name in given.values() if name not in names]:
        raise InputError(f"The logged quantiles need the missing column(s) {absent}.")
    return {float(level): given[level] for level in sorted(given)}


def _recognised(column: Any, names: list[Any]) -> dict[float, Any]:
    """Nixtla writes the ends of a 90% interval as AutoETS-lo-90 and AutoETS-hi-90."""
    if column == "yhat" and set(PROPHET.values()) <= set(names):
        return PROPHET
    model = re.escape(str(column).removesuffix("-median"))
    found = {}
    for name in names:
        if match := re.fullmatch(rf"{model}-(lo|hi)-([0-9]{{1,2}}(?:\.[0-9]+)?)", str(name)):
            side, percent = -1 if match[1] == "lo" else 1, float(match[2])
            found[round(0.5 + side * percent / 200, 9)] = name
    return found
