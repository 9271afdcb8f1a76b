"""The features, in the forms that suit each kind of base learner."""

from typing import NamedTuple

import numpy as np

from ...core.parts import Part

LINEAR_FEATURES, SMOOTH_FEATURES = 128, 32
NORMAL_IQR = 1.35  # standard deviations between the quartiles of a normal distribution


class View(NamedTuple):
    squashed: np.ndarray  # all features, for trees
    ordered: np.ndarray  # the relevant ones, the most relevant first, for linear fits
    smooth: np.ndarray  # the first of those, evenly spread, for networks and kernels
    labels: np.ndarray  # as in `Rows`


class Views(Part, name="views"):
    """`smooth` is arcsinh(x / s), standardised, where s is the spread between x's quartiles."""

    order: np.ndarray
    relevance: np.ndarray  # of the smooth features
    spread: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    def __init__(self, features: np.ndarray, relevance: np.ndarray) -> None:
        self.order = np.argsort(-relevance, kind="stable")[:LINEAR_FEATURES]
        self.relevance = relevance[self.order[:SMOOTH_FEATURES]]
        chosen = features[:, self.order[:SMOOTH_FEATURES]]
        lower, upper = np.quantile(chosen, [0.25, 0.75], axis=0)
        # Features are standardised, so 1 serves where most rows share a value.
        self.spread = np.where(upper > lower, (upper - lower) / NORMAL_IQR, 1.0)
        even = np.arcsinh(chosen / self.spread)
        self.center = even.mean(axis=0)
        self.scale = np.where(np.ptp(even, axis=0) > 0, even.std(axis=0), 1.0)

    def of(self, features: np.ndarray, labels: np.ndarray) -> View:
        ordered = features[:, self.order]
        even = np.arcsinh(ordered[:, :SMOOTH_FEATURES] / self.spread)
        return View(squashed(features), ordered, (even - self.center) / self.scale, labels)


def squashed(features: np.ndarray) -> np.ndarray:
    """Long tails are pulled in."""
    return (2 * np.arcsinh(features / 2)).astype(np.float32)
