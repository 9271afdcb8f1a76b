"""Text holds the same in a file and in a data frame, and each model reads it as it was trained."""

import warnings
from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import Schema
from ipr_mlflow.data import ReadOptions, load_dataset, read_batches
from ipr_mlflow.jobs.predict import score_file
from ipr_mlflow.storage import flavor_entry, read_model, to_files

pytestmark = pytest.mark.filterwarnings("error:Column:UserWarning")

MINUTES = np.tile(np.arange(65, 185, 10), 5)
TRIPS = [f"{minutes // 60}h {minutes % 60}m" for minutes in MINUTES]


def saved(folder, name="table.csv", **columns):
    pd.DataFrame(columns).to_csv(folder / name, index=False)
    return str(folder / name)


def fitted(X, y):
    return ReliabilityRegressor("lr", "constant", cv=2, random_state=0).fit(X, y)


def read(source, cells, folder):
    """The column's numbers, or None if it holds labels, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        X = pd.DataFrame({"x": cells})
        X = load_dataset(saved(folder, x=cells, y=1), "y").X if source == "file" else X
        column = Schema.from_table(X).column("x")
    numbers = column.numbers(X["x"]) if column.kind == "number" else None
    return numbers, " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("source", ["file", "frame"])
@pytest.mark.parametrize(
    ("cells", "expected", "warning"),
    [
        (["2h 50m", "19h", "5m", "1 hr 5 mins", "1d 2h"], [170, 1140, 5, 65, 1560], ""),
        (["2h", "45m", "-1h 30m"], [120, 45, -90], ""),
        (["PT2H50M", "PT4M30S", "P1DT1H", "PT45M"], [170, 4.5, 1500, 45], ""),
        (["PT5M", "PT90M"], [5, 90], ""),
        (["P1D", "P2D", "PT7"], None, ""),
        (["1:05:30", "0:00:45"], [65.5, 0.75], ""),
        (["12:15 AM", "12:15 pm", "1:00PM"], [15, 735, 780], ""),
        (["22:45", "01:05"], [1365, 65], "'22:45' as hours and minutes"),
        (["59:30", "1:05:30"], [59.5, 65.5], "'59:30' as minutes and seconds"),
        (["2 years", "3 weeks", "1y 6m", "0 days"], [730.5, 21, 547.875, 0], ""),
        (["5m", "90m"], [5, 90], ""),
        (["2h 50m", "3h 5m", "late"], None, "'late' is no duration"),
        (["6M", "18M", "1Y"], None, "mixes"),
        (["16:9", "4:3", "16:10"], None, ""),
        (["74 bhp", " bhp", "103.5 bhp"], [74, np.nan, 103.5], ""),
        (["1,250", "1,250,000", "7"], [1250, 1_250_000, 7], ""),
        (["1,250", "0,5"], [1.25, 0.5], ""),
        (["1.250", "0,5", "1,5"], [1250, 0.5, 1.5], ""),
        (["130", "?", "95.5"], [130, np.nan, 95.5], ""),
        (["01234", "?", "90210"], None, ""),
    ],
)
def test_text_is_read_alike(source, cells, expected, warning, tmp_path):
    numbers, said = read(source, cells, tmp_path)
    assert warning in said
    assert bool(said) == bool(warning)
    np.testing.assert_equal(numbers, expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,250", "980"], "'1,250' depends on the decimal mark"),
        (["01/02/2024", "03/04/2024"], "either order"),
        (["12", "13", "unknown"], "'unknown' is not a number"),
        ([str(number) for number in range(100, 200)], "come as text"),
    ],
)
def test_a_frame_that_is_ambiguous_gets_a_warning(cells, cause, tmp_path):
    numbers, said = read("frame", cells, tmp_path)
    assert numbers is None
    assert cause in said


def test_durations_that_are_stored_as_such(tmp_path):
    X = pd.DataFrame(
        {"a": [timedelta(minutes=170), timedelta(days=2)], "b": [time(22, 45), time(0, 5)]}
    )
    X.assign(y=1).to_parquet(tmp_path / "table.parquet")
    book = openpyxl.Workbook()
    for row in [["a", "b", "y"], *([a.to_pytimedelta(), b, 1] for a, b in X.values)]:
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    files = [load_dataset(str(tmp_path / f"table.{end}"), "y").X for end in ("parquet", "xlsx")]
    for table in [X, *files]:
        numbers = [
            column.numbers(table[column.name]) for column in Schema.from_table(table).columns
        ]
        np.testing.assert_equal(numbers, [[170, 2880], [1365, 5]])


def test_a_saved_model_reads_later_durations_in_any_spelling(tmp_path):
    model = fitted(load_dataset(saved(tmp_path, trip=TRIPS, y=MINUTES), "y").X, MINUTES)
    for name, content in (files := to_files(model, allow_pickle=False)).items():
        (tmp_path / name).write_bytes(content)
    model, cells = read_model(tmp_path, flavor_entry(files)), ["2h", "1:30", "100 min", "70"]
    [(_, X)] = read_batches(saved(tmp_path, trip=cells), model.schema_.kinds)
    for table in X, pd.DataFrame({"trip": cells}):
        np.testing.assert_allclose(model.predict(table), [120, 90, 100, 70], rtol=1e-2)
    with pytest.raises(InputError, match="'soon'"):
        model.predict(pd.DataFrame({"trip": ["soon"]}))


def test_a_model_of_labels_still_gets_labels_from_a_file_that_was_read_as_durations(tmp_path):
    path = saved(tmp_path, trip=TRIPS, y=MINUTES, other=1)
    as_labels = load_dataset(path, "y", drop=["other"], options=ReadOptions(categories=("trip",)))
    champion, data = fitted(as_labels.X, MINUTES), load_dataset(path, "y", drop=["other"])
    shorter = load_dataset(saved(tmp_path, "b.csv", trip=TRIPS[:2], y=1), "y")
    joined = Labelled.checked(data.X, data.y) + Labelled.checked(shorter.X, shorter.y)
    for X in data.X, data.all_columns, joined.X[: len(TRIPS)]:
        np.testing.assert_array_equal(champion.predict(X), champion.predict(as_labels.X))
        assert champion.has_seen(X, MINUTES).all()
    like = load_dataset(path, "y", kinds=champion.schema_.kinds)
    assert fitted(like.X, like.y).schema_.kinds == {"trip": "category"}


@pytest.mark.parametrize("target", ["a,b", "A, b", ["a", "b", "a"]])
def test_no_target_of_several_becomes_an_input(target, tmp_path):
    data = load_dataset(saved(tmp_path, a=[1, None, None], b=[2, 5, None], x=[3, 4, 6]), target)
    assert (list(data.X), list(data.y), len(data.y), data.n_unlabelled) == (["x"], ["a", "b"], 2, 1)


def test_reasons_in_a_csv_file_are_no_formulas(tmp_path):
    model = fitted(pd.DataFrame({"=1+1": MINUTES}), MINUTES + np.arange(60) % 7)
    source = saved(tmp_path, **{"=1+1": [1e6], "note": "-x"})
    for name, reader, start in [("o.csv", pd.read_csv, "'="), ("o.parquet", pd.read_parquet, "=")]:
        score_file(model, source, tmp_path / name, ReadOptions(), reasons=1)
        row = reader(tmp_path / name).iloc[0]
        assert row["unfamiliar_reason"].startswith(f"{start}1+1")
        assert row["note"] == "-x"
