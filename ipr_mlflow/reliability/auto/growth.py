"""How the size of the errors grows with the target, as it does for prices and counts.

A row at the level m has the size hypot(m − origin, width)^p, with the origin and the width of the
target's warp. That is the power-of-the-mean model (Carroll and Ruppert, 1988): p is 1/2 for counts
and 1 for errors in proportion. It is the p under which Laplace errors are most likely.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.parts import Part
from ...core.rows import Rows
from ...learners.base_learners.warps import most_even
from .trainer import Trainer

POWERS = (0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Growth(Part, name="growth"):
    origin: float
    width: float
    power: float
    factor: float = 1.0  # makes the errors, in units of their mean, as large as the sizes

    @classmethod
    def fit(cls, rows: Rows, level: np.ndarray, trainer: Trainer) -> Self | None:
        """None unless the errors grow beyond chance."""
        error, weight = rows.error / rows.error.mean(), trainer.weight

        def scaled(growth: Self) -> Self:
            return growth.but(factor=float(np.average(error / growth.size(level), weights=weight)))

        def losses(growth: Self) -> np.ndarray:
            size = growth.size(level)
            return error / size + np.log(size)

        origin, width = map(float, most_even(rows.target))
        flat, *growing = (scaled(cls(origin, width, power)) for power in (0.0, *POWERS))
        best = min(growing, key=lambda growth: weight @ losses(growth))
        return best if trainer.gains(losses(flat), losses(best)) else None

    def size(self, level: np.ndarray) -> np.ndarray:
        return self.factor * np.hypot((level - self.origin) / self.width, 1) ** self.power
