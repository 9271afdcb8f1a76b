"""`fit`: read the table, take errors out of fold, fit stage 2 on them, and calibrate."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..columns.fingerprints import cell_fingerprints, row_fingerprints
from ..columns.folds import make_folds
from ..columns.inputs import Reader, check_target
from ..columns.times import as_times
from ..core.autologging import no_autologging
from ..core.rows import Rows
from ..decisions.periods import Periods, hidden_groupings
from ..decisions.reasons import Background
from ..decisions.totals import Covariance
from ..errors import InputError
from ..learners import LoggedPredictions
from ..novelty.doubts import Doubts
from ..novelty.familiarity import Familiarity
from ..novelty.seen import SeenRows
from ..reliability.base import gather_evidence
from .calibrating import calibration_of, caution, measured_on
from .fitted import Fitted
from .settings import Settings, draw_seed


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
    seed, timed = draw_seed(settings.random_state), time is not None
    outcome, method = settings.make_outcome(seed), settings.make_method(seed)
    reader, rows, outcome_rows = read_training(
        settings, X, y, seed, outcome_data, sample_weight=sample_weight, groups=groups, time=time
    )
    table = reader.schema.select(X)
    caution(settings, rows, table, groups, time)

    with no_autologging():
        evidence = gather_evidence(
            outcome,
            rows,
            make_folds(
                settings.cv, rows.target, rows.blocks, timed=timed, steep=outcome.name == "auto"
            ),
            outcome_rows=outcome_rows,
            max_rows=method.max_rows,
            seed=seed,
            timed=timed,
            n_jobs=settings.n_jobs,
        )
        estimate = method.fit(evidence)
    if method.caveat:
        warnings.warn(method.caveat, stacklevel=3)

    cells = cell_fingerprints(reader.schema, table)
    seen = SeenRows(cells, rows.target, rows.blocks)
    if outcome_data is not None:
        seen = seen.also_fitted_on(_fingerprints(reader, *outcome_data))
    known = rows if outcome_rows is None else rows + outcome_rows
    held_out, held_out_table = evidence.held_out, table.iloc[evidence.positions]
    periods = Periods.of(reader.schema, table, rows.blocks) if timed else None
    fitted = Fitted(
        reader=reader,
        outcome=evidence.final.model,
        reliability=method,
        calibration=calibration_of(settings, reader.schema, held_out, estimate, held_out_table),
        familiarity=Familiarity(
            reader.encoder, known, table, seed, periods.clocks if periods else ()
        ),
        periods=periods,
        seen=seen,
        target_name=name_of(y),
        background=Background.of(reader.schema, table, seed),
    )
    times = as_times(time, len(table)).iloc[evidence.positions] if timed else None
    fitted = measured_on(fitted, settings, held_out, estimate, held_out_table, times)
    calibrated = fitted.calibrated(estimate, held_out_table, settings)
    hidden = hidden_groupings(held_out.blocks, periods, grouped=groups is not None, timed=timed)
    covariance = Covariance.of(
        held_out, calibrated, fitted.groupings(held_out_table), hidden, evidence.origin
    )
    if outcome_data is not None:
        table = pd.concat([table, reader.schema.select(outcome_data[0])])
    doubts = Doubts.of(fitted, evidence, table, calibrated)
    return replace(fitted, covariance=covariance, doubts=doubts)


def read_training(
    settings: Settings, X: Any, y: Any, seed: int, outcome_data: Any = None, **per_row: Any
) -> tuple[Reader, Rows, Rows | None]:
    """Check the settings against the data before any work, and read `fit`'s arguments."""
    settings.check()
    outcome = settings.make_outcome(seed)
    if outcome_data is not None and not (outcome.frozen and len(outcome_data) == 2):
        raise InputError(
            "outcome_data must be the pair (X, y) that a frozen outcome model was trained on. "
            "Wrap the model in FrozenEstimator, or pass all rows as X and y."
        )
    logged = [settings.outcome.column] if isinstance(settings.outcome, LoggedPredictions) else []
    all_named = isinstance(settings.outcome, str) and isinstance(settings.reliability, str)
    reader = Reader(
        X,
        None if outcome_data is None else outcome_data[0],
        keep_table=not all_named,
        not_features=logged,
    )
    if settings.calibrate_by is not None:
        reader.schema.column(settings.calibrate_by)
    rows = reader.labelled(X, y, seed=seed, **per_row)
    outcome.check(rows)
    settings.make_method(seed).check(outcome, rows)
    if outcome_data is None:
        return reader, rows, None
    own = reader.labelled(*outcome_data)
    cells = cell_fingerprints(reader.schema, reader.schema.select(X))
    repeated = SeenRows(cells, rows.target, rows.blocks).among(_fingerprints(reader, *outcome_data))
    return reader, rows, _apart_from(own, repeated)


def _fingerprints(reader: Reader, X: Any, y: Any) -> np.ndarray:
    table = reader.schema.select(X)
    return row_fingerprints(reader.schema, table, check_target(y, len(table)))


def _apart_from(outcome_rows: Rows, repeated: np.ndarray) -> Rows | None:
    """A frozen model's training rows, without any that would show a held-out row its target."""
    if repeated.any():
        warnings.warn(
            f"{repeated.sum()} of the outcome model's training rows are among the labelled rows. "
            "Its errors on them are too small, so intervals will be too narrow. Leave them out.",
            stacklevel=5,
        )
    return None if repeated.all() else outcome_rows[~repeated]


def name_of(y: Any) -> str | None:
    name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    return name if isinstance(name, str) else None
