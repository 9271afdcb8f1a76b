"""`fit`, `conformalize` and `update` for a model with a timeline."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from ipr_mlflow.columns.arguments import check_weights
from ipr_mlflow.columns.fingerprints import cell_fingerprints
from ipr_mlflow.columns.folds import Split
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.conformal.updating import Intake
from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.decisions.reasons import Background
from ipr_mlflow.decisions.totals import Covariance
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import Learner, LoggedPredictions
from ipr_mlflow.model import calibrating, fitting, updating
from ipr_mlflow.model.calibrating import calibration_of, measured_on
from ipr_mlflow.model.fitted import Fitted
from ipr_mlflow.model.forecaster import Forecaster, labelled
from ipr_mlflow.model.served import log_of
from ipr_mlflow.model.settings import Settings, draw_seed
from ipr_mlflow.reference.familiarity import Familiarity
from ipr_mlflow.reference.seen import SeenRows
from ipr_mlflow.reliability.base import gather_evidence
from ipr_mlflow.reliability.heuristics import Heuristic, Variance
from ipr_mlflow.timeline.columns import Stamps, Timeline, as_column
from ipr_mlflow.timeline.credibility import credible
from ipr_mlflow.timeline.folds import rolling_folds, whole_forecasts
from ipr_mlflow.timeline.history import History, Labels
from ipr_mlflow.timeline.pooled import Forecasts, fit_rolling
from ipr_mlflow.timeline.rhythm import Rhythm

OUTCOME_FOLDS, STAGE_2_FOLDS = 5, 2
MOST_ROWS = 30_000  # that stage 2 learns from; the histories have all


def fit(
    settings: Settings,
    X: Any,
    y: Any,
    outcome_data: Any,
    *,
    sample_weight: Any,
    groups: Any,
    time: Any,
) -> Forecaster:
    """The timeline's column takes the place of `time`."""
    seed = draw_seed(settings.random_state)
    outcome, method = settings.make_outcome(seed), settings.make_method(seed)
    check_settings(settings, outcome_data, groups)
    reader, table, stamps, rows = read_log(settings, X, y, sample_weight)
    calibrating.caution(settings, rows, table, None, stamps.time)

    with no_autologging():
        splits = outcome_folds(settings, outcome, stamps)
        evidence = gather_evidence(outcome, rows, splits, timed=True, n_jobs=settings.n_jobs)
        predicted, stamps = evidence.held_out, stamps[evidence.positions]
        labels = Labels(stamps, predicted.prediction, predicted.target)
        history = History.of(Rhythm.of(stamps), labels)

        sample = whole_forecasts(stamps, MOST_ROWS, seed)
        folds = rolling_folds(stamps[sample], STAGE_2_FOLDS)
        forecasts = Forecasts.on(history, stamps[sample], predicted[sample])
        pooled, estimate = fit_rolling(forecasts, folds, method, seed)

    held = sample[np.concatenate([held for _, held in folds])]
    held_out, held_out_table = predicted[held], table.iloc[evidence.positions[held]]
    patience, history = history.patience(stamps[sample]), history.settled()
    fitted = Forecaster(
        reader=reader,
        outcome=evidence.final.model,
        reliability=pooled,
        calibration=calibration_of(settings, reader.schema, held_out, estimate, held_out_table),
        familiarity=Familiarity(reader.encoder, rows, table, seed),
        seen=SeenRows(cell_fingerprints(reader.schema, table), rows.target, rows.blocks),
        target_name=fitting.name_of(y),
        background=Background.of(reader.schema, table, seed),
        timeline=settings.timeline,
        history=history,
        fitted_history=history.settled(everything=True),
        patience=patience,
    )
    draws = stamps[held].ids / 2.0**64
    pits = fitted.calibrated(estimate, held_out_table, settings).pit(held_out.target, draws)
    fitted = replace(fitted, calibration=credible(fitted.calibration, pits, held_out.blocks))
    times = pd.Series(as_column(stamps.time[held], stamps.clock))
    fitted = measured_on(fitted, settings, held_out, estimate, held_out_table, times)
    covariance = Covariance.of(
        held_out,
        fitted.calibrated(estimate, held_out_table, settings),
        fitted.groupings(held_out_table),
        hidden=[],
        folds=np.zeros(len(held), int),
    )
    return replace(fitted, covariance=covariance)


def conformalize(
    fitted: Forecaster,
    settings: Settings,
    table: pd.DataFrame,
    y: Any,
    *,
    sample_weight: Any,
    groups: Any,
    time: Any,
) -> Forecaster:
    """Each row is calibrated on as of its cutoff, and the histories take in its label."""
    check_settings(settings, None, groups)
    time, _ = fitted.identify(table, None, None)
    per_row = {"sample_weight": sample_weight, "groups": None, "time": time}
    fitted = calibrating.conformalize(fitted.knowing(table, y), settings, table, y, **per_row)
    history = fitted.history.settled()
    return replace(fitted, history=history, fitted_history=history.settled(everything=True))


def update(
    fitted: Forecaster, settings: Settings, table: pd.DataFrame, y: Any, time: Any, ids: Any
) -> tuple[Forecaster, Intake]:
    """The history comes first, since a later row's cutoff may follow an earlier row's label."""
    news = fitted.news(table, y)
    if len(news.target):
        fitted = replace(fitted, history=fitted.history.with_labels(news))
    fitted, intake = updating.update(fitted, settings, table, y, *fitted.identify(table, time, ids))
    if not len(news.target):
        return fitted, intake
    # A new series' past may be too old for the log of labels, and still makes its history.
    more = min(max(len(news.target) - intake.learned, 0), intake.too_old)
    intake = intake._replace(learned=intake.learned + more, too_old=intake.too_old - more)
    return replace(fitted, history=fitted.history.settled()), intake


def without_updates(fitted: Forecaster) -> Fitted:
    if fitted.updates or fitted.history.latest > fitted.fitted_history.latest:
        fitted = replace(fitted, history=fitted.fitted_history)
    return updating.without_updates(fitted)


def rewound(fitted: Fitted, settings: Settings, cutoff: float) -> Fitted:
    """With the drift as the labels up to `cutoff` tell it. The history needs no rewinding."""
    log = log_of(fitted)
    known = np.flatnonzero(log.identities.time <= cutoff)
    if len(known) == len(log):
        return fitted
    fitted = updating.without_updates(fitted)
    return updating.following(fitted, settings, log.only(known)) if len(known) else fitted


def check_settings(settings: Settings, outcome_data: Any, groups: Any) -> None:
    settings.check()
    if isinstance(settings.make_method(0), Heuristic | Variance):
        raise InputError(
            f"reliability={settings.reliability!r} asks the outcome model, and cannot read a "
            "series' history. With a timeline, use 'auto', 'constant' or a learner."
        )
    if groups is not None:
        raise InputError(
            "With a timeline, folds roll forward in time and cannot hold groups out. Leave groups "
            "out, or name that column as the timeline's series."
        )
    if not isinstance(settings.cv, int | np.integer | None) or (settings.cv or 1) < 1:
        raise InputError(
            f"With a timeline, folds roll forward in time, so cv must be their number, got "
            f"{settings.cv!r:.60}."
        )
    if outcome_data is not None:
        warnings.warn("With a timeline, outcome_data is not used.", stacklevel=4)


def read_log(
    settings: Settings, X: Any, y: Any, sample_weight: Any
) -> tuple[Reader, pd.DataFrame, Stamps, Rows]:
    """The rows whose actuals are known, once each and in the order of time."""
    timeline = settings.timeline
    timeline.check_names(as_table(X).columns.tolist())
    reader = _reader(settings, timeline, X)
    table = reader.schema.select(X)
    stamps = timeline.read(reader.schema, table)
    timeline.check_order(stamps, table.index)

    known, target = labelled(y, len(table))
    if not len(known):
        raise InputError("No row has a target. Fitting needs forecasts whose actuals are known.")
    distinct = timeline.distinct(stamps[known], target, table.index[known])
    kept = known[distinct]
    weight = () if sample_weight is None else check_weights(sample_weight, len(table))[kept]
    table, stamps = table.iloc[kept], stamps[kept]
    blocks = np.unique(stamps.time, return_inverse=True)[1]
    rows = reader.read(table)[0].but(
        target=target[distinct], blocks=blocks, weight=np.array(weight)
    )
    return reader, table, stamps, rows


def outcome_folds(settings: Settings, outcome: Learner, stamps: Stamps) -> list[Split]:
    """A frozen model has seen none of the rows."""
    if outcome.frozen:
        return [(np.arange(0), np.arange(len(stamps)))]
    return rolling_folds(stamps, int(settings.cv or OUTCOME_FOLDS))


def tuning_rows(
    settings: Settings, X: Any, y: Any, sample_weight: Any, n_rows: int, n_folds: int, seed: int
) -> tuple[Rows, list[Split]]:
    """At most about `n_rows` rows to tune the outcome model on, with their folds."""
    check_settings(settings, None, None)
    _, _, stamps, rows = read_log(settings, X, y, sample_weight)
    sample = whole_forecasts(stamps, n_rows, seed)
    return rows[sample], rolling_folds(stamps[sample], int(settings.cv or n_folds))


def unknown_to(outcome: Any, timeline: Timeline) -> list[Any]:
    """The timeline's columns that a frozen model was not fitted on, and so must not be given."""
    if not isinstance(outcome, FrozenEstimator | LoggedPredictions):
        return []
    known = list(getattr(outcome, "feature_names_in_", ()))
    return [name for name in timeline.columns if name not in known]


def _reader(settings: Settings, timeline: Timeline, X: Any) -> Reader:
    """Times never recur, so they are no features. A series' name is one for our learners only."""
    named = isinstance(settings.outcome, str)
    aside = timeline.time_columns if named else timeline.columns
    if isinstance(settings.outcome, LoggedPredictions):
        aside, X = [*aside, settings.outcome.column], as_table(X).copy(deep=False)
        for name in timeline.time_columns:  # no estimator needs them as the text that they were
            X[name] = timeline.typed(X, name)
    reader = Reader(X, keep_table=not named, not_features=aside, featureless=True)
    if reader.original:
        hidden = unknown_to(settings.outcome, timeline)
        given = [own for own in reader.original.columns if own.column.name not in hidden]
        reader = reader.but(original=reader.original.but(columns=given))
    if named and not reader.encoder.columns:
        raise InputError(
            f"{settings.outcome!r} has nothing to learn from, since the timeline's times are no "
            "inputs. Add columns such as a weekday or a lag, or name a column of forecasts."
        )
    if settings.calibrate_by is not None:
        reader.schema.column(settings.calibrate_by)
    return reader
