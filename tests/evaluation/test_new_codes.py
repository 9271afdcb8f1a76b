"""A new patient's visits err together. Nobody says so, and a sound model must still not fail."""

import copy

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import InputError
from ipr_mlflow.evaluation.finding import Verdict
from ipr_mlflow.evaluation.monitoring.watch import watch
from tests.evaluation.assessment.orders import assess, check_promotion, fitted

BETWEEN, WITHIN, VISITS = 5, 1, 20  # the deviations of a patient's level and of a visit


def visits(first, n_patients, seed, n_visits=VISITS):
    random, patient = np.random.default_rng(seed), np.arange(n_patients).repeat(n_visits)
    X = pd.DataFrame({"patient": [f"p{first + k}" for k in patient]})
    X["dose"] = random.random(len(X))
    level = random.normal(50, BETWEEN, n_patients)[patient]
    return X, level + 5 * X["dose"] + random.normal(0, WITHIN, len(X))


@pytest.fixture(scope="module")
def model():
    return fitted(*visits(0, 100, 0), "constant")


def days(X):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)) // 10, "D")


def test_only_the_rows_of_a_new_code_form_a_group(model):
    codes = model.fitted_.new_codes(visits(98, 4, 1)[0])
    assert codes.sizes.tolist() == [1] * 2 * VISITS + [VISITS] * 2 * VISITS
    assert codes.correlation[-1] == pytest.approx(BETWEEN**2 / (BETWEEN**2 + WITHIN**2), abs=0.2)


@pytest.mark.parametrize("timed", [False, True])
def test_new_patients_raise_an_alarm_only_if_they_are_off_as_a_whole(model, timed):
    files = [visits(100, 30, seed) for seed in range(20)]
    time = days(files[0][0]) if timed else None
    assert sum(bool(watch(model, X, y, time=time).alarm) for X, y in files) <= 3  # 5% is promised
    assert all(watch(model, X, y + 3 * BETWEEN, time=time).alarm for X, y in files[:3])


@pytest.mark.parametrize("timed", [False, True])
def test_new_patients_are_judged_as_if_they_had_been_named_as_groups(model, timed):
    X, y = visits(100, 30, 1)
    time = days(X) if timed else None
    found, named = assess(model, X, y, time=time), assess(model, X, y, groups=X["patient"])
    assert (found.resampled, found.n_resampled) == ("groups", 30)
    assert found.measured == named.measured
    gates = (check_promotion(model, None, X, y, **told) for told in ({}, {"groups": X["patient"]}))
    assert next(gates).reasons == next(gates).reasons


@pytest.mark.parametrize("n_patients", [6, 30])
def test_a_sound_model_seldom_fails_a_check_on_new_patients(model, n_patients):
    def fails(seed):
        checks = assess(model, *visits(100, n_patients, seed)).checks
        return any(found.failed for name, found in checks.items() if name != "unfamiliar")

    assert sum(map(fails, range(20))) <= 3  # 5% is promised


def test_no_luck_of_one_new_patient_explains_labels_in_another_unit(model):
    X, y = visits(100, 1, 1, n_visits=100)
    assert not watch(model, X, y).alarm
    assert watch(model, X, 100 * y).alarm
    assert check_promotion(model, None, X, 100 * y).findings[0].verdict == Verdict.FAILED


def test_the_band_of_new_patients_holds_their_error_and_is_no_guess():
    models = (fitted(*visits(0, 40, seed), "constant") for seed in range(10))
    files = (visits(100, 500, seed, n_visits=2) for seed in range(10, 20))
    found = pd.DataFrame(watch(m, *rows).metrics for m, rows in zip(models, files, strict=True))
    assert found.true_mae.between(found.estimated_mae_lower, found.estimated_mae_upper).sum() >= 7
    assert (found.estimated_mae_upper < 2 * found.estimated_mae_lower).all()


def coverage(model, X, y):
    outputs = model.predict_reliability(X)
    return y.between(outputs.lower, outputs.upper).mean()


def known_patients():
    """Fresh visits of the training patients."""
    X, y = visits(0, 100, 0)
    level = (y - 5 * X["dose"]).groupby(X["patient"]).transform("mean")
    X = X.assign(dose=X["dose"].to_numpy()[::-1])
    return X, level + 5 * X["dose"] + np.random.default_rng(1).normal(0, WITHIN, len(X))


@pytest.mark.parametrize(("n_patients", "n_visits"), [(1, 30), (1, 200), (9, 50), (30, 20)])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_new_patients_level_is_not_taken_for_drift(model, n_patients, n_visits, seed):
    X, y = visits(100, n_patients, seed, n_visits)
    updated = copy.copy(model).update(X, y, time=days(X))
    assert updated.intake_.learned == len(y)
    for rows in (known_patients(), visits(200, 2000, 3, n_visits=1)):
        assert coverage(updated, *rows) == pytest.approx(coverage(model, *rows), abs=0.04)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_change_that_all_new_patients_share_is_followed(model, shuffled):
    X, y = visits(100, 40, 1)
    order = np.random.default_rng(0).permutation(len(X)) if shuffled else np.arange(len(X))
    updated = copy.copy(model).update(X.iloc[order], y.iloc[order] + 4 * BETWEEN, time=days(X))
    X_new, y_new = visits(200, 2000, 3, n_visits=1)
    assert coverage(updated, X_new, y_new + 4 * BETWEEN) > 0.8


def test_one_unlucky_new_patient_spoils_only_one_total(model):
    (X, y), (X_one, y_one) = known_patients(), visits(100, 1, 1, n_visits=800)
    y_one += 50 + 2.5 * BETWEEN + 2.5 - y_one.mean()
    checks = assess(model, pd.concat([X, X_one]), pd.concat([y, y_one])).checks
    assert not checks["predict_total of 10 random rows or groups"].failed


def test_recalibrating_takes_one_visit_of_each_new_patient(model):
    with pytest.raises(InputError, match="These 200 rows count as 1, since"):
        copy.copy(model).conformalize(*visits(100, 1, 1, n_visits=200))
    (X, y), (X_one, y_one) = known_patients(), visits(100, 1, 1, n_visits=2000)
    mixed = copy.copy(model).conformalize(pd.concat([X[::2], X_one]), pd.concat([y[::2], y_one]))
    assert mixed.n_calibration_rows_ == 1001
    assert coverage(mixed, X[1::2], y[1::2]) == pytest.approx(0.9, abs=0.035)


def test_a_few_new_patients_do_not_displace_the_periods_of_time(model):
    X, y = visits(70, 35, 1)
    assert assess(model, X, y, time=days(X)).resampled == "periods"
    assert assess(model, X, y).n_resampled == 30 * VISITS + 5


def test_blank_codes_stand_alone(model):
    assert (model.fitted_.new_codes(visits(0, 3, 1)[0].assign(patient=None)).sizes == 1).all()


def test_two_new_patients_can_show_a_far_better_challenger(model):
    X, y = visits(0, 100, 0)
    champion, (X_new, y_new) = fitted(X, 10 * y - 9 * y.mean(), "constant"), visits(100, 2, 1, 150)
    assert check_promotion(model, champion, X_new, y_new - y_new.mean() + y.mean()).passed


def test_quieter_known_patients_do_not_narrow_the_intervals_of_new_ones(model):
    X, y = known_patients()
    center = model.predict_distribution(X).mean()
    updated = copy.copy(model).update(X, center + (y - center) / 3, time=days(X))
    assert coverage(updated, X, y) < 0.6
    assert coverage(updated, *visits(200, 2000, 3, n_visits=1)) > 0.85
