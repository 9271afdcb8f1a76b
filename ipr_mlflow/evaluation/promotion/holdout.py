"""Set test rows aside, and compare a retrained model on them with the one in use."""

import warnings
from typing import Any

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.timeline import Timeline
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.kinds import kind_of
from ipr_mlflow.evaluation.kinds.splitting import as_champion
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
    *,
    recalibrated: bool = False,
) -> Decision:
    """The gate on the test rows. A champion that is kept updated goes back to before them."""
    if (
        champion is not None
        and champion.fitted_.updates
        and champion.has_seen(test.X, test.y).any()
    ):
        champion, train = champion.without_updates(), train.counted
        with warnings.catch_warnings(action="ignore"):  # of rows too old to matter
            champion.update(train.X, train.y, time=train.time)
    return check_promotion(challenger, champion, test, recalibrated=recalibrated)


def errors_have_changed(
    challenger: ReliabilityRegressor, champion: ReliabilityRegressor, test: Labelled
) -> bool:
    """Whether the champion has updates or covers too few, or the challenger misses its level.

    A fit on all rows is calibrated on the time before the change too. It would hold its level over
    all of them, and could still miss most of those to come.
    """
    if champion.fitted_.updates:
        return True
    level, rivals = challenger.confidence_level, rivals_of(challenger, champion)
    for target, rows in with_labels(challenger, test):
        rival = rivals[target.name]
        assert rival
        ours = target.model.predict_reliability(rows.X, level)
        theirs = as_champion(rival.predict_reliability, rows.X, level)
        trial = Trial.from_rows(rows, ours, level)
        coverage = trial.coverage(ours)
        if coverage.low > level or min(coverage.high, trial.coverage(theirs).high) < level:
            return True
    return False
