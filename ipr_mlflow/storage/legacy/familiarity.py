"""`unfamiliar` in formats 1 and 2, whose clusters lie in coordinates of their own."""

from typing import Any

import numpy as np

from ...columns.ranges import Ranges
from ...novelty.familiarity import Familiarity

MARGIN = 0.25  # of a feature's training range


class FirstFamiliarity(Familiarity, name="familiarity_1"):
    """Format 1 took the features as they come."""

    low: np.ndarray
    high: np.ndarray

    def _main_range(self, place: int) -> np.ndarray:
        low, high = self.low[place] + 1e-6, self.high[place] - 1e-6
        margin = (high - low) * MARGIN / (1 + 2 * MARGIN)
        return np.array([low + margin, high - margin])

    def _excess(self, features: np.ndarray) -> np.ndarray:
        placed = self._placed(features)
        return np.abs(placed - placed.clip(self.low, self.high)) / (self.high - self.low)

    def _placed(self, features: np.ndarray) -> np.ndarray:
        return features


class SecondFamiliarity(FirstFamiliarity, name="familiarity"):
    """Format 2 left strays out, and judged a skewed column of positive numbers by ratios."""

    ranges: Ranges
    skewed: np.ndarray  # which features
    zeros: np.ndarray  # where 0 lies on those
    stretch: np.ndarray

    def _main_range(self, place: int) -> np.ndarray:
        return np.array([self.ranges.low[place], self.ranges.high[place]])

    def _placed(self, features: np.ndarray) -> np.ndarray:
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
