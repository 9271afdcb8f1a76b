"""`fit`, `conformalize` and `update` for a model with a timeline."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ..columns.fingerprints import cell_fingerprints
from ..columns.inputs import Reader
from ..columns.timeline import as_column
from ..conformal.estimate import Estimate
from ..core.autologging import no_autologging
from ..core.rows import Rows
from ..decisions.reasons import Background
from ..decisions.totals import Covariance
from ..model import calibrating, fitting, updating
from ..model.calibrating import calibration_of, measured_on
from ..model.fitted import Fitted
from ..model.served import log_of
from ..model.settings import Settings, draw_seed
from ..novelty.familiarity import Familiarity
from ..novelty.new_labels import NEW_LABEL
from ..novelty.seen import SeenRows
from ..reliability.base import gather_evidence
from ..updates.updating import Intake
from .credibility import credible
from .folds import rolling_folds, whole_forecasts
from .forecaster import Forecaster
from .history import History, Labels
from .log import check_settings, outcome_folds, read_log
from .pooled import Forecasts, fit_rolling
from .rhythm import Rhythm
from .usual import Usual

STAGE_2_FOLDS = 2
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
) -> Fitted:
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

    if outcome.name and settings.timeline.series_columns:
        strangers = _as_new_series(reader, settings, table.iloc[evidence.positions[sample]])
        unknown = forecasts.rows.but(prediction=evidence.final.model.predict(strangers))
        pooled = pooled.with_new_series_like(forecasts._replace(rows=unknown))

    held = sample[np.concatenate([held for _, held in folds])]
    held_out, held_out_table = predicted[held], table.iloc[evidence.positions[held]]
    usual = Usual.of(history, pooled.scale, stamps[sample], predicted.prediction[sample])
    history = history.settled()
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
        usual=usual,
    )
    return _measured(fitted, settings, held_out, estimate, held_out_table)


def _as_new_series(reader: Reader, settings: Settings, table: pd.DataFrame) -> Rows:
    """Our learners know a series by its name, and err far more on one that they never saw."""
    table = table.copy()
    for name in settings.timeline.series_columns:
        table[name] = NEW_LABEL if reader.schema.column(name).kind == "category" else np.nan
    return reader.read(table)[0]


def _measured(
    fitted: Forecaster, settings: Settings, rows: Rows, estimate: Estimate, table: pd.DataFrame
) -> Fitted:
    """With what the folds' rows show of the calibration's credibility, and for totals."""
    stamps = fitted.stamps(table)
    pits = fitted.calibrated(estimate, table, settings).pit(rows.target, stamps.ids / 2.0**64)
    fitted = replace(fitted, calibration=credible(fitted.calibration, pits, rows.blocks))
    calibrated, groupings = fitted.calibrated(estimate, table, settings), fitted.groupings(table)
    covariance = Covariance.of(rows, calibrated, groupings, [], folds=np.zeros(len(rows), int))
    times = pd.Series(as_column(stamps.time, stamps.clock))
    fitted = replace(fitted, covariance=covariance)
    return measured_on(fitted, settings, rows, estimate, table, times)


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
    state = calibrating.conformalize(fitted.knowing(table, y), settings, table, y, **per_row)
    fitted = cast(Forecaster, state)
    history = fitted.history.settled()
    return replace(fitted, history=history, fitted_history=history.settled(everything=True))


def update(
    fitted: Forecaster, settings: Settings, table: pd.DataFrame, y: Any, time: Any, ids: Any
) -> tuple[Forecaster, Intake]:
    """The history comes first, since a later row's cutoff may follow an earlier row's label."""
    news = fitted.news(table, y)
    if len(news.target):
        fitted = replace(fitted, history=fitted.history.with_labels(news))
    state, intake = updating.update(fitted, settings, table, y, *fitted.identify(table, time, ids))
    fitted = cast(Forecaster, state)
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
