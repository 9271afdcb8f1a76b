from dataclasses import replace

import numpy as np
import pytest

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.evaluation.promotion.backtest import replay
from ipr_mlflow.evaluation.promotion.holdout import check_retrained
from tests.evaluation.assessment.orders import fitted, orders

X, Y = orders(1000, 1)
DAY = np.arange(1000) // 50


@pytest.fixture(scope="module")
def model():
    return fitted(*orders(1000, 0), "constant")


def replayed(model, y, rows=slice(None)):
    return replay(model, Labelled.checked(X[rows], y[rows], time=DAY[rows]), 0.9)


def test_no_period_is_judged_by_a_model_that_has_its_labels(model):
    y = Y + 20 * (DAY >= 10)
    backtest = replayed(model.without_updates(), y)
    by_hand = model.without_updates()
    for day in range(12):
        today = day == DAY
        expected = by_hand.predict_reliability(X[today])["upper"]
        np.testing.assert_array_equal(backtest.updated["upper"][today], expected)
        by_hand.update(X[today], y[today], time=day)
    assert backtest.periods["picp"][10] == 0
    assert backtest.decide().passed


def test_a_file_that_grows_is_judged_on_its_new_rows_however_late(model):
    updated = model.without_updates()
    replayed(updated, Y, (DAY < 15) & (DAY != 3))
    backtest = replayed(updated, Y)
    assert backtest.intake == (300, 700, 0)
    assert backtest.periods["period"].tolist() == [3, 15, 16, 17, 18, 19]


def test_an_update_that_does_harm_is_refused_and_a_needless_one_is_not(model):
    assert replayed(model.without_updates(), Y).decide().passed
    helped = replayed(model.without_updates(), Y + 20)
    assert not replace(helped, updated=helped.unchanged, unchanged=helped.updated).decide().passed


def test_a_champion_that_is_updated_daily_can_still_be_challenged(model):
    rows = Labelled.checked(X, Y + 20, time=DAY)
    champion = model.without_updates().update(rows.X, rows.y, time=DAY)
    train, test = rows[DAY < 12], rows[DAY >= 12]
    decision = check_retrained(fitted(train.X, train.y), train, test, champion)
    assert "of 400 rows" in " ".join(decision.reasons)
    assert "champion fails" not in " ".join(decision.reasons)
    assert champion.has_seen(test.X, test.y).all()
