import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.data import PAPER_SETS, friedman, load_dataset, suspicious_columns

X, y = friedman(3000)
rng = np.random.default_rng(0)
SPARSE_INTEGERS = rng.choice(10**9, len(y), replace=False)


@pytest.mark.parametrize(
    ("name", "values", "phrase"),
    [
        ("in_euros", 0.9 * y, "gives the target away"),
        ("curved", np.exp(-y / 10).mask(X["x1"] < 0.3), "gives the target away"),
        ("rest", y - X["x1"] * 50, "'x1' and 'rest' give the target away"),
    ],
)
def test_one_warning_names_the_column(name, values, phrase):
    [warning] = suspicious_columns(X.assign(**{name: values}), y)
    assert repr(name) in warning and phrase in warning and "--drop" in warning


def test_ordinary_columns_pass():
    ordinary = X.assign(
        paid=SPARSE_INTEGERS,
        store_id=rng.integers(50, size=len(y)),
        day=pd.date_range("2020-01-01", periods=len(y)),
        forecast=y + rng.normal(size=len(y)),
        constant=1.0,
        blank=np.nan,
        flag=pd.array([True, None] * (len(y) // 2)),
    )
    assert suspicious_columns(ordinary, y) == []
    assert suspicious_columns(ordinary, y * 0) == []


def test_more_columns_than_rows_is_no_leak():
    assert suspicious_columns(pd.DataFrame(rng.normal(size=(30, 40))), y[:30]) == []


@pytest.mark.slow
def test_the_real_sets_pass_after_their_drops(shared_data, monkeypatch):
    monkeypatch.setenv("IPR_DATA_DIR", str(shared_data))
    others = [
        ("concrete", "compressive_strength", []),
        ("energy", "Y1", ["Y2"]),
        ("wine_red", "quality", []),
        ("kin8nm", "y", []),
        ("ames", "SalePrice", ["Order", "PID"]),
    ]
    sets = [load_dataset(name) for name in PAPER_SETS]
    sets += [load_dataset(f"{shared_data}/{n}.csv.gz", y, drop=drop) for n, y, drop in others]
    assert [warning for data in sets for warning in suspicious_columns(data.X, data.y)] == []


def test_bike_is_caught_without_its_drops(shared_data):
    data = load_dataset(str(shared_data / "bike.csv.gz"), "cnt")
    [parts] = suspicious_columns(data.X, data.y)
    assert "'casual' and 'registered'" in parts


@pytest.mark.parametrize("first", ["45363", "45363.3958333333"])
def test_a_spreadsheets_dates_and_times_as_numbers_get_a_warning(write, first):
    with pytest.warns(UserWarning, match="'at' may hold .* is 2024-03-12"):
        load_dataset(write(f"at,y\n{first},1\n45364,2\n"), "y")
