"""One check of per-row arguments, and one reader of time."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.columns.arguments import one_per_row
from ipr_mlflow.columns.times import as_times, read_time
from tests.samples import line

DAYS = pd.Series(pd.to_datetime(["2024-10-02", "2024-09-30", "2024-10-01"]), [7, 8, 9])


@pytest.mark.parametrize(
    "values", [[3, 1, 2], np.array([[3], [1], [2]]), pd.Series([3, 1, 2], [9, 8, 7])]
)
def test_values_go_by_position(values):
    assert one_per_row(values, "groups", 3).to_dict() == {0: 3, 1: 1, 2: 2}


def test_one_value_stands_for_all_only_where_that_is_allowed():
    assert one_per_row("a", "by", 2, or_one=True).tolist() == ["a", "a"]
    with pytest.raises(InputError, match="by needs one value for each of the 2 rows, got 'a'"):
        one_per_row("a", "by", 2)


def test_a_model_of_one_target_refuses_two():
    X, y = line()
    model = ReliabilityRegressor("lr", "constant").fit(X, y)
    with pytest.raises(InputError, match="the column of one target"):
        model.conformalize(X, pd.DataFrame({"a": y, "b": y}))


@pytest.mark.parametrize(
    ("time", "clock", "step"),
    [
        (DAYS, "dates", 86_400),
        (DAYS.dt.tz_localize("Asia/Tokyo"), "dates", 86_400),
        (DAYS.dt.date, "dates", 86_400),
        (DAYS.dt.to_period("D"), "dates", 86_400),
        (DAYS.astype(str), "dates", 86_400),
        (pd.Categorical(DAYS.astype(str), DAYS.astype(str)), "dates", 86_400),
        (["2024-01-01T03:00Z", "2024-01-01T09:00+08:00", "2024-01-01T02:00Z"], "dates", 3_600),
        (DAYS - DAYS.min(), "numbers", 86_400),
        (["11", "9", "10"], "numbers", 1),
    ],
)
def test_folds_and_updates_put_times_in_one_order(time, clock, step):
    moments, found = read_time(time, 3)
    assert (found, list(moments - moments.min())) == (clock, [2 * step, 0, step])
    assert as_times(time, 3).argsort().tolist() == [1, 2, 0]


@pytest.mark.parametrize("read", [as_times, read_time])
def test_a_date_in_another_spelling_is_named(read):
    with pytest.raises(InputError, match=r"'02/01/2024'.*to_datetime"):
        read(["2024-01-01", "02/01/2024", "03/01/2024"], 3)
