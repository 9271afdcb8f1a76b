"""The optimiser for large problems: Adam on minibatches, keeping each member's best weights."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from .losses import Loss
from .perceptrons import Pass, outputs

BATCH_SIZE = 256
LEARNING_RATE = 0.03
CHECKS = 12
FOLDS = 10
DECAYS = (0.01, 0.1, 1.0, 10.0, 100.0)


def count_warm_up_steps(n_rows: int) -> int:
    """64 passes over the rows, within limits."""
    return int(np.clip(64 * n_rows // BATCH_SIZE, 600, 10_000))


class Adam:
    """Minimises a loss plus half of decay (M, 1) or (M, P) times the squared weights.

    Each member validates on another tenth of the groups, so a committee learns from every row.
    """

    rounds = 2

    def __init__(self, inputs: Tensor, groups: np.ndarray, random: np.random.RandomState) -> None:
        self.inputs = inputs.float()
        self.random = random
        self.n_folds = min(FOLDS, groups.max() + 1)
        folds = random.permutation(groups.max() + 1)[groups] % self.n_folds
        self.folds = torch.as_tensor(folds, device=inputs.device)
        self.warm_up_steps = count_warm_up_steps(len(groups))
        self.mean_steps = self.variance_steps = self.warm_up_steps // 6
        self.final_steps = self.warm_up_steps // 3

    def minimise(self, weights: Tensor, loss: Loss, decay: Tensor, steps: int) -> Tensor:
        own_fold = torch.arange(len(weights), device=weights.device)[:, None] % self.n_folds
        return self._descend(weights, loss, decay, steps, self.folds == own_fold)[0]

    def head_start(self, weights: Tensor, loss: Loss, decay: float) -> Tensor:
        """Leave the weights alone: Adam's small steps give a network time to bend."""
        return weights

    def polish(self, weights: Tensor, loss: Loss, decay: Tensor) -> Tensor:
        """Leave the weights alone: converging further would undo the early stopping."""
        return weights

    def choose_decay(self, weights: Tensor, loss: Loss) -> tuple[Tensor, Tensor]:
        """Warm up under the decay that validates best in a short race from one start."""
        decays = weights.new_tensor(DECAYS)[:, None]
        start = weights[:1].expand(len(decays), -1)
        race = replace(loss, row_weights=loss.row_weights[:1])
        _, errors = self._descend(start, race, decays, self.final_steps, self.folds[None] == 0)
        decay = decays[errors.argmin()].expand(len(weights), 1)
        return self.minimise(weights, loss, decay, self.warm_up_steps), decay

    def _descend(
        self, start: Tensor, loss: Loss, decay: Tensor, steps: int, held_out: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each member's best weights, and their loss on its held-out rows."""
        training = validation = replace(
            loss, targets=loss.targets.float(), row_weights=loss.row_weights.float()
        )
        if self.n_folds > 1:
            training, validation = training.reweighted(~held_out), training.reweighted(held_out)

        def validate(weights: Tensor) -> Tensor:
            return validation.value(outputs(weights, self.inputs)).sum(1, keepdim=True)

        weights = best = start.float()
        lowest = validate(weights)
        momentum, power = torch.zeros_like(weights), torch.zeros_like(weights)
        decay = decay.float() * BATCH_SIZE / len(self.folds)
        # Checks crowd the start, where noisy data begin to be overfitted.
        checks = {math.ceil(steps * (check / CHECKS) ** 2) for check in range(1, CHECKS + 1)}
        for step, rows in enumerate(self._batches(steps), start=1):
            gradient = self._gradient(weights, training, rows).addcmul_(decay, weights)
            momentum.lerp_(gradient, 0.1)
            power.lerp_(gradient**2, 0.01)
            rate = LEARNING_RATE * min(step / 20, 1) * (1 - (step - 1) / steps)
            rate *= math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            weights = weights.addcdiv(momentum, power.sqrt() + 1e-8, value=-rate)
            if step in checks:
                error = validate(weights)
                best = torch.where(error <= lowest, weights, best)
                lowest = torch.fmin(error, lowest)
        return best.double(), lowest

    def _batches(self, steps: int) -> Tensor:
        n_rows = len(self.folds)
        epochs = [self.random.permutation(n_rows) for _ in range(steps * BATCH_SIZE // n_rows + 1)]
        rows = np.concatenate(epochs)[: steps * BATCH_SIZE].reshape(steps, BATCH_SIZE)
        return torch.as_tensor(rows, device=self.inputs.device)

    def _gradient(self, weights: Tensor, loss: Loss, rows: Tensor) -> Tensor:
        forward = Pass(weights, self.inputs.index_select(1, rows))
        batch = type(loss)(
            loss.targets.index_select(1, rows), loss.row_weights.index_select(1, rows)
        )
        return forward.gradient(batch.slope(forward.outputs))
