"""`outcome="auto"` gives its weight to whichever kind of model suits the truth."""

import numpy as np
import pytest

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.folds import k_folds
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import rmse
from ipr_mlflow.learners import blend_weights, make_learner
from tests.samples import assert_same, line

TRUTHS = {
    "line": (lambda X: 3 * X.a - X.b, ["linear", "splines", "robust_splines"]),
    "steps": (
        lambda X: (X.a > 0.3) * (X.b > 0.6) * 3.0,
        ["xgb", "boosted_splines", "extra_trees", "extra_trees_median", "network"],
    ),
}


@pytest.mark.parametrize("truth", TRUTHS)
def test_it_is_as_good_as_the_better_of_xgb_and_lr(truth):
    function, suited = TRUTHS[truth]
    X, _ = line(2400)
    y = function(X) + np.random.default_rng(0).normal(0, 0.1, 2400)
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y))
    models = [make_learner(n, "outcome", None, 0).fit(rows[:400]) for n in ("auto", "xgb", "lr")]
    blend, *others = (rmse(model.predict(rows[400:]), rows.target[400:]) for model in models)
    assert blend < 1.05 * min(others)
    weights = blend_weights(models[0])
    assert sum(weights.values()) == pytest.approx(1)
    assert sum(weights[name] for name in suited) > 0.7
    assert blend_weights(models[1]) == {}


def test_it_learns_a_smooth_truth_and_drops_the_members_that_it_does_not_need():
    X, _ = line(1200)
    y = np.sin(6 * (X.a + X.b)) + np.random.default_rng(0).normal(0, 0.02, 1200)
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y))
    splits = k_folds(rows.blocks[:200], 2)
    *folds, model = make_learner("auto", "outcome", None, 0).cross_fit(rows[:200], splits)
    assert rmse(model.predict(rows[200:]), rows.target[200:]) < 0.05  # `xgb` has over 0.1
    for fitted in (*folds, model):
        weights, members = blend_weights(fitted), fitted.estimator.members(rows.features)
        assert weights["gaussian_process"] + weights["network"] > 0.9
        assert weights["xgb"] == 0
        assert {"xgb", "extra_trees"}.isdisjoint(members)


def test_it_is_saved_as_data(tmp_path):
    X, y = line(60)
    params = {"n_estimators": 5}
    model = ReliabilityRegressor("auto", "constant", outcome_params=params, cv=2, random_state=0)
    ipr_mlflow.save_model(model.fit(X, y, sample_weight=np.arange(60) % 3), tmp_path / "model")
    loaded = ipr_mlflow.load_model(tmp_path / "model")
    assert_same(loaded.predict_reliability(X, 0.8), model.predict_reliability(X, 0.8))
    assert not [*tmp_path.rglob("*.pkl"), *tmp_path.rglob("*.skops")]
