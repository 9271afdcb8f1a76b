"""Set test rows aside, and compare a retrained model on them with the one in use."""

import copy
import warnings
from typing import Any

import numpy as np

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.timeline import Timeline
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.kinds import kind_of
from ipr_mlflow.evaluation.kinds.splitting import as_champion
from ipr_mlflow.evaluation.promotion.comparisons import WORST_RATIO
from ipr_mlflow.evaluation.promotion.gate import Decision, check_promotion, rivals_of
from ipr_mlflow.evaluation.promotion.trial import Trial
from ipr_mlflow.evaluation.targets import with_labels
from ipr_mlflow.model.settings import draw_seed
from ipr_mlflow.regressor import ReliabilityRegressor


def split_off_test(
    rows: Labelled,
    share: float | None,
    random_state: Any,
    champion: ReliabilityRegressor | None = None,
    timeline: Timeline | None = None,
) -> tuple[Labelled, Labelled]:
    """The rows to train on, and test rows that are new to any `champion` too."""
    if share is not None and not 0 < share < 1:
        raise InputError(f"test_share must be between 0 and 1, such as 0.2, got {share}.")
    return kind_of(timeline).split(rows, share, draw_seed(random_state), champion)


def check_retrained(
    challenger: ReliabilityRegressor,
    train: Labelled,
    test: Labelled,
    champion: ReliabilityRegressor | None,
) -> Decision:
    """The gate on the test rows. A champion that is kept updated goes back to before them."""
    if (
        champion is not None
        and champion.fitted_.updates
        and champion.has_seen(test.X, test.y).any()
    ):
        champion = champion.without_updates()
        with warnings.catch_warnings(action="ignore"):  # of rows too old to matter
            champion.update(train.X, train.y, time=train.time)
    return check_promotion(challenger, champion, test)


def errors_have_changed(
    challenger: ReliabilityRegressor, champion: ReliabilityRegressor, test: Labelled
) -> bool:
    """Whether the champion has needed updates, or either model's intervals fail the latest rows.

    A fit on all rows is calibrated on the time before the change too. It would hold its level over
    all of them, and could still miss most of those to come.
    """
    if champion.fitted_.updates or needs_recalibrating(challenger, test):
        return True
    level, rivals = challenger.confidence_level, rivals_of(challenger, champion)
    for target, rows in with_labels(challenger, test):
        rival = rivals[target.name]
        assert rival
        ours = target.model.predict_reliability(rows.X, level)
        theirs = as_champion(rival.predict_reliability, rows.X, level)
        trial = Trial.from_rows(rows, ours, level)
        if any(trial.coverage(outputs).high < level for outputs in (ours, theirs)):
            return True
    return False


def needs_recalibrating(model: ReliabilityRegressor, rows: Labelled) -> bool:
    """Whether its intervals score far worse on these rows than if it were calibrated on them.

    Folds that span a large change give intervals of the wrong shape. Updates would need weeks to
    outweigh those folds, while a new calibration forgets them at once.
    """
    level, targets = model.confidence_level, list(with_labels(model, rows))
    if any(len(own) < rows_needed(level) for _, own in targets):
        return False
    for target, own in targets:
        with warnings.catch_warnings(action="ignore"):  # this copy is thrown away
            recalibrated = copy.copy(target.model).conformalize(own.X, own.y, **own.fit_options)
        before, after = (_score(each, own, level) for each in (target.model, recalibrated))
        if before > WORST_RATIO * after:
            return True
    return False


def halves_in_time(rows: Labelled) -> tuple[Labelled, Labelled]:
    """The earlier rows, and the later half or a little more. Equal times stay together."""
    later = rows.time.rank(method="max").to_numpy() > len(rows) / 2  # type: ignore[union-attr]
    return rows[~later], rows[later]


def _score(model: ReliabilityRegressor, rows: Labelled, level: float) -> float:
    outputs = model.predict_reliability(rows.X, level)
    scores = interval_scores(rows.target, outputs["lower"], outputs["upper"], level)
    return float(np.average(scores, weights=rows.sample_weight))
