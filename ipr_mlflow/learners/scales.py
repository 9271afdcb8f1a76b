"""Learn a skewed target on another scale, and still predict its mean.

The learner is fitted to the Box-Cox transform z = (y^p − 1) / p, which is log y at p = 0. Turning
its output back gives too little for a mean, so the result is multiplied by Σy / Σŷ of the
training rows: the ratio estimator of Snowdon (1991).
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import boxcox, inv_boxcox

from ..core.arguments import is_number
from ..core.parts import Part
from ..errors import InputError


@dataclass(frozen=True)
class PowerScale(Part, name="power_scale"):
    power: float
    largest: float = 1.0  # the mean of the five largest training targets: the unit of y
    factor: float = 1.0

    def forward(self, target: np.ndarray) -> np.ndarray:
        return boxcox(target / self.largest, self.power)

    def back(self, learned: np.ndarray) -> np.ndarray:
        """Above the largest target it goes on in a straight line, so that no row explodes."""
        within = learned.clip(boxcox(0.0, self.power), 0)
        return self.factor * self.largest * (inv_boxcox(within, self.power) + learned.clip(0))

    def slope(self, prediction: np.ndarray) -> np.ndarray:
        """The derivative of `back` where it gives this prediction."""
        top = self.factor * self.largest
        return top * (prediction / top).clip(0, 1) ** (1 - self.power)

    def unbiased(self, target: np.ndarray, prediction: np.ndarray, weight: np.ndarray) -> Self:
        """With the factor that makes these predictions add up to these targets."""
        predicted = float(weight @ prediction)
        return replace(self, factor=float(weight @ target) / predicted) if predicted else self


def power_scale(power: Any) -> PowerScale | None:
    """None for the target's own scale."""
    if not is_number(power) or not 0 <= power <= 1:
        raise InputError(
            f"target_power must be a number from 0 (the logarithm) to 1, got {power!r}."
        )
    return None if power == 1 else PowerScale(float(power))
