"""A cell means the same in a file, a data frame and a request, also after saving the model."""

import io

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

import ipr_mlflow
from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.columns.schema import Column, Schema
from ipr_mlflow.data import ReadOptions, load_dataset, read_batches
from ipr_mlflow.storage.legacy.columns import FirstColumn

pytestmark = pytest.mark.filterwarnings("error:Column:UserWarning")

WEIGHTS = np.arange(100, 160) / 100


def fitted(X, y):
    return ReliabilityRegressor("lr", "constant", cv=2, random_state=0).fit(X, y)


def saved(folder, name="table.csv", **columns):
    pd.DataFrame(columns).to_csv(folder / name, index=False)
    return str(folder / name)


def from_file(model, path):
    return model.predict(next(read_batches(path, model.schema_.kinds))[1])


@pytest.fixture(scope="module", params=["file", "frame"])
def served(request, tmp_path_factory):
    """A saved model of 10 times the weight, which was written in kg."""
    folder = tmp_path_factory.mktemp("units")
    X = pd.DataFrame({"weight": [f"{weight}kg" for weight in WEIGHTS]})
    if request.param == "file":
        X = load_dataset(saved(folder, **X, y=WEIGHTS), "y").X
    ipr_mlflow.save_model(fitted(X[5:], 10 * WEIGHTS[5:]), str(folder / "model"))
    return mlflow.pyfunc.load_model(str(folder / "model"))


def test_the_unit_of_training_is_taken_everywhere(served, tmp_path):
    model, cells = served.get_raw_model(), ["1.25kg", "2 Kg", "1.5"]
    for predictions in (
        from_file(model, saved(tmp_path, weight=cells)),
        model.predict(pd.DataFrame({"weight": cells})),
        model.predict(pd.DataFrame({"weight": [1.25, 2, 1.5]})),
        served.predict(pd.DataFrame({"weight": cells}))["prediction"],
    ):
        np.testing.assert_allclose(predictions, [12.5, 20, 15], rtol=1e-3)


@pytest.mark.parametrize("cells", [["3 lb", "4 lb"], ["$3", "$4"]])
def test_another_unit_is_refused_everywhere(served, tmp_path, cells):
    model, path = served.get_raw_model(), saved(tmp_path, weight=cells, y=[1, 2])
    for predict in (
        lambda: from_file(model, path),
        lambda: load_dataset(path, "y", kinds=model.schema_.kinds | {"y": "number"}),
        lambda: model.predict(load_dataset(path, "y").X),
        lambda: model.predict(pd.DataFrame({"weight": cells})),
        lambda: served.predict(pd.DataFrame({"weight": cells})),
    ):
        with pytest.raises((InputError, MlflowException), match=r"'weight'.* kg"):
            predict()


def test_a_model_of_bare_numbers_refuses_a_unit(tmp_path):
    model = fitted(pd.DataFrame({"weight": WEIGHTS}), WEIGHTS)
    with pytest.raises(InputError, match="row 2: '3 lb' has a unit"):
        from_file(model, saved(tmp_path, weight=["3 lb"]))


def test_free_forms_are_read_later_as_in_training(tmp_path):
    areas = [*map(str, range(1000, 1040)), "1100 - 1200", "2Acres"]
    with pytest.warns(UserWarning, match="'area' is read as numbers: 1 cell.*1 cell"):
        schema = Schema.from_table(load_dataset(saved(tmp_path, area=areas, y=1), "y").X)
    cells = ["900 - 1000", "5Perch", "700"]
    with pytest.warns(UserWarning, match="'5Perch' in row 3"):
        [(_, X)] = read_batches(saved(tmp_path, area=cells), schema.kinds)
    for numbers in X["area"], schema.column("area").numbers(pd.Series(cells)):
        np.testing.assert_array_equal(numbers, [950, np.nan, 700])


def test_a_request_may_keep_the_training_files_decimal_comma(tmp_path):
    X = load_dataset(saved(tmp_path, way=["1,5 km", "1.200 km"], y=1), "y").X
    cells = pd.Series(["2,5 km", "1.300 km", "2.5 km", "1.300"])
    assert Schema.from_table(X).column("way").numbers(cells).tolist() == [2.5, 1300, 2.5, 1300]


def test_amounts_stay_labels_on_request_and_for_a_users_own_model(tmp_path):
    X = pd.DataFrame({"size": ["2 BHK", "3 BHK"]})
    data = load_dataset(saved(tmp_path, **X, y=1), "y", options=ReadOptions(categories=("size",)))
    schemas = (
        Schema.from_table(data.X),
        Schema.from_table(X.astype("category")),
        Schema.from_table(X, verbatim=True),
    )
    assert [schema.kinds["size"] for schema in schemas] == ["category"] * 3
    assert Schema.from_table(X).kinds["size"] == "number"


@pytest.mark.parametrize("n_copies", [1, 30])
def test_text_that_training_saw_is_a_label(n_copies):
    column = Column.from_values(pd.Series(["NA", "None", None, "EU"] * 5))
    cells = pd.Series(["NA", " None", None, np.nan, "", "null", "#REF!"] * n_copies, dtype=object)
    assert column.labels(cells).tolist() == ["NA", "None", "", "", "", "", ""] * n_copies


def test_a_format_1_column_keeps_its_rule():
    column = FirstColumn.restore({"name": "c", "kind": "category", "dtype": "object"})
    cells = pd.Series(["NA", "None", "?", 1234], dtype=object)
    assert column.labels(cells).tolist() == ["", "", "?", "1234"]


def test_na_none_and_null_get_their_own_answers_but_na_is_missing_in_a_file(tmp_path):
    X = pd.DataFrame({"region": ["NA", "None", None] * 20})
    model = fitted(X, [1.0, 2.0, 3.0] * 20)
    np.testing.assert_allclose(model.predict(X[:3]), [1, 2, 3], atol=0.05)
    with pytest.warns(UserWarning, match="'NA' in row 2, which is missing in a file"):
        predictions = from_file(model, saved(tmp_path, region=["NA", "None"]))
    np.testing.assert_allclose(predictions, [3, 2], atol=0.05)


def test_flags_and_gaps_are_the_same_in_a_frame_as_in_a_file(tmp_path):
    cells = {"lift": ["yes", "No", "1.0", "-"], "area": ["#DIV/0!", "None", "$1,200.50", "7%"]}
    schema = Schema.from_table(pd.DataFrame({"lift": [True], "area": [1.0]}))
    with pytest.warns(UserWarning, match="formula"):
        [(_, X)] = read_batches(saved(tmp_path, **cells), schema.kinds)
    for name, expected in {
        "lift": [1, 0, 1, np.nan],
        "area": [np.nan] * 2 + [1200.5, 0.07],
    }.items():
        for values in X[name], pd.Series(cells[name]):
            np.testing.assert_array_equal(schema.column(name).numbers(values), expected)


@pytest.mark.parametrize("labels", [["01234", "90210", None], ["1.10", "2"], ["TRUE", "FALSE"]])
def test_labels_that_a_csv_reader_took_for_numbers_are_found_again(labels):
    X = pd.DataFrame({"code": labels * 20, "one": 1})
    y = np.tile(np.arange(len(labels)), 20)
    parsed = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    assert parsed["code"].dtype.kind in "fb"
    np.testing.assert_allclose(fitted(X, y).predict(parsed), y, atol=0.05)


def test_a_number_that_may_be_two_labels_is_refused_and_text_is_never_changed():
    column = Column.from_values(pd.Series(["01234", "1234", "007"] * 5, name="zip"))
    assert column.labels(pd.Series(["1234", "7", 7])).tolist() == ["1234", "7", "007"]
    with pytest.raises(InputError, match=r"'zip' has 1234 .* '01234' or '1234'"):
        column.labels(pd.Series([1234]))


def test_a_file_that_lost_its_zeros(tmp_path):
    kinds = Schema.from_table(pd.DataFrame({"zip": ["01234", "90210"] * 5})).kinds
    pd.DataFrame({"zip": [1234, 90210]}).to_parquet(tmp_path / "new.parquet")
    [(_, X)] = read_batches(str(tmp_path / "new.parquet"), kinds)
    assert X["zip"].tolist() == ["01234", "90210"]
    with pytest.warns(UserWarning, match="'1234' in row 2.* training had '01234'"):
        next(read_batches(saved(tmp_path, zip=[1234]), kinds))


def test_dates_as_text_in_a_data_frame_are_dates_or_get_a_warning(tmp_path):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    text = X.astype(str)
    ipr_mlflow.save_model(fitted(text, WEIGHTS), tmp_path / "model")
    answers = mlflow.pyfunc.load_model(tmp_path / "model").predict(text)
    np.testing.assert_allclose(answers.prediction, fitted(X, WEIGHTS).predict(X))
    with pytest.warns(UserWarning, match="'day' is read as labels, because '01/01/2024'"):
        fitted(X.day.dt.strftime("01/%m/%Y").to_frame(), WEIGHTS)
