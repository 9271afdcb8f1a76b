"""Answers for many rows together: totals, which are added up batch by batch, and scenarios."""

from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from ..conformal.calibrated import Calibrated
from ..conformal.distribution import Random
from ..decisions import scenarios
from ..decisions.totals import Covariance, Tally, keys_of
from .predictor import Predictor


def totals(fitted: Predictor, batches: Iterable[tuple[Any, Any]], level: float) -> pd.DataFrame:
    covariance = _covariance(fitted)

    def tally(X: Any, by: Any) -> Tally:
        table, keys = fitted.select(X), keys_of(X, by)
        calibrated = fitted.answer(table).calibrated
        groupings, doubts = fitted.groupings(table), fitted.shared_doubts(table)
        return Tally.of(covariance, calibrated, groupings, doubts, keys, level)

    whole = reduce(add, (tally(X, by) for X, by in batches))
    table = whole.table(covariance, level, fitted.bounds, own_spreads=fitted.method_follows_drift)
    names = table.index.name
    if isinstance(names, tuple) and all(isinstance(key, tuple) for key in table.index):
        table.index = pd.MultiIndex.from_tuples(table.index, names=names)
    return table


def normal_scores(
    fitted: Predictor, table: pd.DataFrame, calibrated: Calibrated, n_draws: int, random: Random
) -> np.ndarray:
    """Scores for scenarios, in which the rows share all that they share in a total."""
    measured = _covariance(fitted).shocks(*calibrated.moments, fitted.groupings(table))
    doubts = [scenarios.Shock.by_value(*doubt) for doubt in fitted.shared_doubts(table)]
    return scenarios.normal_scores(calibrated, [*measured, *doubts], n_draws, random)


def _covariance(fitted: Predictor) -> Covariance:
    assert fitted.covariance, "fit measures it"
    if fitted.updates:
        return fitted.covariance.after_updates(fitted.updates.shared)
    return fitted.covariance
