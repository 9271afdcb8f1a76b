import numpy as np
import pytest

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.evaluation.promotion.holdout import (
    check_retrained,
    errors_have_changed,
    split_off_test,
)
from ipr_mlflow.evaluation.promotion.recalibration import cross_calibrated, needs_recalibrating
from tests.evaluation.assessment.orders import fitted, orders

X, Y = orders(2400, 0)
DAY = np.arange(2400) // 24


@pytest.mark.parametrize(("new_days", "tested_days"), [(3, 3), (7, 5), (14, 7), (60, 20), (0, 20)])
def test_the_test_is_the_later_half_of_what_is_new_to_the_champion(new_days, tested_days):
    old = 100 - new_days > DAY
    _, test = split_off_test(Labelled.checked(X, Y, time=DAY), None, 0, fitted(X[old], Y[old]))
    assert sorted(set(test.time)) == list(range(100 - tested_days, 100))


def test_a_champion_that_was_split_otherwise_leaves_the_candidate_its_own_test_rows():
    rows = Labelled.checked(X, Y)
    train, own_test = split_off_test(rows, None, 1)
    _, test = split_off_test(rows, None, 0, fitted(train.X, train.y))
    assert set(test.X.index) == set(own_test.X.index)


def test_without_time_half_of_the_new_rows_are_tested_on_and_most_others_learned():
    _, test = split_off_test(Labelled.checked(X, Y), None, 0, fitted(X[:2200], Y[:2200]))
    assert len(test) == 480
    assert 100 <= (test.X.index >= 2200).sum() < 140


def test_three_weeks_that_are_all_new_give_the_gate_its_five_days():
    new = DAY >= 79
    rows = Labelled.checked(X[new], Y[new], time=DAY[new])
    _, test = split_off_test(rows, None, 0, fitted(X[~new], Y[~new]))
    assert sorted(set(test.time)) == list(range(95, 100))


@pytest.mark.parametrize(("factor", "has_updates"), [(1, False), (3, False), (1, True)])
def test_errors_have_changed_if_the_champion_fails_or_has_needed_updates(factor, has_updates):
    """The challenger's own intervals are right either way."""
    y, old, tested = Y * np.where(DAY < 86, 1, factor), DAY < 80, DAY >= 93
    champion = fitted(X[old], y[old], "constant")
    if has_updates:
        champion.update(X[DAY == 80], y[DAY == 80], time=80)
    challenger = fitted(X[~tested], factor * Y[~tested], "constant")
    test = Labelled.checked(X, y, time=DAY)[tested]
    assert errors_have_changed(challenger, champion, test) == (factor > 1 or has_updates)


@pytest.mark.parametrize(("noise", "expected"), [(1, False), (1.3, False), (4, True), (0.25, True)])
def test_only_intervals_that_are_far_off_need_recalibrating(noise, expected):
    model = fitted(X, Y, "constant")
    rows = Labelled.checked(*orders(200, 1, lambda X: noise), time=np.arange(200))
    assert needs_recalibrating(model, rows) == expected
    assert not needs_recalibrating(model, rows[np.arange(10)])  # too few to calibrate on


def test_no_row_is_answered_by_a_calibration_that_has_its_label():
    model, (X_new, y_new) = fitted(X, Y, "constant"), orders(200, 1)
    time = np.arange(200)[::-1]
    outputs, moved = (
        cross_calibrated(model, Labelled.checked(X_new, y, time=time), 0.9)
        for y in (y_new, y_new + 50 * (time >= 100))
    )
    np.testing.assert_array_equal(outputs["prediction"], model.predict(X_new))
    assert ((outputs["upper"] == moved["upper"]) == (time >= 100)).all()


def test_a_challenger_that_will_be_recalibrated_is_judged_so():
    test = Labelled.checked(*orders(600, 1), time=np.arange(600) // 20)
    champion, train = fitted(X, Y, "constant"), Labelled.checked(X, Y)
    too_wide = fitted(X, Y, "constant").conformalize(*orders(500, 2, lambda X: 5))
    assert not check_retrained(too_wide, train, test, champion).passed
    assert check_retrained(too_wide, train, test, champion, recalibrated=True).passed
    blind = fitted(X, np.random.default_rng(0).permutation(Y), "constant")
    assert not check_retrained(blind, train, test, champion, recalibrated=True).passed
