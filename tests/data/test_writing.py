import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ipr_mlflow.data import ReadOptions, read_batches, write_batches

NAMES = ["out.csv", "out.tsv", "out.csv.gz", "out.TSV.gz", "out.parquet", "out.xlsx"]


@pytest.mark.parametrize("name", NAMES)
def test_what_is_written_reads_back_exactly(tmp_path, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "number": [np.nan, *rng.normal(size=39) * 10.0 ** rng.integers(-30, 30, 39)],
            "category": [None, "01234", 'a,"b"\tc', "=1+1", "Zürich"] * 8,
            "boolean": [True, False] * 20,
            "date": pd.date_range("2024-01-31", periods=40, freq="7h"),
        }
    )
    assert write_batches(tmp_path / name, [frame[:1], frame[1:1], frame[1:]]) == 40
    [(_, X)] = read_batches(str(tmp_path / name), {name: name for name in frame}, ReadOptions())
    for column in frame:
        assert X[column].dropna().to_dict() == frame[column].dropna().to_dict()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name, failure):
    def batches():
        yield pd.DataFrame({"a": [1]})
        raise failure

    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(failure):
        write_batches(path, batches())
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.json", "extension"), ("absent/out.csv", "no folder"), ("folder.csv", "is a folder")],
)
def test_a_bad_destination_is_refused_before_any_work(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    batches = iter([pd.DataFrame({"a": [1]})])
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        write_batches(tmp_path / name, batches)
    assert len(list(batches)) == 1


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(mode=0o600)
    write_batches(path, [pd.DataFrame({"a": [1]})])
    assert (path.stat().st_mode & 0o777, path.read_text()) == (0o600, "a\n1\n")


def test_a_sheet_keeps_text_as_text_and_what_it_cannot_hold_too(tmp_path):
    zoned, early = pd.Timestamp("2024-01-31 01:00+02:00"), pd.Timestamp("1850-01-01")
    values = ["=A1", "#N/A", "007", 2**60, zoned, early, np.inf]
    write_batches(tmp_path / "out.xlsx", [pd.DataFrame({"=name": [*values, "bell\a"]})])
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", *map(str, values), "bell\ufffd"]
    assert {cell.data_type for cell in cells} == {"s"}


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("out.xlsx", pd.DataFrame({"a": np.zeros(2**20)}), "at most 1,048,575 rows"),
        ("out.xlsx", pd.DataFrame({"a": ["x" * 2**15]}), "at most 32,767 characters"),
        ("out.parquet", pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns named 'a'"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, frame, message):
    with pytest.raises(ValueError, match=message):
        write_batches(tmp_path / name, [frame])
    assert not list(tmp_path.iterdir())


def test_parquet_columns_pass_through_unchanged(tmp_path):
    table = pa.table(
        {
            "id": [None, 2**60 + 1, 3],
            "tags": [["a", "b"], None, []],
            "store": pa.array([None, "x", "y"]).dictionary_encode(),
            "open": [None, True, False],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    for name, batch_rows in ("out.parquet", 1), ("out.csv", 3), ("out.xlsx", 3):
        batches = read_batches(str(tmp_path / "in.parquet"), {}, batch_rows=batch_rows)
        write_batches(tmp_path / name, (rows for rows, _ in batches))
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == table.to_pydict()
    assert (tmp_path / "out.csv").read_text().splitlines()[2] == f"{2**60 + 1},,x,True"
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet[3]] == [str(2**60 + 1), None, "x", True]


def test_a_mixed_column_goes_to_parquet_as_text(tmp_path, workbook):
    batches = read_batches(workbook(new=[["a", "n"], [1, 1], ["x", None]]), {}, batch_rows=1)
    write_batches(tmp_path / "out.parquet", (rows for rows, _ in batches))
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"a": ["1", "x"], "n": [1, None]}
