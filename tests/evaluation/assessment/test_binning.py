import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.columns.schema import Column
from ipr_mlflow.evaluation.assessment.binning import bin_column, bin_table

RNG = np.random.default_rng(0)


def meaning(values, least_named=1):
    """Each condition's rows."""
    bins = bin_column(Column.from_values(values), values, 10, least_named)
    return {text: bins.rows(k).tolist() for k, text in enumerate(bins.conditions)}


@pytest.mark.parametrize(
    "values",
    [
        RNG.normal(size=300),
        RNG.lognormal(12, 2, size=300),
        1e-6 * RNG.normal(size=300),
        RNG.integers(0, 8, size=300),
        np.maximum(RNG.normal(size=300), 0),
    ],
)
def test_a_condition_on_numbers_is_true_of_exactly_its_rows(values):
    table = pd.DataFrame({"x": [*values, np.nan]})
    conditions = meaning(table["x"])
    assert conditions.pop("x is missing") == table["x"].isna().tolist()
    assert conditions.pop("x is not missing") == table["x"].notna().tolist()
    assert len(conditions) > 5
    for text, rows in conditions.items():
        query = text.replace(" = ", " == ").replace("≤", "<=").replace("≥", ">=")
        if " to " in text:
            query = "{} <= x <= {}".format(*text.removeprefix("x is ").split(" to "))
        assert table.eval(query).tolist() == rows, text


def test_cuts_are_round():
    values = pd.Series(RNG.uniform(0, 1000, 500), name="x")
    cuts = [float(text[4:]) for text in meaning(values) if text.startswith("x ≤")]
    assert len(cuts) == 9
    assert all(cut % 10 == 0 for cut in cuts)


def test_text_and_flags():
    city = meaning(pd.Series(["Oslo", None, "Lima"], name="city"))
    assert city["city is “Oslo”"] == [True, False, False]
    assert city["city is not “Oslo”"] == [False, True, True]
    flag = meaning(pd.Series([True, None, False], dtype="boolean", name=7))
    assert flag["7 is false"] == [False, False, True]
    assert flag["7 is missing"] == [False, True, False]


def test_rare_labels_share_a_bin():
    values = pd.Series([*map(str, range(50))] * 2 + ["rare", "rarer"], name="shop")
    assert meaning(values)["shop is none of its 50 commonest values"] == [False] * 100 + [True] * 2


@pytest.mark.parametrize("write", [int, str])
def test_no_condition_names_a_code_that_under_five_rows_have(write):
    codes = pd.Series([*[101, 205, 309] * 9, *[77] * 4, *[250] * 4, 999], name="code").map(write)
    named = " ".join(meaning(codes if write is int else "c" + codes, 5))
    assert all(code in named for code in ("101", "205", "309"))
    assert not any(code in named for code in ("77", "250", "999"))


def test_dates_follow_their_own_clock():
    times = pd.to_datetime(["2024-03-01 23:00", "2024-03-02 01:00", "2024-03-04 01:00", None])
    values = pd.Series(times.tz_localize("Asia/Tokyo"), name="at")
    assert meaning(values)["at is before 2024-03-02"] == [True, False, False, False]
    assert meaning(values)["at is 2024-03-02 or later"] == [False, True, True, False]
    parts = {
        bins.name: bins for bins in bin_table([Column.from_values(values)], values.to_frame(), 1)
    }
    weekday = parts["weekday of at"]
    days = [weekday.labels[code] for code in weekday.codes]
    assert days == ["Friday", "Saturday", "Monday", "(missing)"]


def test_constant_and_empty_columns_are_left_out():
    table = pd.DataFrame({"one": 1.0, "none": np.nan, "never": pd.NaT, "x": [1, 2, 3]})
    columns = [Column.from_values(values) for _, values in table.items()]
    assert [bins.name for bins in bin_table(columns, table, 1)] == ["x"]
