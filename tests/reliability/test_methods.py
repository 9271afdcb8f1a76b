"""What every reliability method must do. A new row in `METHODS` is tested here at once."""

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import BayesianRidge, LinearRegression

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.reliability import METHOD_NAMES
from ipr_mlflow.reliability.scores import REFITS
from tests.samples import assert_same, assert_sound, coverage, line

X_NEW, Y_NEW = line(1500, seed=1)


@pytest.fixture(scope="module", params=METHOD_NAMES)
def model(request):
    outcome = BayesianRidge() if request.param == "variance" else "lr"
    return ReliabilityRegressor(outcome, request.param, cv=3, random_state=0).fit(*line(1500))


def test_it_covers_and_speaks_in_the_targets_units(model):
    outputs = model.predict_reliability(X_NEW, 0.9)
    assert_sound(outputs)
    assert coverage(outputs, Y_NEW) == pytest.approx(0.9, abs=0.035)
    actual = np.abs(Y_NEW - outputs.prediction).mean()
    assert outputs.expected_error.mean() == pytest.approx(actual, rel=0.12)


def test_a_row_alone_gets_the_answer_that_it_gets_in_a_batch(model):
    assert_same(
        model.predict_reliability(X_NEW[3:4]), model.predict_reliability(X_NEW[:50])[3:4], 1e-7
    )


def test_it_is_saved_without_pickle_and_answers_the_same(model, tmp_path):
    ipr_mlflow.save_model(model, tmp_path / "model")
    loaded = ipr_mlflow.load_model(tmp_path / "model")
    assert_same(loaded.predict_reliability(X_NEW[:50]), model.predict_reliability(X_NEW[:50]))
    assert not list(tmp_path.rglob("*.pkl"))


@pytest.mark.parametrize("name", REFITS)
def test_a_method_that_refits_says_so_when_the_outcome_is_frozen(name):
    frozen = FrozenEstimator(LinearRegression().fit(*line(seed=2)))
    with pytest.raises(ValueError, match="must refit the outcome model, which is frozen"):
        ReliabilityRegressor(frozen, name).fit(*line())
