"""The base learners of format 2, with their small network, and the blend of them."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...core.parts import EstimatorPart, Part
from ...core.rows import Rows
from .auto_format_3 import FirstForest, PlainAndRobustSplines, beside, squashed, with_effects

MEMBERS = (
    "xgb",
    "extra_trees",
    "extra_trees_median",
    "neighbours",
    "boosted_splines",
    "splines",
    "robust_splines",
    "linear",
    "network",
)
SMOOTH_FEATURES, NEIGHBOUR_FEATURES = 32, 8
MAX_RANGES = 30  # a value farther outside the training range counts as this far
SWING = 0.25  # of the target's spread that a feature explains, for each deviation beyond its range


class SignalsBeyond(NamedTuple):
    predictions: np.ndarray
    extremes: np.ndarray
    spreads: np.ndarray
    distances: np.ndarray
    beyond: np.ndarray  # past the range's edge: how far a linear truth moves, and how far any might


class SecondLearners(Part, name="second_opinions"):
    """Several quick models of the target, or of its logarithm."""

    log_target: bool
    center: float
    scale: float
    effects: Any
    ranges: Any
    order: np.ndarray  # of the features, the most relevant first
    relevance: np.ndarray  # of the first of those
    forest: FirstForest
    places: np.ndarray  # of the training rows, for distances
    targets: np.ndarray
    boosted: Any
    head_start: float  # the share of the splines' answer from which the boosted trees set out
    splines: PlainAndRobustSplines
    linear: Any
    network: Any
    linear_noise: Any
    label_noise: np.ndarray | None
    oddness: Any
    slopes: np.ndarray

    def predict(self, rows: Rows) -> SignalsBeyond:
        features = with_effects(self.effects, rows)
        inside = self.ranges.inside(features)
        pulled_in, ordered = squashed(inside), inside[:, self.order]
        smooth, places = self._stretched(pulled_in)
        votes, extremes, spreads, distances = self.forest.neighbours(
            pulled_in, places, self.places, self.targets
        )
        additive = self.splines.predict(ordered)
        plain = additive[:, 0]
        boosted = self.boosted.predict(beside(pulled_in, plain), self.head_start * plain)
        predictions = np.column_stack(
            [*votes, boosted, additive, self.linear.predict(ordered), self.network.predict(smooth)]
        )
        spreads += [
            predictions.std(axis=1),
            self.linear_noise.predict(pulled_in[:, self.order]).clip(0),
        ]
        if self.label_noise is not None:
            noise = self.label_noise.take(rows.labels, mode="clip").sum(axis=1, dtype=float)
            spreads.append((1 + noise).clip(0))
        excess = _excess(self.ranges, features, self.order[:SMOOTH_FEATURES])
        beyond = [excess @ self.slopes, SWING * np.sqrt(excess**2 @ self.relevance)]
        predictions = self._unscaled(predictions)
        unit = self.scale * (predictions[:, :1] if self.log_target else 1)
        return SignalsBeyond(
            predictions,
            self._unscaled(np.column_stack(extremes)),
            unit * np.column_stack(spreads),
            np.column_stack([*distances, self.oddness.distance(inside)]),
            unit * np.column_stack(beyond),
        )

    def _stretched(self, pulled_in: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The relevant features, stretched by relevance: a little, and for distances in full."""
        stretch = (self.relevance / self.relevance[0]) ** 0.25
        smooth = pulled_in[:, self.order[:SMOOTH_FEATURES]] * stretch
        places = smooth[:, :NEIGHBOUR_FEATURES] * stretch[:NEIGHBOUR_FEATURES]
        return smooth, places.astype(np.float32)

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        values = self.center + self.scale * values
        return np.exp(values.clip(max=230)) if self.log_target else values


def _excess(ranges: Any, features: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """By how much these columns' values lie outside their range."""
    values, low, high = features[:, columns], ranges.low[columns], ranges.high[columns]
    most = MAX_RANGES * (high - low)
    excess = (values - values.clip(low, high)).clip(-most, most) * ranges.stretch[columns]
    return np.where(values == ranges.codes[columns], 0.0, excess)


class SecondBlend(EstimatorPart, name="blend"):
    keeps_rows: ClassVar = True

    members_: tuple[Any, SecondLearners]
    weights_: np.ndarray

    @property
    def shares_(self) -> dict[str, float]:
        return dict(zip(MEMBERS, self.weights_.tolist(), strict=True))

    def predict(self, X: np.ndarray) -> np.ndarray:
        trees, others = self.members_
        members = np.column_stack([trees.predict(X), others.predict(Rows(X)).predictions])
        return members @ self.weights_
