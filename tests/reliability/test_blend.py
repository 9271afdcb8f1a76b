"""`outcome="auto"` gives its weight to whichever kind of model suits the truth."""

import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.folds import k_folds
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import rmse
from ipr_mlflow.learners import blend_weights, make_learner
from ipr_mlflow.learners.base_learners import BaseLearners
from ipr_mlflow.learners.base_learners.trends import Trends
from tests.samples import assert_same, coverage, line

TRUTHS = {
    "line": (lambda X: 3 * X.a - X.b, ["linear", "splines", "gaussian"]),
    "steps": (
        lambda X: (X.a > 0.3) * (X.b > 0.6) * 3.0,
        ["xgb", "boosted", "extra_trees", "network"],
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
    assert sum(share for name, share in weights.items() if name.startswith((*suited,))) > 0.7
    assert blend_weights(models[1]) == {}


def test_it_learns_a_smooth_truth_and_drops_the_members_that_it_does_not_need():
    X, _ = line(1200)
    y = np.sin(6 * (X.a + X.b)) + np.random.default_rng(0).normal(0, 0.02, 1200)
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y))
    splits = k_folds(rows.blocks[:200], 2)
    *folds, model = make_learner("auto", "outcome", None, 0).cross_fit(rows[:200], splits)
    assert rmse(model.predict(rows[200:]), rows.target[200:]) < 0.05  # `xgb` has over 0.1
    for fitted in (*folds, model):
        weights, members = blend_weights(fitted), fitted.estimator.members(rows)[0]
        assert sum(weights[name] for name in weights if name.startswith(("gauss", "net"))) > 0.9
        assert weights["xgb"] == 0
        assert "xgb" not in members


def test_it_is_saved_as_data(tmp_path):
    X, y = line(60)
    params = {"n_estimators": 5}
    model = ReliabilityRegressor("auto", "constant", outcome_params=params, cv=2, random_state=0)
    ipr_mlflow.save_model(model.fit(X, y, sample_weight=np.arange(60) % 3), tmp_path / "model")
    loaded = ipr_mlflow.load_model(tmp_path / "model")
    assert_same(loaded.predict_reliability(X, 0.8), model.predict_reliability(X, 0.8))
    assert not [*tmp_path.rglob("*.pkl"), *tmp_path.rglob("*.skops")]


def test_the_base_learners_are_fitted_stored_and_asked_once(monkeypatch):
    calls, fit, signals = [], BaseLearners.fit, BaseLearners.signals
    monkeypatch.setattr(BaseLearners, "fit", lambda *given: calls.append("fit") or fit(*given))
    X, y = line(300)
    model = ReliabilityRegressor(cv=2, random_state=0).fit(X, y)
    assert len(calls) == 3  # two folds, and all rows
    assert model.fitted_.reliability.head
    assert model.fitted_.reliability.base_learners is None
    calls.clear()
    monkeypatch.setattr(BaseLearners, "signals", lambda *given: calls.append(1) or signals(*given))
    model.predict_reliability(X.median().to_frame().T)
    assert len(calls) == 1


def test_a_straight_line_goes_on_beyond_the_range_and_nothing_else_does():
    X, _ = line(600)
    y = 10 * X.a + np.sin(6 * X.b) + np.random.default_rng(0).normal(0, 0.3, 600)
    reader = Reader(X, keep_table=False)
    model = make_learner("auto", "outcome", None, 0).fit(reader.rows(Labelled.checked(X, y)))

    def rise(name, start, end):
        rows = (reader.read(X.assign(**{name: value}))[0] for value in (start, end))
        return np.diff([model.predict(each).mean() for each in rows]).item()

    assert rise("a", 0.5, 3.5) == pytest.approx(30, rel=0.05)
    assert rise("a", 0.5, -9.5) == pytest.approx(-100, rel=0.05)
    assert rise("a", 1, 999_999) == pytest.approx(0, abs=0.2)  # a slip, or a code
    assert rise("b", 1.5, 4) == rise("c", 1.5, 4) == 0


def test_a_line_that_only_the_splines_see_does_not_go_on():
    X, y = line(400, even=True)
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, y))
    base, training = BaseLearners.fit(rows, 0)
    assert 0 in Trends(base, training, rows).features
    network, *others = base.learners
    flat = network.but(weights=[0 * weights for weights in network.weights])
    assert not len(Trends(base.but(learners=[flat, *others]), training, rows).features)


def test_a_target_in_proportion_to_a_skewed_size_gets_intervals_in_proportion():
    def table(n_rows, seed):
        random = np.random.default_rng(seed)
        X = line(n_rows, seed)[0].assign(size=random.lognormal(0, 2, n_rows))
        return X, 100 * X["size"] * random.lognormal(0, 0.2, n_rows)

    model = ReliabilityRegressor(confidence_level=0.9, cv=3, random_state=0).fit(*table(1500, 0))
    X, y = table(5000, 1)
    outputs = model.predict_reliability(X, corrected=True)
    for _, fifth in outputs.groupby(pd.qcut(X["size"], 5, labels=False)):
        assert coverage(fifth, y[fifth.index]) > 0.85
        assert ((fifth.upper - fifth.lower) / y[fifth.index]).median() < 0.9  # the noise gives 0.67
    usual = X["size"] < 50  # a few larger rows would decide the sum
    assert outputs.corrected_prediction[usual].sum() == pytest.approx(y[usual].sum(), rel=0.05)


@pytest.mark.parametrize("outcome", ["lr", "xgb"])
def test_no_prediction_is_negative_if_no_target_was(outcome):
    X, y = line(300)
    y = (y - 2).clip(0)
    model = ReliabilityRegressor(outcome, "constant", cv=2, random_state=0)
    assert model.fit(X, y).predict(X).min() == 0
    assert model.fit(X, y - 1e-6).predict(X).min() < -0.01


def test_a_meter_follows_yesterdays_reading_beyond_the_range():
    """The network takes part of each meter's level for that of its name."""
    random = np.random.default_rng(3)
    use = random.uniform(8, 40, 6) * random.gamma(25, 1 / 25, (300, 6))
    reading = np.array([3_000, 7_000, 15_000, 27_000, 36_000, 56_000]) + use.cumsum(axis=0)
    X = pd.DataFrame({"meter": [*"ABCDEF"] * 300, "yesterday": (reading - use).ravel()})
    X["date"] = pd.date_range("2024-01-01", periods=300).repeat(6)
    model = ReliabilityRegressor(cv=3, random_state=0).fit(X[:1200], reading[:200].ravel())
    errors = model.predict(X[1200:]).reshape(100, 6) - reading[200:]
    assert np.abs(errors).mean(axis=0).max() < 0.1 * use[200:].sum(axis=0).mean()
