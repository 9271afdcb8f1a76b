"""`unfamiliar` in formats 1 and 2, whose clusters lie in coordinates of their own."""

from typing import Any

import numpy as np

from ...core.parts import Part

MARGIN = 0.25  # of a feature's training range


class FirstFamiliarity(Part, name="familiarity_1"):
    """Format 1 took the features as they come."""

    watched: np.ndarray
    centers: np.ndarray
    radius: float
    low: np.ndarray
    high: np.ndarray

    def is_unfamiliar(self, features: np.ndarray, novel: np.ndarray) -> np.ndarray:
        outside = (novel & self.watched) | (self.excess(features) > 0)
        distance = self.distances(self.placed(features)).min(axis=0)
        return outside.any(axis=1) | (distance > self.radius)

    def distances(self, placed: np.ndarray) -> np.ndarray:
        squares = self.centers @ (-2 * placed.T) + (self.centers**2).sum(axis=1)[:, None]
        return squares + np.einsum("ij,ij->i", placed, placed)

    def main_range(self, place: int) -> np.ndarray:
        low, high = self.low[place] + 1e-6, self.high[place] - 1e-6
        margin = (high - low) * MARGIN / (1 + 2 * MARGIN)
        return np.array([low + margin, high - margin])

    def excess(self, features: np.ndarray) -> np.ndarray:
        placed = self.placed(features)
        return np.abs(placed - placed.clip(self.low, self.high)) / (self.high - self.low)

    def placed(self, features: np.ndarray) -> np.ndarray:
        return features


class SecondFamiliarity(FirstFamiliarity, name="familiarity"):
    """Format 2 left strays out, and judged a skewed column of positive numbers by ratios."""

    ranges: Any  # only its `low`, `high` and `codes` are read
    skewed: np.ndarray  # which features
    zeros: np.ndarray  # where 0 lies on those
    stretch: np.ndarray

    def main_range(self, place: int) -> np.ndarray:
        return np.array([self.ranges.low[place], self.ranges.high[place]])

    def placed(self, features: np.ndarray) -> np.ndarray:
        # A code lies where the clusters had it: at the median, or as near to that as the range is.
        median = np.clip(0.0, self.ranges.low, self.ranges.high)
        placed = np.where(features == self.ranges.codes, median, features)
        placed[:, self.skewed] = np.log((1 - placed[:, self.skewed] / self.zeros).clip(1e-30))
        return placed * self.stretch


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """Whether a new label counts was stored with each text column: it did if that was `closed`."""
    familiarity, encoder = state["familiarity"], state["reader"].encoder
    if hasattr(familiarity, "watched"):
        return {}
    texts = [column.name for column in encoder.columns if column.kind == "category"]
    known = zip(texts, encoder.vocabularies, strict=True)
    routine = {name for name, vocabulary in known if not vocabulary.closed}
    watched = np.array([column.name not in routine for column in encoder.sources], bool)
    return {"familiarity": familiarity.but(watched=watched)}
