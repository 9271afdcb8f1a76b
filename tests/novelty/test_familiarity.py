"""Which rows count as unlike the training data, and the reason given."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.novelty.causes import find_causes
from ipr_mlflow.novelty.familiarity import Familiarity


def houses(n_rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(size=(n_rows, 8))).add_prefix("x")
    X["twin"] = X.x1 + random.normal(0, 0.01, n_rows)
    X["area"] = random.lognormal(7.3, 0.4, n_rows).round()
    return X.assign(city=random.choice(["Oslo", "Rome"], n_rows))


def reasons(X, X_new, **blocks):
    reader = Reader(X, keep_table=False)
    rows = reader.rows(Labelled.checked(X, np.arange(len(X)), **blocks))
    familiarity = Familiarity(reader.encoder, rows, X, 0)
    rows, novel = reader.read(X_new)
    found = pd.Series(find_causes(familiarity, reader.encoder, X_new).reason)
    assert ((found != "") == familiarity.is_unfamiliar(rows.features, novel)).all()
    return found


@pytest.mark.parametrize("strays", [[], [999_999], [999_999, -1e9], [999_999] * 100])
def test_stray_values_in_training_do_not_blind_it(strays):
    X, X_new = houses(2000, 0), houses(1000, 1)
    X.loc[: len(strays) - 1, "x0"] = np.array(strays, float)
    assert (reasons(X, X_new) != "").mean() < 0.03
    expected = r"x0 = 2 is above the training range, 0\.00\d+ to 0\.99\d+$"
    assert reasons(X, X_new.assign(x0=2)).str.match(expected).all()
    familiar = reasons(X, X_new.assign(x0=999_999)) == ""
    assert familiar.mean() > 0.95 if len(strays) == 100 else not familiar.any()


@pytest.mark.parametrize("factor", [0.0929, 10.76])
def test_a_skewed_column_in_another_unit(factor):
    X_new = houses(1000, 1)
    found = reasons(houses(2000, 0), X_new.assign(area=X_new.area * factor))
    assert found.str.contains("area = ").mean() > 0.9


def test_new_labels_and_gaps_are_named():
    X, X_new = houses(500, 0), houses(2, 1)
    X_new.loc[0, "city"], X_new.loc[1, "x3"] = "Bern", np.nan
    assert reasons(X, X_new).tolist() == [
        "city = Bern never occurred in training",
        "an empty x3 never occurred in training",
    ]


def test_an_unheard_of_combination_is_named():
    X, X_new = (houses(1000, seed)[["x0", "x1", "twin"]] for seed in (0, 1))
    found = reasons(X, X_new.assign(x1=0.1, twin=0.9))
    assert found.str.contains("combination.*(?:x1 = 0.1|twin = 0.9)").all()


@pytest.mark.parametrize("n_rows", [300, 2000])
def test_an_evenly_spread_column_in_another_unit(n_rows):
    X, X_new = (
        houses(n, n).eval("area = 1000 + 4000 * x0").drop(columns="x0") for n in (n_rows, 999)
    )
    assert (reasons(X, X_new) != "").mean() < 0.04
    assert reasons(X, X_new.eval("area = area / 10.76")).str.contains("below").mean() > 0.9


def shops(random, n_rows):
    shop = random.integers(10**9, size=n_rows // 10).repeat(10)
    return {"shop": [f"S{number}" for number in shop]}, shop


def tight_groups(random, n_rows):
    group = np.arange(n_rows) // 50
    values = random.normal(size=(n_rows // 50, 6))[group] + random.normal(0, 0.05, (n_rows, 6))
    return values, group


def coded(random, n_rows):
    code = random.choice([-999, 999, 0], n_rows, p=[0.01, 0.1, 0.89])
    return np.where(code, code, random.random(n_rows)), None


ORDINARY = {
    "0 or a year": lambda r, n: (r.integers(1950, 2016, n) * (r.random(n) < 0.04), None),
    "a code at each end": coded,
    "many heavy tails": lambda r, n: (r.lognormal(0, 1.5, (n, 60)), None),
    "many rare flags": lambda r, n: (r.random((n, 60)) < 0.02, None),
    "few distinct rows": lambda r, n: (r.integers(3, size=(n, 2)), None),
    "rare labels": lambda r, n: ([f"L{k}" for k in r.zipf(2, n)], None),
    "few tight groups": tight_groups,
    "groups that are a column": shops,
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_at_most_one_ordinary_row_in_a_hundred_is_unfamiliar(kind):
    shares = []
    for random in map(np.random.default_rng, range(5)):
        (X, groups), (X_new, _) = (ORDINARY[kind](random, 1000) for _ in range(2))
        shares.append((reasons(pd.DataFrame(X), pd.DataFrame(X_new), groups=groups) != "").mean())
    assert np.mean(shares) < 0.015


def test_stray_values_are_in_range_only_if_five_rows_had_them():
    X = houses(1000, 0).assign(idle=0.0)
    X.loc[:18, "idle"] = [*np.linspace(2, 8, 14), 270, 270, 285, 300, 300]
    X.loc[20:21, "x0"] = [999_999, -1e9]
    assert np.flatnonzero(reasons(X, X).str.contains("range")).tolist() == [20, 21]
    assert "range" not in reasons(X, X[:1].assign(idle=280))[0]
    expected = "idle = 900 is above the training range, 0 to 7.077"  # the mean of the greatest 5
    assert reasons(X, X[:1].assign(idle=900))[0] == expected
