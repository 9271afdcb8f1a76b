import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

from ipr_mlflow.conformal.metrics import correlation, rmse
from ipr_mlflow.data.datasets.synthetic import noisy_middle, noisy_middle_std
from ipr_mlflow.networks import VarianceNetwork


def true_std(X):
    return 0.1 + 0.4 / (1 + np.exp(-3 * X[:, 0]))


def wave(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (n_rows, 2))
    return X, random.normal(np.sin(2 * X[:, 1]), true_std(X))


def small(method="ml", **options):
    return VarianceNetwork(method, **{"n_members": 3, "random_state": 0} | options)


@parametrize_with_checks(
    [small("ml", n_members=1, hidden_units=2), small("bootstrap", hidden_units=2)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are ratios, not counts"
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_learns_the_mean_and_the_noise(method, optimiser):
    model = VarianceNetwork(method, random_state=0).fit(*wave(600))
    X, y = wave(4000, seed=1)
    mean, std = model.predict(X, return_std=True)
    noise_std = np.sqrt(model.predict_variance(X)["noise_variance"])
    assert rmse(mean, np.sin(2 * X[:, 1])) < 0.1
    assert correlation(noise_std, true_std(X)) > 0.9
    assert 0.92 < np.mean(np.abs(y - mean) <= 2 * std) < 0.98


def test_learns_a_mean_that_has_no_linear_part():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (500, 3))
    truth = 2 * np.cos(3 * X[:, 0])
    assert rmse(small().fit(X, random.normal(truth, 0.5)).predict(X), truth) < 0.25


def test_learns_noise_that_has_no_linear_part():
    X, y = noisy_middle()
    noise = small().fit(X, y).predict_variance(X)["noise_variance"]
    assert rmse(np.sqrt(noise), noisy_middle_std(X["x"])) < 1.5


def test_constant_noise_is_the_average_noise(method, optimiser):
    X, y = wave(600)
    noise = small(method, noise="constant").fit(X, y).predict_variance(X)["noise_variance"]
    assert noise.nunique() == 1
    assert noise[0] == pytest.approx(np.mean(true_std(X) ** 2), rel=0.2)


def test_constant_noise_under_maximum_likelihood_is_the_residual_variance():
    X, y = wave(100)
    model = small(noise="constant", n_members=1).fit(X, y)
    expected = np.sum((y - model.predict(X)) ** 2) / 99
    assert model.predict_variance(X)["noise_variance"][0] == pytest.approx(expected, rel=1e-3)


def test_bayes_gives_back_the_noise_that_an_overfitted_mean_hides():
    X, y = wave(60)
    options = {"hidden_units": 6, "alpha": 0.1, "noise": "constant"}
    ml, bayes = (small(method, **options).fit(X, y) for method in ("ml", "bayes"))
    ratio = bayes.predict_variance(X) / ml.predict_variance(X)
    assert ratio["noise_variance"][0] > 1.25


def test_model_variance_grows_away_from_the_data(method):
    X, y = wave(200)
    model = VarianceNetwork(method, random_state=0).fit(X, y)
    near, far = (model.predict_variance(rows)["model_variance"].mean() for rows in (X, 4 * X))
    assert far > 5 * near


def test_the_hessians_agree_for_a_well_determined_network():
    X, y = wave(1000)
    outer, exact = (small(hidden_units=3, hessian=kind).fit(X, y) for kind in ("outer", "exact"))
    ratio = (exact.predict_variance(X) / outer.predict_variance(X))["model_variance"]
    assert exact.n_indefinite_ == 0
    assert ratio.median() == pytest.approx(1, abs=0.2)
    assert not np.allclose(ratio, 1, atol=1e-3)


def test_a_large_network_keeps_the_output_layers_hessian_only():
    X = np.random.default_rng(0).normal(size=(200, 100))
    model = small("bayes", hidden_units=8, hessian="exact").fit(X, X[:, 0])
    assert model.covariance_roots_.shape == (3, 9, 9)
    assert (model.predict_variance(X) > 0).all(axis=None)


def test_the_variances_sum_to_the_total_and_keep_the_index(method):
    X, y = wave(50)
    X = pd.DataFrame(X, columns=["a", "b"], index=range(100, 150))
    model = small(method).fit(X, y)
    mean, std = model.predict(X, return_std=True)
    parts = model.predict_variance(X)
    assert list(parts) == ["noise_variance", "model_variance"]
    assert parts.index.equals(X.index)
    np.testing.assert_allclose(parts.sum(axis=1), std**2)
    np.testing.assert_array_equal(mean, model.predict(X))


def test_a_rows_answer_does_not_depend_on_its_batch(method):
    model = small(method).fit(*wave(50))
    X, _ = wave(30_000, seed=1)
    together = np.array(model.predict(X, return_std=True))[:, -1:]
    np.testing.assert_allclose(model.predict(X[-1:], return_std=True), together, rtol=1e-11)


@pytest.mark.parametrize("scale", [2.0**-30, 2.0**40])
def test_answers_follow_the_units(method, scale):
    X, y = wave(50)
    plain = small(method).fit(X, y).predict(X, return_std=True)
    scaled = small(method).fit(X / scale, y * scale).predict(X / scale, return_std=True)
    np.testing.assert_allclose(np.array(scaled) / scale, plain)


def test_constant_columns_and_a_constant_target(method, optimiser):
    X = np.column_stack([wave(30)[0], np.full(30, 0.1)])
    mean, std = small(method).fit(X, np.full(30, 0.7)).predict(X, return_std=True)
    np.testing.assert_allclose(mean, 0.7, atol=0.01)
    assert (std < 0.05).all()


def test_two_rows_and_absurd_inputs_give_finite_answers(method):
    model = VarianceNetwork(method, random_state=0).fit(*wave(2))
    assert np.isfinite(model.predict([[0, 0], [1e300, -1e300]], return_std=True)).all()


def test_weights_decide_between_conflicting_rows(method, optimiser):
    X = np.tile(wave(100)[0], (2, 1))
    y, weights = np.repeat([0.0, 1.0], 100), np.repeat([1e-6, 4e-6], 100)
    model = small(method, noise="constant").fit(X, y, weights, groups=np.tile(range(100), 2))
    assert model.predict(X).mean() == pytest.approx(0.8, abs=0.05)
    assert model.predict_variance(X)["noise_variance"][0] == pytest.approx(0.16, rel=0.25)


def test_a_row_without_weight_is_ignored(method):
    X, y = wave(50)
    weighted = small(method).fit(X, np.append(y[:-1], 1e9), np.append(np.ones(49), 0))
    np.testing.assert_allclose(weighted.predict(X), small(method).fit(X[:-1], y[:-1]).predict(X))


def test_groups_stop_repeated_rows_from_hiding_the_noise(optimiser):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 10)
    X, y = random.normal(size=(30, 4))[groups], random.normal(size=30)[groups]
    new_rows = random.normal(size=(200, 4))
    model = small("bootstrap", n_members=10, noise="constant", alpha=0.1)
    leaky = model.fit(X, y).predict_variance(new_rows)["noise_variance"][0]
    grouped = model.fit(X, y, groups=groups.astype(str)).predict_variance(new_rows)
    assert leaky < 0.1 * y.var()
    assert grouped["noise_variance"][0] > 0.5 * y.var()


def test_a_seed_fixes_the_fit_and_leaves_global_generators_alone(optimiser):
    X, y = wave(50)
    state = torch.get_rng_state()
    first, again, other = (small(random_state=seed).fit(X, y).predict(X) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_skops_stores_the_model_with_no_other_class_to_trust(method):
    X, y = wave(50)
    model = small(method).fit(X, y)
    loaded = skops.io.loads(skops.io.dumps(model), trusted=[VarianceNetwork])
    pd.testing.assert_frame_equal(loaded.predict_variance(X), model.predict_variance(X))


def test_training_keeps_every_tensor_on_the_chosen_device(method, optimiser):
    X, y = wave(50)
    expected = small(method, hessian="exact").fit(X, y).predict(X)
    # A tensor that was made without naming its device lands on "meta", and cannot be mixed in.
    with torch.device("meta"):
        model = small(method, hessian="exact", device="cpu").fit(X, y)
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("options", "keywords", "message"),
    [
        ({"method": "map"}, {}, "method must be one of .* got 'map'"),
        ({"noise": "none"}, {}, "noise must be one of"),
        ({"hessian": "full"}, {}, "hessian must be one of"),
        ({"hidden_units": 0}, {}, "hidden_units must be a positive integer, got 0"),
        ({"variance_units": 1.5}, {}, "variance_units must be a positive integer"),
        ({"alpha": float("nan")}, {}, "alpha must be a positive number"),
        ({"variance_alpha": "1"}, {}, "variance_alpha must be a positive number"),
        ({"method": "bootstrap", "n_members": 1}, {}, "at least 2 members"),
        ({"device": "abacus"}, {}, "got 'abacus'. Use device='cpu'"),
        ({"device": "cuda:99"}, {}, "got 'cuda:99'. Use device='cpu'"),
        ({}, {"sample_weight": [-1] + [1] * 9}, "never negative"),
        ({}, {"groups": [1, 2]}, "groups needs one value for each of the 10 rows"),
        ({"method": "bootstrap"}, {"groups": ["a"] * 10}, "Add rows, groups or members"),
    ],
)
def test_mistakes_are_explained(options, keywords, message):
    with pytest.raises(ValueError, match=message):
        small(**options).fit(*wave(10), **keywords)


def test_without_torch_the_import_names_the_extra():
    program = "import sys; sys.modules['torch'] = None; import ipr_mlflow.networks"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: Variance networks need torch" in result.stderr
    assert 'pip install ".[networks]"' in result.stderr
