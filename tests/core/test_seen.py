import io

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor
from tests.samples import line


def fitted(X, y):
    return ReliabilityRegressor("lr", "constant").fit(X, y)


def test_training_rows_are_recognised_after_a_trip_through_a_file():
    X, y = line(400)
    reread = pd.read_csv(io.StringIO(X.join(y).to_csv()))
    seen = fitted(X[:300], y[:300]).has_seen(reread, reread.y)
    assert seen[:300].mean() > 0.99
    assert not seen[300:].any()


def test_rows_that_match_by_chance_do_not_count_as_seen():
    values = np.random.default_rng(0).integers(0, 4, (1000, 3))
    X, y = values[:, :2], values[:, 2]
    assert not fitted(X[:600], y[:600]).has_seen(X[600:], y[600:]).any()


def test_recalibrating_on_training_rows_warns_and_on_fresh_rows_is_remembered():
    (X, y), fresh = line(), line(seed=1)
    assert fitted(X, y).conformalize(*fresh).has_seen(*fresh).all()
    with pytest.warns(UserWarning, match="400 of these 400 rows were used to fit"):
        fitted(X, y).conformalize(X, y)
