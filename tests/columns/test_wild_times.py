import numpy as np
import pytest

from ipr_mlflow.columns.wild_times import DAY, latest_time, wild_times


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([1, 2, 3, 368], [0, 0, 0, 1]),
        ([-364, 1, 2, 3, 4, 9000, 9900], [-1, 0, 0, 0, 0, 1, 1]),
        ([1, 1, 32], [0, 0, 0]),
        ([0, 365, 730, 1460], [0, 0, 0, 0]),
        ([], []),
    ],
)
def test_dates_are_wild_only_beyond_any_ordinary_gap(days, expected):
    assert wild_times(DAY * np.array(days, float), "dates").tolist() == expected


def test_numbers_are_judged_by_their_own_gaps():
    assert latest_time(np.array([0.1, 0.2, 0.3, 0.4, 40]), "numbers") == 0.4
    assert latest_time(np.array([1.0, 1, 1, 1000]), "numbers") == 1000
