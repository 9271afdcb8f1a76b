import copy
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from ipr_mlflow import ReliabilityRegressor, load_model
from ipr_mlflow.learners import LEARNERS, LoggedPredictions
from tests.samples import OUTPUTS, ROOT, assert_sound, coverage, flats, line

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "a weight is no copy: copies share a fold",
}


@parametrize_with_checks(
    [ReliabilityRegressor("lr", cv=2)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_importing_the_package_loads_no_heavy_library():
    code = (
        "import sys, ipr_mlflow; ipr_mlflow.ReliabilityRegressor();"
        "assert not {'mlflow', 'optuna', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_serves_both_stages_on_every_kind_of_column(name):
    model = ReliabilityRegressor(name, name, cv=3, random_state=0).fit(*flats(500))
    X, y = flats(1000, seed=1)
    X = X.set_axis(X.index + 7)
    X.loc[7, "zone"] = "never seen"
    outputs = model.predict_reliability(X, 0.9)
    assert list(outputs) == OUTPUTS
    assert outputs.index.equals(X.index)
    assert_sound(outputs)
    assert (outputs.prediction == model.predict(X)).all()
    assert model.score(X, y) > 0.6
    # A fold's model has a third fewer rows than the final one, so coverage leans high.
    assert 0.86 < coverage(outputs, y) < 0.97
    assert outputs.unfamiliar[7]


def test_errors_come_from_rows_that_the_outcome_model_had_not_seen():
    memoriser = DecisionTreeRegressor(random_state=0)
    model = ReliabilityRegressor(memoriser, random_state=0).fit(*line(800))
    X, y = line(2000, seed=1)
    assert coverage(model.predict_reliability(X, 0.9), y) == pytest.approx(0.9, abs=0.03)


class Spy(RegressorMixin, BaseEstimator):
    calls = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        self.seen_ = X
        Spy.calls.append((X, sample_weight))
        return self

    def predict(self, X):
        Spy.calls.append((self.seen_, X))
        return np.zeros(len(X))


def test_a_users_estimator_gets_its_own_columns_in_their_order_and_types():
    X, y = flats(60)
    model = ReliabilityRegressor(Spy(), "constant").fit(X, y)
    model.predict(X.iloc[:, ::-1].astype({"rooms": float, "heating": object}).assign(extra=1))
    trained_on, asked = Spy.calls[-1]
    pd.testing.assert_frame_equal(trained_on, X)
    pd.testing.assert_frame_equal(asked, X)


def test_weights_and_groups_reach_every_fit():
    X, y = line(120)
    X["group"], Spy.calls = np.arange(120) // 6, []
    ReliabilityRegressor(Spy(), Spy()).fit(X, y, groups=X.group, sample_weight=1 + X.a)
    assert len(Spy.calls) > 20
    for rows, other in Spy.calls:
        if isinstance(other, pd.DataFrame):
            assert not set(rows.group) & set(other.group)
        else:
            np.testing.assert_allclose(other, (1 + rows.a) / (1 + X.a).mean())


def test_a_learner_that_cannot_use_weights_says_so():
    with pytest.raises(ValueError, match="cannot use sample_weight"):
        ReliabilityRegressor("knn").fit(*line(50), sample_weight=np.ones(50))


def test_a_frozen_pipeline_is_never_refitted_and_keeps_its_predictions():
    encode = make_column_transformer((OneHotEncoder(), ["heating"]), ("passthrough", ["area"]))
    own = flats(seed=1)
    pipeline = make_pipeline(encode, LinearRegression()).fit(*own)
    X, y = flats(1000, seed=2)
    before = pipeline.predict(X)
    model = ReliabilityRegressor(FrozenEstimator(pipeline), random_state=0)
    model.fit(*flats(), outcome_data=own)
    outputs = model.predict_reliability(X, 0.9)
    assert (outputs.prediction == before).all()
    assert model.n_calibration_rows_ == 400
    assert coverage(outputs, y) == pytest.approx(0.9, abs=0.04)


def test_labelled_rows_that_are_the_frozen_models_own_get_a_warning():
    X, y = line()
    frozen = FrozenEstimator(LinearRegression().fit(X[:250], y[:250]))
    with pytest.warns(UserWarning, match="50 of these 200 rows .* left out"):
        model = ReliabilityRegressor(frozen).fit(X[200:], y[200:], outcome_data=(X[:250], y[:250]))
    assert model.n_calibration_rows_ == 150


def test_logged_predictions_pass_through():
    X, y = line()
    X["guess"] = 3 * X.a
    model = ReliabilityRegressor(LoggedPredictions("guess")).fit(X, y)
    assert (model.predict_reliability(X).prediction == X.guess).all()


def test_conformalize_restores_coverage_after_a_shift():
    model = ReliabilityRegressor("lr", random_state=0).fit(*line())
    (X, y), (X_test, y_test) = line(1000, seed=1), line(2000, seed=2)
    assert coverage(model.predict_reliability(X_test, 0.9), y_test + 1) < 0.6
    model.conformalize(X, y + 1)
    assert coverage(model.predict_reliability(X_test, 0.9), y_test + 1) == pytest.approx(
        0.9, abs=0.03
    )


def test_conformalize_weighs_its_rows():
    model, (X, y) = ReliabilityRegressor("lr", "constant").fit(*line()), line(2000, seed=1)
    weighted = model.conformalize(X, y, sample_weight=X.a < 0.2).predict_reliability(X)
    calm = model.conformalize(X[X.a < 0.2], y[X.a < 0.2]).predict_reliability(X)
    pd.testing.assert_frame_equal(weighted, calm)
    outputs = model.conformalize(X, y, sample_weight=X.a**3).predict_reliability(X, 0.8)
    covered = y.between(outputs.lower, outputs.upper)
    assert np.average(covered, weights=X.a**3) == pytest.approx(0.8, abs=0.01)


def test_update_skips_missing_targets_and_rows_that_it_was_fitted_on():
    X, y = line(130)
    model = ReliabilityRegressor("lr", "constant").fit(X[:100], y[:100])
    assert model.update(X[:0], y[:0]).fitted_.updates is None
    assert model.update(X, y.mask(y.index >= 120), time=X.index).intake_ == (20, 100, 0)
    with pytest.raises(ValueError, match="one for each of the 130 rows"):
        model.update(X, y, time=[1, 2])
    assert model.conformalize(X[120:], y[120:]).fitted_.updates is None


def test_a_copy_shares_nothing_that_changes():
    X, y = line(300)
    model = ReliabilityRegressor("lr", "constant").fit(X[:100], y[:100])
    before = model.update(X[100:150], y[100:150]).predict_reliability(X)
    model.without_updates().conformalize(X[200:], y[200:])
    copy.copy(model).update(X[200:], y[200:] + 50)
    assert not model.has_seen(X[200:], y[200:]).any()
    assert model.predict_reliability(X).equals(before)


def test_a_model_of_format_1_answers_all_that_it_can(tmp_path):
    shutil.unpack_archive(ROOT / "tests/storage/saved/format_1/xgb_auto.zip", tmp_path)
    model, (X, y) = load_model(tmp_path), flats(300, seed=5)
    outputs = model.predict_reliability(X[:9], 0.8, quantiles=0.9, corrected=True, reasons=2)
    assert outputs.q90.equals(outputs.upper)
    np.testing.assert_allclose(model.explain(X[:9]).sum(axis=1), outputs.expected_error)
    assert model.predict_total(X[:9]).total[0] == pytest.approx(outputs.corrected_prediction.sum())
    with pytest.warns(UserWarning, match="a tenth is assumed"):
        model.predict_total(X, "zone")
    assert model.update(X[:50], y[:50]).intake_.learned == 50
    model.set_params(tolerance=60, min_precision=0.8).conformalize(X[50:], y[50:])
    assert model.predict_reliability(X).accept.any()
    assert model.has_seen(X[50:], y[50:]).all()


def test_log_target_answers_in_the_original_units():
    X, y = line(1500, even=True)
    model = ReliabilityRegressor("lr", log_target=True, random_state=0).fit(X, np.exp(y))
    np.testing.assert_allclose(
        model.predict(X), np.exp(LinearRegression().fit(X, y).predict(X)), 1e-5
    )
    X, y = line(2000, seed=1, even=True)
    assert coverage(model.predict_reliability(X, 0.9), np.exp(y)) == pytest.approx(0.9, abs=0.04)


def test_bounds_clip_the_interval_only():
    X, y = line()
    outputs = ReliabilityRegressor("lr", bounds=(1, 3)).fit(X, y).predict_reliability(X)
    assert (outputs.lower.min(), outputs.upper.max()) == (1, 3)
    assert outputs.prediction.min() < 1


def test_relative_errors_rank_small_predictions_as_less_reliable():
    X, y = line(even=True)
    model = ReliabilityRegressor("lr", "constant", error_scale="relative").fit(X, y + 1)
    outputs = model.predict_reliability(X, tolerance=0.2).sort_values("prediction")
    assert outputs.reliability.corr(outputs.prediction, "spearman") > 0.99
    assert outputs.p_within.is_monotonic_increasing


def test_calibrate_by_covers_each_value():
    def shops(seed):
        X, y = line(3000, seed, even=True)
        X["shop"] = np.where(X.c < 0.2, "wild", "calm")
        return X, y + np.random.default_rng(seed + 9).normal(0, 5 * (X.c < 0.2))

    model = ReliabilityRegressor("lr", "constant", calibrate_by="shop").fit(*shops(0))
    X, y = shops(1)
    for _, rows in X.groupby("shop"):
        assert coverage(model.predict_reliability(rows, 0.9), y[rows.index]) == pytest.approx(
            0.9, abs=0.04
        )


def test_unfamiliar_flags_wild_values_and_new_combinations_but_few_ordinary_rows():
    def tied(seed):
        X, y = line(1000, seed)
        return X.assign(b=X.a + 0.05 * X.b), y

    model = ReliabilityRegressor("lr", "constant", random_state=0).fit(*tied(0))
    X, _ = tied(1)
    assert model.predict_reliability(X).unfamiliar.mean() < 0.04
    assert model.predict_reliability(X.assign(c=5)).unfamiliar.all()
    assert model.predict_reliability(X.assign(a=0.1, b=0.9)).unfamiliar.all()


def test_the_same_seed_gives_the_same_answers_with_any_number_of_jobs():
    X, y = line(200)
    one, two = (ReliabilityRegressor("rt", n_jobs=n, random_state=3).fit(X, y) for n in (1, 2))
    pd.testing.assert_frame_equal(one.predict_reliability(X), two.predict_reliability(X))


class Broken(RegressorMixin, BaseEstimator):
    def __init__(self, shape=(), value=0.0):
        self.shape, self.value = shape, value

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full((len(X), *self.shape), self.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": "xbg"}, "one of"),
        ({"reliability": "best"}, "one of"),
        ({"outcome": LinearRegression}, "name or a regressor"),
        ({"outcome_params": {"depth": 3}}, "no parameter"),
        ({"confidence_level": 95}, "write 0.95"),
        ({"error_scale": "percent"}, "'absolute' or 'relative'"),
        ({"tolerance": "10%"}, "error_scale='relative'"),
        ({"min_precision": 0.9}, "needs a tolerance"),
        ({"tolerance": 1, "min_precision": 85}, "write 0.85"),
        ({"bounds": (5, 0)}, "in that order"),
        ({"calibrate_by": "shop"}, "not among"),
        ({"cv": 1}, "at least 2"),
        ({"log_target": True}, "positive targets"),
        ({"reliability": "variance"}, "return_std"),
        ({"outcome": Broken(shape=(2,))}, "one number for each"),
        ({"outcome": Broken(value=np.nan)}, "NaN or infinity"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    X, y = line(60)
    with pytest.raises(ValueError, match=message):
        ReliabilityRegressor(**settings).fit(X, y - 1)


@pytest.mark.parametrize(
    ("outcome", "reliability", "shape", "message"),
    [
        ("svr", "constant", (20_001, 1), "at most 20,000 rows"),
        ("rt", "sav", (501, 1), "at most 500 rows"),
        ("lr", "constant", (3, 5_001), "1 to 5000 columns"),
    ],
)
def test_input_past_a_limit_is_refused(outcome, reliability, shape, message):
    with pytest.raises(ValueError, match=message):
        ReliabilityRegressor(outcome, reliability).fit(np.zeros(shape), np.arange(shape[0]))
