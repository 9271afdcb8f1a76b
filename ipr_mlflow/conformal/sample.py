"""Held-out values in order, and the conformal ranks that turn a level into one of them.

Of n values, the quantile at p ≤ ½ is the one of rank ⌊(n + 1) p⌋, and likewise from the top. One
more exchangeable value then falls beyond it with a probability of at most p.

Source: Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018).
"""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np

from ..core.arguments import is_number
from ..core.parts import Part
from ..errors import InputError

N_SLICES = 200


class Sample(Part, name="sample"):
    """Sorted values. With weights, each counts as that many of the average row."""

    values: np.ndarray
    weight_before: np.ndarray

    def __init__(self, values: np.ndarray, weight: np.ndarray) -> None:
        order = np.argsort(values, kind="stable")
        self.values = values[order]
        self.weight_before = np.append(0.0, np.cumsum(weight[order] / weight.mean()))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def weight(self) -> np.ndarray:
        return np.diff(self.weight_before)

    def share_below(self, values: np.ndarray, *, or_equal: bool) -> np.ndarray:
        count = np.searchsorted(self.values, values, "right" if or_equal else "left")
        return self.weight_before[count] / self.weight_before[-1]

    def at_shares(self, shares: np.ndarray) -> np.ndarray:
        """The inverse of `share_below`."""
        weight = shares * self.weight_before[-1]
        return self.values[np.searchsorted(self.weight_before[1:-1], weight, "right")]

    def between(self, low: "Sample", high: "Sample") -> "Sample":
        """Each value moved as little as it takes to lie between theirs at the same share."""
        shares = (self.weight_before[1:] - self.weight / 2) / self.weight_before[-1]
        return self.but(values=self.values.clip(low.at_shares(shares), high.at_shares(shares)))

    def supports(self, p: Fraction) -> bool:
        return len(self) >= _rows_for(p)

    def quantile(self, p: Fraction) -> float:
        """A value that leaves at most the nearer tail's share to one more row."""
        # The row to come counts too, and may itself fall in the tail.
        spare = float((len(self) + 1) * min(p, 1 - p) - 1) + 1e-9
        if 2 * p <= 1:
            return self.values[np.searchsorted(self.weight_before[1:-1], spare, "right")]
        weight = self.weight_before[-1] - spare
        return self.values[np.searchsorted(self.weight_before[1:-1], weight, "left")]

    @cached_property
    def slices(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the share of each of a few runs of values, which thin out in the tails."""
        edges = (1 - np.cos(np.linspace(0, np.pi, N_SLICES, endpoint=False))) / 2
        starts = np.searchsorted(self.weight_before[1:-1], edges * self.weight_before[-1], "right")
        starts = np.unique(starts) if len(self) > N_SLICES else np.arange(len(self))
        total, sums = (np.add.reduceat(self.weight * values, starts) for values in (1, self.values))
        return sums[total > 0] / total[total > 0], total[total > 0] / total.sum()


def rows_needed(confidence_level: float) -> int:
    return _rows_for(tail_of(confidence_level))


def check_support(sample: Sample, p: Fraction, name: str, written: float) -> None:
    if not sample.supports(p):
        remedy = "lower confidence_level" if name == "confidence_level" else "stay nearer to 0.5"
        raise InputError(
            f"{name}={written} needs at least {_rows_for(p)} calibration rows, got {len(sample)}. "
            f"Add rows or {remedy}."
        )


def tail_of(confidence_level: float) -> Fraction:
    if not is_number(confidence_level) or not 0 < confidence_level < 1:
        raise InputError(
            f"confidence_level must be a number between 0 and 1, got {confidence_level!r}. "
            "For 95%, write 0.95."
        )
    # In floats, 1 - 0.9 falls just short of 0.1 and the rank would come out one too low.
    return (1 - Fraction(str(confidence_level))) / 2


def _rows_for(p: Fraction) -> int:
    return math.ceil(1 / min(p, 1 - p)) - 1
