"""What a named learner has learned, as plain data that predicts without its library."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from ..core.parts import Part
from ..core.rows import Rows
from . import own
from .boosting import boost
from .interrupts import interruptible
from .neighbours import NeighbourSearch
from .trees import TreeArrays

ACTIVATIONS: dict[str, Any] = {
    "identity": np.positive,
    "logistic": expit,
    "relu": lambda values: values.clip(0),
    "tanh": np.tanh,
}
KERNELS = ("linear", "poly", "rbf", "sigmoid")
KERNEL_CELLS = 2**20


def fit_plain(name: str, estimator: Any, rows: Rows) -> Any:
    """The fitted estimator as a part; or itself, if its settings are too unusual for one."""
    features, target = rows.features, rows.target
    if name == "auto":
        return estimator.fit(rows)
    if name == "xgb" and is_plain_xgb(estimator) and not callable(estimator.objective):
        counted = rows[rows.weight_or_ones > 0]
        data = counted.features, counted.target, counted.weight_or_ones
        return boost(estimator.get_xgb_params(), estimator.get_num_boosting_rounds(), *data)
    with interruptible() if name == "nn" else nullcontext():
        fitted = estimator.fit(features, target, **own.fit_params(estimator, rows))
    return as_plain(name, fitted, features, target)


def as_plain(name: str, fitted: Any, features: np.ndarray, target: np.ndarray) -> Any:
    if name == "knn" and is_plain_knn(fitted):
        return Neighbours(features, target, fitted.n_neighbors, fitted.weights, fitted.p)
    return from_attributes(name, fitted) or fitted


def from_attributes(name: str, fitted: Any) -> Part | None:
    """The part for a learner whose public attributes say all that it has learned."""
    if name == "lr":
        return Linear(fitted.coef_, float(fitted.intercept_))
    if name == "nn":
        exponential = fitted.out_activation_ == "exp"
        return Perceptron(fitted.coefs_, fitted.intercepts_, fitted.activation, exponential)
    if name in ("rf", "rt"):
        return TreeArrays.from_trees(
            [tree.tree_ for tree in getattr(fitted, "estimators_", [fitted])]
        )
    if name == "svr" and fitted.kernel in KERNELS:
        shape = fitted.kernel, float(fitted._gamma), fitted.coef0, fitted.degree
        line = Linear(fitted.dual_coef_[0], float(fitted.intercept_[0]))
        return SupportVectors(fitted.support_vectors_, line, *shape)
    return None


def is_plain_knn(knn: Any) -> bool:
    usual = knn.metric == "minkowski" and not knn.metric_params and knn.p >= 1
    return usual and knn.weights in ("uniform", "distance")


def is_plain_xgb(xgb: Any) -> bool:
    return xgb.booster != "gblinear" and np.isnan(xgb.missing)


@dataclass(frozen=True)
class Linear(Part, name="linear"):
    coefficients: np.ndarray
    intercept: float

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.coefficients + self.intercept


@dataclass(frozen=True)
class Perceptron(Part, name="perceptron"):
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str
    exponential: bool  # the output is a logarithm

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            inputs = ACTIVATIONS[self.activation](inputs @ weights + biases)
        output = (inputs @ self.weights[-1] + self.biases[-1]).ravel()
        return np.exp(output) if self.exponential else output


@dataclass(frozen=True)
class SupportVectors(Part, name="support_vectors"):
    vectors: np.ndarray
    line: Linear
    kernel: str
    gamma: float
    offset: float
    degree: int

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        chunks = np.array_split(inputs, len(inputs) * len(self.vectors) // KERNEL_CELLS + 1)
        return np.concatenate([self.line.predict(self._similarity(chunk)) for chunk in chunks])

    def _similarity(self, inputs: np.ndarray) -> np.ndarray:
        product = inputs @ self.vectors.T
        if self.kernel == "linear":
            return product
        if self.kernel == "rbf":
            squares = (inputs**2).sum(axis=1)[:, None] + (self.vectors**2).sum(axis=1)
            return np.exp(self.gamma * (2 * product - squares))
        shifted = self.gamma * product + self.offset
        return shifted**self.degree if self.kernel == "poly" else np.tanh(shifted)


@dataclass(frozen=True)
class Neighbours(Part, name="neighbours"):
    features: np.ndarray
    target: np.ndarray
    n_neighbors: int
    weights: str
    p: float

    def kneighbors(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._search.nearest(inputs, self.n_neighbors)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        distance, index = self.kneighbors(inputs)
        # At distance 0, the copies of a row decide alone.
        weights = 1 / np.maximum(distance, 1e-100) if self.weights == "distance" else None
        return np.average(self.target[index], axis=1, weights=weights)

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.features, self.p)

    def __getstate__(self) -> dict[str, Any]:
        return self.stored()
