"""Check a log of forecasts against the settings, and read it into rows and folds."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from ..columns.arguments import check_weights
from ..columns.folds import Split
from ..columns.frames import infer_columns
from ..columns.inference import LABELS
from ..columns.inputs import Reader
from ..columns.labelled import Labelled
from ..columns.schema import as_table
from ..columns.timeline import Stamps, Timeline
from ..core.rows import Rows
from ..errors import InputError
from ..learners import Learner, LoggedPredictions
from ..learners.logged import logged_columns
from ..model.fitting import TuningSet, TuningSize
from ..model.settings import Settings
from ..reliability.heuristics import Heuristic, Variance
from .folds import rolling_folds, whole_forecasts

OUTCOME_FOLDS = 5


def check_settings(settings: Settings, outcome_data: Any) -> None:
    if isinstance(settings.make_method(0), Heuristic | Variance):
        raise InputError(
            f"reliability={settings.reliability!r} asks the outcome model, and cannot read a "
            "series' history. With a timeline, use 'auto', 'constant' or a learner."
        )
    if not isinstance(settings.cv, int | np.integer | None) or (settings.cv or 1) < 1:
        raise InputError(
            f"With a timeline, folds roll forward in time, so cv must be their number, got "
            f"{settings.cv!r:.60}."
        )
    if outcome_data is not None:
        warnings.warn("With a timeline, outcome_data is not used.", stacklevel=5)


def read_log(settings: Settings, labelled: Labelled) -> tuple[Reader, pd.DataFrame, Stamps, Rows]:
    """The rows once each, in the order of time."""
    timeline = settings.timeline
    reader = _reader(settings, timeline, labelled)
    table = reader.schema.select(labelled.X)
    stamps = timeline.read_log(reader.schema, table)
    timeline.check_order(stamps, table.index)

    kept = distinct_rows(timeline, stamps, labelled, table)
    table, stamps, weight = table.iloc[kept], stamps[kept], labelled.sample_weight
    rows = reader.read(table)[0].but(
        target=labelled.target[kept],
        blocks=np.unique(stamps.time, return_inverse=True)[1],
        weight=np.empty(0) if weight is None else check_weights(weight, len(labelled))[kept],
    )
    return reader, table, stamps, rows


def distinct_rows(
    timeline: Timeline, stamps: Stamps, labelled: Labelled, table: pd.DataFrame
) -> np.ndarray:
    """The positions of the rows that fit or calibrate a forecaster."""
    if labelled.groups is not None:
        raise InputError(
            "With a timeline, folds roll forward in time and cannot hold groups out. Leave groups "
            "out, or name that column as the timeline's series."
        )
    return timeline.distinct(stamps, labelled.target, table)


def outcome_folds(settings: Settings, outcome: Learner, stamps: Stamps) -> list[Split]:
    """A frozen model has seen none of the rows."""
    if outcome.frozen:
        return [(np.arange(0), np.arange(len(stamps)))]
    return rolling_folds(stamps, int(settings.cv or OUTCOME_FOLDS))


def tuning_set(settings: Settings, labelled: Labelled, size: TuningSize) -> TuningSet:
    """Only the outcome is tuned: stage 2 weighs its method against a plain one by itself."""
    check_settings(settings, None)
    _, _, stamps, rows = read_log(settings, labelled)
    sample = whole_forecasts(stamps, size.n_rows, size.seed)
    splits = rolling_folds(stamps[sample], int(settings.cv or size.n_folds))
    return TuningSet(rows[sample], splits, stages=("outcome",))


def unknown_to(outcome: Any, timeline: Timeline) -> list[Any]:
    """The timeline's columns that a frozen model was not fitted on, and so must not be given."""
    if not isinstance(outcome, FrozenEstimator | LoggedPredictions):
        return []
    known = list(getattr(outcome, "feature_names_in_", ()))
    return [name for name in timeline.columns if name not in known]


def _reader(settings: Settings, timeline: Timeline, labelled: Labelled) -> Reader:
    """Times never recur, so they are no features. A series' name is one for our learners only."""
    named, X, table = isinstance(settings.outcome, str), labelled.X, as_table(labelled.X)
    logged = logged_columns(settings.outcome, table.columns)
    is_ours = named or bool(logged)
    if is_ours:  # no estimator needs the times as the text that they were
        X = table.copy(deep=False)
        typed = {name: timeline.typed(table, name) for name in timeline.time_columns}
        found = infer_columns(table[list(typed)], verbatim=False)
        for name, times in typed.items():
            if not found.get(name, LABELS).date_order:  # or the schema must learn that spelling
                X[name] = times
    aside = timeline.time_columns if named else timeline.columns
    reader = Reader(
        X,
        keep_table=not is_ours,
        not_features=aside,
        logged=logged,
        featureless=True,
        labelled=labelled,
    )
    if reader.original and not is_ours:
        hidden = unknown_to(settings.outcome, timeline)
        given = [own for own in reader.original.columns if own.column.name not in hidden]
        reader = reader.but(original=reader.original.but(columns=given))
    if named and not reader.encoder.columns:
        raise InputError(
            f"{settings.outcome!r} has nothing to learn from, since the timeline's times are no "
            "inputs. Add columns such as a weekday or a lag, or name a column of forecasts."
        )
    if settings.answering.calibrate_by is not None:
        reader.schema.column(settings.answering.calibrate_by)
    return reader
