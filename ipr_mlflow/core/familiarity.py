"""Tell rows that are unlike the training data."""

import numpy as np

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import sample_index

MIN_ROWS, MAX_ROWS = 40, 8_000
MAX_CENTERS = 64
FALSE_ALARMS = 0.01
RANGE_MARGIN = 0.25  # of a feature's training range


class Familiarity(Part, name="familiarity_1"):
    """A row is unfamiliar if it is far from every cluster, or well outside a feature's range.

    The range catches one wild value among many columns; the clusters catch ordinary values in an
    unheard-of combination. Only cluster means are kept, not training rows.
    """

    low: np.ndarray
    high: np.ndarray
    centers: np.ndarray
    radius: float

    def __init__(self, features: np.ndarray, seed: int) -> None:
        from sklearn.cluster import KMeans  # slow to import, and serving does without

        low, high = features.min(axis=0), features.max(axis=0)
        margin = RANGE_MARGIN * (high - low) + 1e-6
        self.low, self.high = low - margin, high + margin

        sample = features[sample_index(len(features), MAX_ROWS, seed)]
        distinct = np.random.default_rng(seed).permutation(np.unique(sample, axis=0))
        self.centers, self.radius = sample.mean(axis=0, keepdims=True), np.inf
        if len(distinct) < MIN_ROWS:
            return
        # The radius is measured on rows that did not shape the clusters, as new rows will not.
        clustered, measured = np.array_split(distinct, 2)
        n_centers = min(MAX_CENTERS, len(clustered) // 10)
        clusters = KMeans(n_centers, max_iter=10, random_state=seed).fit(clustered)
        crowded = np.bincount(clusters.labels_, minlength=n_centers) > 2
        self.centers = clusters.cluster_centers_[crowded]
        distances = self._distance(measured)
        self.radius = 1.001 * float(np.quantile(distances, 1 - FALSE_ALARMS, method="higher"))

    def is_unfamiliar(self, features: np.ndarray) -> np.ndarray:
        outside = ((features < self.low) | (features > self.high)).any(axis=1)
        return outside | (self._distance(features) > self.radius)

    def _distance(self, features: np.ndarray) -> np.ndarray:
        """Squared distance to the nearest cluster mean."""
        closeness = self.centers @ features.T - (self.centers**2).sum(axis=1)[:, None] / 2
        return np.einsum("ij,ij->i", features, features) - 2 * closeness.max(axis=0)
