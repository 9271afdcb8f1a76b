"""Find the codes and the clock that a model's errors depend on.

Shuffled folds measure the error on rows between the training rows. A model that recognises the
patient or the week errs more on a new one. So small boosted trees predict rows of held-out values,
or rows after a cutoff. A column counts if the errors of one value, or of one period, then go
together: that shared part is what a model learns from the training rows, and lacks for new ones.

Source: Roberts and others (2017), on cross-validation of data with groups or time.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from ..columns.features import Encoder
from ..columns.fingerprints import combine
from ..columns.inputs import Reader
from ..columns.labelled import Labelled
from ..columns.schema import Schema
from ..core.rows import Rows, sample_index
from .axes import Axis, Clock, Code, Fold
from .candidates import ALWAYS, MOST_ROWS, Candidates, agreement, shared_part, tamed

MIN_ROWS, TRIAL_ROWS, TRIAL_VALUES, MOST_TRAINING_ROWS = 50, 3_000, 400, 12_000
MANY_VALUES = 10  # a column with fewer is an ordinary category, which seldom gets a new value
# Later rows err in more ways than by one amount for each day, so less must be shared.
LEAST_SHARED = {"code": 0.15, "later": 0.05}
COARSER_GAIN = 2
N_PERIODS = 10  # in each fold's held-out time
QUICK = {"eta": 0.3, "max_depth": 5, "min_child_weight": 5, "max_bin": 64, "nthread": 1}
QUICK_ROUNDS = 25


@dataclass(frozen=True, eq=False)
class Trial:
    """The quick model's predictions of rows that are new along an axis."""

    axis: Axis
    squared_error: float
    shared: float  # the part of it that knowing the code or period would remove
    positions: np.ndarray  # of the rows that were tried, which the folds count within
    folds: list[Fold]
    predictions: list[np.ndarray]  # for each fold

    @property
    def gain(self) -> float:
        return self.shared * self.squared_error

    @property
    def has_many_codes(self) -> bool:
        return isinstance(self.axis, Code) and self.axis.n_values >= MANY_VALUES


def scan(encoder: Encoder, table: pd.DataFrame, rows: Rows, seed: int) -> list[Trial]:
    """The clock, if there is one, and then the codes. Targets are on an additive scale."""
    if len(rows) < MIN_ROWS:
        return []
    candidates = Candidates(encoder.columns, table, encoder, rows)
    clock = strongest(_passed(candidates.clocks(), table, rows, seed))
    if clock and isinstance(clock.axis, Clock):
        return [clock, *_codes(candidates.codes(clock.axis), table, rows, seed)]
    return _codes(candidates.codes(), table, rows, seed)


def moving_date(X: Any, y: Any) -> Any:
    """The name of a date or day counter along which the target moves, or None."""
    reader, rows = _read(X, y)
    if len(rows) < MIN_ROWS:
        return None
    table = reader.schema.select(X)
    clocks = Candidates(reader.encoder.columns, table, reader.encoder, rows).clocks()
    return _name(strongest(_passed(clocks, table, rows, 0)))


def dropped_code(X: Any, y: Any, dropped: pd.DataFrame) -> Any:
    """The name of the one among the `dropped` columns that is best taken as `groups`, or None."""
    if len(dropped) < MIN_ROWS or not dropped.shape[1]:
        return None
    (reader, rows), schema = _read(X, y), Schema.from_table(dropped)
    table = schema.select(dropped)
    codes = Candidates(schema.columns, table, reader.encoder, rows).codes()
    trials = _codes(codes, table, rows, 0)
    return _name(strongest([trial for trial in trials if trial.has_many_codes]))


def strongest(trials: list[Trial]) -> Trial | None:
    return max(trials, key=lambda trial: trial.gain, default=None)


def quick_predictions(rows: Rows, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """From small boosted trees."""
    train = train[sample_index(len(train), MOST_TRAINING_ROWS, 0)]
    target = rows.target[train]
    center, scale = target.mean(), target.std() or 1.0
    matrix = xgboost.DMatrix(rows.features[train], (target - center) / scale, nthread=1)
    trees = xgboost.train(QUICK, matrix, QUICK_ROUNDS)
    return center + scale * trees.inplace_predict(rows.features[test]).astype(float)


def _read(X: Any, y: Any) -> tuple[Reader, Rows]:
    labelled = Labelled.checked(X, y)
    reader = Reader(X, keep_table=False, labelled=labelled)
    return reader, reader.rows(labelled)


def _name(trial: Trial | None) -> Any:
    return trial.axis.columns[0].name if trial else None


def _codes(codes: Iterable[Code], table: pd.DataFrame, rows: Rows, seed: int) -> list[Trial]:
    """A new region brings only new shops, so it counts only if its errors are clearly larger."""
    some, kept = table.iloc[sample_index(len(table), MOST_ROWS, seed)], list[Trial]()
    for trial in _passed(codes, table, rows, seed):
        values = trial.axis.values(some)
        finer = [each for each in kept if agreement(each.axis.values(some), values) > ALWAYS]
        if all(trial.gain > COARSER_GAIN * each.gain for each in finer):
            kept.append(trial)
    return kept


def _passed(axes: Iterable[Axis], table: pd.DataFrame, rows: Rows, seed: int) -> list[Trial]:
    trials = (_tried(axis, table, rows, seed) for axis in axes)
    return [trial for trial in trials if trial and trial.shared > LEAST_SHARED[trial.axis.kind]]


def _tried(axis: Axis, table: pd.DataFrame, rows: Rows, seed: int) -> Trial | None:
    positions = _sample(axis, table, seed)
    values = axis.values(table.iloc[positions])
    if not (folds := axis.folds(table.iloc[positions], seed)):
        return None
    rows = Rows(rows.features[positions], target=rows.target[positions])
    predictions = [quick_predictions(rows, *fold.split) for fold in folds]
    tested = np.concatenate([fold.split[1] for fold in folds])
    errors = tamed(rows.target[tested] - np.concatenate(predictions))

    groupings = [values[tested]]
    if isinstance(axis, Clock):  # a day may have only one row
        ranks = np.concatenate([pd.Series(fold.distance).rank(pct=True) for fold in folds])
        groupings.append(np.ceil(N_PERIODS * ranks).astype(np.uint64))
    number = np.arange(len(folds), dtype=np.uint64).repeat([*map(len, predictions)])
    shared = max(shared_part(errors, combine([number, grouping])) for grouping in groupings)
    return Trial(axis, float(np.mean(errors**2)), shared, positions, folds, predictions)


def _sample(axis: Axis, table: pd.DataFrame, seed: int) -> np.ndarray:
    """Some rows, and of few enough codes that each still has several."""
    positions = np.arange(len(table))
    if isinstance(axis, Code) and len(table) > TRIAL_ROWS:
        numbers, values = pd.factorize(axis.values(table))
        wanted = max(TRIAL_VALUES, TRIAL_ROWS * len(values) // len(table))
        positions = positions[np.isin(numbers, sample_index(len(values), wanted, seed))]
    return positions[sample_index(len(positions), TRIAL_ROWS, seed)]
