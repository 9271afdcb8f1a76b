"""The base learners against closed forms, numerical derivatives and known noise."""

from itertools import chain, pairwise

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners.base_learners import BaseLearners, perceptron
from ipr_mlflow.learners.base_learners.adam import Adam
from ipr_mlflow.learners.base_learners.committee import Committee, Effort
from ipr_mlflow.learners.base_learners.gaussian_process import (
    SHEAR_DOUBT,
    GaussianProcess,
    likelihood_gradient,
)
from ipr_mlflow.learners.base_learners.interface import Training
from ipr_mlflow.learners.base_learners.views import View, Views
from ipr_mlflow.learners.base_learners.warps import Scales, Warps


def view(features):
    return View(features.astype(np.float32), features, features, np.empty(0))


def training(features, target, weight=1.0):
    scales, (n_rows, n_features) = Scales(target, features), features.shape
    weight, relevance = np.ones(n_rows) * weight, np.full(n_features, 1 / n_features)
    return Training(view(features), scales.forward(target), scales, weight, relevance, 0)


def waves(n_rows, seed):
    """Two features interact, and three mean nothing."""
    features = np.random.default_rng(seed).normal(size=(n_rows, 5))
    return features, np.sin(features[:, 0] + features[:, 1]) * features[:, 1]


def test_the_processs_gradient_is_that_of_the_marginal_likelihood():
    (features, target), weight = waves(30, 0), np.linspace(0.5, 1.5, 30)

    def likelihood(values):
        *stretch, size, noise = np.exp(values[:7])
        places = (features * stretch) @ (np.eye(5) + SHEAR_DOUBT * values[7:].reshape(5, 5))
        kernel = size * Matern(nu=1.5)(places)
        return multivariate_normal(cov=kernel + np.diag(noise / weight)).logpdf(target)

    at = np.random.default_rng(1).normal(-1, 0.5, 7 + 25)
    found = likelihood_gradient(at, features, target, weight)
    np.testing.assert_allclose(found, approx_fprime(at, likelihood, 1e-6), rtol=1e-3, atol=1e-3)


def test_the_process_finds_the_features_that_matter_and_heeds_weights():
    (features, target), (new, truth) = waves(300, 0), waves(500, 1)
    doubtful = np.arange(300) < 30
    rows = training(features, target + 3 * doubtful, np.where(doubtful, 1e-6, 1))
    process = GaussianProcess(rows)
    stretch = np.linalg.norm(process.metric, axis=1)
    assert stretch[:2].min() > 5 * stretch[2:].max()
    prediction = process.answer(view(new), rows.scales).predictions[0]
    assert np.abs(prediction - truth).mean() < 0.1 * truth.std()


def test_the_networks_gradient_is_that_of_their_loss():
    random, sizes = np.random.default_rng(0), [3, 5, 4, 4, 2]
    layers = perceptron.Layers(
        [random.normal(0, 0.4, (1, *shape)) for shape in pairwise(sizes)],
        [random.normal(0, 0.2, (1, 1, size)) for size in sizes[1:]],
    )
    inputs, target = random.normal(size=(1, 20, 3)), random.normal(0, 0.3, (1, 20))
    _, held = perceptron.predict(layers, inputs)

    def loss(values, changed):
        changed.flat = values
        mean, deviation = perceptron.predict(layers, inputs)
        deviation = (deviation + held) / 2  # the same value, with half the slope
        squared = ((target - mean) / deviation) ** 2
        return np.average(squared / 2 + np.log(deviation), weights=held)

    slopes = perceptron.gradient(layers, inputs, target)
    for part, slope in zip(chain(*layers), chain(*slopes), strict=True):
        values = part.flatten()
        np.testing.assert_allclose(
            slope.ravel(), approx_fprime(values, loss, 1e-7, part), atol=1e-5
        )
        part.flat = values


def test_the_committee_learns_the_mean_and_the_noise():
    (features, mean), (new, truth) = waves(2000, 0), waves(1000, 1)
    target = mean + np.random.default_rng(2).normal(0, np.where(features[:, 2] > 0, 0.5, 0.1))
    rows = training(features, target)
    fitted = Committee(rows, Effort(2, 25))
    [prediction, _], _, [spread, _], _ = fitted.answer(view(new), rows.scales)
    assert np.abs(prediction - truth).mean() < 0.1
    assert np.median(spread[new[:, 2] > 0.5]) == pytest.approx(0.5, rel=0.2)
    assert np.median(spread[new[:, 2] < -0.5]) == pytest.approx(0.1, rel=0.3)


def test_the_committee_follows_a_jump_and_stays_sure_where_there_is_no_noise():
    random = np.random.default_rng(0)
    features, new = random.normal(size=(2, 2000, 4))
    features[:, 3] = new[:, 3] = random.integers(0, 2, 2000)
    target = (features[:, 0] > 0.5) * (2 + random.normal(0, 0.5, 2000))
    rows = training(features, target)
    fitted = Committee(rows, Effort(2, 25))
    [prediction, _], _, [spread, _], _ = fitted.answer(view(new), rows.scales)
    assert np.abs(prediction[new[:, 0] < 0.4]).mean() < 0.01
    assert np.median(spread[new[:, 0] < 0.4]) < 0.02
    assert np.abs(prediction[new[:, 0] > 0.6] - 2).mean() < 0.1
    assert 3 not in fitted.ramped  # a column of two values is a step already


def test_a_row_that_is_extreme_in_every_feature_gets_no_wild_prediction():
    features = np.random.default_rng(0).normal(size=(400, 20))
    target = features.sum(axis=1)
    learners = BaseLearners.fit(Rows(features, target=target, blocks=np.arange(400)), 0)[0]
    corner = learners.predict(Rows(features.max(axis=0, keepdims=True))).predictions
    for name in ("splines", "linear"):  # they would say about 60
        assert 0.8 * target.max() < corner[0, learners.names.index(name)] < 1.5 * target.max()


def test_adam_finds_the_bottom_of_a_bowl_whatever_its_steepness():
    bottom, steepness = np.array([1.0, -2.0]), np.array([1e3, 1e-2])
    adam = Adam(np.zeros(2), slope_rate=0.2, square_rate=0.05)
    for rate in np.linspace(0.1, 0, 300):
        adam.step(steepness * (adam.values - bottom), rate)
    assert adam.values == pytest.approx(bottom, abs=0.01)


@pytest.mark.parametrize("form", [np.exp, np.positive, lambda z: 7 - np.exp(z), np.sinh])
def test_a_warp_finds_the_normal_values_behind_a_column_and_turns_back(form):
    normal = 1.5 * np.random.default_rng(0).normal(size=(1000, 1))
    warps = Warps.fit(form(normal))
    even = warps.forward(form(normal))
    assert abs(np.corrcoef(even.T, normal.T)[0, 1]) > 0.995
    assert warps.back(even) == pytest.approx(form(normal))
    assert warps.slope(even) == pytest.approx((warps.back(even + 1e-7) - form(normal)) / 1e-7, 1e-3)


def test_a_target_is_warped_for_its_noise_and_not_for_its_skew():
    random = np.random.default_rng(0)
    is_large, noise = random.random((1000, 1)) < 0.1, random.normal(0, 0.1, 1000)
    added, multiplied = 50 * is_large[:, 0] + noise, np.exp(4 * is_large[:, 0] + 5 * noise)
    for target, least, most in (added, 0.8, 1.25), (multiplied, 20, 100):
        scales = Scales(target, is_large.astype(float))
        slope = scales.slope(scales.forward(target))[:, 1]
        assert least < np.median(slope[is_large[:, 0]]) / np.median(slope) < most


def test_two_sizes_that_rise_together_give_their_ratio():
    random = np.random.default_rng(0)
    homes, rooms_per_home = random.lognormal(0, 1, 1000), random.lognormal(0, 0.2, 1000)
    features = np.column_stack([homes, random.normal(size=1000), homes * rooms_per_home])
    everything = Views(features).view(features, np.empty(0)).everything
    assert everything.shape[1] == 4
    assert abs(np.corrcoef(everything[:, 3], np.log(rooms_per_home))[0, 1]) > 0.9
