import numpy as np
import pytest

from ipr_mlflow.networks import VarianceNetwork
from ipr_mlflow.networks.committee import combine
from ipr_mlflow.papers.coverage.sampling import CommitteeSampler

X = np.random.default_rng(0).normal(size=(40, 2))
y = X[:, 0] + np.random.default_rng(1).normal(size=40)
OPTIONS = {"n_members": 4, "hessian": "exact", "random_state": 0}


@pytest.mark.parametrize("method", ["ml", "bayes", "bootstrap"])
def test_a_committee_of_the_whole_pool_is_the_estimator(method):
    *_, answers = CommitteeSampler(method, **OPTIONS).sample(X, y, X, np.arange(4)[None])
    (committee,) = answers.committees
    expected = VarianceNetwork(method, **OPTIONS).fit(X, y).predict(X, return_std=True)
    np.testing.assert_allclose((committee.mean, committee.std), expected)


def test_a_committee_has_the_variance_of_the_mixture_of_its_members():
    outer, _ = CommitteeSampler("ml", alpha=0.01, **OPTIONS).sample(X, y, X, np.array([[1, 3]]))
    (committee,), members = outer.committees, outer.members[1::2]
    second_moment = np.mean([member.std**2 + member.mean**2 for member in members], axis=0)
    np.testing.assert_allclose(committee.std**2, second_moment - committee.mean**2)


def test_bootstrap_model_variance_is_the_sample_variance_of_the_members():
    answer = combine(np.array([[1.0], [2.0], [6.0]]), noise=np.array([[0.5]]), delta=None)
    np.testing.assert_allclose(answer, [[3], [0.5], [7]])
