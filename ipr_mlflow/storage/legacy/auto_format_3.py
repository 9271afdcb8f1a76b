"""The base learners of format 3 and their blend. They hold training rows, in `places`.

Formats 1 and 2 share the forest and the splines.
"""

from functools import cached_property
from itertools import chain
from math import factorial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...core.parts import EstimatorPart, Part
from ...core.rows import Rows
from ...learners.base_learners import Signals

SMOOTH_FEATURES, DEGREE, STEEPNESS, LEAST_DEVIATION = 32, 3, 3.0, 0.01
ROWS_AT_ONCE, CELLS_AT_ONCE = 512, 2**16

# A learner's predictions, extremes, spreads and distances: a list of columns each.
Answer = tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray], list[np.ndarray]]


class View(NamedTuple):
    squashed: np.ndarray
    ordered: np.ndarray
    smooth: np.ndarray
    labels: np.ndarray


class ThirdViews(Part, name="views"):
    order: np.ndarray
    relevance: np.ndarray
    spread: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def view(self, features: np.ndarray, labels: np.ndarray) -> View:
        ordered = features[:, self.order]
        even = np.arcsinh(ordered[:, :SMOOTH_FEATURES] / self.spread)
        return View(squashed(features), ordered, (even - self.center) / self.scale, labels)


class FirstForest(Part, name="forest_1"):
    trees: Any
    errors: np.ndarray  # of the training rows
    leaf_errors: np.ndarray  # their mean in each node
    members: np.ndarray = np.empty(0, np.uint16)  # the position of one training row in each leaf

    def ask(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trees' predictions in order of size, and their leaves: (rows, trees) each."""
        leaves = np.ascontiguousarray(self.trees.leaves(features))
        return np.sort(self.trees.value.take(leaves), axis=1), leaves

    def neighbours(
        self, features: np.ndarray, places: np.ndarray, known: np.ndarray, targets: np.ndarray
    ) -> Answer:
        """The votes, and the `known` rows in the same leaves, weighted by 1 / distance⁴."""
        votes, leaves = self.ask(features)
        members = self.members.take(leaves).astype(np.intp)
        offsets = known.take(members, axis=0) - places[:, None]
        squares = np.einsum("ijk,ijk->ij", offsets, offsets).astype(float)
        nearness = 1 / (squares + (squares.min(axis=1, keepdims=True) / 2 + 1e-12)) ** 2
        nearness /= nearness.sum(axis=1, keepdims=True)
        distances, targets = np.sqrt(squares), targets.take(members)
        median, near = votes[:, votes.shape[1] // 2], np.einsum("ij,ij->i", nearness, targets)
        return (
            [votes.mean(axis=1), median, near],
            [votes[:, 1], votes[:, -2], targets.min(axis=1), targets.max(axis=1)],
            [
                votes.std(axis=1),
                self.leaf_errors.take(leaves).mean(axis=1, dtype=float),
                np.einsum("ij,ij->i", nearness, self.errors.take(members)),
                targets.std(axis=1, dtype=float),
            ],
            [distances.min(axis=1), distances.mean(axis=1)],
        )


class Neighbourhood(Part, name="neighbourhood"):
    names = ("extra_trees", "extra_trees_median", "neighbours")

    forest: FirstForest
    columns: np.ndarray
    stretch: np.ndarray
    places: np.ndarray
    targets: np.ndarray

    def answer(self, view: View) -> Answer:
        places = (view.squashed[:, self.columns] * self.stretch).astype(np.float32)
        return self.forest.neighbours(view.squashed, places, self.places, self.targets)


class PlainAndRobustSplines(Part, name="splines"):
    curved: np.ndarray
    knots: list[np.ndarray]
    coefficients: list[np.ndarray]
    slopes: np.ndarray
    intercept: np.ndarray

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, 2)."""
        total = inputs @ self.slopes + self.intercept
        for curve, values in zip(self._curves, inputs.T[self.curved], strict=True):
            total += curve(values)
        return total

    @cached_property
    def _curves(self) -> list[Any]:
        return list(map(_piecewise, self.knots, self.coefficients))


class ThirdAdditive(Part, name="additive"):
    names = ("boosted_splines", "splines", "robust_splines")

    splines: PlainAndRobustSplines
    limits: np.ndarray
    boosted: Any
    head_start: float

    def answer(self, view: View) -> Answer:
        plain, robust = self.splines.predict(view.ordered).T.clip(*self.limits)
        boosted = self.boosted.predict(beside(view.squashed, plain), self.head_start * plain)
        return [boosted, plain, robust], [], [], []


class ThirdLine(Part, name="line"):
    names = ("linear",)

    ridge: Any
    limits: np.ndarray

    def answer(self, view: View) -> Answer:
        return [self.ridge.predict(view.ordered).clip(*self.limits)], [], [], []


class ThirdCommittee(Part, name="committee"):
    names = ("network",)

    ramped: np.ndarray
    places: np.ndarray
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def answer(self, view: View) -> Answer:
        chunks = np.array_split(view.smooth, len(view.smooth) // ROWS_AT_ONCE + 1)
        means, outputs = np.concatenate([*map(self._outputs, chunks)], axis=1).transpose(2, 0, 1)
        deviations = np.exp(2 * np.arcsinh(outputs)) + LEAST_DEVIATION
        spread = np.sqrt((deviations**2).mean(axis=0) + means.var(axis=0))
        return [means.mean(axis=0)], [], [spread], []

    def _outputs(self, features: np.ndarray) -> np.ndarray:
        ramps = STEEPNESS * (features.take(self.ramped, axis=1) - self.places)
        values = np.hstack([features, ramps.clip(-1, 1)])
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = values @ weight + bias
            values /= 1 + np.exp(-values.clip(-30, 30))
        return values @ self.weights[-1] + self.biases[-1]


class ThirdDifficulty(Part, name="difficulty"):
    names = ()

    columns: np.ndarray
    linear: Any
    by_label: np.ndarray | None
    oddness: Any

    def answer(self, view: View) -> Answer:
        spreads = [self.linear.predict(view.squashed[:, self.columns]).clip(0)]
        if self.by_label is not None:
            excess = self.by_label.take(view.labels, mode="clip").sum(axis=1, dtype=float)
            spreads.append((1 + excess).clip(0))
        return [], [], spreads, [self.oddness.distance(view.ordered)]


class ExactProcess(Part, name="gaussian_process"):
    names = ("gaussian_process",)

    stretch: np.ndarray
    sizes: np.ndarray  # of a Matérn 5/2 kernel and an exponential one
    places: np.ndarray
    coefficients: np.ndarray

    def answer(self, view: View) -> Answer:
        places = view.smooth * self.stretch
        chunks = np.array_split(places, len(places) * len(self.places) // CELLS_AT_ONCE + 1)
        return [np.concatenate([*map(self._predict, chunks)])], [], [], []

    def _predict(self, places: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        distance = cdist(places, self.places)
        far = 5**0.5 * distance
        smooth, rough = (1 + far + far * far / 3) * np.exp(-far), np.exp(-distance)
        return (self.sizes[0] * smooth + self.sizes[1] * rough) @ self.coefficients


class ThirdLearners(Part, name="base_learners"):
    log_target: bool
    center: float
    scale: float
    effects: Any
    ranges: Any
    views: ThirdViews
    learners: list[Any]

    def predict(self, rows: Rows) -> Signals:
        view = self.views.view(self.ranges.inside(with_effects(self.effects, rows)), rows.labels)
        answers = [learner.answer(view) for learner in self.learners]
        predictions, extremes, spreads, distances = (
            np.column_stack([np.empty((len(rows), 0)), *chain.from_iterable(kind)])
            for kind in zip(*answers, strict=True)
        )
        spreads = np.column_stack([spreads, predictions.std(axis=1)])
        predictions, extremes = self._unscaled(predictions), self._unscaled(extremes)
        unit = self.scale * (predictions[:, :1] if self.log_target else 1)
        return Signals(predictions, extremes, unit * spreads, distances)

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        values = self.center + self.scale * values
        return np.exp(values.clip(max=230)) if self.log_target else values


class ThirdBlend(EstimatorPart, name="blend_3"):
    keeps_rows: ClassVar = True

    trees_: Any
    others_: ThirdLearners | None
    shares_: dict[str, float]

    def predict(self, X: np.ndarray) -> np.ndarray:
        members = {"xgb": self.trees_.predict(X)} if self.trees_ else {}
        if self.others_:
            names = [name for learner in self.others_.learners for name in learner.names]
            members |= zip(names, self.others_.predict(Rows(X)).predictions.T, strict=True)
        return np.column_stack([*members.values()]) @ [self.shares_[name] for name in members]


def with_effects(effects: Any, rows: Rows) -> np.ndarray:
    return np.hstack([rows.features, effects.columns(rows)]) if effects else rows.features


def squashed(features: np.ndarray) -> np.ndarray:
    return (2 * np.arcsinh(features / 2)).astype(np.float32)


def beside(features: np.ndarray, column: np.ndarray) -> np.ndarray:
    return np.hstack([features, column[:, None]], dtype=np.float32)


def _piecewise(knots: np.ndarray, coefficients: np.ndarray) -> Any:
    from scipy.interpolate import BSpline, PPoly

    spline, breaks = BSpline(knots, coefficients, DEGREE), np.unique(knots)
    return PPoly([spline(breaks[:-1], k) / factorial(k) for k in range(DEGREE, -1, -1)], breaks)
