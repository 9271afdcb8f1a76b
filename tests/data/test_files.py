"""However a table was saved, it gives the clean file's result or a message with the remedy."""

import gzip
import subprocess
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ipr_mlflow.data import ReadOptions, load_dataset, read_batches

CLEAN = 'area,city,price\n1.5,Zürich,10\n,"Rome, Lazio",20\n1234.25,,30\n'
SEMICOLONS = "area;city;price\n1,5;Zürich;10\n;Rome, Lazio;20\n1.234,25;;30\n"
ROWS = [
    ["area", "city", "price"],
    [1.5, "Zürich", 10],
    [None, "Rome, Lazio", 20],
    [1234.25, None, 30],
]


def assert_clean(path, **options):
    data = load_dataset(path, "price", options=ReadOptions(**options))
    assert list(data.X) == ["area", "city"]
    np.testing.assert_array_equal(data.X["area"], [1.5, np.nan, 1234.25])
    assert data.X["city"].fillna("missing").tolist() == ["Zürich", "Rome, Lazio", "missing"]
    assert data.y.tolist() == [10, 20, 30]


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "pipes": SEMICOLONS.replace(";", "|"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "no-break space": CLEAN.replace(", L", ",\xa0L"),
    "title": "Sales\nExported by: finance, 2024\n\n" + CLEAN,
    "title above semicolons": "Sales, 2024\n" + SEMICOLONS.replace("Rome, Lazio", '"Rome, Lazio"'),
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "empty rows": "\n,,\n" + CLEAN.replace("10\n", "10\n\n   \n,,\n"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "separator after each row": CLEAN.replace("0\n", "0,\n"),
    "spaces": ' area , city, price \n1.5 , Zürich , 10\n, "Rome, Lazio", 20\n1234.25, , 30',
    "padded quotes": '"area" ,city,price\n1.5,"Zürich"\t,10\n"" ,"Rome, Lazio" ,"20" \n1234.25,,30',
    "padded quotes and semicolons": SEMICOLONS.replace("Rome, Lazio", '  "Rome, Lazio"  '),
    "missing markers": CLEAN.replace("\n,", "\n?,").replace(",,", ",NA,"),
    "row that starts with a hash": CLEAN.replace("\n,", "\n#N/A,"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_variants_give_the_clean_result(write, content):
    assert_clean(write(content))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Sales,by,us\n,,\n" + CLEAN, {"header_row": "3"}),
        (SEMICOLONS.replace(";", "~"), {"separator": "~"}),
        ("sep=;\n" + SEMICOLONS, {"separator": ";"}),
    ],
)
def test_the_option_that_a_message_names_reads_the_file(write, content, options):
    path = write(content)
    with pytest.raises(ValueError, match="--" + next(iter(options)).replace("_", "-")):
        load_dataset(path, "price")
    assert_clean(path, **options)


def test_a_tab_can_be_named(write):
    path = write("area, m2\ty\n1,5\t2\n")
    data = load_dataset(path, "y", options=ReadOptions(separator="tab"))
    assert data.X.to_dict("list") == {"area, m2": [1.5]}


def test_a_guessed_encoding_is_announced_and_can_be_overruled(write, caplog):
    city = "Москва"
    path = write(f"city,price\n{city},1\n".encode("cp1251"))
    load_dataset(path, "price")
    assert "--encoding" in caplog.text
    data = load_dataset(path, "price", options=ReadOptions(encoding="cp1251"))
    assert data.X["city"].tolist() == [city]


def test_a_wrong_encoding_is_refused(write):
    with pytest.raises(ValueError, match="--encoding"):
        assert_clean(write(CLEAN.encode("cp1252")), encoding="utf-8")


def test_gzip_and_capitals_in_the_extension(write):
    assert_clean(write(gzip.compress(CLEAN.encode()), "table [1].CSV.GZ"))


def test_a_line_break_in_a_value(write):
    data = load_dataset(write("note;y\n" + '"a\nb\nc";1\n' * 30), "y")
    assert data.X["note"].tolist() == ["a\nb\nc"] * 30


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "table.csv", "no header row"),
        ("a,y\n", "table.csv", "no row with a value for 'y'"),
        ("y\n1\n", "table.csv", "no column with values"),
        ("a,y\n1,2\n3\n5,6\n", "table.csv", "row 3: the header has 2 fields, this row 1"),
        ("a,y\n1,2\n3,4,5\n6,7\n", "table.csv", "row 3: the header has 2 fields, this row 3"),
        ("a,y\n1,2\n3,4,5\n", "table.csv", "row 3"),
        ('a,y\n1,2\n"3,4\n5,6\n', "table.csv", "row 3.*quotation marks"),
        ("a,a ,y\n1,2,3\n", "table.csv", "2 columns named 'a'"),
        ("{}", "table.json", "extension must be"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "table.csv.gz", "damaged"),
        (CLEAN, "table.csv.gz", "damaged"),
        (CLEAN, "table.parquet", "damaged"),
        (CLEAN, "table.xlsx", "damaged"),
    ],
)
def test_broken_files_are_refused(write, content, name, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(write(content, name), "y")


def test_a_missing_file_lists_the_built_in_names(tmp_path):
    with pytest.raises(FileNotFoundError, match="noisy_middle"):
        load_dataset(str(tmp_path / "absent.csv"), "y")


@pytest.mark.parametrize(
    "option",
    [
        {"decimal": ";"},
        {"date_order": "day"},
        {"separator": ";;"},
        {"header_row": "0"},
        {"encoding": "klingon"},
    ],
)
def test_bad_options_are_refused_by_name(option):
    with pytest.raises(ValueError, match="--" + next(iter(option)).replace("_", "-")):
        ReadOptions(**option)


def test_too_many_columns(write):
    with pytest.raises(ValueError, match="5,001 columns, and the limit is 5,000"):
        load_dataset(write(",".join(f"c{i}" for i in range(5001))), "c0")


def test_the_size_limit_is_on_unpacked_bytes_and_spares_streaming(write, monkeypatch):
    monkeypatch.setattr("ipr_mlflow.data.delimited.MAX_UNPACKED_BYTES", 1000)
    assert len(load_dataset(write("a,y\n" + "1,2\n" * 249), "y").X) == 249
    content = b"a,y\n" + b"1,2\n" * 250
    for path in write(content), write(gzip.compress(content), "table.csv.gz"):
        with pytest.raises(ValueError, match="unpacks to more than"):
            load_dataset(path, "y")
        assert len(next(read_batches(path, {"a": "number"}))[1]) == 250


def test_size_limits_of_parquet_and_workbooks(tmp_path, workbook, monkeypatch):
    monkeypatch.setattr("ipr_mlflow.data.parquet.MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr("ipr_mlflow.data.workbook.MAX_WORKBOOK_BYTES", 1000)
    pd.DataFrame({"a": [1] * 100, "price": 2}).to_parquet(tmp_path / "table.parquet")
    for path in str(tmp_path / "table.parquet"), workbook(sales=ROWS):
        with pytest.raises(ValueError, match="unpacks to more than"):
            load_dataset(path, "price")


def test_a_sheet_with_margins_and_empty_neighbours(workbook):
    assert_clean(workbook(blank=[], sales=[[], *([None, *row] for row in ROWS)]))


def test_a_title_in_a_sheet_is_skipped_unless_it_is_as_wide_as_the_table(workbook):
    assert_clean(workbook(sales=[["Sales"], [], ["By finance"], *ROWS]))
    path = workbook(sales=[["Sales", "by", "finance"], [], *ROWS])
    with pytest.raises(ValueError, match="--header-row"):
        assert_clean(path)
    assert_clean(path, header_row="3")


def test_several_sheets_need_a_choice(workbook):
    path = workbook(Notes=[["Read me"]], Sales=ROWS)
    for options in {}, {"sheet": "costs"}:
        with pytest.raises(ValueError, match=r"'Notes', 'Sales'") as refusal:
            assert_clean(path, **options)
        assert "--sheet" in str(refusal.value)
    assert_clean(path, sheet="sales")


def test_stored_numbers_and_dates_mix_with_typed_ones(workbook):
    rows = [["a", "day", "y"], [1.234, datetime(2024, 1, 2), 1], ["2,5", "31.01.2024", 2]]
    X = load_dataset(workbook(sales=rows), "y").X
    assert X["a"].tolist() == [1.234, 2.5]
    assert X["day"].tolist() == [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-31")]


def test_a_number_shown_with_leading_zeros_is_a_code(workbook):
    path = workbook(sales=[["zip", "y"], [1234, 1]])
    book = openpyxl.load_workbook(path)
    book.active["A2"].number_format = "00000"
    book.save(path)
    assert load_dataset(path, "y").X["zip"].tolist() == ["01234"]


def test_a_zip_file_that_is_no_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.xlsx", "w") as archive:
        archive.writestr("table.csv", CLEAN)
    with pytest.raises(ValueError, match="damaged"):
        assert_clean(str(tmp_path / "table.xlsx"))


def test_parquet_keeps_its_types(tmp_path):
    path = str(tmp_path / "table.parquet")
    columns = {
        "count": [1, None],
        "cost": [Decimal("1.25"), None],
        "store": pa.array(["7", "8"]).dictionary_encode(),
        "open": [True, None],
        "day": [date(2024, 1, 31), None],
        "at": pd.to_datetime(["2024-01-31 01:00+02:00", None]),
        "tags": [["a"], []],
        "y": [1.0, 2.0],
    }
    pq.write_table(pa.table(columns), path)
    with pytest.raises(ValueError, match=r"'tags'.*--drop"):
        load_dataset(path, "y")
    X = load_dataset(path, "y", drop=["tags"]).X
    day, at = pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-31 01:00+02:00")
    assert X.iloc[0].tolist() == [1.0, 1.25, "7", True, day, at]
    assert X.iloc[1].isna().tolist() == [True, True, False, True, True, True]


def test_a_saved_pandas_index_is_no_feature(tmp_path):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0], index=[7, 3, 4])
    frame.to_parquet(tmp_path / "table.parquet")
    assert_clean(str(tmp_path / "table.parquet"))


def test_importing_loads_no_reader():
    heavy = "{'charset_normalizer', 'openpyxl', 'sklearn'}"
    code = f"import sys, ipr_mlflow.data; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_name_and_source(write, monkeypatch):
    path = Path(write(gzip.compress(CLEAN.encode()), "sales.2024.csv.gz"))
    monkeypatch.chdir(path.parent)
    data = load_dataset(path.name, "price")
    assert (data.name, data.source) == ("sales.2024", str(path))


def test_spaces_inside_a_quoted_cell_stay(write):
    data = load_dataset(write('note,y\n"a ""b"" , c"  ,1\n"two\nlines" ,2\n'), "y")
    assert data.X["note"].tolist() == ['a "b" , c', "two\nlines"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["a €5", "Ã", "“x”", "m²"])
def test_one_odd_character_among_numbers_is_decoded(write, encoding, label):
    content = "kind,y\n" + "x,1.5\n" * 300 + f"{label},1\n"
    assert load_dataset(write(content.encode(encoding)), "y").X["kind"].iloc[-1] == label
