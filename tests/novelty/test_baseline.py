import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.columns.schema import Schema
from ipr_mlflow.novelty.baseline import Baseline

ROWS = 10_000
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RANDOM.uniform(size=ROWS)})
NOISE, DAY = RANDOM.normal(size=ROWS), np.arange(ROWS) // 25


def baseline(residual, time=None):
    expected = np.full(ROWS, np.abs(residual).mean())
    return Baseline(Schema.from_table(TABLE), TABLE, residual, expected, DAY, time)


def test_independent_errors_of_the_expected_size_leave_nothing_to_allow_for():
    measured = baseline(NOISE)
    assert measured.batch_variance < 0.03**2
    assert measured.design_effect < 1.2


@pytest.mark.parametrize("larger", [DAY < 200, TABLE["x"].to_numpy() < 0.5])
def test_errors_a_fifth_off_either_way_vary_by_a_fifth(larger):
    variance = baseline(NOISE * np.where(larger, 1.2, 0.8)).batch_variance
    assert np.sqrt(variance) == pytest.approx(0.2, abs=0.02)


def test_a_day_of_equal_errors_is_worth_one_row():
    assert baseline(NOISE[DAY]).design_effect == pytest.approx(25, rel=0.01)


def test_a_week_of_equal_errors_is_worth_one_row_if_time_is_known():
    measured = baseline(NOISE[DAY // 7], pd.Series(DAY))
    assert measured.block_size == 25
    assert measured.design_effect == pytest.approx(7 * 25, rel=0.02)
