"""The test of a model with a timeline, which rolls forward in time as its folds do."""

import copy
import warnings

import numpy as np

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.columns.timeline import Stamps, Timeline
from ipr_mlflow.forecasts.folds import origins_at
from ipr_mlflow.forecasts.forecaster import Forecaster
from ipr_mlflow.regressor import ReliabilityRegressor


def split_at_origin(
    rows: Labelled, timeline: Timeline, share: float, champion: ReliabilityRegressor | None
) -> tuple[Labelled, Labelled]:
    """The labels that were known at some cutoff, and the forecasts from that cutoff on.

    If the log allows, a `champion` was fitted on no label after that cutoff either.
    """
    stamps, table = _stamps(rows, timeline), as_table(rows.X)
    timeline.check_order(stamps, table.index)
    kept = timeline.distinct(stamps, rows.target, table)
    rows, stamps = rows[kept], stamps[kept]
    (origin,) = origins_at(stamps, np.array([1 - share]))
    if champion is not None and isinstance(champion.fitted_, Forecaster):
        new = stamps.cutoff[stamps.cutoff >= champion.fitted_.fitted_history.latest]
        origin = max(origin, new.min()) if len(new) else origin
    return rows[stamps.time <= origin], rows[stamps.cutoff >= origin]


def has_every_horizon(tested: ReliabilityRegressor, everything: Labelled) -> bool:
    """Where cutoffs are few, the longest horizons may all fall after the test begins."""
    state = tested.fitted_
    assert isinstance(state, Forecaster)
    return state.history.rhythm.is_beyond(_stamps(everything, state.timeline)).mean() < 0.01


def brought_up_to_date(tested: ReliabilityRegressor, everything: Labelled) -> ReliabilityRegressor:
    """A copy that has learned the later labels. Without them its histories would be stale."""
    state = tested.fitted_
    assert isinstance(state, Forecaster)
    later = everything[_stamps(everything, state.timeline).time > state.history.latest]
    with warnings.catch_warnings(action="ignore"):  # of labels too old to tell the drift
        return copy.copy(tested).update(later.X, later.y)


def _stamps(rows: Labelled, timeline: Timeline) -> Stamps:
    return timeline.read_alone(as_table(rows.X))
