"""No label dated after a row's cutoff can move that row's answer.

Each test spoils every label after some day. Answers with a cutoff up to that day must stay the same
to the last bit, and later ones must change, which shows that the test can fail.
"""

import numpy as np
import pytest

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.evaluation.promotion.backtest import replay
from ipr_mlflow.evaluation.promotion.holdout import split_off_test
from ipr_mlflow.forecasts import fitting
from ipr_mlflow.regressor import read_labelled
from tests.forecasts.logs import TIMELINE, day, fitted, inputs, stores


def spoiled(log, after):
    return log.assign(actual=log.actual.where(log.date <= day(after), 3 * log.actual + 1_000))


def assert_only_later_rows_move(cutoffs, first, second, after):
    moved = (np.asarray(first) != np.asarray(second)).any(axis=1)
    early = np.asarray(cutoffs <= day(after))
    assert (np.asarray(cutoffs) == day(after)).any()
    assert not moved[early].any()
    assert moved[~early].mean() > 0.9


@pytest.mark.parametrize(
    ("reliability", "outcome", "after"),
    [
        pytest.param("auto", None, 26, marks=pytest.mark.slow),
        ("lr", None, 13),
        ("lr", None, 28),
        ("lr", "lr", 20),
        ("lr", "lr", 33),
    ],
)
def test_in_folds(reliability, outcome, after, monkeypatch):
    calibrated_on, calibration_of = [], fitting.calibration_of

    def recording(settings, schema, rows, estimate, table):
        calibrated_on.append((table.cutoff, np.c_[rows.prediction, estimate.error, estimate.knots]))
        return calibration_of(settings, schema, rows, estimate, table)

    monkeypatch.setattr(fitting, "calibration_of", recording)
    log = stores(n_stores=4, n_horizons=3)
    for each in (log, spoiled(log, after)):
        fitted(each, reliability, outcome)
    (cutoffs, first), (_, second) = calibrated_on
    assert_only_later_rows_move(cutoffs, first, second, after)


def test_in_rows_that_are_judged():
    log = stores(n_cutoffs=60)
    model, test = fitted(log[log.date <= day(40)]), log[log.cutoff >= day(40)]
    first, second = (
        model.knowing(inputs(rows), rows.actual).predict_reliability(inputs(rows))
        for rows in (test, spoiled(test, 50))
    )
    assert_only_later_rows_move(test.cutoff, first, second, 50)
    assert not first.unfamiliar.any()


def test_in_the_split_of_train():
    log = stores()
    train, test = split_off_test(
        Labelled.checked(inputs(log), log.actual), None, 0, timeline=TIMELINE
    )
    assert train.X.date.max() == test.X.cutoff.min() == day(32)
    assert len(test) == len(log) / 5


@pytest.mark.parametrize("after", [45, 50])
def test_in_replayed_updates(after):
    """An earlier update has reached day 46, which is past the first cutoffs that are replayed."""
    log, answers = stores(n_cutoffs=54), []
    start = fitted(log[log.date <= day(40)])
    for rows in (log, spoiled(log, after)):
        earlier, later = rows[rows.date.between(day(41), day(46))], rows[rows.date > day(46)]
        model = start.without_updates().update(inputs(earlier), earlier.actual)
        backtest = replay(model, read_labelled(TIMELINE, inputs(later), later.actual), 0.9)
        answers.append(backtest.updated[["lower", "upper", "expected_error"]])
    assert len(backtest.rows) == len(later)
    assert_only_later_rows_move(backtest.rows.X.cutoff, *answers, after)
