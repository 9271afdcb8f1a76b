"""Training a pool of networks, by maximum likelihood, approximate Bayes or the bootstrap."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from . import delta
from .adam import Adam
from .levenberg import LevenbergMarquardt
from .losses import VARIANCE_FLOOR, MeanLoss, VarianceLoss, noise_variance
from .perceptrons import initial_weights, outputs
from .settings import Settings


class Pool(ABC):
    """Networks trained side by side on standardised rows, as soon as the pool is made.

    Targets and row weights are (1, N), and groups number the rows' groups from 0.
    """

    mean_weights: Tensor
    alpha: Tensor

    def __init__(
        self,
        settings: Settings,
        inputs: Tensor,
        targets: Tensor,
        row_weights: Tensor,
        groups: np.ndarray,
        random: np.random.RandomState,
    ) -> None:
        self.settings, self.inputs, self.random = settings, inputs, random
        self.targets, self.row_weights, self.groups = targets, row_weights, groups
        self.optimiser = (
            LevenbergMarquardt(inputs) if settings.second_order else Adam(inputs, groups, random)
        )
        self._train()

    @abstractmethod
    def _train(self) -> None: ...

    def _warm_up(self, loss: MeanLoss) -> tuple[Tensor, Tensor]:
        """Mean networks for a noise variance of 1, and the decay that they were fitted with."""
        settings, optimiser = self.settings, self.optimiser
        start = initial_weights(settings.n_members, settings.hidden_units, self.inputs, self.random)
        if settings.alpha is None:
            return optimiser.choose_decay(start, loss)
        start = optimiser.head_start(start, loss, settings.alpha)
        decay = start.new_full((len(start), 1), settings.alpha)
        return optimiser.minimise(start, loss, decay, optimiser.warm_up_steps), decay

    def _start_variance(self, loss: VarianceLoss) -> Tensor:
        """Variance networks that set out from the best constant."""
        n_networks, n_units = len(loss.targets), self.settings.variance_units
        weights = initial_weights(n_networks, n_units, self.inputs, self.random)
        weights[:, -1:] = _log_mean(loss)
        if n_units == 0:
            return weights
        return self.optimiser.head_start(weights, loss, self.settings.variance_alpha)

    def _fit_variance(self, weights: Tensor, loss: VarianceLoss, steps: int) -> Tensor:
        if self.settings.variance_units == 0:
            return _log_mean(loss)
        decay = torch.full_like(weights, self.settings.variance_alpha)
        # A decaying output bias would pull the noise toward the variance of the whole target.
        decay[:, -1] = 0
        return self.optimiser.minimise(weights, loss, decay, steps)


class LikelihoodPool(Pool):
    """Pairs of a mean and a variance network, fitted in turn: maximum likelihood or Bayes."""

    def covariance_roots(self, hessian: str) -> tuple[Tensor, int]:
        """The delta estimator's roots, and how many members had an indefinite Hessian."""
        exact = hessian == "exact"
        matrices = delta.loss_hessian(self.mean_weights, self.inputs, self.loss, exact)
        return delta.covariance_roots(matrices, self.alpha)

    def _train(self) -> None:
        optimiser = self.optimiser
        row_weights = self.row_weights.expand(self.settings.n_members, -1)
        self.loss = MeanLoss(self.targets, row_weights)
        self.mean_weights, self.alpha = self._warm_up(self.loss)
        residuals = VarianceLoss(self._squared_residuals(), row_weights)
        self.variance_weights = self._start_variance(residuals)
        if self.settings.alpha is None:
            # From here on errors are divided by the noise, so the chosen decay must be too.
            self.alpha = self.alpha / noise_variance(_log_mean(residuals))

        for _ in range(optimiser.rounds):
            self._fit_mean(optimiser.mean_steps)
            loss = VarianceLoss(self._variance_targets(), row_weights)
            self.variance_weights = self._fit_variance(
                self.variance_weights, loss, optimiser.variance_steps
            )
        self._fit_mean(optimiser.final_steps)
        if self.settings.hessian == "exact":
            self.mean_weights = optimiser.polish(self.mean_weights, self.loss, self.alpha)

    def _fit_mean(self, steps: int) -> None:
        noise = noise_variance(outputs(self.variance_weights, self.inputs))
        self.loss = MeanLoss(self.targets, self.row_weights / noise)
        self.mean_weights = self.optimiser.minimise(self.mean_weights, self.loss, self.alpha, steps)

    def _squared_residuals(self) -> Tensor:
        return (self.targets - outputs(self.mean_weights, self.inputs)) ** 2

    def _variance_targets(self) -> Tensor:
        squares = self._squared_residuals()
        if self.settings.method == "bayes":
            # Integrating the mean's weights out gives back the noise that the mean has fitted.
            # Training on the exact Hessian diverges once its eigenvalues are clipped.
            roots, _ = self.covariance_roots("outer")
            return squares + delta.model_variance(self.mean_weights, self.inputs, roots)
        if self.settings.variance_units == 0:
            n_rows = squares.shape[1]
            return squares * n_rows / max(n_rows - 1, 1)
        return squares


class BootstrapPool(Pool):
    """Mean networks, each fitted to the distinct groups of one draw with replacement."""

    def fit_noise(self, committees: np.ndarray) -> Tensor:
        """One variance network for each committee, a row of member numbers."""
        predictions = outputs(self.mean_weights, self.inputs)
        targets, usable = [], []
        for members in committees.tolist():
            unseen = ~self.in_bag[members]
            out_of_bag = (predictions[members] * unseen).sum(0) / unseen.sum(0).clamp(min=1)
            squares = (self.targets[0] - out_of_bag) ** 2
            targets.append((squares - predictions[members].var(0)).clamp(min=0))
            usable.append(unseen.any(0))
        if not all(rows.any() for rows in usable):
            raise InputError(
                "The bootstrap learns the noise from rows that a member did not see, but all "
                f"{committees.shape[1]} members saw all {self.groups.max() + 1} sample(s) or "
                "group(s). Add rows, groups or members, or use method='bayes'."
            )
        loss = VarianceLoss(torch.stack(targets), self.row_weights * torch.stack(usable))
        steps = self.optimiser.rounds * self.optimiser.variance_steps
        return self._fit_variance(self._start_variance(loss), loss, steps)

    def _train(self) -> None:
        n_groups = self.groups.max() + 1
        draws = self.random.randint(n_groups, size=(self.settings.n_members, n_groups))
        in_bag = np.array([np.isin(self.groups, draw) for draw in draws])
        self.in_bag = torch.as_tensor(in_bag, device=self.inputs.device)
        self.mean_weights, self.alpha = self._warm_up(
            MeanLoss(self.targets, self.row_weights * self.in_bag)
        )


def _log_mean(loss: VarianceLoss) -> Tensor:
    """The output (M, 1) that stands for the weighted mean of the targets."""
    mean = (loss.targets * loss.row_weights).sum(1) / loss.row_weights.sum(1)
    return (mean[:, None] - VARIANCE_FLOOR).clamp(min=VARIANCE_FLOOR / 100).log()
