"""Follow a line, or a ratio, through steps of labels, with a memory that the labels choose.

After step t, a memory of half-life h gives the labels of step s the weight 2^(-(t - s) / h), which
is exponential smoothing. Several memories run side by side, with one that never moves. They are
averaged with weights exp(-L), where L is a memory's loss on the labels that it had not yet learned,
summed with a discount. That is dynamic model averaging (Raftery, Kárný and Ettler, 2010).

Each group of labels is followed by itself. Arrays are (memories, steps, groups), or end in labels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

HALF_LIVES = np.array([0.5, 1.5, 4.5, 13.5, 40, np.inf])  # in steps
LOSS_HALF_LIFE = 25
STEP_LABELS = 20  # the fewest in a step. More share their luck, so they count as this many.
MOST_STEPS = 250
BREAK_STEPS, BREAK_SIZE = 3, 10  # see `_breaks`


@dataclass(frozen=True)
class Steps:
    """Each label's step and group, both counted from 0. The oldest label comes first."""

    step: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray) -> "Steps":
        """One group. Labels of the same time stay in one step."""
        first_of_time = np.flatnonzero(np.append(True, time[1:] != time[:-1]))
        size = max(STEP_LABELS, len(time) // MOST_STEPS)
        starts, start = np.zeros(len(time), int), 0
        while (later := np.searchsorted(first_of_time, start + size)) < len(first_of_time):
            start = first_of_time[later]
            starts[start] = 1
        return cls(starts.cumsum(), np.zeros(len(time), int))

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sums(np.ones(len(self.step)))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(steps, groups)"""
        n_steps, n_groups = self.step[-1] + 1, self.group.max() + 1
        cell = self.step * n_groups + self.group
        return np.bincount(cell, values, n_steps * n_groups).reshape(n_steps, n_groups)

    def group_means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values) / np.bincount(self.group)

    def remembered(self, *columns: np.ndarray) -> np.ndarray:
        """Each column's decayed sum in each memory. The last memory holds nothing."""
        by_step = np.array([self.sums(column) for column in columns])[:, None]
        decayed = _decayed(by_step, HALF_LIVES[:, None])
        return np.concatenate([decayed, np.zeros_like(by_step)], axis=1)


class Followed(NamedTuple):
    latest: np.ndarray  # the parameters of each group after the last step
    predicted: np.ndarray  # each label's value, from the steps before its own


def follow_line(steps: Steps, x: np.ndarray, y: np.ndarray, deviation: np.ndarray) -> Followed:
    """The intercept and slope of y on x, by weighted least squares. Both are 0 at first."""
    weight = deviation**-2
    typical_weight = steps.group_means(weight)
    centre = steps.group_means(weight * x) / typical_weight
    x = x - centre[steps.group]
    w, wx, wxx, wy, wxy = steps.remembered(
        weight, weight * x, weight * x * x, weight * y, weight * x * y
    )
    # A ridge worth one label, and a little more where x hardly varies.
    w, wxx = w + typical_weight, wxx + steps.group_means(weight * x * x) + 1
    slope = (wxy - wx * wy / w) / (wxx - wx * wx / w)
    height = (wy - slope * wx) / w

    def loss(predicted: np.ndarray) -> np.ndarray:
        """The negative log-likelihood of Student's t with 4 degrees of freedom."""
        return 2.5 * np.log1p(((y - predicted) / deviation) ** 2 / 4)

    line = np.array([height, slope])
    (height, slope), predicted = _averaged(steps, line, lambda at: at[0] + at[1] * x, loss, 0.0)
    return Followed(np.array([height - slope * centre, slope]), predicted)


def follow_ratio(steps: Steps, size: np.ndarray) -> Followed:
    """The mean of sizes that are 1 on average at first, such as errors over their expectation."""
    count, total = steps.remembered(np.ones(len(size)), size)
    ratio = (total + 1) / (count + 1)

    def loss(predicted: np.ndarray) -> np.ndarray:
        """The negative log-likelihood of an exponential distribution."""
        return np.log(predicted) + size / predicted

    latest, predicted = _averaged(steps, ratio[None], lambda at: at[0], loss, 1.0)
    return Followed(latest[0], predicted)


def _averaged(
    steps: Steps,
    parameters: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
    loss: Callable[[np.ndarray], np.ndarray],
    at_first: float,
) -> Followed:
    """Average the memories' `parameters`, which have one more axis in front."""
    # Labels come late, so half are predicted from the step before theirs and half from two before.
    delay = 1 + np.arange(len(steps.step)) % 2

    def predicted(values: np.ndarray, delay: np.ndarray | int) -> np.ndarray:
        known = steps.step - delay
        return predict(np.where(known < 0, at_first, values[..., known.clip(0), steps.group]))

    def losses(delay: np.ndarray | int) -> np.ndarray:
        by_step = np.array([steps.sums(each) for each in loss(predicted(parameters, delay))])
        return by_step * STEP_LABELS / np.maximum(steps.counts, STEP_LABELS)

    # The fit to the latest step counts too, so that a large change is followed at once.
    weights = softmax(-(_decayed(losses(delay), LOSS_HALF_LIFE) + losses(0)), axis=0)
    average = (weights * parameters).sum(axis=1)
    ahead, in_hindsight = predicted(average, delay), predicted(average, 0)
    is_break = _breaks(steps, loss(ahead) - loss(in_hindsight))
    return Followed(average[:, -1], np.where(is_break, in_hindsight, ahead))


def _breaks(steps: Steps, regret: np.ndarray) -> np.ndarray:
    """The labels of the first step, and of the few that were predicted far worse than is usual.

    A single change is missed once and then learned, so those misses say nothing of later errors.
    Changes that keep coming fill more steps than these, and do count.
    """
    by_step = np.abs(steps.sums(regret)) / np.maximum(steps.counts, 1)
    usual = np.nanquantile(np.where(steps.counts, by_step, np.nan), 0.5, axis=0, method="lower")
    rank = np.argsort(np.argsort(-by_step, axis=0), axis=0)
    is_break = (rank < BREAK_STEPS) & (by_step > BREAK_SIZE * usual)
    return is_break[steps.step, steps.group] | (steps.step == 0)


def _decayed(by_step: np.ndarray, half_life: np.ndarray | float) -> np.ndarray:
    """Running sums along the steps, in which older ones fade."""
    decay = np.exp2(-1 / half_life)
    sums = by_step * np.ones_like(decay)[..., None]
    for step in range(1, sums.shape[-2]):
        sums[..., step, :] += decay * sums[..., step - 1, :]
    return sums
