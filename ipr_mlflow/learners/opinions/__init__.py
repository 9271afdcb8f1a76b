"""Second opinions on a row's target, and signs of how hard the row is."""

from typing import Any, NamedTuple

import numpy as np
import xgboost

from ipr_mlflow.core.parts import Part
from ipr_mlflow.core.rows import Rows
from ipr_mlflow.learners.effects import Effects, label_means, with_effects
from ipr_mlflow.learners.interrupts import raising_lost_interrupts
from ipr_mlflow.learners.opinions.forest import Forest
from ipr_mlflow.learners.opinions.linear import Mahalanobis, Ridge
from ipr_mlflow.learners.opinions.network import fit_network
from ipr_mlflow.learners.opinions.splines import Splines
from ipr_mlflow.learners.plain import Perceptron
from ipr_mlflow.learners.trees import Trees
from ipr_mlflow.reference.ranges import Ranges

NAMES = (
    "extra_trees",
    "extra_trees_median",
    "neighbours",
    "boosted_splines",
    "splines",
    "robust_splines",
    "linear",
    "network",
)
MAX_ROWS = 30_000
LINEAR_FEATURES, SMOOTH_FEATURES, NEIGHBOUR_FEATURES = 128, 32, 8
BOOSTING: dict[str, Any] = {
    "eta": 0.15,
    "max_depth": 6,
    "min_child_weight": 5,
    "colsample_bytree": 0.6,
    "max_bin": 128,
}
BOOSTING_ROUNDS = 60
LABEL_NOISE_ROWS = 10  # how many rows' worth of the overall error each label's error starts with
MAX_RANGES = 30  # a value farther outside the training range counts as this far
SWING = 0.25  # of the target's spread that a feature explains, for each deviation beyond its range


class Signals(NamedTuple):
    """One row per row. All but `distances` are in the target's units."""

    opinions: np.ndarray  # of the target, as `NAMES` lists them, at the edge of the range at most
    extremes: np.ndarray  # low and high targets of similar rows
    spreads: np.ndarray  # each a rough guess at the size of the noise
    distances: np.ndarray  # to the rows that were learned from
    beyond: np.ndarray  # past that edge: how far a linear truth moves, and how far any might

    def of(self, rows: np.ndarray) -> "Signals":
        return Signals(*(part[rows] for part in self))


class SecondOpinions(Part, name="second_opinions"):
    """Several quick models of the target, or of its logarithm."""

    log_target: bool
    center: float
    scale: float
    effects: Effects | None
    ranges: Ranges
    order: np.ndarray  # of the features, the most telling first
    relevance: np.ndarray  # of the first of those
    forest: Forest
    places: np.ndarray  # of the training rows, for distances
    targets: np.ndarray
    boosted: Trees
    head_start: float  # the share of the splines' answer from which the boosted trees set out
    splines: Splines
    linear: Ridge
    network: Perceptron
    linear_noise: Ridge
    label_noise: np.ndarray | None
    oddness: Mahalanobis
    slopes: np.ndarray

    def __init__(self, rows: Rows, seed: int, *, log_target: bool = False) -> None:
        rows = rows[rows.weight_or_ones > 0].sample(MAX_ROWS, seed)
        target, weight = np.log(rows.target) if log_target else rows.target, rows.weight_or_ones
        self.log_target = log_target
        self.center, self.scale = float(target.mean()), float(target.std()) or 1.0
        target = (target - self.center) / self.scale
        self.effects, features = Effects.learn(rows, target)
        self.ranges = Ranges(features)
        inside = self.ranges.inside(features)
        squashed = _squashed(inside)

        self.forest = Forest(squashed, target, weight, rows.blocks, seed)
        relevance = self.forest.relevance()
        self.order = np.argsort(-relevance, kind="stable")[:LINEAR_FEATURES]
        self.relevance = relevance[self.order[:SMOOTH_FEATURES]]
        ordered = inside[:, self.order]
        smooth, places = self._stretched(squashed)
        self.places = places.astype(np.float32)
        self.targets = target.astype(np.float32)

        self.splines = Splines(ordered, target, weight)
        additive = self.splines.predict(ordered)[:, 0]
        misfit = np.mean((target - additive) ** 2) + 1e-30
        self.head_start = min(float(np.mean(self.forest.errors**2) / misfit), 1.0)
        self.boosted = _boost(
            _beside(squashed, additive), target, weight, self.head_start * additive, seed
        )
        self.linear = Ridge(ordered, target, weight)
        self.network = fit_network(smooth, target, weight, seed)

        errors = np.minimum(self.forest.errors, np.quantile(self.forest.errors, 0.99))
        self.linear_noise = Ridge(squashed[:, self.order].astype(float), errors, weight)
        self.label_noise = None
        if self.effects:
            self.label_noise = label_means(
                rows, errors / (errors.mean() or 1) - 1, LABEL_NOISE_ROWS
            )
        self.oddness = Mahalanobis(inside, self.order[:SMOOTH_FEATURES])
        # These slopes are stiffer than `linear`'s, which cancel out only among the training rows.
        covariance = ordered[:, :SMOOTH_FEATURES].T @ target / len(target)
        self.slopes = self.oddness.whitening @ (self.oddness.whitening.T @ covariance)

    def predict(self, rows: Rows) -> Signals:
        features = with_effects(self.effects, rows)
        inside = self.ranges.inside(features)
        squashed, ordered = _squashed(inside), inside[:, self.order]
        smooth, places = self._stretched(squashed)
        votes, leaves = self.forest.ask(squashed)
        votes.sort(axis=1)
        members = self.forest.members.take(leaves).astype(np.intp)
        distances, nearness = self._near(places, members)
        targets, additive = self.targets.take(members), self.splines.predict(ordered)
        opinions = np.column_stack(
            [
                votes.mean(axis=1),
                votes[:, votes.shape[1] // 2],
                np.einsum("ij,ij->i", nearness, targets),
                self.boosted.predict(
                    _beside(squashed, additive[:, 0]), self.head_start * additive[:, 0]
                ),
                additive,
                self.linear.predict(ordered),
                self.network.predict(smooth),
            ]
        )
        extremes = [votes[:, 1], votes[:, -2], targets.min(axis=1), targets.max(axis=1)]
        spreads = [
            votes.std(axis=1),
            self.forest.leaf_errors.take(leaves).mean(axis=1, dtype=float),
            np.einsum("ij,ij->i", nearness, self.forest.errors.take(members)),
            targets.std(axis=1, dtype=float),
            opinions.std(axis=1),
            self.linear_noise.predict(squashed[:, self.order]).clip(0),
        ]
        if self.label_noise is not None:
            noise = self.label_noise.take(rows.labels, mode="clip").sum(axis=1, dtype=float)
            spreads.append((1 + noise).clip(0))
        excess = self.ranges.excess(features, self.order[:SMOOTH_FEATURES], MAX_RANGES)
        beyond = [excess @ self.slopes, SWING * np.sqrt(excess**2 @ self.relevance)]
        opinions = self._unscaled(opinions)
        unit = self.scale * (opinions[:, :1] if self.log_target else 1)
        return Signals(
            opinions,
            self._unscaled(np.column_stack(extremes)),
            unit * np.column_stack(spreads),
            np.column_stack(
                [distances.min(axis=1), distances.mean(axis=1), self.oddness.of(inside)]
            ),
            unit * np.column_stack(beyond),
        )

    def _stretched(self, squashed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The telling features, stretched by relevance: a little, and for distances in full."""
        stretch = (self.relevance / self.relevance[0]) ** 0.25
        smooth = squashed[:, self.order[:SMOOTH_FEATURES]] * stretch
        return smooth, smooth[:, :NEIGHBOUR_FEATURES] * stretch[:NEIGHBOUR_FEATURES]

    def _near(self, places: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to one training row of each leaf, and weights that favour the nearest."""
        offsets = self.places.take(members, axis=0)
        offsets -= places[:, None].astype(np.float32)
        squares = np.einsum("ijk,ijk->ij", offsets, offsets).astype(float)
        nearness = 1 / (squares + (squares.min(axis=1, keepdims=True) / 2 + 1e-12)) ** 2
        return np.sqrt(squares), nearness / nearness.sum(axis=1, keepdims=True)

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        values = self.center + self.scale * values
        return np.exp(values.clip(max=230)) if self.log_target else values


def _squashed(features: np.ndarray) -> np.ndarray:
    """Long tails are pulled in."""
    return (2 * np.arcsinh(features / 2)).astype(np.float32)


def _beside(features: np.ndarray, additive: np.ndarray) -> np.ndarray:
    return np.hstack([features, additive[:, None]], dtype=np.float32)


@raising_lost_interrupts()
def _boost(
    inputs: np.ndarray, target: np.ndarray, weight: np.ndarray, start: np.ndarray, seed: int
) -> Trees:
    matrix = xgboost.QuantileDMatrix(
        inputs, target, weight=weight, base_margin=start, max_bin=BOOSTING["max_bin"]
    )
    return Trees.of(xgboost.train(BOOSTING | {"seed": seed}, matrix, BOOSTING_ROUNDS))
