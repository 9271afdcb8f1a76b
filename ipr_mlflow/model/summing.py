"""`predict_total`: answer batch by batch, and add up what the totals need."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import pandas as pd

from ipr_mlflow.columns.fingerprints import cell_fingerprints
from ipr_mlflow.decisions.totals import PRIOR_ROWS, Misfit, Tally, keys_of
from ipr_mlflow.model.fitted import Fitted
from ipr_mlflow.model.settings import Settings, read_bounds


def totals(
    fitted: Fitted, settings: Settings, batches: Iterable[tuple[Any, Any]], level: float
) -> pd.DataFrame:
    schema = fitted.reader.schema

    def tally(X: Any, by: Any) -> Tally:
        table, keys = schema.select(X), keys_of(X, by)
        cells = cell_fingerprints(schema, table)
        return Tally.of(fitted.answer(table, settings).calibrated, cells, keys, level)

    tallies = reduce(add, (tally(X, by) for X, by in batches))
    misfit = fitted.misfit or Misfit(0.0, 1.0, 2 / len(fitted.calibration.scores))
    shared = max(misfit.shared, fitted.updates.shared if fitted.updates else 0)
    if not fitted.sharing and len(tallies.sums) > 1:
        shared += 1 / PRIOR_ROWS
        warnings.warn(
            "This model was saved without a measure of the error that similar rows share, so "
            "a tenth is assumed. Fit it again, or conformalize it on fresh rows.",
            stacklevel=4,
        )
    misfit = replace(misfit, shared=shared)
    return tallies.table(level, read_bounds(settings.bounds), misfit, fitted.sharing)
