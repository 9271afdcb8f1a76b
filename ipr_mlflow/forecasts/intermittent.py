"""Quantiles for a series that is often 0, such as the sales of a slow item.

The target is 0, or with the chance π an amount of mean μ / π (Croston, 1972). The chance is a blend
of the series' recent shares of amounts (Teunter, Syntetos and Babai, 2011) and of the forecast over
its usual amount. μ is a blend of the forecast and the series' recent means. All series share the
weights, and the shape of an amount's distribution.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.parts import Part
from ..core.rows import Rows
from ..reliability.auto.shape import LEVELS
from ..reliability.auto.solvers import nonnegative
from ..reliability.mixing import mean_size
from .history import LONG, MIDDLE, SHORT, Actuals

SMOOTH = 0.9  # a series with at least this share of amounts is not intermittent
FEWEST_LABELS = 3  # that tell so
FEWEST_AMOUNTS, PRIOR_ROWS = 30, 3
LEAST_CHANCE = 0.005
SHAPE_LEVELS = np.linspace(0, 0.99, 34)


@dataclass(frozen=True, eq=False)
class Intermittent(Part, name="intermittent"):
    """`ours` are always the quantiles of the rows' errors without this, at `LEVELS`."""

    typical_amount: float  # for a series that has shown none yet
    chance_weights: np.ndarray
    mean_weights: np.ndarray
    shape: np.ndarray  # the quantiles at `SHAPE_LEVELS` of an amount over its mean

    @classmethod
    def fit(cls, rows: Rows, actuals: Actuals, ours: np.ndarray) -> Self | None:
        """None unless some series are often 0, and none is ever less."""
        used = np.flatnonzero(_applies(actuals))
        if rows.target.min() < 0 or np.count_nonzero(rows.target[used]) < FEWEST_AMOUNTS:
            return None
        rows, actuals, ours = rows[used], actuals.take(used), ours[used]
        weight, is_amount = rows.weight_or_ones, rows.target > 0
        scale = np.maximum(mean_size(ours), 1e-300)
        typical = float(np.median(rows.target[is_amount]))
        chances, means = _terms(rows.prediction, actuals, typical)
        found = cls(
            typical,
            _blend(chances, is_amount, weight),
            _blend(means / scale[:, None], rows.target / scale, weight),
            shape=np.empty(0),
        )
        _, amount = found._chance_and_amount(rows.prediction, actuals)
        is_sized = is_amount & (amount > 0)
        if not is_sized.any():
            return None
        return found.but(shape=np.quantile(rows.target[is_sized] / amount[is_sized], SHAPE_LEVELS))

    def quantiles(self, prediction: np.ndarray, actuals: Actuals, ours: np.ndarray) -> np.ndarray:
        chance, amount = self._chance_and_amount(prediction, actuals)
        among_amounts = 1 - (1 - LEVELS) / chance[:, None]
        in_amounts = np.interp(among_amounts, SHAPE_LEVELS, self.shape)
        targets = amount[:, None] * np.where(among_amounts > 0, in_amounts, 0.0)
        return np.where(_applies(actuals)[:, None], targets - prediction[:, None], ours)

    def _chance_and_amount(
        self, prediction: np.ndarray, actuals: Actuals
    ) -> tuple[np.ndarray, np.ndarray]:
        chances, means = _terms(prediction, actuals, self.typical_amount)
        chance = (chances @ self.chance_weights).clip(LEAST_CHANCE, 1)
        return chance, means @ self.mean_weights / chance


def _applies(actuals: Actuals) -> np.ndarray:
    return (actuals.recent.weight[:, LONG] > FEWEST_LABELS) & (actuals.nonzero[:, LONG] < SMOOTH)


def _terms(
    prediction: np.ndarray, actuals: Actuals, typical_amount: float
) -> tuple[np.ndarray, np.ndarray]:
    """Guesses of each row's chance of an amount, and of its mean."""
    forecast, shares = prediction.clip(min=0), actuals.nonzero[:, [SHORT, MIDDLE, LONG]]
    usual, has_amounts = np.full(len(forecast), typical_amount), shares[:, -1] > 0
    usual[has_amounts] = np.exp(actuals.log_amount[has_amounts, LONG] / shares[has_amounts, -1])
    chances = np.column_stack([(forecast / usual).clip(max=1), shares])
    return chances, np.column_stack([forecast, shares * usual[:, None]])


def _blend(terms: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    even = np.full(terms.shape[1], 1 / terms.shape[1])
    return nonnegative(even, PRIOR_ROWS)(terms, target, weight)
