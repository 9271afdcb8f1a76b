"""What the mean networks and the variance networks minimise, row by row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

# In units of the target's variance. Without it, a row that is fitted exactly gets no noise.
VARIANCE_FLOOR = 1e-4
MAX_LOG_VARIANCE = 12.0


def noise_variance(outputs: Tensor) -> Tensor:
    """The variance that a variance network's outputs stand for."""
    return outputs.clamp(max=MAX_LOG_VARIANCE).exp() + VARIANCE_FLOOR


@dataclass(frozen=True)
class Loss(ABC):
    """A weighted loss. Targets are (M, N) or (1, N); all else is (M, N)."""

    targets: Tensor
    row_weights: Tensor

    @abstractmethod
    def value(self, outputs: Tensor) -> Tensor: ...

    @abstractmethod
    def slope(self, outputs: Tensor) -> Tensor:
        """The first derivative with respect to the outputs."""

    @abstractmethod
    def curvature(self, outputs: Tensor) -> Tensor:
        """The expected second derivative, which is never negative."""

    def reweighted(self, factor: Tensor) -> Self:
        return replace(self, row_weights=self.row_weights * factor)


class MeanLoss(Loss):
    """Half the squared error."""

    def value(self, outputs: Tensor) -> Tensor:
        return self.row_weights * (outputs - self.targets) ** 2 / 2

    def slope(self, outputs: Tensor) -> Tensor:
        return self.row_weights * (outputs - self.targets)

    def curvature(self, outputs: Tensor) -> Tensor:
        return self.row_weights


class VarianceLoss(Loss):
    """The Gaussian negative log-likelihood of residuals whose squares are the targets."""

    def value(self, outputs: Tensor) -> Tensor:
        variance = noise_variance(outputs)
        return self.row_weights * (self.targets / variance + variance.log()) / 2

    def slope(self, outputs: Tensor) -> Tensor:
        variance = noise_variance(outputs)
        above_floor = 1 - VARIANCE_FLOOR / variance
        return self.row_weights * (1 - self.targets / variance) * above_floor / 2

    def curvature(self, outputs: Tensor) -> Tensor:
        above_floor = 1 - VARIANCE_FLOOR / noise_variance(outputs)
        return self.row_weights * above_floor**2 / 2
