"""`fit` for a model with a timeline."""

from typing import Any

import numpy as np
import pandas as pd

from ..columns.fingerprints import cell_fingerprints
from ..columns.inputs import Reader
from ..columns.labelled import Labelled
from ..core.autologging import no_autologging
from ..core.rows import Rows
from ..decisions.reasons import Background
from ..model import calibrating, fitting
from ..model.settings import Settings, draw_seed
from ..novelty.familiarity import Familiarity
from ..novelty.seen import SeenRows
from ..reliability.base import gather_evidence
from .calibrating import Kind, calibration_of, measured
from .folds import rolling_folds, whole_forecasts
from .history import History, Labels
from .log import check_settings, outcome_folds, read_log
from .pooled import Forecasts, fit_rolling
from .rhythm import Rhythm
from .usual import Usual
from .wild import WildValues, warn_of

STAGE_2_FOLDS = 2
NEW_LABEL = "\ue000"  # a character for private use, and no word
MOST_ROWS = 30_000  # that stage 2 learns from; the histories have all


def fit(kind: type[Kind], settings: Settings, labelled: Labelled, outcome_data: Any) -> Kind:
    seed = draw_seed(settings.random_state)
    outcome, method = settings.make_outcome(seed), settings.make_method(seed)
    check_settings(settings, outcome_data)
    reader, table, stamps, rows = read_log(settings, labelled)
    calibrating.caution(settings.answering, outcome, labelled, rows, table)

    with no_autologging():
        splits = outcome_folds(settings, outcome, stamps)
        evidence = gather_evidence(outcome, rows, splits, timed=True, n_jobs=settings.n_jobs)
        predicted, stamps = evidence.held_out, stamps[evidence.positions]
        labels = Labels(stamps, predicted.prediction, predicted.target)
        history = History.from_labels(Rhythm.from_stamps(stamps), labels)

        sample = whole_forecasts(stamps, MOST_ROWS, seed)
        table_sample, labels = table.iloc[evidence.positions[sample]], labels[sample]
        logged = outcome.logged_quantiles(table_sample)
        forecasts = Forecasts.from_history(history, labels.stamps, predicted[sample], logged)
        folds = rolling_folds(labels.stamps, STAGE_2_FOLDS)
        pooled, estimate = fit_rolling(forecasts, folds, method, seed)

    if outcome.name and settings.timeline.series_columns:
        strangers = _as_new_series(reader, settings, table_sample)
        unknown = forecasts.rows.but(prediction=evidence.final.model.predict(strangers))
        pooled = pooled.with_new_series_like(forecasts._replace(rows=unknown))

    wild = WildValues.fit(forecasts.rows, forecasts.past.of_series)
    is_wild = wild.among(labels.prediction, labels.target, forecasts.past.of_series)
    warn_of(labels[is_wild], settings.timeline.series_names(reader.schema, table_sample[is_wild]))
    held = np.concatenate([held for _, held in folds])
    held, estimate = held[~is_wild[held]], estimate[~is_wild[held]]
    held_out, held_out_table = forecasts.rows[held], table_sample.iloc[held]
    usual = Usual.fit(history, pooled.scale, labels[~is_wild])
    history = history.settled()
    fitted = kind(
        settings=settings.answering,
        reader=reader,
        outcome=evidence.final.model,
        reliability=pooled,
        calibration=calibration_of(
            settings.answering, reader.schema, held_out, estimate, held_out_table
        ),
        familiarity=Familiarity(reader.encoder, rows, table, seed),
        seen=SeenRows(cell_fingerprints(reader.schema, table), rows.target, rows.blocks),
        target_name=fitting.target_name(labelled),
        background=Background.from_table(reader.schema, table, seed),
        timeline=settings.timeline,
        history=history,
        fitted_history=history.settled(everything=True),
        usual=usual,
        wild=wild,
    )
    return measured(fitted, held_out, estimate, held_out_table)


def _as_new_series(reader: Reader, settings: Settings, table: pd.DataFrame) -> Rows:
    """Our learners know a series by its name, and err far more on one that they never saw."""
    table = table.copy()
    for name in settings.timeline.series_columns:
        table[name] = NEW_LABEL if reader.schema.column(name).kind == "category" else np.nan
    return reader.read(table)[0]
