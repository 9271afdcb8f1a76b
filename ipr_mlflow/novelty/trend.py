"""What the target may do beyond the training range, where no held-out row can tell.

Each feature is taken on the scale on which it acts: as it is, or by its logarithm, whichever fits
the target better. A row lies d_k beyond its range, along which the target has the slope b_k and
varies by v_k. A trend that goes on then adds Σ b_k d_k, and one that stops adds nothing. It may
also bend, and the slopes have standard errors e_k. With the edge c_k from the feature's mean, those
two add the variance

    Σ (BEND v_k d_k)² + Σ e_k² ((c_k + d_k)² - c_k²)

A value that lies many ranges out is more likely a slip or a code than an amount, so d_k stops
growing. This is an assumption: nothing can be proved about rows unlike any that were seen.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..columns.features import Encoder
from ..columns.ranges import edges, split_off_strays
from ..columns.shared import LEAST_ROWS, middle
from ..core.dependence import design_effect, intraclass_correlation
from ..core.parts import Part
from ..core.rows import Rows

BEND = 0.25
FARTHEST = 3  # the greatest d, in widths of the range
KNEE = 0.1  # of a feature's usual size; nearer to 0, its logarithm gives way to a straight line
MOST_ROWS, MOST_FEATURES, BINS = 10_000, 32, 10
STIFFNESS = 0.01  # a ridge, since slopes that cancel in training need not do so beyond it


class Trend(Part, name="scaled_trend"):
    """Along the columns of numbers and dates that tell most of the target."""

    places: np.ndarray  # of their features
    low: np.ndarray
    high: np.ndarray
    curved: np.ndarray  # which of them act by their logarithm
    zeros: np.ndarray  # where 0 lies on those
    knees: np.ndarray
    means: np.ndarray  # on the scale on which each acts
    stds: np.ndarray
    slopes: np.ndarray  # these four are for one standard deviation on that scale
    logged_slopes: np.ndarray  # the part of them that logged predictions have; else zeros
    slope_errors: np.ndarray
    spreads: np.ndarray  # v

    def __init__(
        self,
        encoder: Encoder,
        rows: Rows,
        target: np.ndarray,
        logged: np.ndarray | float,
        codes: Collection[Any] = (),
    ) -> None:
        """`target` and `logged` are on the additive scale. Columns of `codes` have no trend."""
        sources, some = encoder.sources, slice(None, None, -(-len(rows) // MOST_ROWS))
        places = np.array(
            [p for p in ordered_features(encoder) if sources[p].name not in codes], int
        )
        left, logged = (target - logged)[some], np.broadcast_to(logged, len(rows))[some]
        telling = np.array([_explained(left, rows.features[some, place]) for place in places])
        self.places = places[np.argsort(-telling, kind="stable")[:MOST_FEATURES]]

        ranges = [_range(rows.features[:, place]) for place in self.places]
        self.low, self.high = np.reshape(ranges, (-1, 2)).T.copy()
        values = rows.features[some, self.places].clip(self.low, self.high)
        self._choose_scales(encoder, values, left)
        features = self._scaled(values)
        slopes, residual = linear_fit(features, left)
        self.logged_slopes = linear_fit(features, logged)[0]
        self.slopes = slopes + self.logged_slopes
        pulls = features.T * residual / len(residual)
        self.slope_errors = np.sqrt([design_effect(p, rows.blocks[some]) * (p @ p) for p in pulls])
        bent = np.array([_explained(residual, feature) for feature in features.T])
        self.spreads = np.sqrt(slopes**2 + bent)

    def excess(self, features: np.ndarray) -> np.ndarray:
        """d for each row. It is 0 within the range."""
        values = features[:, self.places]
        excess = self._scaled(values) - self._scaled(values.clip(self.low, self.high))
        most = FARTHEST * (self._scaled(self.high) - self._scaled(self.low))
        return excess.clip(-most, most)

    def variance(self, excess: np.ndarray) -> np.ndarray:
        edge = self._scaled(np.where(excess > 0, self.high, self.low))
        of_slopes = (excess**2 + 2 * edge * excess) @ self.slope_errors**2
        return BEND**2 * excess**2 @ self.spreads**2 + of_slopes

    def _choose_scales(self, encoder: Encoder, values: np.ndarray, target: np.ndarray) -> None:
        """Each is judged by what the other features leave of the target."""
        slopes, residual = linear_fit(values, target)
        curved, knees = [], []
        for k in np.flatnonzero(self.places < len(encoder.zeros)):
            amounts = values[:, k] - encoder.zeros[self.places[k]]
            if not np.ptp(amounts) or len(sizes := np.abs(amounts[np.abs(amounts) > 1e-9])) == 0:
                continue
            knee, effect = KNEE * middle(sizes), residual + slopes[k] * values[:, k]
            if _fit(np.arcsinh(amounts / knee), effect) > (1 + 1e-6) * _fit(amounts, effect):
                curved.append(k)
                knees.append(knee)
        self.curved, self.knees = np.array(curved, int), np.array(knees, float)
        self.zeros = encoder.zeros[self.places[self.curved]]
        acting = self._acting(values)
        self.means = acting.mean(axis=0)
        self.stds = np.where(np.ptp(acting, axis=0) > 0, acting.std(axis=0), 1.0)

    def _acting(self, values: np.ndarray) -> np.ndarray:
        acting = values.copy()
        acting[..., self.curved] = np.arcsinh((values[..., self.curved] - self.zeros) / self.knees)
        return acting

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return (self._acting(values) - self.means) / self.stds


def linear_fit(features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes on standardised features, and the residuals."""
    features, values = features - features.mean(axis=0), values - values.mean()
    ridge = STIFFNESS * len(values) * np.eye(features.shape[1])
    slopes = np.linalg.solve(features.T @ features + ridge, features.T @ values)
    return slopes, values - features @ slopes


def ordered_features(encoder: Encoder) -> np.ndarray:
    """The first feature of each column but text: its number, or a date's running time."""
    first: dict[object, int] = {}
    for place, column in enumerate(encoder.sources):
        if column.kind != "category":
            first.setdefault(column.name, place)
    return np.array(list(first.values()), int)


def _range(feature: np.ndarray) -> tuple[float, float]:
    """With the strays on a side only if enough rows have them."""
    below, main, above = split_off_strays(feature)
    low = edges(below if len(below) >= LEAST_ROWS else main)[0]
    return low, edges(above if len(above) >= LEAST_ROWS else main)[1]


def _fit(feature: np.ndarray, values: np.ndarray) -> float:
    """The sum of squares that a straight line explains."""
    centered = feature - feature.mean()
    return float((centered @ values) ** 2 / (centered @ centered or 1))


def _explained(values: np.ndarray, feature: np.ndarray) -> float:
    """The variance of the values between the feature's deciles."""
    bins = np.ceil(BINS * pd.Series(feature).rank(pct=True).to_numpy())
    return intraclass_correlation(values - values.mean(), bins) * float(values.var())
