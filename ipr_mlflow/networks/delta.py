"""The delta estimator: a prediction's model variance is g' H⁻¹ g, with g its gradient.

H⁻¹ is kept as a root R (M, K, K) with R'R = H⁻¹, over the last K weights: all of them, or
for a large network the output layer's, which treats the hidden layer as known.
"""

import torch
from torch import Tensor

from .losses import Loss
from .perceptrons import Pass, row_blocks

# A root of this size adds 2.9 MB per member to a saved model.
MAX_FULL_HESSIAN_WEIGHTS = 600


def loss_hessian(weights: Tensor, inputs: Tensor, loss: Loss, exact: bool) -> Tensor:
    """The exact or the outer-product Hessian of a mean loss, without the decay: (M, K, K)."""

    def part(rows: slice) -> Tensor:
        forward = Pass(weights, inputs[:, rows])
        block = type(loss)(loss.targets[:, rows], loss.row_weights[:, rows])
        if weights.shape[1] > MAX_FULL_HESSIAN_WEIGHTS:
            # The output is linear in its own layer, so the two Hessians agree.
            jacobian = forward.output_jacobian()
            return (jacobian * block.row_weights[:, None]) @ jacobian.mT
        hessian = forward.outer_product(block.row_weights)
        if exact:
            hessian += forward.second_derivatives(block.slope(forward.outputs))
        return hessian

    first, *others = row_blocks(inputs, weights.numel())
    return sum(map(part, others), start=part(first))


def covariance_roots(hessian: Tensor, alpha: Tensor) -> tuple[Tensor, int]:
    """Roots of the inverse of hessian + alpha (M, 1), and how many sums were indefinite.

    Eigenvalues are raised to at least alpha: no direction is less certain than under the prior.
    """
    eigenvalues, eigenvectors = torch.linalg.eigh(hessian)
    n_indefinite = int((eigenvalues + alpha <= 0).any(1).sum())
    precisions = eigenvalues.clamp(min=0) + alpha
    return (eigenvectors.mT * precisions.rsqrt()[:, :, None]).contiguous(), n_indefinite


def model_variance(weights: Tensor, inputs: Tensor, roots: Tensor) -> Tensor:
    """Each member's variance at each row: (M, N)."""

    def part(rows: slice) -> Tensor:
        forward = Pass(weights, inputs[:, rows])
        is_full = roots.shape[2] == weights.shape[1]
        jacobian = forward.jacobian() if is_full else forward.output_jacobian()
        return (roots @ jacobian).square_().sum(1)

    return torch.cat([part(rows) for rows in row_blocks(inputs, weights.numel())], dim=1)
