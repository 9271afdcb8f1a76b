"""Second opinions on a row's target, and signs of how hard the row is."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xgboost
from scipy.spatial import cKDTree

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.core.trees import Trees
from ipr_mlflow.reliability.auto.forest import Forest
from ipr_mlflow.reliability.auto.smoothers import KernelRidge, Ridge

MAX_ROWS = 30_000
LINEAR_FEATURES, KERNEL_FEATURES, NEIGHBOUR_FEATURES = 128, 32, 8
N_NEIGHBOURS, N_NEAREST = 10, 3
BOOSTING = {"eta": 0.15, "max_depth": 6, "min_child_weight": 5, "colsample_bytree": 0.6}
BOOSTING_ROUNDS, BOOSTING_BINS = 60, 128


class Signals(NamedTuple):
    """One row per row. All but `distances` are in the target's units."""

    opinions: np.ndarray  # of the target
    extremes: np.ndarray  # low and high targets of similar rows
    spreads: np.ndarray  # each a rough guess at the size of the noise
    distances: np.ndarray  # to the rows that the witness learned from


class Mahalanobis(Part, name="mahalanobis"):
    """The distance from the middle of the rows, allowing for how the columns vary together."""

    columns: np.ndarray
    middle: np.ndarray
    whitening: np.ndarray

    def __init__(self, features: np.ndarray, columns: np.ndarray) -> None:
        self.columns, self.middle = columns, features[:, columns].mean(axis=0)
        centered = features[:, columns] - self.middle
        # The ridge keeps a direction in which the rows hardly vary from outweighing the rest.
        covariance = centered.T @ centered / len(centered) + 0.05 * np.eye(len(columns))
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T

    def of(self, features: np.ndarray) -> np.ndarray:
        return np.linalg.norm((features[:, self.columns] - self.middle) @ self.whitening, axis=1)


class Witness(Part, name="second_opinions_1"):
    """Several quick models of the target, which never see the rows that they are asked about."""

    center: float
    scale: float
    low: np.ndarray
    high: np.ndarray
    order: np.ndarray
    stretch: np.ndarray
    places: np.ndarray
    targets: np.ndarray
    forest: Forest
    boosted: Trees
    linear: Ridge
    kernel: KernelRidge
    linear_noise: Ridge
    oddness: Mahalanobis

    def __init__(self, rows: Rows, seed: int) -> None:
        rows = rows[rows.weight_or_ones > 0].sample(MAX_ROWS, seed)
        self.center, self.scale = float(rows.target.mean()), float(rows.target.std()) or 1.0
        target, weight = (rows.target - self.center) / self.scale, rows.weight_or_ones
        self.low, self.high = rows.features.min(axis=0), rows.features.max(axis=0)
        features = self._squashed(rows.features)

        self.forest = Forest(features, target, weight, rows.units, seed)
        relevance = self.forest.relevance()
        self.order = np.argsort(-relevance, kind="stable")[:LINEAR_FEATURES]
        self.stretch = np.sqrt(relevance[self.order])
        relevant = features[:, self.order] * self.stretch

        matrix = xgboost.QuantileDMatrix(features, target, weight=weight, max_bin=BOOSTING_BINS)
        settings = BOOSTING | {"seed": seed, "max_bin": BOOSTING_BINS}
        self.boosted = Trees.of(xgboost.train(settings, matrix, BOOSTING_ROUNDS))
        self.linear = Ridge(features[:, self.order], target, weight)
        self.kernel = KernelRidge(relevant[:, :KERNEL_FEATURES], target, weight, seed)
        errors = np.minimum(self.forest.errors, np.quantile(self.forest.errors, 0.99))
        self.linear_noise = Ridge(features[:, self.order], errors, weight)
        self.places = relevant[:, :NEIGHBOUR_FEATURES].astype(np.float32)
        self.targets = target.astype(np.float32)
        self.oddness = Mahalanobis(rows.features, self.order[:KERNEL_FEATURES])

    def testify(self, raw_features: np.ndarray) -> Signals:
        features = self._squashed(raw_features)
        ordered = features[:, self.order].astype(float)
        relevant = ordered * self.stretch
        votes, leaf_error = self.forest.ask(features)
        votes.sort(axis=1)
        # Approximate neighbours are several times quicker to find, and as telling.
        ranks = np.arange(min(N_NEIGHBOURS, len(self.places))) + 1
        distance, index = self._search.query(relevant[:, :NEIGHBOUR_FEATURES], ranks, eps=2)
        targets, errors = self.targets[index].astype(float), self.forest.errors[index]
        opinions = np.column_stack(
            [
                votes.mean(axis=1),
                self.boosted.predict(features),
                self.linear.predict(ordered),
                *self.kernel.predict(relevant[:, :KERNEL_FEATURES]),
                targets[:, :N_NEAREST].mean(axis=1),
                votes[:, votes.shape[1] // 2],
            ]
        )
        extremes = [votes[:, 1], votes[:, -2], targets.min(axis=1), targets.max(axis=1)]
        spreads = [
            votes.std(axis=1),
            leaf_error,
            errors.mean(axis=1),
            targets.std(axis=1),
            opinions.std(axis=1),
            self.linear_noise.predict(ordered).clip(0),
        ]
        distances = [distance[:, 0], distance.mean(axis=1), self.oddness.of(raw_features)]
        return Signals(
            self.center + self.scale * opinions,
            self.center + self.scale * np.column_stack(extremes),
            self.scale * np.column_stack(spreads),
            np.column_stack(distances),
        )

    def _squashed(self, features: np.ndarray) -> np.ndarray:
        """Long tails are pulled in, and a wild value counts as the nearest that was seen."""
        return np.arcsinh(features.clip(self.low, self.high) / 2).astype(np.float32)

    @cached_property
    def _search(self) -> cKDTree:
        return cKDTree(self.places, leafsize=32)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_search"}
