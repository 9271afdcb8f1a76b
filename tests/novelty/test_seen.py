import io

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsRegressor

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.fingerprints import row_fingerprints
from ipr_mlflow.columns.schema import Schema
from tests.samples import coverage, line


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


@pytest.mark.parametrize("twice", [0, 100, 300])
@pytest.mark.parametrize("digits", [9, 0])
def test_copies_in_training_and_float32_hide_no_row(twice, digits):
    X, y = line(600)
    X, rows = X.round(digits), np.r_[:300, :twice]
    model = fitted(X.iloc[rows], y[rows])
    seen = model.has_seen(X[297:].astype("float32"), y[297:].astype("float32"))
    assert np.flatnonzero(seen).tolist() == [0, 1, 2]


def test_a_crowd_of_empty_rows_neither_counts_nor_hides_the_others():
    X, y = line(1000)
    X[::3], y[::3] = 0, 0
    model = fitted(X[:500], y[:500])
    assert not model.has_seen(X[500:], y[500:]).any()
    assert model.has_seen(X[490:], y[490:])[:10].all()


def test_fingerprints_are_the_same_in_every_release_and_library():
    X = pd.DataFrame({"a": [0.1], "b": "é", "c": True, "d": pd.Timestamp("2024-01-31")})
    assert row_fingerprints(Schema.from_table(X), X, np.array([2.5])).tolist() == [
        4718371322031480052
    ]


def test_recalibrating_leaves_out_the_rows_of_training():
    (X, y), (X_new, y_new) = line(), line(seed=1)
    with pytest.warns(UserWarning, match="400 of these 800 rows .* are left out"):
        mixed = fitted(X, y).conformalize(pd.concat([X, X_new]), pd.concat([y, y_new]))
    assert len(mixed.fitted_.calibration.scores) == 400


def test_a_frozen_models_own_rows_do_not_calibrate_it():
    (X, y), (X_new, y_new) = line(), line(2000, seed=1)
    frozen = FrozenEstimator(KNeighborsRegressor(1).fit(X[:200], y[:200]))
    model = ReliabilityRegressor(frozen, "constant", confidence_level=0.6)
    with pytest.warns(UserWarning, match="200 of these 400 rows .* are left out"):
        model.fit(X, y, outcome_data=(X[:200], y[:200]))
    assert coverage(model.predict_reliability(X_new), y_new) == pytest.approx(0.6, abs=0.1)
