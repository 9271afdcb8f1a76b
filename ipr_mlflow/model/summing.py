"""`predict_total`: answer batch by batch, and add up what the totals need."""

from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import Any

import pandas as pd

from ..decisions.totals import Tally, keys_of
from .predictor import Predictor


def totals(fitted: Predictor, batches: Iterable[tuple[Any, Any]], level: float) -> pd.DataFrame:
    covariance = fitted.covariance
    assert covariance, "fit measures it"
    if fitted.updates:
        covariance = covariance.after_updates(fitted.updates.shared)

    def tally(X: Any, by: Any) -> Tally:
        table, keys = fitted.select(X), keys_of(X, by)
        calibrated = fitted.answer(table).calibrated
        groupings, doubts = fitted.groupings(table), fitted.shared_doubts(table)
        return Tally.of(covariance, calibrated, groupings, doubts, keys, level)

    whole = reduce(add, (tally(X, by) for X, by in batches))
    table = whole.table(
        covariance, level, fitted.settings.limits, own_spreads=fitted.method_follows_drift
    )
    names = table.index.name
    if isinstance(names, tuple) and all(isinstance(key, tuple) for key in table.index):
        table.index = pd.MultiIndex.from_tuples(table.index, names=names)
    return table
