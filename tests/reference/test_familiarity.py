"""Which rows count as unlike the training data, and the reason given."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.reference.familiarity import Familiarity


def houses(n_rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(size=(n_rows, 8))).add_prefix("x")
    X["twin"] = X.x1 + random.normal(0, 0.01, n_rows)
    X["area"] = random.lognormal(7.3, 0.4, n_rows).round()
    return X.assign(city=random.choice(["Oslo", "Rome"], n_rows))


def reasons(X, X_new, **blocks):
    reader = Reader(X, keep_table=False)
    rows = reader.labelled(X, np.arange(len(X)), **blocks)
    familiarity = Familiarity(reader.encoder, rows, X, 0)
    rows, novel = reader.read(X_new)
    found = pd.Series(familiarity.reasons(reader.encoder, X_new))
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
    assert reasons(X, X_new.eval("area = area / 10.76")).str.contains("below").mean() > 0.95
