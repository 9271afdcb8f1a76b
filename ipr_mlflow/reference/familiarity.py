"""Tell rows that are unlike the training data, and say why."""

from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.features import Encoder
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.schema import Column
from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.core.threads import one_blas_thread
from ipr_mlflow.reference.ranges import Ranges

MIN_ROWS, MAX_ROWS = 40, 8_000
MAX_CENTERS = 64
FALSE_ALARMS = 0.01
RANGE_MARGIN = 0.25  # of a feature's training range
EDGE_ROWS = 20
SKEWED = 1.2  # times as far from the median up to the 90th percentile as down to the 10th


class ClustersAndRanges(Part, name="familiarity_1"):
    """A row is unfamiliar if it is far from every cluster, or well outside a feature's range.

    The range catches one wild value among many columns; the clusters catch ordinary values in an
    unheard-of combination. Only cluster means are kept, not training rows. Format 1 did this on
    the features as they come.
    """

    low: np.ndarray
    high: np.ndarray
    centers: np.ndarray
    radius: float

    def is_unfamiliar(self, features: np.ndarray) -> np.ndarray:
        placed = self._placed(features)
        outside = ((placed < self.low) | (placed > self.high)).any(axis=1)
        return outside | (self._distances(placed).min(axis=0) > self.radius)

    def reasons(self, reader: Reader, table: pd.DataFrame) -> np.ndarray:
        """What makes each row unfamiliar, in the user's columns and units; "" if nothing does."""
        rows, novel = reader.encoder.read(table)
        reasons = np.full(len(table), "", object)
        flagged = np.flatnonzero(novel.any(axis=1) | self.is_unfamiliar(rows.features))
        if not len(flagged):
            return reasons
        placed, sources = self._placed(rows.features[flagged]), reader.encoder.sources
        excess = np.maximum(self.low - placed, placed - self.high) / (self.high - self.low)
        offsets = np.abs(placed - self.centers[self._distances(placed).argmin(axis=0)])
        cells = table.iloc[flagged].astype(object).to_dict("records")
        for k, (row, values) in enumerate(zip(flagged, cells, strict=True)):
            if novel[row].any():
                cell = _cell(sources[novel[row].argmax()], values)
                reasons[row] = f"{cell} never occurred in training"
            elif excess[k].max() > 0:
                place = int(excess[k].argmax())
                outside = self._outside(reader.encoder, place, placed[k, place])
                reasons[row] = f"{_cell(sources[place], values)} is {outside}"
            else:
                telling = np.argsort(-offsets[k], kind="stable")[:2]
                telling = telling[offsets[k, telling] >= offsets[k].max() / 2]
                named = " and ".join(dict.fromkeys(_cell(sources[at], values) for at in telling))
                reasons[row] = f"the combination of values is unusual, most of all {named}"
        return reasons

    def _outside(self, encoder: Encoder, place: int, value: float) -> str:
        if place >= len(encoder.zeros):
            return "outside the training range"
        ends = encoder.center[place] + encoder.scale[place] * self._range(place)
        low, high = map(_number, np.where(np.abs(ends) < 1e-9 * np.abs(ends).max(), 0.0, ends))
        side = "below" if value < self.low[place] else "above"
        return f"{side} the training range, {low} to {high}"

    def _range(self, place: int) -> np.ndarray:
        low, high = self.low[place] + 1e-6, self.high[place] - 1e-6
        margin = (high - low) * RANGE_MARGIN / (1 + 2 * RANGE_MARGIN)
        return np.array([low + margin, high - margin])

    def _placed(self, features: np.ndarray) -> np.ndarray:
        return features

    def _distances(self, placed: np.ndarray) -> np.ndarray:
        """Squared, from each cluster's mean to each row."""
        with one_blas_thread(len(placed)):
            squares = self.centers @ (-2 * placed.T)
        squares += (self.centers**2).sum(axis=1)[:, None]
        squares += np.einsum("ij,ij->i", placed, placed)
        return squares


class Familiarity(ClustersAndRanges, name="familiarity"):
    """Stray values are left out, and a skewed column of positive numbers is judged by ratios.

    `zeros` says where 0 lies on the first features.
    """

    ranges: Ranges
    skewed: np.ndarray  # which features
    zeros: np.ndarray  # theirs
    stretch: np.ndarray

    def __init__(self, features: np.ndarray, seed: int, zeros: Any = ()) -> None:
        self.ranges = ranges = Ranges(features)
        sample = ranges.without_codes(features[sample_index(len(features), MAX_ROWS, seed)])
        sample = sample.clip(ranges.low, ranges.high)
        low, middle, high = np.quantile(sample[:, : len(zeros)], [0.1, 0.5, 0.9], axis=0)
        positive = ranges.low[: len(zeros)] - zeros > 1e-9 * (high - low)
        lopsided = (low < middle) & (high - middle > SKEWED * (middle - low))
        self.skewed = np.flatnonzero(positive & lopsided)
        self.zeros, self.stretch = np.asarray(zeros)[self.skewed], ranges.stretch.copy()
        self.stretch[self.skewed] = 1.0
        self.stretch[self.skewed] /= self._placed(sample)[:, self.skewed].std(axis=0)

        low, high = self._placed(np.array([ranges.low, ranges.high]))
        # The median is at 0. The short side of a skewed feature gets the smaller margin.
        below, above = RANGE_MARGIN * np.minimum(high - low, 2 * np.abs([low, high])) + 1e-6
        below[self.skewed] /= 2
        # Half of a least positive value suggests another unit, unless values thin out toward it.
        even = np.flatnonzero(positive & ~lopsided)
        crowd = np.sort(sample[:, even], axis=0)[:EDGE_ROWS][-1]
        room = np.maximum((ranges.low[even] - np.take(zeros, even)) / 2, crowd - ranges.low[even])
        below[even] = np.minimum(below[even], room * self.stretch[even])
        self.low, self.high = low - below, high + above
        self._cluster(self._placed(sample), seed)

    def _cluster(self, sample: np.ndarray, seed: int) -> None:
        from sklearn.cluster import KMeans  # slow to import, and serving does without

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
        distances = self._distances(measured).min(axis=0)
        self.radius = 1.001 * float(np.quantile(distances, 1 - FALSE_ALARMS, method="higher"))

    def _range(self, place: int) -> np.ndarray:
        return np.array([self.ranges.low[place], self.ranges.high[place]])

    def _placed(self, features: np.ndarray) -> np.ndarray:
        placed = self.ranges.without_codes(features)
        placed[:, self.skewed] = np.log((1 - placed[:, self.skewed] / self.zeros).clip(1e-30))
        placed *= self.stretch
        return placed


def _cell(column: Column, values: dict[Any, Any]) -> str:
    value = values[column.name]
    if pd.isna(value):
        return f"an empty {column.name}"
    if column.kind == "number" and not isinstance(value, str):
        return f"{column.name} = {_number(value)} {column.unit}".rstrip()
    return f"{column.name} = {value!s:.60}"


def _number(value: float) -> str:
    return f"{value:.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:.4g}"
