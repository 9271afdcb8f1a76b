"""A column is read as what it means, or refused with its name, the row and the remedy."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipr_mlflow.data import ReadOptions
from ipr_mlflow.data.cells import TEXT
from ipr_mlflow.data.columns import ColumnReader

seeded = settings(derandomize=True, deadline=None, max_examples=15, database=None)


def read(cells, kind=None, **options):
    """Type one column, whose first cell is in row 2."""
    column = pd.Series(cells, index=range(2, len(cells) + 2), name="c", dtype=TEXT)
    reader = ColumnReader(column.to_frame(), ReadOptions(**options), usual_decimal=None)
    return reader.read(column, kind) if kind else reader.infer(column)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "+2.5", "-.5", "1e-3", "7."], {}, [1, 2.5, -0.5, 0.001, 7]),
        (["1,5", "1.234", "1.234,5"], {}, [1.5, 1234, 1234.5]),
        (["1.5", "1,234", "12,34,567"], {}, [1.5, 1234, 1234567]),
        (["1\u202f234,5", "1\xa0000"], {}, [1234.5, 1000]),
        (["1'234.5"], {}, [1234.5]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["(1.5)", "2-", "−3", "\uff14\uff12"], {}, [-1.5, -2, -3, 42]),
        (["$1,200.50", "-$3", "($4)"], {}, [1200.5, -3, -4]),
        (["CHF 12.50", "3 CHF"], {}, [12.5, 3]),
        (["12%", "7.5 %"], {}, [0.12, 0.075]),
        (["01", "12"], {}, [1, 12]),
        (["1.37kg", "2 Kg", "-1e-1 kgs", "null kg"], {}, [1.37, 2, -0.1, np.nan]),
        (["1,5 m²", "1.200 m2"], {}, [1.5, 1200]),
        (["2 BHK", "3 BHK", "2 BHK"], {}, [2, 3, 2]),
        (["5.1 l/100km", "6 L/100km"], {}, [5.1, 6]),
        (["500/-", "650/-"], {}, [500, 650]),
        (["1056", "2100 - 2850", "900", "3Acres", "<5", "7"], {}, [1056, 2475, 900, np.nan, 5, 7]),
        (["1", "#DIV/0!", "#VALUE!", "#REF!"], {}, [1] + [np.nan] * 3),
        (["1", "?", "NA", "None", "-", "#N/A", " "], {}, [1] + [np.nan] * 6),
        (["1", "unknown", "-999.0"], {"missing": ("unknown", "-999")}, [1, np.nan, np.nan]),
    ],
)
def test_numbers(cells, options, expected):
    np.testing.assert_array_equal(read(cells, **options), np.array(expected, float), strict=True)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["2024-01-31", "2024/2/1 13:05"], {}, ["2024-01-31", "2024-02-01 13:05"]),
        (["01/02/2024", "31/01/2024"], {}, ["2024-02-01", "2024-01-31"]),
        (["01/02/2024", "1/31/2024 1:05 PM"], {}, ["2024-01-02", "2024-01-31 13:05"]),
        (["01.02.2024"], {"date_order": "dmy"}, ["2024-02-01"]),
        (["1/2/24", "1/2/99"], {"date_order": "mdy"}, ["2024-01-02", "1999-01-02"]),
        (["24-01-02"], {"date_order": "ymd"}, ["2024-01-02"]),
        (
            ["31 Jan 2024", "February 1st, 2024", "02-MAR-24"],
            {},
            ["2024-01-31", "2024-02-01", "2024-03-02"],
        ),
        (
            ["2024-01-31T01:00+00:00", "2024-01-31T01:00Z", ""],
            {},
            ["2024-01-31 01:00"] * 2 + [None],
        ),
        (["20240131", "19991201"], {}, ["2024-01-31", "1999-12-01"]),
        (["31.01.2024 23:00 - 01.02.2024 00:00"], {}, ["2024-01-31 23:00"]),
        (
            ["2024-01-01/2024-01-07", "2024-01-08 09:00 – 10:00"],
            {},
            ["2024-01-01", "2024-01-08 09:00"],
        ),
    ],
)
def test_dates(cells, options, expected):
    assert read(cells, **options).tolist() == [pd.Timestamp(date) for date in expected]


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "90210"],
        ["12345678901234567", "12345678901234568"],
        ["None", "Stone", "Na"],
        ["1Story", "2Story", "1Story", "1.5Fin"],
        ["1.2.10", "2.0.11"],
        ["10.20.30.101", "10.20.30.102"],
        ["A", "B", "C", "7"],
        ["yes", "no"],
        ["1st", "2nd", "3rd", "4th", "5th"],
        ["18-25", "26-35", "55+"],
        ["2024Q2", "2024Q3"],
        ["007A", "012A"],
        ["3 mW", "4 MW"],
        ["Studio", "1 BHK", "2 BHK"],
        ["12 Main St", "3 High St", "4 Mill Lane", "9 Oak Road"],
    ],
)
def test_labels_stay_as_they_are(cells):
    assert read(cells).tolist() == cells


def test_booleans():
    assert read(["TRUE", "false", ""]).tolist() == [True, False, pd.NA]
    assert read(["1", "No", "0.0"], "boolean").tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["1", "2", "about 3"], None, "row 4: 'about 3'.*--missing.*--categories"),
        (["1", "2", "3", *["unknown"] * 9], None, "row 5: 'unknown'"),
        (["1", "2", "inf"], None, "row 4"),
        (["1", "1e999"], None, "row 3: '1e999' is infinite"),
        (["950", "1,200"], None, "row 3: '1,200'.*--decimal"),
        (["950", "1.200"], None, "row 3: '1.200'.*--decimal"),
        (["1.5", "2,5"], None, "--decimal"),
        (["$1", "€2"], None, "row 3.*currency"),
        ([f"{n} kg" for n in range(20)] + ["heavy"], None, "row 22: 'heavy'.*--categories"),
        (["1,200 km", "3,400 km"], None, "row 2.*--decimal"),
        (["12,-", "13", "14"], None, "row 2"),
        (["01/02/2024", "03/04/2024"], None, "row 2.*--date-order"),
        (["31/01/2024", "01/31/2024"], None, "--date-order"),
        (["31/01/2024", "24/01/31"], None, "row 3.*--date-order"),
        (["2024-01-31", "2024-01-30", "2024-13-01"], None, "row 4"),
        (["2024-02-30"], None, "row 2.*not a date"),
        (["2024-01-31 10:00 CST"], None, "row 2.*not a date"),
        (["45322"], "date", "row 2.*not a date"),
        (["2024-01-31"], "number", "row 2.*not a number"),
        (["true", "maybe"], "boolean", "row 3"),
    ],
)
def test_refusals(cells, kind, message):
    with pytest.raises(ValueError, match=f"Column 'c', .*{message}"):
        read(cells, kind)


@pytest.mark.parametrize(
    ("cell", "option"), [("1.5", {"decimal": ","}), ("31/01/2024", {"date_order": "mdy"})]
)
def test_a_cell_that_contradicts_an_option_is_refused(cell, option):
    with pytest.raises(ValueError, match="--" + next(iter(option)).replace("_", "-")):
        read([cell], **option)


@pytest.mark.parametrize("kind", ["number", "category", "boolean", "date"])
def test_an_empty_column_has_the_type_of_a_full_one(kind):
    full = read([{"date": "2024-01-31"}.get(kind, "1")], kind)
    for cells in [], ["", "NA"]:
        empty = read(cells, kind)
        assert (empty.dtype, empty.isna().sum()) == (full.dtype, len(cells))


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_are_read_to_the_last_bit(values):
    assert read([repr(value) for value in values], decimal=".").tolist() == values


@seeded
@given(
    st.lists(st.decimals(-(10**7), 10**7, places=3), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.integers(0, 3),
)
def test_a_number_in_any_convention_is_right_or_asks_for_the_mark(values, marks, places):
    cells = [f"{value:,.{places}f}".translate(str.maketrans(",.", marks)) for value in values]
    expected = [float(round(value, places)) for value in values]
    assert read(cells, decimal=marks[1]).tolist() == expected
    try:
        assert read(cells).tolist() == expected
    except ValueError as error:
        assert "--decimal" in str(error)


@seeded
@given(
    st.lists(st.dates(datetime(1900, 1, 1).date(), datetime(2200, 1, 1).date()), min_size=1),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]),
)
def test_day_and_month_are_read_only_where_a_day_proves_the_order(days, form):
    cells = [day.strftime(form) for day in days]
    if any(day.day > 12 for day in days):
        assert read(cells).dt.date.tolist() == days
    else:
        with pytest.raises(ValueError, match="--date-order"):
            read(cells)


@seeded
@given(st.lists(st.text("019.,-/:e()$% TZ\n", max_size=12), min_size=1, max_size=4))
def test_any_text_is_read_or_refused_with_its_row(cells):
    for kind in None, "number", "date":
        try:
            assert len(read(cells, kind)) == len(cells)
        except ValueError as error:
            assert str(error).startswith("Column 'c', row")
