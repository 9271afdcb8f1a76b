"""Set test rows aside, then tune, fit and judge a model."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.base import clone

from ipr_mlflow.assessment.judging import Assessment, assess
from ipr_mlflow.assessment.labelled import Labelled
from ipr_mlflow.core.calibration import rows_needed
from ipr_mlflow.core.folds import hold_out
from ipr_mlflow.core.inputs import Reader
from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor, draw_seed
from ipr_mlflow.tuning import tune_with_history


@dataclass(frozen=True)
class Training:
    model: ReliabilityRegressor
    trials: pd.DataFrame
    assessment: Assessment


def split_off_test(rows: Labelled, share: float, random_state: Any) -> tuple[Labelled, Labelled]:
    """Whole groups go to the test, and with time the latest rows. Copies stay together."""
    if not 0 < share < 1:
        raise InputError(f"test_share must be between 0 and 1, such as 0.2, got {share}.")
    reader, seed = Reader(rows.X, keep_table=False), draw_seed(random_state)
    units = reader.labelled(rows.X, rows.y, seed=seed, **rows.fit_options).units
    train, test = hold_out(units, share)
    return rows[train], rows[test]


def share_since(holder: ReliabilityRegressor, rows: Labelled) -> float:
    """The share of rows that are later in time than every row which `holder` has seen."""
    assert rows.time is not None
    seen = holder.has_seen(rows.X, rows.y)
    return float((rows.time > rows.time[seen].max()).mean()) if seen.any() else 1.0


def train_and_test(
    model: ReliabilityRegressor,
    train: Labelled,
    test: Labelled,
    outcome_data: Any,
    **tuning: Any,
) -> Training:
    """`tuning` is passed to `tune`, unless `n_trials` is 0."""
    if len(train) < (needed := rows_needed(model.confidence_level)):
        raise InputError(
            f"confidence_level={model.confidence_level} needs at least {needed} training rows "
            f"beside the test rows, got {len(train)}. Add rows or lower the level."
        )
    options = train.fit_options | {"outcome_data": outcome_data}
    trials = pd.DataFrame()
    if tuning["n_trials"] != 0:
        model, trials = tune_with_history(model, train.X, train.y, **options, **tuning)
    model = clone(model).fit(train.X, train.y, **options)
    assessment = assess(model, test.X, test.y, by=test.by, time=test.time, groups=test.groups)
    return Training(model, trials, assessment)
