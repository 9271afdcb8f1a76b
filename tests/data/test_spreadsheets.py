"""What spreadsheets put in and around a table is left out or read, and never in silence."""

import csv
import re

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError
from ipr_mlflow.data import load_dataset, read_batches, write_batches

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

HEADER = "shop,area,price\n"
BODY = "Aral,50,110\nEsso,61.5,95\nBP,70,130\nAral,45,80\nEsso,90,125\nBP,83.5,60\n"
PRICES = [110, 95, 130, 80, 125, 60]
KINDS = {"shop": "category", "area": "number"}


@pytest.mark.parametrize(
    "end",
    [
        "Total,400,600",
        "Grand Total:,,600",
        ",400,600",
        ",Summe,600",
        "Average,66.67,100",
        "TOTAL,400,600\nAverage,66.67,100",
    ],
)
def test_totals_are_neither_trained_on_nor_scored(write, end):
    path = write(HEADER + BODY + end)
    with pytest.warns(UserWarning, match=r"row [89] of table.csv, which holds totals"):
        assert load_dataset(path, "price").y.tolist() == PRICES
        assert len(next(read_batches(path, KINDS))[1]) == 6


@pytest.mark.parametrize("end", ["Total,55,105", "Shell,55,9000", "Shell,55,600", ",,70"])
def test_a_real_last_row_stays(write, end):
    assert len(load_dataset(write(HEADER + BODY + end), "price").y) == 7


@pytest.mark.parametrize("block_rows", [4, 6])
def test_totals_are_found_at_the_end_of_a_stream(write, monkeypatch, block_rows):
    monkeypatch.setattr("ipr_mlflow.data.table.BLOCK_ROWS", block_rows)
    with pytest.warns(UserWarning, match="row 20 "):
        batches = list(read_batches(write(HEADER + BODY * 3 + "Total,1200,1800"), KINDS))
    assert sum(len(X) for _, X in batches) == 18


@pytest.mark.parametrize("units", ["-,m2,EUR", ",,€", "name,[m²],", "text,sq ft,k$", ",-,-"])
def test_a_row_of_units_is_neither_trained_on_nor_scored(write, units):
    path = write(f"{HEADER}{units}\n{BODY}")
    with pytest.warns(UserWarning, match="row 2 of table.csv, which holds units"):
        assert load_dataset(path, "price").y.tolist() == PRICES
        assert len(next(read_batches(path, KINDS))[1]) == 6


def test_a_first_row_of_dashes_is_scored_where_dashes_are_gaps(write):
    path = write(f"{HEADER},-,-\n{BODY}Aral,-,100\n")
    assert len(next(read_batches(path, KINDS))[1]) == 8


@pytest.mark.parametrize("first", ["Aral,big,cheap", "Shell,big,", "Shell,big,100"])
def test_a_faulty_first_row_is_not_taken_for_units(write, first):
    with pytest.raises(InputError, match="row 2: 'big'"):
        next(read_batches(write(f"{HEADER}{first}\n{BODY}"), KINDS))


def test_a_sheets_margins_leave_its_numbers_exact(workbook):
    body = [[f"shop {n % 2}", n + 0.1, 10 * n] for n in range(1, 7)]
    rows = [["shop", "area", "price"], [None, "m2", "EUR"], *body, ["Total", None, 210]]
    with pytest.warns(UserWarning, match="row [29] "):
        data = load_dataset(workbook(sales=rows), "price")
    assert data.X["area"].tolist() == [row[1] for row in body]


def test_formula_errors_are_missing_and_counted(write):
    path = write(HEADER + BODY + "#REF!,#DIV/0!,1\nBP,#VALUE!,2\nBP,3,#NUM!\n")
    with pytest.warns(UserWarning) as caught:
        data = load_dataset(path, "price")
    counts = [re.match(r"Column '(.+)' has (\d) formula", str(w.message)).groups() for w in caught]
    assert dict(counts) == {"shop": "1", "area": "2", "price": "1"}
    assert (data.X.isna().sum().tolist(), data.n_unlabelled) == ([1, 2], 1)


def test_dates_that_lost_their_format_are_pointed_out(write):
    with pytest.warns(UserWarning, match="'sold'.*45322 is 2024-01-31"):
        load_dataset(write("sold,y\n45322,1\n45330,2\n"), "y")
    load_dataset(write("zip,pay,y\n45322,45322,1\n45330,61000,2\n"), "y")


def test_one_message_lists_every_column_that_cannot_be_read(write):
    with pytest.raises(InputError, match=r"(?s)2 columns.*'a', row 4.*'c', row 2.*--categories"):
        load_dataset(write("a,b,c,y\n1,1,ask,1\n2,1,2,1\nsome,1,3,1\n"), "y")


def test_a_target_has_one_unit(write):
    assert load_dataset(write("a,y\n1,80 Lakh\n2,95.5 Lakh\n"), "y").y.tolist() == [80, 95.5]
    with pytest.raises(InputError, match=r"row 4: '1.2 Cr' is not in Lakh"):
        load_dataset(write("a,y\n1,80 Lakh\n2,95 Lakh\n3,1.2 Cr\n"), "y")


def test_a_column_that_is_no_feature_proves_its_own_date_order_and_decimal_mark(write):
    path = write("Date;weight;area;y\n01/02/2024;0,5;1;1\n31/01/2024;1,250;2;2\n")
    data = load_dataset(path, "y", kinds={"area": "number"})
    assert data.column("date", typed=True).dt.month.tolist() == [2, 1]
    assert data.column("weight", typed=True).tolist() == [0.5, 1.25]


def test_any_column_proves_the_date_order_for_the_others(write):
    path = write("seen,sold,y\n31/01/2024,01/02/2024,1\n")
    [(_, X)] = read_batches(path, {"sold": "date"})
    assert X["sold"].tolist() == [pd.Timestamp("2024-02-01")]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.xlsx"])
def test_carriage_returns_pass_through(tmp_path, name):
    notes = ["a\rb", "c\r\nd", "e\nf", "g"]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["note", "x"], *([note, 1] for note in notes)])
    source = read_batches(str(tmp_path / "in.csv"), {"x": "number"}, batch_rows=1)
    write_batches(tmp_path / name, (rows for rows, _ in source))
    [(rows, X)] = read_batches(str(tmp_path / name), {"x": "number"})
    assert (rows["note"].tolist(), X["x"].tolist()) == (notes, [1] * 4)


@pytest.mark.parametrize("cell", ["x" * 140_000, '"' + "word, 'and' " * 12_000 + '"'], ids=len)
def test_a_very_long_cell_is_read(write, cell):
    data = load_dataset(write(f"note,y\n{cell},1\nshort,2\n"), "y")
    assert data.X["note"].tolist() == [cell.strip('" '), "short"]


def test_a_cell_past_the_limit_is_refused_for_its_length(write):
    with pytest.raises(InputError, match="row 32: a cell has more than 10,000,000 characters"):
        load_dataset(write("note,y\n" + "a,1\n" * 30 + "x" * 10_000_001 + ",1\n"), "y")


def test_bengaluru(shared_data):
    path = shared_data / "bengaluru.csv.gz"
    with pytest.warns(UserWarning) as caught:
        X = load_dataset(str(path), "price").X
    raw = pd.read_csv(path)
    ends = raw["total_sqft"].str.split(" - ", expand=True).apply(pd.to_numeric, errors="coerce")
    np.testing.assert_allclose(X["total_sqft"], ends.mean(axis=1))
    assert X["size"].dropna().tolist() == raw["size"].dropna().tolist()
    size, area = (str(warning.message) for warning in caught)
    assert re.match("Column 'size' .* labels", size)
    assert re.match("Column 'total_sqft' .* 201 cell.* 46 cell", area)
