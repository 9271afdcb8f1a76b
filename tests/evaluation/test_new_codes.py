"""A new patient's visits err together. Nobody says so, and a sound model must still not fail."""

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.evaluation.finding import Verdict
from ipr_mlflow.evaluation.monitoring.watch import watch
from ipr_mlflow.evaluation.new_codes import find_new_codes
from tests.evaluation.assessment.orders import assess, check_promotion, fitted

BETWEEN, WITHIN, VISITS = 5, 1, 20  # the deviations of a patient's level and of a visit


def visits(first, n_patients, seed):
    random, patient = np.random.default_rng(seed), np.arange(n_patients).repeat(VISITS)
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
    codes = find_new_codes(model, visits(98, 4, 1)[0])
    assert codes.sizes.tolist() == [1] * 2 * VISITS + [VISITS] * 2 * VISITS
    assert codes.correlation == pytest.approx(BETWEEN**2 / (BETWEEN**2 + WITHIN**2), abs=0.2)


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


def test_a_sound_model_is_seldom_called_biased_on_new_patients(model):
    checks = [assess(model, *visits(100, 30, seed)).checks for seed in range(12)]
    assert sum(found["corrected_prediction"].verdict == Verdict.FAILED for found in checks) <= 2


def test_a_few_new_patients_do_not_displace_the_periods_of_time(model):
    X, y = visits(70, 35, 1)
    assert assess(model, X, y, time=days(X)).resampled == "periods"
    assert assess(model, X, y).n_resampled == 30 * VISITS + 5
