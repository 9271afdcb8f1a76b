"""The base learners against closed forms, numerical derivatives and known noise."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners.base_learners import BaseLearners, committee
from ipr_mlflow.learners.base_learners.committee import Committee, Effort, Layers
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


def test_the_committees_gradient_is_that_of_its_loss():
    random = np.random.default_rng(0)
    shapes = [(3, 4), (1, 4), (4, 4), (1, 4), (4, 2), (1, 2)]
    layers = Layers(*(random.normal(0, 0.4, (1, *shape)) for shape in shapes))
    inputs, target = random.normal(size=(1, 20, 3)), random.normal(0, 0.5, (1, 20))
    held = committee._forward(layers, inputs)[0][..., 1]

    def loss(values, name):
        changed = layers._replace(**{name: values.reshape(getattr(layers, name).shape)})
        mean, log_deviation = np.moveaxis(committee._forward(changed, inputs)[0], -1, 0)
        log_deviation = (log_deviation + held) / 2  # the same value, with half the slope
        squared = ((target - mean) / np.exp(log_deviation)) ** 2
        return np.average(squared / 2 + log_deviation, weights=np.exp(held))

    for name, slope in committee._gradient(layers, inputs, target)._asdict().items():
        expected = approx_fprime(getattr(layers, name).ravel(), loss, 1e-7, name)
        np.testing.assert_allclose(slope.ravel(), expected, atol=1e-5)


def test_the_committee_learns_the_mean_and_the_noise():
    (features, mean), (new, truth) = waves(2000, 0), waves(1000, 1)
    target = mean + np.random.default_rng(2).normal(0, np.where(features[:, 2] > 0, 0.5, 0.1))
    fitted = Committee(Training(view(features), target, np.ones(2000), 0), Effort(2, 25))
    [prediction], _, [spread], _ = fitted.answer(view(new))
    assert np.abs(prediction - truth).mean() < 0.1
    assert np.median(spread[new[:, 2] > 0.5]) == pytest.approx(0.5, rel=0.2)
    assert np.median(spread[new[:, 2] < -0.5]) == pytest.approx(0.1, rel=0.3)


def test_a_row_that_is_extreme_in_every_feature_gets_no_wild_prediction():
    features = np.random.default_rng(0).normal(size=(400, 20))
    target = features.sum(axis=1)
    learners = BaseLearners(Rows(features, target=target, blocks=np.arange(400)), 0)
    corner = learners.predict(Rows(features.max(axis=0, keepdims=True))).predictions
    for name in ("splines", "robust_splines", "linear"):  # they would say about 60
        assert target.max() < corner[0, learners.names.index(name)] < 1.5 * target.max()
