"""The factor by which a row's other columns, such as a promotion, widen or narrow its errors.

It is exp(x β), by gamma regression of the errors over g on the standardised features x. A
coefficient counts only if it is clear, with the rows of one time taken to err together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.dependence import block_sums
from ..core.parts import Part
from ..core.rows import Rows
from ..reliability.mixing import CLEAR
from .scale import WILD, Scale

PRIOR_ROWS, ROUNDS, ALTERNATIONS = 10, 6, 3


@dataclass(frozen=True, eq=False)
class InputEffects(Part, name="input_effects"):
    centre: np.ndarray
    coefficients: np.ndarray  # of the features as they come
    limits: np.ndarray  # the least and the greatest x β of training

    @classmethod
    def fit(cls, rows: Rows) -> Self | None:
        """None if no column has a clear effect. g is fitted by turns, as promotions are large."""
        if not rows.features.shape[1]:
            return None
        centre, deviation = rows.features.mean(axis=0), rows.features.std(axis=0) + 1e-9
        inputs, plain_rows = (rows.features - centre) / deviation, rows
        for _ in range(ALTERNATIONS):
            by_size = Scale.fit_curve(plain_rows).at_size(rows.prediction)
            coefficients = _clear_coefficients(inputs, rows.error / by_size, rows)
            if not coefficients.any():
                return None
            found = cls(
                centre, coefficients / deviation, np.quantile(inputs @ coefficients, [0, 1])
            )
            plain_rows = found.removed_from(rows)
        return found

    def factor(self, rows: Rows) -> np.ndarray:
        return np.exp(((rows.features - self.centre) @ self.coefficients).clip(*self.limits))

    def removed_from(self, rows: Rows) -> Rows:
        """With the errors that they would have without these effects."""
        residual = (rows.target - rows.prediction) / self.factor(rows)
        return rows.but(target=rows.prediction + residual)


def _clear_coefficients(inputs: np.ndarray, ratio: np.ndarray, rows: Rows) -> np.ndarray:
    """By Fisher scoring, with a ridge. The standard errors are the sandwich's, by time."""
    inputs = np.column_stack([np.ones(len(inputs)), inputs])
    weighted = inputs.T * (rows.weight_or_ones / rows.weight_or_ones.mean())
    inverse = np.linalg.inv(weighted @ inputs + PRIOR_ROWS * np.eye(inputs.shape[1]))
    coefficients = np.zeros(inputs.shape[1])
    for _ in range(ROUNDS):
        surprise = (ratio * np.exp(-(inputs @ coefficients).clip(-20, 20))).clip(max=WILD) - 1
        coefficients += inverse @ (weighted @ surprise - PRIOR_ROWS * coefficients)
    by_time = np.array([block_sums(row * surprise, rows.blocks) for row in weighted])
    standard_error = np.linalg.norm(inverse @ by_time, axis=1) + 1e-12
    return np.where(np.abs(coefficients) > CLEAR * standard_error, coefficients, 0.0)[1:]
