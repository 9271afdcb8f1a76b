"""Follow a line, a ratio or a histogram through steps of labels, with a memory that they choose.

After step t, a memory of half-life h gives the labels of step s the weight 2^(-(t - s) / h), which
is exponential smoothing. Several memories run side by side, with one that never moves. They are
averaged with weights exp(-L), where L sums a memory's loss on the labels that it had not yet
learned. No L may exceed the least by more than `MOST_REGRET`, so that a memory which failed can
soon return. The aim is that of Herbster and Warmuth's fixed share (1998). They pass a share of each
weight to the others at every step; we put a floor under the weights instead.

Each group of labels is followed by itself, and may be given the path of all labels as one more
memory. Arrays are (memories, steps, groups), or end in labels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

HALF_LIVES = np.array([0.1, 1, 4, 16, 64, np.inf])  # in steps
N_MOVING = len(HALF_LIVES)  # the memories after these learn nothing from their group
LONG = HALF_LIVES > 10  # the memories that hold enough labels to tell tails
MOST_REGRET = 7  # in units of log-likelihood
STEP_LABELS = 20  # the fewest in a step. More share their luck, so they count as this many.
MOST_STEPS = 250
DELAYS = 4  # labels come late, so they are predicted from 1 to this many steps before, in turn
HINDSIGHT = 0.5  # the weight of a loss on labels that a memory has already learned
RIDGE = 0.1  # in labels
BREAK_SIZE, LEAST_GAIN = 10, 0.02  # see `_breaks`


@dataclass(frozen=True)
class Steps:
    """Each label's step and group, both counted from 0. The oldest label comes first."""

    step: np.ndarray
    group: np.ndarray
    counted: np.ndarray  # the other labels are predicted, but teach nothing
    restarts: np.ndarray | None = None  # (steps, groups): where the memories forget all before

    @classmethod
    def from_times(cls, time: np.ndarray, counted: np.ndarray) -> "Steps":
        """One group. Labels of the same time stay in one step."""
        size = max(STEP_LABELS, len(time) // MOST_STEPS)
        first_of_time = np.flatnonzero(np.append(True, time[1:] != time[:-1]))
        first_of_time = first_of_time[first_of_time <= len(time) - size]  # the last is whole too
        starts, start = np.zeros(len(time), int), 0
        while (later := np.searchsorted(first_of_time, start + size)) < len(first_of_time):
            start = first_of_time[later]
            starts[start] = 1
        return cls(starts.cumsum(), np.zeros(len(time), int), counted)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sums(np.ones(len(self.step)))

    @cached_property
    def say(self) -> np.ndarray:
        """How much one label of each step counts in a loss."""
        return STEP_LABELS / np.maximum(self.counts, STEP_LABELS)

    @cached_property
    def known(self) -> np.ndarray:
        """The last step that was known when each label was predicted. Below 0, none was."""
        return self.step - 1 - np.arange(len(self.step)) % DELAYS

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(steps, groups)"""
        n_steps, n_groups = self.step[-1] + 1, self.group.max() + 1
        cell = self.step * n_groups + self.group
        sums = np.bincount(cell, values * self.counted, n_steps * n_groups)
        return sums.reshape(n_steps, n_groups)

    def group_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values)

    def group_means(self, values: np.ndarray) -> np.ndarray:
        return self.group_sums(values) / np.bincount(self.group)

    def remembered(self, *columns: np.ndarray) -> np.ndarray:
        """Each column's decayed sum in each memory. The last memory holds nothing."""
        by_step = np.array([self.sums(column) for column in columns])[:, None]
        sums, decay = by_step.repeat(len(HALF_LIVES), axis=1), np.exp2(-1 / HALF_LIVES[:, None])
        for step in range(1, sums.shape[2]):
            kept = decay if self.restarts is None else decay * ~self.restarts[step]
            sums[:, :, step] += kept * sums[:, :, step - 1]
        return np.concatenate([sums, np.zeros_like(by_step)], axis=1)

    def fading(self) -> np.ndarray:
        """Each label's weight in each memory, but the empty one, after the last step."""
        weight = self.counted * np.exp2((self.step - self.step[-1]) / HALF_LIVES[:, None])
        if self.restarts is None:
            return weight
        n_restarts = self.restarts.cumsum(axis=0)
        return weight * (n_restarts == n_restarts[-1])[self.step, self.group]

    def losses(self, by_label: np.ndarray) -> np.ndarray:
        return self.say * np.array([self.sums(each) for each in by_label])


class Followed(NamedTuple):
    path: np.ndarray  # (parameters, steps, groups), after each step
    predicted: np.ndarray  # each label's value, from the steps before its own
    weight: np.ndarray  # of each label in the latest parameters of its group


def follow_line(
    steps: Steps, x: np.ndarray, y: np.ndarray, std: np.ndarray, rest: Followed | None = None
) -> Followed:
    """The intercept and slope of y on x, by weighted least squares. Both are 0 at first."""
    weight = std**-2
    typical_weight = steps.group_means(weight)
    centre = steps.group_means(weight * x) / typical_weight
    dx = x - centre[steps.group]

    def fit(steps: Steps) -> np.ndarray:
        w, wx, wxx, wy, wxy = steps.remembered(
            weight, weight * dx, weight * dx**2, weight * y, weight * dx * y
        )
        w += RIDGE * typical_weight
        wxx += RIDGE * steps.group_means(weight * dx**2) + 1  # the 1 serves where x hardly varies
        slope = (wxy - wx * wy / w) / (wxx - wx * wx / w)
        return np.array([(wy - slope * wx) / w - slope * centre, slope])

    def loss(predicted: np.ndarray) -> np.ndarray:
        """The negative log-likelihood of Student's t with 4 degrees of freedom."""
        return 2.5 * np.log1p(((y - predicted) / std) ** 2 / 4)

    return _follow(steps, fit, lambda at: at[0] + at[1] * x, loss, rest)


def follow_ratio(
    steps: Steps, size: np.ndarray, variance: float, rest: Followed | None = None
) -> Followed:
    """The mean of sizes that have a mean of 1 and this variance, as long as nothing drifts."""

    def fit(steps: Steps) -> np.ndarray:
        count, total = steps.remembered(np.ones(len(size)), size)
        return np.array([(total + 1) / (count + 1)])

    def loss(predicted: np.ndarray) -> np.ndarray:
        """The negative log-likelihood of a gamma distribution with that variance."""
        return (np.log(predicted) + size / predicted) / variance

    return _follow(steps, fit, lambda at: at[0], loss, rest)


def follow_histogram(
    steps: Steps, bins: np.ndarray, shares: np.ndarray, n_earlier: int
) -> tuple[np.ndarray, float]:
    """Weights that predict the next labels' bins: for each label, and for all earlier ones.

    The `n_earlier` labels had these `shares`, and count as those that came just before the first.
    """
    n_steps = len(steps.counts)
    earlier = np.minimum(n_earlier, HALF_LIVES * STEP_LABELS / np.log(2))[:, None]
    # Some of them are never forgotten, so that no tail is ever empty.
    earlier = earlier * np.exp2(-np.arange(1, n_steps + 1) / HALF_LIVES[:, None]) + STEP_LABELS
    counts = steps.remembered(*(bins == k for k in range(len(shares))))[:, :-1, :, 0]
    counts, earlier = (counts + shares[:, None, None] * earlier)[:, LONG], earlier[LONG]
    totals = counts.sum(axis=0)
    chance = (counts / totals)[bins, :, steps.known.clip(0)].T
    losses = steps.losses(np.where(steps.known < 0, 0, -np.log(chance)))
    losses[:-1, 0] += MOST_REGRET  # until labels show otherwise, nothing is forgotten
    trust = softmax(-_regret(losses)[:, -1, 0]) / totals[:, -1]
    return trust @ steps.fading()[LONG], float(trust @ earlier[:, -1])


def _follow(
    steps: Steps,
    fit: Callable[[Steps], np.ndarray],
    predict: Callable[[np.ndarray], np.ndarray],
    loss: Callable[[np.ndarray], np.ndarray],
    rest: Followed | None,
) -> Followed:
    """Average the parameters that `fit` gives each memory. They have one more axis in front."""

    def after(step: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        return predict(parameters[..., step.clip(0, steps.step[-1]), steps.group])

    def averaged(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        parameters = fit(steps)
        if rest:
            theirs = np.broadcast_to(rest.path[:, None], parameters[:, :1].shape)
            parameters = np.concatenate([parameters, theirs], axis=1)
        losses = steps.losses(loss(after(steps.known, parameters)) * (steps.known >= 0))
        # Until labels show otherwise, nothing has moved.
        losses[:N_MOVING, 0] += MOST_REGRET * steps.say[0]
        # The fit to the latest step counts too, so that a large change is followed at once.
        hindsight = HINDSIGHT * steps.losses(loss(after(steps.step, parameters)))
        trust = softmax(-_regret(losses, steps.restarts) - hindsight, axis=0)
        return (trust * parameters).sum(axis=1), trust

    average, trust = averaged(steps)
    ahead, own, later = (
        loss(after(step, average)) for step in (steps.known, steps.step, steps.step + DELAYS)
    )
    breaks = _breaks(steps, ahead - own, ahead - later)
    if breaks.any():
        steps = replace(steps, restarts=breaks)
        average, trust = averaged(steps)
    known = np.where(breaks[steps.step, steps.group], steps.step, steps.known)
    shares = [each / steps.group_sums(each).clip(1e-300)[steps.group] for each in steps.fading()]
    weight = (trust[:N_MOVING, -1, steps.group] * shares).sum(axis=0)
    return Followed(average, after(known, average), weight)


def _regret(losses: np.ndarray, restarts: np.ndarray | None = None) -> np.ndarray:
    """Each memory's L after each step, less the least."""
    regret, running = np.empty_like(losses), np.zeros_like(losses[:, 0])
    for step in range(losses.shape[1]):
        running = running + losses[:, step]
        if restarts is not None and (anew := restarts[step]).any():
            running[:N_MOVING, anew] = running[:N_MOVING, anew].min(axis=0)  # they are now alike
        regret[:, step] = running = np.minimum(running - running.min(axis=0), MOST_REGRET)
    return regret


def _breaks(steps: Steps, gain: np.ndarray, later_gain: np.ndarray) -> np.ndarray:
    """The few steps where hindsight gains far more than usual, and still does later.

    After such a lasting change the memories start anew. Its labels are predicted in hindsight, as
    their misses say nothing of later errors. A bad day that passes does count, and so does a trend.
    """
    gain, later_gain = (steps.sums(each) / steps.counts.clip(1) for each in (gain, later_gain))
    is_empty = (steps.counts == 0) & steps.counts.any(axis=0)
    sizes = np.where(is_empty, np.nan, np.abs(gain))
    usual = np.nanquantile(sizes, 0.5, axis=0, method="lower").clip(LEAST_GAIN)
    stands_out = gain > BREAK_SIZE * usual
    # One change is missed for `DELAYS` steps. If more than two changes' steps stand out, none does.
    return stands_out & (stands_out.sum(axis=0) <= 2 * DELAYS) & (later_gain > gain / 2)
