import inspect

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from ipr_mlflow import InputError, ReliabilityRegressor, tune
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.learners import make_learner
from ipr_mlflow.learners.base_learners import BaseLearners
from ipr_mlflow.tuning import tune_with_history
from ipr_mlflow.tuning.objectives import normal_crps
from ipr_mlflow.tuning.search import PATIENCE, Loss, Search
from tests.samples import line

X, Y = line(300)
SPACE = {"x": FloatDistribution(-5, 5)}


def test_both_stages_start_from_the_defaults_and_end_at_their_winners():
    model = ReliabilityRegressor("knn", "rt", random_state=0)
    tuned, trials = tune_with_history(model, X, Y, n_trials=8)
    assert model.outcome_params is None
    assert not hasattr(tuned, "outcome_")
    assert trials.params[0] == {"n_neighbors": 8}
    for stage, own in trials.groupby("stage"):
        assert len(own) == 8
        assert getattr(tuned, f"{stage}_params") == own.params[own.best].item()
        assert own.loss[own.best].item() <= own.loss.iloc[0]
    assert tuned.fit(X, Y).outcome_.estimator.n_neighbors == tuned.outcome_params["n_neighbors"]


def test_auto_is_tuned_too():
    tuned = tune(ReliabilityRegressor("lr", random_state=0), X, Y, n_trials=2)
    assert set(tuned.reliability_params) == {"max_depth", "learning_rate", "min_leaf_rows"}


def test_the_default_search_fits_a_blends_other_members_once_for_both_stages(monkeypatch):
    n_rows, fit = [], BaseLearners.fit
    monkeypatch.setattr(
        BaseLearners, "fit", lambda rows, *rest: n_rows.append(len(rows)) or fit(rows, *rest)
    )
    _, trials = tune_with_history(ReliabilityRegressor(random_state=0), X, Y)
    assert trials.stage.value_counts().to_dict() == {"outcome": 6, "reliability": 6}
    assert n_rows == [200, 200, 200]


def test_a_blend_with_other_trees_is_the_blend_that_a_fit_would_give():
    rows = Reader(X, keep_table=False).rows(Labelled.checked(X, Y))[:100]
    params = {"n_estimators": 7, "max_depth": 2}
    changed = make_learner("auto", "outcome", None, 0).fit_members(rows).with_trees(params, rows)
    fresh = make_learner("auto", "outcome", params, 0).fit_members(rows)
    np.testing.assert_array_equal(changed.predict(rows), fresh.predict(rows))


def test_a_network_is_tuned_on_its_four_settings():
    pytest.importorskip("torch")
    model = ReliabilityRegressor("mlp_ml", "variance", outcome_params={"n_members": 2})
    _, trials = tune_with_history(model, X[:90], Y[:90] - 5, n_trials=2, random_state=0)
    searched = {"hidden_units", "variance_units", "alpha", "variance_alpha"}
    assert set(trials.params.iloc[-1]) == searched | {"n_members"}
    assert None not in trials.params.iloc[-1].values()


def test_the_normal_crps_is_the_integral_that_defines_it():
    grid, step = np.linspace(-30, 30, 60_001, retstep=True)
    integral = ((norm.cdf(grid, scale=2) - (grid >= 3)) ** 2).sum() * step
    assert normal_crps(np.array([3.0, 3]), np.array([2.0, 0])) == pytest.approx([integral, 3], 1e-3)


def test_a_resumed_search_repeats_nothing_and_ends_where_an_unbroken_one_does(tmp_path):
    tried = []

    def objective(params):
        tried.append(params["x"])
        yield params["x"] ** 2

    unbroken, _ = Search(9, seed=1).run(objective, SPACE, {"x": 4})
    for n_trials in (4, 9):
        resumed, _ = Search(n_trials, 1, storage=tmp_path / "log").run(objective, SPACE, {"x": 4})
    assert tried[:9] == tried[9:]
    assert resumed == unbroken


def noisy(gain):
    """Losses on 30 bundles with a standard error of 0.18, and `gain` lower where x > 0."""

    def objective(params):
        noise = np.random.default_rng(abs(hash(params["x"]))).normal(size=30)
        bundles = 10 + noise - gain * (params["x"] > 0)
        yield Loss.from_bundles(bundles.mean(), bundles)

    return objective


def test_luck_seldom_replaces_the_starting_values_and_a_real_gain_does():
    def winners(gain):
        starts = [{"x": -1.0 - seed / 100} for seed in range(40)]
        runs = [
            Search(2, 0).run(noisy(gain), SPACE, start, [{"x": 3 - start["x"]}]) for start in starts
        ]
        return np.mean([best["x"] > 0 for best, _ in runs])

    assert winners(0) < 0.05 + 3 * (0.05 * 0.95 / 40) ** 0.5
    assert winners(1.5) == 1


def test_a_gain_that_is_only_rounding_replaces_nothing():
    best, _ = Search(5, 0).run(lambda params: [1 + 1e-14 * params["x"]], SPACE, {"x": 4})
    assert best == {"x": 4}


def test_the_default_search_stops_once_it_no_longer_gains():
    assert len(Search(None, 0).run(lambda params: [1.0], SPACE, {"x": 0})[1]) == 1 + PATIENCE
    assert len(Search(15, 0).run(lambda params: [1.0], SPACE, {"x": 0})[1]) == 15
    ever_lower = iter(range(100, 0, -1))
    assert len(Search(None, 0).run(lambda params: [next(ever_lower)], SPACE, {"x": 0})[1]) == 20


def test_the_search_finds_the_scale_on_which_the_target_is_simple_and_goes_on_from_there():
    y = np.exp(3 * X.a + np.random.default_rng(0).normal(0, 0.1, len(X)))
    model = ReliabilityRegressor("lr", "constant", random_state=0)
    tuned, trials = tune_with_history(model, X, y, n_trials=5)
    assert [params.get("target_power") for params in trials.params] == [None, 0.5, 0, 0, 0]
    assert tuned.outcome_params["target_power"] == 0
    assert "target_power" not in tune(model, X, y - 2, n_trials=5).outcome_params
    assert "target_power" not in tune(model.set_params(log_target=True), X, y).outcome_params


def test_a_trial_that_is_behind_the_starting_values_is_pruned():
    _, trials = Search(15, 0).run(lambda params: [params["x"] ** 2] * 3, SPACE, {"x": 0})
    assert trials.state.tolist() == ["complete"] + 14 * ["pruned"]


@pytest.mark.parametrize("sizes", [(150, 150), (100, 100, 100), (220, 40, 20, 20)])
def test_a_fold_may_hold_a_single_group(sizes):
    model, groups = ReliabilityRegressor("lr", "rt"), np.repeat(range(len(sizes)), sizes)
    _, trials = tune_with_history(model, X, Y, n_trials=2, groups=groups)
    assert "failed" not in set(trials.state)


def test_stored_trials_are_not_reused_for_other_data(tmp_path):
    model, options = ReliabilityRegressor("knn", "constant"), {"storage": tmp_path / "log"}
    first, again, other = (
        tune_with_history(model, X, y, n_trials=2, **options)[1] for y in (Y, Y, 10 * Y)
    )
    pd.testing.assert_frame_equal(first, again)
    assert other.loss.tolist() == pytest.approx((10 * first.loss).tolist())


def test_a_spent_time_limit_leaves_the_defaults():
    tuned = tune(ReliabilityRegressor("knn", "constant"), X, Y, timeout=1e-9)
    assert tuned.outcome_params == {"n_neighbors": 8}


def test_a_users_estimator_is_tuned_only_with_a_search_space_and_a_frozen_one_never():
    def params(outcome, **options):
        model = ReliabilityRegressor(outcome, "constant", random_state=0)
        return tune(model, X, Y, n_trials=5, **options).outcome_params

    space = {"alpha": [0.1, 1e6]}
    assert params(Ridge(alpha=1e6)) is None
    assert params(Ridge(alpha=1e6), search_space=space) == {"alpha": 0.1}
    assert params(FrozenEstimator(Ridge().fit(X, Y)), search_space=space) is None
    with pytest.raises(ValueError, match="search_space names"):
        params(Ridge(), search_space={"depth": (1, 3)})


def test_tune_names_every_option_that_it_takes():
    options = inspect.signature(tune).parameters
    assert {"n_trials", "objective", "storage", "groups", "outcome_data"} <= set(options)
    with pytest.raises(InputError, match="objective must be one of"):
        tune(ReliabilityRegressor(), X, Y, objective="picp")


def test_the_sampler_draws_parameters_jointly(monkeypatch):
    joint, sample = [], optuna.samplers.TPESampler.sample_relative

    def spy(*arguments):
        joint.append(drawn := sample(*arguments))
        return drawn

    monkeypatch.setattr(optuna.samplers.TPESampler, "sample_relative", spy)
    space = SPACE | {"z": FloatDistribution(-5, 5)}
    _, trials = Search(9, 0).run(lambda at: [abs(at["x"] - at["z"])], space, {"x": 4, "z": 0})
    assert joint[-1] == trials.params[8]


def test_a_loss_that_is_no_number_counts_as_a_trial_and_never_wins(tmp_path):
    tried = []

    def objective(params):
        tried.append(params["x"])
        yield np.nan if params["x"] > 0 else -params["x"]

    for _ in range(2):
        with pytest.warns(UserWarning, match="tuning trials failed. The first: The loss is nan"):
            best, trials = Search(8, 0, storage=tmp_path / "log").run(objective, SPACE, {"x": 4})
    assert len(tried) == len(trials) == 8
    assert (trials.state == "failed").tolist() == [x > 0 for x in tried]
    assert best["x"] == max(x for x in tried if x <= 0)


@pytest.mark.parametrize("limit", [{"n_trials": 3}, {"n_trials": None, "timeout": 1e6}])
def test_a_search_in_which_nothing_works_ends_with_the_cause(limit):
    with pytest.raises(InputError, match="Every tuning trial failed"):
        Search(seed=0, **limit).run(lambda params: [np.inf], SPACE, {"x": 4})


@pytest.mark.parametrize("objective", ["interval_score", "crps"])
def test_stage_2_minimises_the_objective_that_fresh_rows_would_give(objective):
    X, y = line(3_000)
    model = ReliabilityRegressor("lr", "rt", confidence_level=0.8, cv=2, random_state=0)
    space = {"outcome": {"alpha": [1e-6]}, "reliability": {"min_samples_leaf": [200]}}
    model.set_params(reliability_params={"min_samples_leaf": 1, "max_depth": 30})
    tuned, trials = tune_with_history(
        model, X, y, n_trials=2, objective=objective, search_space=space
    )
    assert tuned.reliability_params["min_samples_leaf"] == 200
    X_new, y_new = line(10_000, seed=1)
    outputs = tuned.fit(X, y).answer(X_new).against(y_new, 0.8)
    fresh = reliability_metrics(y_new, outputs, 0.8)[objective]
    assert trials.loss.iloc[-1] == pytest.approx(fresh, rel=0.06)
