"""Rows of new codes and of later dates, from a `fit` that is told nothing about either."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ipr_mlflow import ReliabilityRegressor, load_model, save_model
from ipr_mlflow.learners import LoggedPredictions
from ipr_mlflow.novelty.scan import dropped_code, moving_date
from tests.samples import coverage

pytestmark = pytest.mark.filterwarnings("ignore:reliability='auto' found nothing")

TREES = {"n_estimators": 50, "learning_rate": 0.3}
# With 150 patients in training and 500 new ones, coverage has a standard error of about 0.03.
CHANCE = 0.07


def fit(X, y, outcome="xgb", reliability="constant", **options):
    params = TREES if outcome == "xgb" else None
    model = ReliabilityRegressor(
        outcome, reliability, outcome_params=params, confidence_level=0.9, random_state=0, **options
    )
    return model.fit(X, y)


def without_doubt(model):
    bare = ReliabilityRegressor(**model.get_params(deep=False))
    bare.fitted_ = model.fitted_.but(measured=())
    return bare


def visits(n_patients, seed, n_visits=10):
    """A patient's own effect has a standard deviation of 10, and the noise one of 2."""
    random, patient = np.random.default_rng(seed), np.arange(n_patients).repeat(n_visits)
    X = pd.DataFrame(
        {
            "patient": (2 * random.choice(10**6, n_patients, replace=False) + seed % 2)[patient],
            "age": random.uniform(20, 80, n_patients).round(1)[patient],
            "bmi": random.normal(26, 4, n_patients).round(1)[patient],
            "dose": random.random(len(patient)),
        }
    )
    effect = random.normal(0, 10, n_patients)[patient]
    return X, 100 + 0.3 * X.age + 10 * X.dose + effect + random.normal(0, 2, len(X))


def days(effect, n_days, per_day=6, seed=0):
    random, day = np.random.default_rng(seed), np.arange(n_days).repeat(per_day)
    X = pd.DataFrame({"x": random.random(len(day)), "date": pd.to_datetime(day + 19_000, unit="D")})
    return X, 10 * X.x + effect(day) + random.normal(size=len(day))


WRITTEN = {
    "number": lambda X: X,
    "text": lambda X: X.assign(patient="P" + X.patient.astype(str)),
    "dropped": lambda X: X.drop(columns="patient"),
}


@pytest.mark.parametrize("how", WRITTEN)
def test_new_patients_are_covered_and_named_and_known_ones_stay_as_they_are(how):
    (X, y), (X_new, y_new) = visits(150, 0), visits(500, 1, n_visits=4)
    X, X_new = WRITTEN[how](X), WRITTEN[how](X_new)
    model = fit(X, y, tolerance=8, min_precision=0.9)
    assert model.predict_reliability(X).equals(without_doubt(model).predict_reliability(X))
    assert model.predict_reliability(X).accept.mean() > 0.95
    assert coverage(without_doubt(model).predict_reliability(X_new), y_new) < 0.5

    outputs = model.predict_reliability(X_new)
    assert coverage(outputs, y_new) == pytest.approx(0.9, abs=CHANCE)
    assert outputs.accept.mean() < 0.03  # a few share both age and bmi with a known patient
    [figures] = model.fitted_.new_rows
    assert figures.mae == pytest.approx((outputs.prediction - y_new).abs().mean(), rel=0.2)
    assert figures.known_mae < figures.mae / 2
    assert model.fitted_.are_new(X_new)[0].mean() > 0.97
    reason = model.predict_reliability(X_new[:1], reasons=1).unfamiliar_reason[0]
    assert reason.startswith(figures.column.split()[0])
    assert reason.endswith("never occurred in training")

    patient = np.arange(len(X_new)) // 4
    totals = model.predict_total(X_new, patient)
    assert coverage(totals, y_new.groupby(patient).sum()) == pytest.approx(0.9, abs=CHANCE)


def test_patients_of_few_visits_are_known_by_all_that_their_rows_share():
    (X, y), (X_new, y_new) = visits(400, 0, n_visits=3), visits(500, 1, n_visits=1)
    model = fit(X, y)
    assert not model.fitted_.are_new(X)[0].any()
    assert coverage(model.predict_reliability(X_new), y_new) == pytest.approx(0.9, abs=CHANCE)


def test_a_finer_code_does_not_hide_the_patient():
    (X, y), (X_new, y_new) = visits(100, 0, n_visits=20), visits(500, 1, n_visits=1)
    visit = np.arange(len(X)) // 5
    y += np.random.default_rng(2).normal(0, 3, 400)[visit]
    model = fit(X.assign(visit=[f"V{number}" for number in visit]), y)
    assert "patient" in [figures.column for figures in model.fitted_.new_rows]
    assert coverage(model.predict_reliability(X_new.assign(visit="new")), y_new) > 0.9 - CHANCE


def test_a_code_that_only_stage_2_learns_counts_too():
    (X, y), (X_new, y_new) = visits(60, 0, n_visits=15), visits(500, 1, n_visits=1)
    logged = "logged = 100 + 0.3 * age + 10 * dose"
    model = fit(X.eval(logged), y, LoggedPredictions("logged"), "auto")
    assert coverage(without_doubt(model).predict_reliability(X_new.eval(logged)), y_new) < 0.7
    assert coverage(model.predict_reliability(X_new.eval(logged)), y_new) > 0.9 - CHANCE


def test_a_model_that_cannot_be_fitted_again_gets_the_quick_models_doubt():
    (X, y), (X_new, y_new) = visits(150, 0, n_visits=12), visits(500, 1, n_visits=1)
    frozen = FrozenEstimator(ExtraTreesRegressor(10, random_state=0).fit(X[::2], y[::2]))
    model = fit(X[1::2], y[1::2], frozen)
    assert model.fitted_.new_rows == []
    assert coverage(model.predict_reliability(X_new), y_new) == pytest.approx(0.9, abs=CHANCE)


def test_an_estimator_that_refuses_new_labels_can_still_be_fitted():
    X, y = visits(20, 0, n_visits=30)
    X = WRITTEN["text"](X)
    encoded = make_column_transformer((OneHotEncoder(), ["patient"]), remainder="passthrough")
    model = fit(X, y, make_pipeline(encoded, LinearRegression()))
    assert coverage(model.predict_reliability(X), y) > 0.85


@pytest.mark.parametrize("first_day", [0, 140], ids=["a steady trend", "a late one"])
def test_later_days_are_covered_on_average_over_fits(first_day):
    held = []
    for seed in range(6):  # one fit's error about its last days is shared by all later rows
        X, y = days(lambda day: 0.1 * (day - first_day).clip(0), 220, seed=seed)
        model = fit(X[:1200], y[:1200])
        outputs = (each.predict_reliability(X[1200:]) for each in (model, without_doubt(model)))
        held.append([coverage(each, y[1200:]) for each in outputs])
    with_doubt, without = np.mean(held, axis=0)
    assert without < 0.75 < 0.85 < with_doubt


@pytest.mark.parametrize("counter", [False, True], ids=["date", "counter"])
def test_doubt_grows_with_the_days_ahead_and_spares_those_within_the_range(counter):
    X, y = days(lambda day: 0.1 * day, 220)
    X = X.assign(date=X.index // 6).rename(columns={"date": "n"}) if counter else X
    model, later = fit(X[:1200], y[:1200]), X[1200:]
    known = model.predict_reliability(X[:1200])
    assert known.equals(without_doubt(model).predict_reliability(X[:1200]))

    outputs = model.predict_reliability(later)
    assert outputs.expected_error[-6:].mean() > 1.2 * outputs.expected_error[:6].mean()
    assert outputs.unfamiliar.mean() < 0.03
    total = model.predict_total(later).iloc[0]
    assert total.lower < y[1200:].sum() < total.upper
    assert [figures.kind for figures in model.fitted_.new_rows] == ["later"]
    assert moving_date(X[:1200], y[:1200]) == X.columns[1]


def test_a_date_far_ahead_is_named_and_its_doubt_stops_growing(tmp_path):
    model = fit(*days(lambda day: 0.1 * day, 200))
    far = pd.DataFrame({"x": 0.5, "date": pd.to_datetime(["2030-01-07", "2205-01-07"])})
    outputs = model.predict_reliability(far, reasons=1)
    assert outputs.expected_error[0] == pytest.approx(outputs.expected_error[1], rel=0.01)
    expected = "date = 2030-01-07 is more than 199 days after the end of training"
    assert outputs.unfamiliar_reason[0] == expected
    assert model.fitted_.unfamiliar_columns(far).tolist() == ["date", "date"]
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path / "model").predict_reliability(far, reasons=1).equals(outputs)


def test_totals_of_later_days_hold_the_shock_that_a_day_shares():
    shocks = np.random.default_rng(1).normal(0, 1.5, 400)
    X, y = days(lambda day: shocks[day], 400, per_day=10)
    totals = fit(X[:2000], y[:2000]).predict_total(X[2000:], "date")
    held = coverage(totals, y[2000:].groupby(X.date[2000:]).sum())
    assert held > 0.9 - CHANCE


def test_amounts_and_a_date_that_moves_nothing_cost_no_further_fit(monkeypatch):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "hour": np.arange(1500) % 24,
            "year_built": random.integers(1900, 2020, 1500),
            "born": pd.to_datetime(random.integers(-9000, 9000, 1500), unit="D"),
            "parcel": np.sort(random.integers(40, size=1500) * 10**6 + random.permutation(1500)),
            "colour": random.choice(list("abcdefghijkl"), 1500),
        }
    )
    y = 5 * np.sin(X.hour / 4) + X.year_built / 10 + X.parcel / 1e7 + random.normal(size=1500)
    monkeypatch.delattr("ipr_mlflow.novelty.measuring._refitted")
    assert fit(X, y).fitted_.measured == ()
    assert moving_date(X, y) is None


def test_among_dropped_columns_the_code_is_found_and_a_leak_is_not():
    X, y = visits(150, 0)
    dropped = X[["patient"]].assign(leak=y.round(), row=X.index)
    assert dropped_code(X.drop(columns="patient"), y, dropped) == "patient"
    assert dropped_code(X, y, dropped[["leak", "row"]]) is None


def test_early_days_without_weight_are_not_learned_from():
    X, y = days(lambda day: 0.1 * day, 200)
    model = ReliabilityRegressor("rt", "constant").fit(X, y, sample_weight=X.index >= 800)
    assert model.fitted_.new_rows[0].n_values < 30
