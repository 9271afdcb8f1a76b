"""How far an answer is from the truth, and how far it may be by chance."""

from typing import NamedTuple

import numpy as np

STANDARD_ERRORS = 3.5  # chance alone then fails about one check in two thousand


class Figure(NamedTuple):
    gap: float  # the answer less the truth
    limit: float

    @property
    def holds(self):
        return abs(self.gap) <= self.limit

    def __str__(self):
        return f"{self.gap:+.3f} (limit {self.limit:.3f})"


def average(gaps, promised=0.0):
    """The mean of (rows, draws) gaps, held to the `promised` size or else to sampling error.

    The model learned from one draw of as many rows, so it errs as the draws' means do, and more
    if the rows of a block share a shock. Both tables are also only samples of the inputs.
    """
    gaps = np.asarray(gaps, float)
    variance = gaps.mean(axis=0).var() + 2 * gaps.mean(axis=1).var() / len(gaps)
    return Figure(gaps.mean(), max(promised, STANDARD_ERRORS * np.sqrt(variance)))


def share(flags, promised):
    """The share of independent rows that are flagged, held to at most the `promised` one."""
    error = np.sqrt(2 * promised * (1 - promised) / len(flags))
    return Figure(np.mean(flags), promised + STANDARD_ERRORS * error)


def excess(figure):
    """Only a gap above 0 counts."""
    return figure._replace(gap=max(figure.gap, 0.0))


def worst(figures):
    return max(figures, key=lambda figure: abs(figure.gap) / (figure.limit + 1e-12), default=None)
