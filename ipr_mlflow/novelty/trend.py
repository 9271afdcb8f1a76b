"""What the target may do beyond the training range, where no held-out row can tell.

A row lies d_k beyond the range of feature k, along which the target has the slope b_k and varies
by v_k. A linear trend that goes on then adds Σ b_k d_k, and one that stops adds nothing. It may
also bend, and the slopes have standard errors e_k. With the edge c_k from the feature's mean, those
two add the variance

    Σ (BEND v_k d_k)² + Σ e_k² ((c_k + d_k)² - c_k²)

This is an assumption and no guarantee: nothing can be proved about rows unlike any that were seen.
"""

import numpy as np
import pandas as pd

from ..columns.features import Encoder
from ..core.dependence import design_effect, intraclass_correlation
from ..core.parts import Part
from ..core.rows import Rows

BEND = 0.25
MOST_ROWS, MOST_FEATURES, BINS = 10_000, 32, 10
STIFFNESS = 0.01  # a ridge, since slopes that cancel in training need not do so beyond it


class Trend(Part, name="trend"):
    """Along the columns of numbers and dates that tell most of the target."""

    places: np.ndarray  # of their features
    low: np.ndarray
    high: np.ndarray
    slopes: np.ndarray
    logged_slopes: np.ndarray  # the part of them that logged predictions have; else zeros
    slope_errors: np.ndarray
    means: np.ndarray
    spreads: np.ndarray  # v, for one standard deviation of the feature

    def __init__(
        self, encoder: Encoder, rows: Rows, target: np.ndarray, logged: np.ndarray | float
    ) -> None:
        """`target` is on the scale on which it is taken to be linear, and so is `logged`."""
        places, some = _axes(encoder), slice(None, None, -(-len(rows) // MOST_ROWS))
        left, logged = (target - logged)[some], np.broadcast_to(logged, len(rows))[some]
        telling = np.array([_explained(left, rows.features[some, place]) for place in places])
        self.places = places[np.argsort(-telling, kind="stable")[:MOST_FEATURES]]

        features = rows.features[:, self.places]
        self.low, self.high = features.min(axis=0), features.max(axis=0)
        features = features[some]
        slopes, residual = linear_fit(features, left)
        self.logged_slopes = linear_fit(features, logged)[0]
        self.slopes = slopes + self.logged_slopes
        self.means = features.mean(axis=0)
        pulls = (features - self.means).T * residual / len(residual)
        self.slope_errors = np.sqrt([design_effect(p, rows.blocks[some]) * (p @ p) for p in pulls])
        bent = np.array([_explained(residual, feature) for feature in features.T])
        self.spreads = np.sqrt(slopes**2 + bent)

    def excess(self, features: np.ndarray) -> np.ndarray:
        """d for each row. It is 0 for every value that training had, and between them."""
        values = features[:, self.places]
        return values - values.clip(self.low, self.high)

    def variance(self, excess: np.ndarray) -> np.ndarray:
        edge = np.where(excess > 0, self.high, self.low) - self.means
        of_slopes = (excess**2 + 2 * edge * excess) @ self.slope_errors**2
        return BEND**2 * excess**2 @ self.spreads**2 + of_slopes


def linear_fit(features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes on standardised features, and the residuals."""
    features, values = features - features.mean(axis=0), values - values.mean()
    ridge = STIFFNESS * len(values) * np.eye(features.shape[1])
    slopes = np.linalg.solve(features.T @ features + ridge, features.T @ values)
    return slopes, values - features @ slopes


def _axes(encoder: Encoder) -> np.ndarray:
    """The first feature of each column but text: its number, or a date's running time."""
    first: dict[object, int] = {}
    for place, column in enumerate(encoder.sources):
        if column.kind != "category":
            first.setdefault(column.name, place)
    return np.array(list(first.values()), int)


def _explained(values: np.ndarray, feature: np.ndarray) -> float:
    """The variance of the values between the feature's deciles."""
    bins = np.ceil(BINS * pd.Series(feature).rank(pct=True).to_numpy())
    return intraclass_correlation(values - values.mean(), bins) * float(values.var())
