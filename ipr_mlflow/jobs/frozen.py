"""Try an outcome model that exists already on the user's rows, before any work is done."""

from dataclasses import replace

import numpy as np

from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.evaluation.assessment.other_scale import check_order, check_scale
from ipr_mlflow.evaluation.targets import targets_of
from ipr_mlflow.forecasts.log import unknown_to
from ipr_mlflow.regressor import ReliabilityRegressor

CHECKED_ROWS = 5_000


def check_frozen(model: ReliabilityRegressor, rows: Labelled) -> None:
    """Its predictions must be in their targets' order and units."""
    frozen = [t for t in targets_of(model, rows) if t.model.settings.make_outcome(0).frozen]
    if len(frozen) > 1 and len(complete := rows[rows.y.notna().all(axis=1).to_numpy()]):
        outputs = [frozen_predictions(target.model, complete) for target in frozen]
        targets = outputs[0][0].y[[target.name for target in frozen]]
        check_order(np.column_stack([prediction for _, prediction in outputs]), targets)
    for target in frozen:
        own = rows_for_frozen(target.model, target.rows(rows))
        some, prediction = frozen_predictions(target.model, own)
        check_scale(prediction, some.target, log_target=target.model.log_target)


def rows_for_frozen(model: ReliabilityRegressor, rows: Labelled) -> Labelled:
    """Without those columns of a timeline that the outcome model was not fitted on."""
    if model.timeline is None:
        return rows
    return replace(rows, X=as_table(rows.X).drop(columns=unknown_to(model.outcome, model.timeline)))


def frozen_predictions(model: ReliabilityRegressor, rows: Labelled) -> tuple[Labelled, np.ndarray]:
    """A sample of the rows, and its predictions as the fitted model would give them."""
    rows = rows[sample_index(len(rows), CHECKED_ROWS, 0)]
    reader = Reader(rows.X, keep_table=True)
    return rows, model.settings.make_outcome(0).predict(
        reader.read(reader.schema.select(rows.X))[0]
    )
