"""The features, in the forms that suit each kind of base learner.

Where two columns rise together, the truth often lies in their *contrast*: rooms per household, a
stone's depth for its width. Trees split one column at a time and would hardly find it, so the
differences of the most correlated pairs join the features. After a logarithm these are ratios.
"""

from typing import NamedTuple

import numpy as np

from ...columns.ranges import Ranges
from ...core.parts import Part
from .warps import STRAIGHT, Warps

LINEAR_FEATURES, SMOOTH_FEATURES = 128, 48
MAX_CONTRASTS = 8
LEAST_CORRELATION, SAME = 0.6, 0.99999  # of a pair; from the second on, it is one column twice


class View(NamedTuple):
    """Some rows. In `plain` and `even`, the most relevant features come first."""

    everything: np.ndarray  # all features on even scales, and the contrasts: for the forest
    plain: np.ndarray  # the relevant features on their own scales, for the target's own scale
    even: np.ndarray  # the relevant ones of `everything`
    labels: np.ndarray  # as in `Rows`

    @property
    def smooth(self) -> np.ndarray:
        """For networks and kernels."""
        return self.even[:, :SMOOTH_FEATURES]


class Contrasts(Part, name="contrasts"):
    """arcsinh((a − b) / its deviation) for pairs of standardised columns, or with a + b."""

    pairs: np.ndarray  # (2, contrasts)
    signs: np.ndarray
    deviations: np.ndarray

    def __init__(self, columns: np.ndarray, candidates: np.ndarray) -> None:
        chosen = columns[:, candidates]
        correlations = np.triu(chosen.T @ chosen / len(chosen), 1)
        sizes = np.abs(correlations)
        pairs = np.array(np.nonzero((sizes > LEAST_CORRELATION) & (sizes < SAME)))
        pairs = pairs[:, np.argsort(-sizes[*pairs], kind="stable")[:MAX_CONTRASTS]]
        self.pairs, self.signs = candidates[pairs], np.sign(correlations[*pairs])
        self.deviations = np.sqrt(2 - 2 * sizes[*pairs])

    def beside(self, columns: np.ndarray) -> np.ndarray:
        first, second = (columns[:, places] for places in self.pairs)
        return np.hstack([columns, np.arcsinh((first - self.signs * second) / self.deviations)])


class Views(Part, name="views_4"):
    """A wild value counts as the nearest that training showed."""

    ranges: Ranges
    warps: Warps
    contrasts: Contrasts
    plain_order: np.ndarray
    even_order: np.ndarray

    def __init__(self, features: np.ndarray) -> None:
        """Until it is `ranked`, no feature counts as relevant."""
        self.ranges = Ranges(features)
        inside = self.ranges.inside(features)
        self.warps = Warps.fit(inside)
        is_graded = self.warps.width < STRAIGHT / 2 * inside.std(axis=0)
        self.contrasts = Contrasts(self.warps.forward(inside), np.flatnonzero(is_graded))
        self.plain_order = self.even_order = np.arange(0)

    def ranked(self, relevance: np.ndarray) -> "Views":
        """`relevance` is that of each column of `View.everything`."""
        order = np.argsort(-relevance, kind="stable")
        plain = order[order < len(self.warps.origin)]
        return self.but(plain_order=plain[:LINEAR_FEATURES], even_order=order[:LINEAR_FEATURES])

    def view(self, features: np.ndarray, labels: np.ndarray) -> View:
        inside = self.ranges.inside(features)
        everything = self.contrasts.beside(self.warps.forward(inside))
        plain, even = inside[:, self.plain_order], everything[:, self.even_order]
        return View(everything.astype(np.float32), plain, even, labels)
