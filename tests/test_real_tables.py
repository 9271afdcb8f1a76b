"""Tables and targets as people have them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipr_mlflow import ReliabilityRegressor
from tests.samples import OUTPUTS, RETYPINGS, assert_same, assert_sound, coverage, flats, line

X_NEW, _ = flats(60, seed=1)


@pytest.fixture(scope="module")
def model():
    return ReliabilityRegressor(cv=3, random_state=0).fit(*flats())


@pytest.mark.parametrize("retype", RETYPINGS.values(), ids=RETYPINGS)
def test_retyping_changes_no_answer(model, retype):
    assert_same(model.predict_reliability(retype(X_NEW)), model.predict_reliability(X_NEW))


@given(st.lists(st.integers(0, 59), max_size=8))
def test_a_rows_answer_does_not_depend_on_its_batch(model, rows):
    whole = model.predict_reliability(X_NEW, tolerance=9)
    assert_same(model.predict_reliability(X_NEW.iloc[rows], tolerance=9), whole.iloc[rows])


@given(st.floats(0.05, 0.98), st.floats(0.001, 0.01), st.floats(-1e300, 1e300))
def test_intervals_are_sound_and_grow_with_the_level_for_any_input(model, level, more, area):
    narrow, wide = model.predict_levels(X_NEW.head(5).assign(area=area), [level, level + more])
    assert_sound(narrow)
    assert (wide.lower <= narrow.lower).all()
    assert (narrow.upper <= wide.upper).all()


def test_zero_rows_give_zero_rows(model):
    outputs = model.predict_reliability(X_NEW.head(0))
    assert (len(outputs), list(outputs)) == (0, OUTPUTS)


@pytest.mark.parametrize("column", X_NEW)
def test_an_all_missing_column_is_accepted_however_it_is_typed(model, column):
    as_none, as_nan = (
        model.predict_reliability(X_NEW.assign(**{column: v})) for v in (None, np.nan)
    )
    assert_sound(as_none)
    assert_same(as_none, as_nan)


def test_a_fraction_in_an_integer_column_is_not_cut():
    X = pd.DataFrame({"count": np.arange(50)})
    model = ReliabilityRegressor("lr", "constant").fit(X, 10.0 * X["count"])
    assert model.predict(pd.DataFrame({"count": [1.7]})) == pytest.approx(17, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="area"), r"missing column\(s\) \['area'\]"),
        (lambda X: X.assign(area=np.inf), "'area' must hold finite numbers, but row 0"),
        (lambda X: X.assign(area="large"), "'area' must hold numbers, but row 0 has 'large'"),
        (lambda X: X.assign(lift="maybe"), "'lift' must hold true or false"),
        (lambda X: X.assign(sold=20240101.5), "'sold' must hold dates"),
        (lambda X: X.join(X.area, rsuffix="2").rename(columns={"area2": "area"}), "unique"),
    ],
)
def test_a_bad_table_is_refused_with_the_column(model, change, message):
    with pytest.raises(ValueError, match=message):
        model.predict_reliability(change(X_NEW))


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("retype", [pd.Series.to_frame, list, lambda y: y.set_axis(y.index[::-1])])
def test_targets_go_by_position(retype):
    X, y = line(60)
    plain, other = (ReliabilityRegressor("lr", "constant").fit(X, t) for t in (y, retype(y)))
    np.testing.assert_array_equal(other.predict(X), plain.predict(X))


HARD = {
    "constant target": lambda X, y: (X, 0 * y + 0.1),
    "float32 target": lambda X, y: (X, y.astype("float32")),
    "80% zeros": lambda X, y: (X, y.where((y * 1e4) % 1 < 0.2, 0.0)),
    "tiny target": lambda X, y: (X, y * 1e-9),
    "huge target": lambda X, y: (X, y * 1e12),
    "huge offset": lambda X, y: (X, y + 1e12),
    "exact target": lambda X, y: (X, 2 * X.a),
    "integer names": lambda X, y: (X.set_axis([5, 3, 4], axis=1), y),
    "array": lambda X, y: (X.to_numpy(), y),
    "constant inputs": lambda X, y: (0 * X, y),
    "empty column": lambda X, y: (X.assign(c=np.nan), y),
}


@pytest.mark.parametrize("outcome", ["lr", "xgb"])
@pytest.mark.parametrize("harden", HARD.values(), ids=HARD)
def test_hard_data_give_sound_and_covering_intervals(harden, outcome):
    model = ReliabilityRegressor(outcome, cv=3, random_state=0).fit(*harden(*line(500)))
    X, y = harden(*line(1500, seed=1))
    outputs = model.predict_reliability(X, 0.9, tolerance=0.5)
    assert_sound(outputs)
    assert coverage(outputs, y) > 0.86


def test_a_text_column_with_50_000_values():
    X, y = line(52_000)
    X["name"] = "customer " + X.index.astype(str)
    model = ReliabilityRegressor("lr", "lr", cv=2).fit(X[:50_000], y[:50_000])
    outputs = model.predict_reliability(X[50_000:], 0.9)
    assert coverage(outputs, y[50_000:]) == pytest.approx(0.9, abs=0.03)
    assert outputs.unfamiliar.mean() < 0.025


def test_more_columns_than_rows():
    covered = []
    for random in map(np.random.default_rng, range(6)):
        X = random.normal(size=(580, 300))
        y = X[:, 0] + 0.3 * random.normal(size=580)
        model = ReliabilityRegressor("lr", cv=5, random_state=0).fit(X[:80], y[:80])
        assert_sound(outputs := model.predict_reliability(X[80:], 0.9))
        covered.append(coverage(outputs, y[80:]))
    assert np.mean(covered) > 0.87


@pytest.mark.parametrize("n_rows", [2, 3, 5, 12])
def test_tiny_data_fit_and_refuse_only_a_level_that_they_cannot_support(n_rows):
    X, y = line(n_rows)
    model = ReliabilityRegressor("lr").fit(X, y)
    assert np.isfinite(model.predict(X)).all()
    with pytest.raises(ValueError, match=f"at least 39 calibration rows, got {n_rows}"):
        model.predict_reliability(X)
