"""The optimiser for small problems: Levenberg–Marquardt, with one damping per member."""

import torch
from torch import Tensor

from .losses import VARIANCE_FLOOR, Loss
from .perceptrons import Pass

LIGHT_DECAY, HEAD_START_STEPS = 0.01, 20
FIRST_DECAY = 0.1
EVIDENCE_ROUNDS = 10
STEPS_PER_EVIDENCE_ROUND = 6
POLISH_STEPS, NEWTON_STEPS = 100, 30
TOLERANCE = 1e-7


class LevenbergMarquardt:
    """Minimises a loss plus half of decay (M, 1) or (M, P) times the squared weights."""

    warm_up_steps = 100
    rounds = 15
    mean_steps = 10
    variance_steps = 4
    final_steps = 20

    def __init__(self, inputs: Tensor) -> None:
        self.inputs = inputs
        # A round is only a few steps long: too short to find a good damping afresh.
        self.dampings: dict[type[Loss], Tensor] = {}

    def minimise(
        self, weights: Tensor, loss: Loss, decay: Tensor, steps: int, exact: bool = False
    ) -> Tensor:
        """Take Gauss–Newton steps, or Newton steps with the `exact` Hessian."""
        # Damping in proportion to the loss's own scale suits any level of noise.
        scale = loss.row_weights.mean(1, keepdim=True)
        damping = self.dampings.get(type(loss), torch.ones_like(scale)).clamp(max=1)
        cost = self._cost(weights, loss, decay)
        for _ in range(steps):
            forward = Pass(weights, self.inputs)
            slope = loss.slope(forward.outputs)
            gradient = forward.gradient(slope) + decay * weights
            hessian = forward.outer_product(loss.curvature(forward.outputs))
            if exact:
                hessian += forward.second_derivatives(slope)
            hessian.diagonal(dim1=1, dim2=2).add_(decay + damping * scale)
            step, solved = _solve(hessian, gradient)

            trial = weights - step
            trial_cost = self._cost(trial, loss, decay)
            accepted = solved & (trial_cost <= cost)
            converged = solved & ((cost - trial_cost).abs() <= TOLERANCE * cost.abs())
            weights = torch.where(accepted, trial, weights)
            cost = torch.where(accepted, trial_cost, cost)
            damping = torch.where(accepted, damping / 2, damping * 3).clamp(1e-9, 1e12)
            if converged.all():
                break
        self.dampings[type(loss)] = damping
        return weights

    def head_start(self, weights: Tensor, loss: Loss, decay: float) -> Tensor:
        """Take a few steps under a light decay, if the `decay` to come is heavier.

        New networks are nearly linear. Where the signal has no linear part, a heavy decay
        would flatten them for good before they could bend.
        """
        if decay <= LIGHT_DECAY:
            return weights
        return self.minimise(weights, loss, torch.full_like(weights, LIGHT_DECAY), HEAD_START_STEPS)

    def polish(self, weights: Tensor, loss: Loss, decay: Tensor) -> Tensor:
        """Move to a true minimum: short of one, the exact Hessian is often indefinite."""
        # Newton steps crawl where the Hessian is indefinite, so they only finish the job.
        weights = self.minimise(weights, loss, decay, POLISH_STEPS)
        return self.minimise(weights, loss, decay, NEWTON_STEPS, exact=True)

    def choose_decay(self, weights: Tensor, loss: Loss) -> tuple[Tensor, Tensor]:
        """Warm up under the decay that maximises each member's evidence (MacKay's update)."""
        n_rows = loss.row_weights.sum(1, keepdim=True)
        weights = self.head_start(weights, loss, FIRST_DECAY)
        decay = torch.full_like(n_rows, FIRST_DECAY)
        for _ in range(EVIDENCE_ROUNDS):
            weights = self.minimise(weights, loss, decay, STEPS_PER_EVIDENCE_ROUND)
            forward = Pass(weights, self.inputs)
            spectrum = torch.linalg.eigvalsh(forward.outer_product(loss.row_weights)).clamp(min=0)
            determined = (spectrum / (spectrum + decay)).sum(1, keepdim=True)
            squared_error = 2 * loss.value(forward.outputs).sum(1, keepdim=True)
            noise = squared_error / (n_rows - determined).clamp(min=1) + VARIANCE_FLOOR
            size = weights.square().sum(1, keepdim=True).clamp(min=1e-12)
            decay = (determined * noise / size).clamp(1e-6, 1e3)
        return self.minimise(weights, loss, decay, STEPS_PER_EVIDENCE_ROUND), decay

    def _cost(self, weights: Tensor, loss: Loss, decay: Tensor) -> Tensor:
        misfit = loss.value(Pass(weights, self.inputs).outputs).sum(1, keepdim=True)
        return misfit + (decay * weights**2).sum(1, keepdim=True) / 2


def _solve(matrices: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Solve each member's system, and say whose matrix was positive definite."""
    factors, failures = torch.linalg.cholesky_ex(matrices)
    halfway = torch.linalg.solve_triangular(factors, vectors[:, :, None], upper=False)
    solutions = torch.linalg.solve_triangular(factors.mT, halfway, upper=True)
    return solutions[:, :, 0], failures[:, None] == 0
