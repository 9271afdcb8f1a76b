"""Tell rows that are unlike the training data, and say why.

A row is unfamiliar if it has a label or a gap that training never showed, a value outside the
`limits`, or ordinary values in an unheard-of combination: it is far from every cluster. The three
share one allowance of false alarms. Each is measured on blocks that were left out, since a new row
will be of a new block.

Source: Laxhammar and Falkman (2015), on anomaly thresholds from held-out distances.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..columns.features import Encoder
from ..columns.fingerprints import hash_labels
from ..columns.schema import Column
from ..columns.shared import LEAST_ROWS
from ..columns.vocabulary import MAX_LABELS
from ..core.dependence import block_sums, effective_count
from ..core.parts import Part
from ..core.rows import Rows, sample_index
from ..core.threads import one_blas_thread
from .limits import Limits, tail_margins

FALSE_ALARMS = 0.01
MIN_ROWS, MAX_ROWS = 40, 8_000
MAX_CENTERS = 64


class Familiarity(Part, name="familiar_rows"):
    """It keeps no training row, only the means of clusters of at least 5."""

    watched: np.ndarray  # the features in which a new row is not bound to be new
    limits: Limits
    centers: np.ndarray
    radius: float  # squared

    def __init__(
        self,
        encoder: Encoder,
        rows: Rows,
        table: pd.DataFrame,
        seed: int,
        clocks: Collection[Column] = (),
    ) -> None:
        """`table` has the cells of the first `rows`. `clocks` are columns that tell the time."""
        routine, new_labels = _routinely_new(_text_cells(encoder, table), rows.blocks)
        ignored = {*routine, *(column.name for column in clocks)}
        self.watched = np.array([column.name not in ignored for column in encoder.sources], bool)
        of_limits = FALSE_ALARMS / 3
        of_distances = max((FALSE_ALARMS - new_labels) / 2, of_limits)

        some = sample_index(len(rows), MAX_ROWS, seed)
        features = rows.features * self.watched
        self.limits = Limits(features, rows.blocks, some, encoder.zeros, of_limits)
        self._cluster(self.placed(features[some]), rows.blocks[some], of_distances, seed)

    def is_unfamiliar(self, features: np.ndarray, novel: np.ndarray) -> np.ndarray:
        """`novel` says which features stand for a new label or gap, as `Encoder.read` does."""
        outside = (novel & self.watched) | (self.excess(features) > 0)
        distance = self.distances(self.placed(features)).min(axis=0)
        return outside.any(axis=1) | (distance > self.radius)

    def _cluster(
        self, placed: np.ndarray, blocks: np.ndarray, false_alarms: float, seed: int
    ) -> None:
        """Half of the blocks shape the clusters, and the other half measure the radius."""
        from sklearn.cluster import KMeans  # slow to import, and serving does without

        self.centers, self.radius = placed.mean(axis=0, keepdims=True), np.inf
        numbers, block = np.unique(blocks, return_inverse=True)
        measured = np.random.default_rng(seed).permutation(len(numbers))[block] % 2 == 1
        distinct = np.unique(placed[~measured], axis=0) if placed.size else placed[:0]
        if min(len(distinct), measured.sum()) < MIN_ROWS / 2:
            return
        n_centers = min(MAX_CENTERS, len(distinct) // 10)
        with threadpool_limits(1):  # its threads would spin on a machine that is shared
            clusters = KMeans(n_centers, max_iter=10, random_state=seed).fit(placed[~measured])
        by_cluster = pd.DataFrame(placed[~measured]).groupby(clusters.labels_)
        self.centers = by_cluster.mean()[by_cluster.size() >= LEAST_ROWS].to_numpy()
        distances = self.distances(placed[measured]).min(axis=0)
        self.radius = _exceeded_by(false_alarms, distances, block[measured])

    def main_range(self, place: int) -> np.ndarray:
        return self.limits.main_range(place)

    def excess(self, features: np.ndarray) -> np.ndarray:
        return self.limits.excess(features * self.watched)

    def placed(self, features: np.ndarray) -> np.ndarray:
        return self.limits.placed(features * self.watched)

    def distances(self, placed: np.ndarray) -> np.ndarray:
        """Squared, from each cluster's mean to each row."""
        with one_blas_thread(len(placed)):
            squares = self.centers @ (-2 * placed.T)
        squares += (self.centers**2).sum(axis=1)[:, None]
        squares += np.einsum("ij,ij->i", placed, placed)
        return squares


def _text_cells(encoder: Encoder, table: pd.DataFrame) -> dict[Any, np.ndarray]:
    """The fingerprints of the labels in each text column."""
    texts = (column for column in encoder.columns if column.kind == "category")
    return {column.name: hash_labels(column.labels(table[column.name])) for column in texts}


def _routinely_new(labels: dict[Any, np.ndarray], blocks: np.ndarray) -> tuple[list[Any], float]:
    """The columns in which a new label is nothing rare, and the share of rows with one elsewhere.

    That is the share of rows whose label too few rows of other blocks have (after Good, 1953).
    """
    shares = {}
    for name, cells in labels.items():
        sizes = pd.Series(cells).groupby(cells).transform("size")
        in_block = pd.Series(cells).groupby([cells, blocks[: len(cells)]]).transform("size")
        all_kept = len(pd.unique(cells)) <= MAX_LABELS
        shares[name] = float((sizes - in_block < LEAST_ROWS).mean()) if all_kept else 1.0
    by_share = pd.Series(shares, dtype=float).sort_values(kind="stable")
    affordable = by_share.cumsum() <= FALSE_ALARMS
    return by_share.index[~affordable].tolist(), float(by_share[affordable].sum())


def _exceeded_by(share: float, distances: np.ndarray, blocks: np.ndarray) -> float:
    """The conformal quantile or, if the blocks are too few for it, a margin beyond the largest."""
    n_blocks = round(effective_count(block_sums(np.ones(len(blocks)), blocks)))
    level = min(1 - share + 1 / (n_blocks + 1), 1)
    maxima = pd.DataFrame(distances).groupby(blocks).max().to_numpy()
    margin = tail_margins(maxima, n_blocks, share)[0]
    radius = np.quantile(distances, level, method="higher") + margin
    return 1.001 * float(radius) + 1e-9  # so that rounding leaves ties inside
