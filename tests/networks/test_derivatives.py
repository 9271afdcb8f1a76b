"""The analytic derivatives, against autograd on a network written out plainly."""

import pytest
import torch
from torch.autograd.functional import hessian, jacobian

from ipr_mlflow.networks import delta, perceptrons
from ipr_mlflow.networks.losses import MeanLoss, VarianceLoss
from ipr_mlflow.networks.perceptrons import Pass, count_weights, outputs

MEMBERS, ROWS, FEATURES, UNITS = 3, 150, 2, 4


def normal(*shape, seed):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


INPUTS = torch.cat([normal(FEATURES, ROWS, seed=0), torch.ones(1, ROWS)])
WEIGHTS = normal(MEMBERS, count_weights(FEATURES, UNITS), seed=1)
LOSS = MeanLoss(normal(1, ROWS, seed=2), normal(MEMBERS, ROWS, seed=3) ** 2)
ALPHA = torch.full((MEMBERS, 1), 0.5, dtype=torch.float64)


def network(weights):
    first, second, bias = weights.split([UNITS * (FEATURES + 1), UNITS, 1])
    return second @ torch.tanh(first.reshape(UNITS, -1) @ INPUTS) + bias


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(perceptrons, "BLOCK_ELEMENTS", 1)


@pytest.fixture(scope="module")
def jacobians():
    return torch.stack([jacobian(network, weights, vectorize=True).T for weights in WEIGHTS])


def test_outputs():
    expected = torch.stack([network(weights) for weights in WEIGHTS])
    torch.testing.assert_close(outputs(WEIGHTS, INPUTS), expected)


def test_a_network_without_hidden_units_is_its_bias():
    torch.testing.assert_close(outputs(WEIGHTS[:, :1], INPUTS), WEIGHTS[:, :1].expand(-1, ROWS))


def test_jacobian(jacobians):
    torch.testing.assert_close(Pass(WEIGHTS, INPUTS).jacobian(), jacobians)


def test_gradient(jacobians):
    slope = normal(MEMBERS, ROWS, seed=4)
    expected = torch.einsum("mpn,mn->mp", jacobians, slope)
    torch.testing.assert_close(Pass(WEIGHTS, INPUTS).gradient(slope), expected)


def test_outer_product_hessian(jacobians):
    expected = torch.einsum("mpn,mn,mqn->mpq", jacobians, LOSS.row_weights, jacobians)
    torch.testing.assert_close(delta.loss_hessian(WEIGHTS, INPUTS, LOSS, exact=False), expected)


@pytest.mark.parametrize("member", range(MEMBERS))
def test_exact_hessian(member):
    def cost(weights):
        return (LOSS.row_weights[member] * (network(weights) - LOSS.targets[0]) ** 2).sum() / 2

    actual = delta.loss_hessian(WEIGHTS, INPUTS, LOSS, exact=True)[member]
    torch.testing.assert_close(actual, hessian(cost, WEIGHTS[member]))


@pytest.mark.parametrize("output_layer_only", [False, True])
def test_delta_estimator(jacobians, monkeypatch, output_layer_only):
    if output_layer_only:
        monkeypatch.setattr(delta, "MAX_FULL_HESSIAN_WEIGHTS", 1)
        jacobians = jacobians[:, -(UNITS + 1) :]
    matrices = (jacobians * LOSS.row_weights[:, None]) @ jacobians.mT
    inverse = torch.linalg.inv(matrices + ALPHA[:, :, None] * torch.eye(jacobians.shape[1]))
    expected = torch.einsum("mpn,mpq,mqn->mn", jacobians, inverse, jacobians)

    roots, _ = delta.covariance_roots(delta.loss_hessian(WEIGHTS, INPUTS, LOSS, False), ALPHA)
    torch.testing.assert_close(delta.model_variance(WEIGHTS, INPUTS, roots), expected)


def test_negative_eigenvalues_are_raised_and_indefinite_members_counted():
    eigenvalues = torch.tensor([[1.5, 3.5], [-0.1, 3.5], [-2.0, 3.5]], dtype=torch.float64)
    roots, n_indefinite = delta.covariance_roots(torch.diag_embed(eigenvalues), ALPHA)
    variances = (roots.mT @ roots).diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(variances, roots.new_tensor([[0.5, 0.25], [2, 0.25], [2, 0.25]]))
    assert n_indefinite == 1


@pytest.mark.parametrize("kind", [MeanLoss, VarianceLoss])
def test_slope_of_a_loss(kind):
    loss = kind(LOSS.targets**2, LOSS.row_weights)
    at = 3 * normal(MEMBERS, ROWS, seed=5) - 3
    torch.testing.assert_close(loss.slope(at), jacobian(lambda at: loss.value(at).sum(), at))


def test_curvature_of_the_variance_loss_is_its_fisher_information():
    at = 3 * normal(1, 20, seed=6) - 6
    loss = VarianceLoss(at.exp() + 1e-4, torch.ones_like(at))
    expected = hessian(lambda at: loss.value(at[None]).sum(), at[0]).diagonal()
    torch.testing.assert_close(loss.curvature(at)[0], expected)
