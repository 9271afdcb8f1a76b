import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.data import ReadOptions, load_dataset, read_batches, write_batches

SALES = """\
Id,Zip,Area,Sold,Blank,Price
1,01234,50,2024-01-31,,10
2,90210,60,2024-02-01,,
3,90210,70,soon,,30
4,00501,,2024-02-03,,40
"""
KINDS = {"zip": "category", "area": "number"}


def test_rows_with_no_target_are_dropped_and_counted(write):
    data = load_dataset(write(SALES), " price", drop=["id", "SOLD"])
    assert (data.y.name, data.y.to_dict(), data.n_unlabelled) == ("Price", {0: 10, 1: 30, 2: 40}, 1)
    assert list(data.X) == ["Zip", "Area"]
    assert data.X["Zip"].to_dict() == {0: "01234", 1: "90210", 2: "00501"}


def test_dropped_columns_are_typed_where_they_can_be(write):
    data = load_dataset(write(SALES), "Price", drop=["Id", "Sold"])
    assert list(data.dropped) == ["Id", "Sold", "Blank"]
    assert data.column("ID ").to_dict() == {0: 1, 1: 3, 2: 4}
    assert data.column("sold").tolist() == ["2024-01-31", "soon", "2024-02-03"]
    assert data.column("area").name == "Area"
    with pytest.raises(ValueError, match="Did you mean 'Area'"):
        data.column("areas")


def test_unlabelled_rows_can_be_kept(write):
    data = load_dataset(write(SALES), "Price", kinds=KINDS, labelled=False)
    assert (data.y.isna().tolist(), data.n_unlabelled) == ([False, True, False, False], 0)
    assert load_dataset(write(SALES), kinds=KINDS, labelled=False).y is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "--target"),
        ({"target": "prize"}, "no column 'prize'. Did you mean 'Price'"),
        ({"target": "Sold"}, "'Sold', row 2.*not a number"),
        ({"target": "Price"}, "'Sold', row 4: 'soon'"),
        ({"target": "Price", "drop": ["colour"]}, "no column 'colour'. Its columns are 'Id'"),
        ({"target": "Price", "options": ReadOptions(categories=("zap",))}, "no column 'zap'"),
        ({"target": "Price", "kinds": {"rooms": "number"}}, "no column 'rooms'"),
    ],
)
def test_mistakes(write, arguments, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(write(SALES), **arguments)


def test_categories_overrule_the_looks(write):
    options = ReadOptions(categories=("id", "sold"))
    X = load_dataset(write(SALES), "Price", options=options).X
    assert X.loc[1, ["Id", "Sold"]].tolist() == ["3", "soon"]


def test_names_that_differ_only_in_case_are_two_columns(write):
    data = load_dataset(write("t,T,y\n1,2,3\n"), "y", drop=["T"])
    assert data.X.to_dict("list") == {"t": [1]}


def test_a_repeated_name_can_be_dropped(write):
    assert list(load_dataset(write("a,b,b,y\n1,2,3,4\n"), "y", drop=["b"]).X) == ["a"]


def test_one_column_settles_the_decimal_mark_for_the_others(write):
    data = load_dataset(write("a;y\n0,5;215.000\n"), "y")
    assert data.y.tolist() == [215_000]


def test_three_decimals_need_no_proof_between_commas_only(write):
    assert load_dataset(write("a,y\n1.234,1\n"), "y").X["a"].tolist() == [1.234]
    for content in "a;y\n1.234;1\n", 'a,y\n"1,234",1\n':
        with pytest.raises(ValueError, match="--decimal"):
            load_dataset(write(content), "y")


def test_many_commas_before_three_digits_mark_thousands_between_commas_only(write):
    content = "a,y\n" + "".join(f'"{n},500"  ,1\n' for n in range(20, 40))
    with pytest.warns(UserWarning, match="'20,500' marking thousands.*--decimal"):
        assert load_dataset(write(content), "y").X["a"].tolist() == [*range(20_500, 40_000, 1_000)]
    with pytest.raises(ValueError, match="--decimal"):
        load_dataset(write(content.replace(",y", ";y").replace(",1\n", ";1\n")), "y")


def test_a_models_columns_are_typed_as_in_training_whatever_else_is_there(write):
    path = write("x,x,AREA , ZIP,day,y\n1,2,,90210,01/02/2024,5\n")
    data = load_dataset(path, "y", drop=["absent"], kinds=KINDS)
    [(rows, X)] = read_batches(path, KINDS)
    pd.testing.assert_frame_equal(X, data.X)
    assert list(X) == ["zip", "area"]
    assert (X.loc[0, "zip"], X["area"].dtype) == ("90210", float)
    assert rows.loc[0].tolist() == ["1", "2", "", "90210", "01/02/2024", "5"]


def test_stored_numbers_are_labels_where_training_had_labels(workbook):
    [(_, X)] = read_batches(workbook(new=[["zip", "area"], [90210.0, 1], [1.5, 2]]), KINDS)
    assert X["zip"].tolist() == ["90210", "1.5"]


@pytest.mark.parametrize("batch_rows", [1, 2, 100])
def test_a_row_is_typed_alike_in_any_batch(write, batch_rows):
    path = write("a;day\n1.234;01/02/2024\n\n7;\n0,5;31/01/2024\n")
    pairs = list(read_batches(path, {"a": "number", "day": "date"}, batch_rows=batch_rows))
    assert all(rows.index.equals(X.index) and len(X) <= batch_rows for rows, X in pairs)
    X = pd.concat(X for _, X in pairs)
    assert X["a"].to_dict() == {0: 1234, 1: 7, 2: 0.5}
    assert X["day"].tolist() == [pd.Timestamp("2024-02-01"), pd.NaT, pd.Timestamp("2024-01-31")]


def test_rows_are_numbered_across_blocks(write, monkeypatch):
    monkeypatch.setattr("ipr_mlflow.data.table.BLOCK_ROWS", 2)
    batches = read_batches(write("a,b\n1,1\n2,1\n\n3,1\n4,1\nx,1\n"), {"a": "number"})
    assert [next(batches)[1]["a"].to_dict() for _ in range(2)] == [{0: 1, 1: 2}, {2: 3, 3: 4}]
    with pytest.raises(ValueError, match="row 7: 'x'"):
        next(batches)


@pytest.mark.parametrize("name", ["new.csv", "new.parquet", "new.xlsx"])
def test_a_file_with_no_rows_gives_one_empty_batch(tmp_path, name):
    write_batches(tmp_path / name, [pd.DataFrame(columns=["Zip", "Area", "Note"])])
    [(rows, X)] = read_batches(str(tmp_path / name), KINDS)
    assert (list(rows), list(X), len(rows), len(X)) == (["Zip", "Area", "Note"], list(KINDS), 0, 0)


def test_ames(shared_data):
    path = shared_data / "ames.csv.gz"
    X = load_dataset(str(path), "SalePrice", drop=["Order", "PID"]).X
    numbers = pd.read_csv(path).select_dtypes("number").drop(columns=["Order", "PID", "SalePrice"])
    pd.testing.assert_frame_equal(X.select_dtypes("number"), numbers.astype(float))
    assert X.shape[1] - numbers.shape[1] == 43
    assert X["Mas Vnr Type"].value_counts().idxmax() == "None"


STREAM = """
import resource, sys
from ipr_mlflow.data import read_batches, write_batches
batches = read_batches(sys.argv[1], {"a": "number", "b": "number", "label": "category"})
n_rows = write_batches(sys.argv[2], (rows.assign(prediction=X["a"]) for rows, X in batches))
print(n_rows, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.parametrize("extension", [".csv", ".parquet"])
def test_memory_is_flat_from_100_000_rows_to_a_million(tmp_path, extension):
    source, output = tmp_path / f"in{extension}", tmp_path / f"out{extension}"
    block = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 3)), columns=list("abc"))
    peaks = []
    for n_blocks in 5, 50:
        n_rows = write_batches(source, [block.assign(label="some text " * 10)] * n_blocks)
        # Through a shell that forks, or the child would inherit this process's own peak.
        command = ["sh", "-c", '"$@"; :', "sh", sys.executable, "-c", STREAM, source, output]
        written, peak = map(int, subprocess.check_output(command).split())
        assert written == n_rows
        peaks.append(peak)
    assert peaks[1] < 1.2 * peaks[0]
