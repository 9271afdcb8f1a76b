"""Answers for many rows together: totals, which are added up batch by batch, and scenarios."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

import pandas as pd

from ..conformal.calibrated import Calibrated
from ..conformal.scenarios import Shock
from ..decisions.totals import Covariance, Tally, keys_of
from .predictor import Predictor


def totals(
    states: Sequence[Predictor], batches: Iterable[tuple[Any, Any]], level: float
) -> list[pd.DataFrame]:
    """A table for each state, from one pass over the batches."""
    tallies = ([_tally(fitted, X, by, level) for fitted in states] for X, by in batches)
    sums = reduce(lambda earlier, later: list(map(add, earlier, later)), tallies)
    return [_table(fitted, tally, level) for fitted, tally in zip(states, sums, strict=True)]


def shocks(fitted: Predictor, table: pd.DataFrame, calibrated: Calibrated) -> list[Shock]:
    """For scenarios, in which the rows share all that they share in a total."""
    measured = _covariance(fitted).shocks(*calibrated.moments, fitted.groupings(table))
    return [*measured, *(Shock.by_value(*doubt) for doubt in fitted.shared_doubts(table))]


def _tally(fitted: Predictor, X: Any, by: Any, level: float) -> Tally:
    table, keys = fitted.select(X), keys_of(X, by)
    calibrated = fitted.calibrated(fitted.estimate(table)[1], table)
    groupings, doubts = fitted.groupings(table), fitted.shared_doubts(table)
    return Tally.from_rows(_covariance(fitted), calibrated, groupings, doubts, keys, level)


def _table(fitted: Predictor, tally: Tally, level: float) -> pd.DataFrame:
    own_spreads = fitted.method_follows_drift
    table = tally.table(_covariance(fitted), level, fitted.bounds, own_spreads=own_spreads)
    names = table.index.name
    if isinstance(names, tuple) and all(isinstance(key, tuple) for key in table.index):
        table.index = pd.MultiIndex.from_tuples(table.index, names=names)
    return table


def _covariance(fitted: Predictor) -> Covariance:
    assert fitted.covariance, "fit measures it"
    if fitted.updates:
        return fitted.covariance.after_updates(fitted.updates.shared)
    return fitted.covariance
