"""`fit`: read the table, take errors out of fold, fit stage 2 on them, and calibrate."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..columns.arguments import check_target
from ..columns.fingerprints import cell_fingerprints, row_fingerprints
from ..columns.folds import Split, make_folds
from ..columns.inputs import Reader
from ..columns.labelled import Labelled
from ..columns.schema import as_table
from ..conformal.calibrated import Calibrated
from ..core.autologging import no_autologging
from ..core.rows import Rows
from ..decisions.periods import Periods, hidden_groupings
from ..decisions.reasons import Background
from ..decisions.totals import Covariance
from ..errors import InputError
from ..learners import Stage
from ..learners.logged import logged_columns
from ..novelty.doubts import Doubts
from ..novelty.familiarity import Familiarity
from ..novelty.measuring import measure_doubts
from ..novelty.new_labels import recentred
from ..novelty.seen import SeenRows
from ..novelty.widening import Widening
from ..reliability.base import gather_evidence
from ..reliability.own_quantiles import OwnQuantilesStep
from .calibrating import calibration_of, caution, fresh_rows, measured_on
from .predictor import State
from .settings import Settings, draw_seed


class TuningSize(NamedTuple):
    n_rows: int  # a larger table is sampled
    n_folds: int  # unless the settings name theirs
    seed: int


class TuningSet(NamedTuple):
    """What the trials of a search are scored on."""

    rows: Rows
    splits: list[Split]
    outcome_rows: Rows | None = None
    stages: tuple[Stage, ...] = ("outcome", "reliability")  # that may be tuned


def fit(
    kind: type[State], settings: Settings, labelled: Labelled, outcome_data: Any, all_X: Any = None
) -> tuple[State, np.ndarray, Calibrated]:
    """The state, and the positions and distributions of the rows that calibrated it.

    `all_X` also has the rows that lack this target, which may show what a column holds.
    """
    seed, timed = draw_seed(settings.random_state), labelled.time is not None
    outcome, method = settings.make_outcome(seed), settings.make_method(seed)
    reader, rows, outcome_rows = read_training(settings, labelled, seed, outcome_data, all_X)
    table = reader.schema.select(labelled.X)
    caution(settings.answering, outcome, labelled, rows, table)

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
    held_out, held_out_table = evidence.held_out, table.iloc[evidence.positions]
    own_quantiles, logged = None, outcome.logged_quantiles(held_out_table)
    if len(logged.levels):
        own_quantiles, estimate = OwnQuantilesStep.cross_fit(held_out, logged, estimate)
    elif method.caveat:
        warnings.warn(method.caveat, stacklevel=4)

    cells = cell_fingerprints(reader.schema, table)
    seen = SeenRows(cells, rows.target, rows.blocks)
    if outcome_data is not None:
        seen = seen.also_fitted_on(_fingerprints(reader, *outcome_data))
    known = rows if outcome_rows is None else rows + outcome_rows
    periods = Periods.find(reader.schema, table, rows.blocks) if timed else None
    calibration = calibration_of(
        settings.answering, reader.schema, held_out, estimate, held_out_table
    )
    pools = settings.answering.pools(reader.schema, held_out_table)
    calibrated = calibration.apply(estimate, pools, settings.answering.limits)
    with no_autologging():
        measured = measure_doubts(reader, evidence, table, calibrated)
    axes = [doubt.axis for doubt in measured]
    clocks = [column for axis in axes if axis.kind == "later" for column in axis.columns]
    fitted = kind(
        settings=settings.answering,
        reader=reader,
        outcome=evidence.final.model,
        reliability=method,
        own_quantiles=own_quantiles,
        calibration=calibration,
        familiarity=Familiarity(
            reader.encoder, known, table, seed, clocks + (periods.clocks if periods else [])
        ),
        periods=periods,
        seen=seen,
        target_name=target_name(labelled),
        background=Background.from_table(reader.schema, table, seed),
    )
    times = None if labelled.time is None else labelled.time.iloc[evidence.positions]
    fitted = measured_on(fitted, held_out, estimate, held_out_table, times)
    hidden = hidden_groupings(
        held_out.blocks, periods, grouped=labelled.groups is not None, timed=timed
    )
    covariance = Covariance.fit(
        held_out, calibrated, fitted.groupings(held_out_table), hidden, evidence.origin
    )
    doubts = Doubts.fit(fitted, evidence, axes, Widening.from_calibrated(calibrated))
    measured = tuple(recentred(doubt, fitted, table) for doubt in measured)
    fitted = replace(fitted, covariance=covariance, doubts=doubts, measured=measured)
    return fitted, evidence.positions, calibrated


def tuning_set(
    settings: Settings, labelled: Labelled, outcome_data: Any, size: TuningSize
) -> TuningSet:
    _, rows, outcome_rows = read_training(settings, labelled, size.seed, outcome_data)
    if settings.cv is None or isinstance(settings.cv, int):
        rows = rows.sample(size.n_rows, size.seed)
    cv = size.n_folds if settings.cv is None else settings.cv
    return TuningSet(rows, make_folds(cv, rows.target, rows.blocks), outcome_rows)


def read_training(
    settings: Settings, labelled: Labelled, seed: int, outcome_data: Any, all_X: Any = None
) -> tuple[Reader, Rows, Rows | None]:
    """Check the settings against the data before any work, and read `fit`'s arguments."""
    outcome = settings.make_outcome(seed)
    if outcome_data is not None and not (outcome.frozen and len(outcome_data) == 2):
        raise InputError(
            "outcome_data must be the pair (X, y) that a frozen outcome model was trained on. "
            "Wrap the model in FrozenEstimator, or pass all rows as X and y."
        )
    logged = logged_columns(settings.outcome, as_table(labelled.X).columns)
    all_ours = (logged or isinstance(settings.outcome, str)) and isinstance(
        settings.reliability, str
    )
    reader = Reader(
        labelled.X,
        None if outcome_data is None else outcome_data[0],
        keep_table=not all_ours,
        logged=logged,
        labelled=labelled,
        all_X=all_X,
    )
    if settings.answering.calibrate_by is not None:
        reader.schema.column(settings.answering.calibrate_by)
    rows = reader.rows(labelled, seed)
    outcome.check(rows)
    settings.make_method(seed).check(outcome, rows)
    if outcome_data is None:
        return reader, rows, None
    return reader, *_apart(reader, labelled, rows, outcome_data)


def _fingerprints(reader: Reader, X: Any, y: Any) -> np.ndarray:
    table = reader.schema.select(X)
    return row_fingerprints(reader.schema, table, check_target(y, len(table)))


def _apart(
    reader: Reader, labelled: Labelled, rows: Rows, outcome_data: Any
) -> tuple[Rows, Rows | None]:
    """The labelled rows and a frozen model's own. A row that is among both has no weight."""
    own, own_table = (
        reader.rows(Labelled.checked(*outcome_data)),
        reader.schema.select(outcome_data[0]),
    )
    seen = SeenRows(cell_fingerprints(reader.schema, own_table), own.target, own.blocks)
    is_seen = seen.among(_fingerprints(reader, labelled.X, labelled.y))
    fresh = fresh_rows(is_seen, "are among the labelled rows, yet trained the outcome model", 7)
    if fresh.all():
        return rows, None if is_seen.any() else own
    return rows.but(weight=rows.weight_or_ones * fresh), own


def target_name(labelled: Labelled) -> str | None:
    return labelled.y.name if isinstance(labelled.y.name, str) else None
