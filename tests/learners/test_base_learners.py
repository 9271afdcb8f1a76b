"""The base learners against closed forms, numerical derivatives and known noise."""

from itertools import chain, pairwise

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners.base_learners import BaseLearners, perceptron
from ipr_mlflow.learners.base_learners.committee import Committee, Effort
from ipr_mlflow.learners.base_learners.gaussian_process import GaussianProcess, likelihood_gradient
from ipr_mlflow.learners.base_learners.interface import Training
from ipr_mlflow.learners.base_learners.views import View


def view(features):
    return View(features.astype(np.float32), features, features, np.empty(0))


def waves(n_rows, seed):
    """Two features interact, and three mean nothing."""
    features = np.random.default_rng(seed).normal(size=(n_rows, 5))
    return features, np.sin(features[:, 0] + features[:, 1]) * features[:, 1]


def test_the_processs_gradient_is_that_of_the_marginal_likelihood():
    (features, target), weight = waves(30, 0), np.linspace(0.5, 1.5, 30)

    def likelihood(logarithms):
        *stretch, a, b, noise = np.exp(logarithms)
        places = features * stretch
        kernel = a * Matern(nu=2.5)(places) + b * Matern(nu=0.5)(places)
        return multivariate_normal(cov=kernel + np.diag(noise / weight)).logpdf(target)

    at = np.random.default_rng(1).normal(-1, 0.5, 8)
    found = likelihood_gradient(at, features, target, weight)
    np.testing.assert_allclose(found, approx_fprime(at, likelihood, 1e-6), rtol=1e-3, atol=1e-3)


def test_the_process_finds_the_features_that_matter_and_heeds_weights():
    (features, target), (new, truth) = waves(300, 0), waves(500, 1)
    doubtful = np.arange(300) < 30
    training = Training(view(features), target + 3 * doubtful, np.where(doubtful, 1e-6, 1), 0)
    process = GaussianProcess(training, np.full(5, 0.2))
    assert process.stretch[:2].min() > 5 * process.stretch[2:].max()
    assert np.abs(process.answer(view(new)).predictions[0] - truth).mean() < 0.05 * truth.std()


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
    fitted = Committee(Training(view(features), target, np.ones(2000), 0), Effort(2, 25, 64))
    [prediction], _, [spread], _ = fitted.answer(view(new))
    assert np.abs(prediction - truth).mean() < 0.1
    assert np.median(spread[new[:, 2] > 0.5]) == pytest.approx(0.5, rel=0.2)
    assert np.median(spread[new[:, 2] < -0.5]) == pytest.approx(0.1, rel=0.3)


def test_the_committee_follows_a_jump_and_stays_sure_where_there_is_no_noise():
    random = np.random.default_rng(0)
    features, new = random.normal(size=(2, 2000, 4))
    features[:, 3] = new[:, 3] = random.integers(0, 2, 2000)
    target = (features[:, 0] > 0.5) * (2 + random.normal(0, 0.5, 2000))
    fitted = Committee(Training(view(features), target, np.ones(2000), 0), Effort(2, 25, 64))
    [prediction], _, [spread], _ = fitted.answer(view(new))
    assert np.abs(prediction[new[:, 0] < 0.4]).mean() < 0.01
    assert np.median(spread[new[:, 0] < 0.4]) < 0.02
    assert np.abs(prediction[new[:, 0] > 0.6] - 2).mean() < 0.1
    assert 3 not in fitted.ramped  # a column of two values is a step already


def test_a_row_that_is_extreme_in_every_feature_gets_no_wild_prediction():
    features = np.random.default_rng(0).normal(size=(400, 20))
    target = features.sum(axis=1)
    learners = BaseLearners(Rows(features, target=target, blocks=np.arange(400)), 0)
    corner = learners.predict(Rows(features.max(axis=0, keepdims=True))).predictions
    for name in ("splines", "robust_splines", "linear"):  # they would say about 60
        assert target.max() < corner[0, learners.names.index(name)] < 1.5 * target.max()
