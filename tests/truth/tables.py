"""Tables whose truth is known: any family of targets, drawn on any kind of inputs.

Inputs give each row a signal, mostly between 0 and 1, and a family draws a target for a signal.
The truth about a row is many such draws. A new family or kind of inputs is one row.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

N_ROWS, N_WORLDS, BLOCK_ROWS = 2000, 100, 10


class Family(NamedTuple):
    draw: Callable  # from signals and a generator
    bounds: tuple | None = None  # those that a user could state
    piles: tuple = ()  # values that have a probability of their own


def claims(s, r):
    count = r.poisson(np.exp(3 * s - 3.7))
    return r.gamma(2 * count + 1e-9, 500) * (count > 0)


def rating(s, r):
    return 1.5 + 3.5 * s + r.normal(0, 0.8, s.shape)


FAMILIES = {
    "continuous": Family(lambda s, r: r.normal(10 * s, 0.5 + 2 * s**2)),
    "skewed": Family(lambda s, r: r.lognormal(2 * s, 0.6), (0, None)),
    "heavy tails": Family(lambda s, r: 10 * s + r.standard_t(3, s.shape)),
    "two modes": Family(lambda s, r: r.normal(2 * s + 6 * (r.random(s.shape) < s), 0.5)),
    "rare counts": Family(lambda s, r: r.poisson(np.exp(3 * s - 3.7)), (0, None), (0, 1)),
    "overdispersed counts": Family(
        lambda s, r: r.poisson(r.gamma(1.5, np.exp(3 * s - 1))), (0, None), (0, 1)
    ),
    "ratings": Family(lambda s, r: rating(s, r).round().clip(1, 5), (1, 5), (1, 3, 5)),
    "half stars": Family(lambda s, r: (2 * rating(s, r)).round().clip(2, 10) / 2, (1, 5), (3.5, 5)),
    "mostly 0": Family(claims, (0, None), (0,)),
    "0 between losses and gains": Family(
        lambda s, r: r.normal(10 * s - 3, 3) * (r.random(s.shape) < 0.1 + 0.6 * s), piles=(0,)
    ),
    "capped": Family(lambda s, r: r.normal(100 * s, 15).clip(max=67.5), (None, 67.5), (67.5,)),
    "shares": Family(lambda s, r: r.normal(2 * s - 0.5, 0.3).clip(0, 1), (0, 1), (0, 1)),
}


class Inputs(NamedTuple):
    column: Callable | None = None  # from a generator and a count: a column, and its part of s
    distinct: int = N_ROWS  # how many different rows there are
    together: str = ""  # "groups" or "time": rows come in blocks that share a shock
    shown: Callable | None = None  # from the blocks' numbers, a column; `fit` is then told nothing
    unchecked: tuple = ()  # the answers that are not promised of such rows
    biased: bool = False  # training keeps few of the low targets, and weights make up for it


def flag(r, n):
    on = r.random(n) < 0.05
    return on, 0.3 * on


def zero_or_year(r, n):
    year = np.where(r.random(n) < 0.9, 0, r.integers(1980, 2020, n))
    return year, 0.2 * (year > 0)


def code_999(r, n):
    age, unknown = r.integers(18, 80, n), r.random(n) < 0.1
    return np.where(unknown, 999, age), np.where(unknown, 0, (age - 50) / 200)


def rare_large(r, n):
    gain = (r.random(n) < 0.02) * r.lognormal(8, 1, n)
    return gain, 0.1 * (gain > 0)


def many_labels(r, n):
    shop = r.integers(100, size=n)
    return [f"shop {k}" for k in shop], 0.15 * np.sin(shop)


NEW_CODES = Inputs(together="groups", unchecked=("unfamiliar",))
# All later rows share the model's error about the last days, so one fit's distributions lie to one
# side. They are wide enough for that: what is promised is their coverage, totals and `accept`.
ONE_SIDED = ("interval", "quantiles", "mean", "p_above", "p_within", "expected_error", "no_alarm")
LATER = Inputs(together="time", unchecked=(*ONE_SIDED, "unfamiliar", "block_total"))

INPUTS = {
    "plain": Inputs(),
    "a flag": Inputs(flag),
    "0 or a year": Inputs(zero_or_year),
    "999 for unknown": Inputs(code_999),
    "rare large values": Inputs(rare_large),
    "few distinct rows": Inputs(distinct=24),
    "many labels": Inputs(many_labels),
    "groups": Inputs(together="groups"),
    "time": Inputs(together="time"),
    "new codes as text": NEW_CODES._replace(shown=lambda k: [f"P{number}" for number in k]),
    "new codes as numbers": NEW_CODES._replace(shown=lambda k: k * 7919 % 100_003),
    "later dates": LATER._replace(shown=lambda k: pd.to_datetime(k + 19_000, unit="D")),
    "weights": Inputs(biased=True),
}


@dataclass
class Table:
    X: pd.DataFrame
    worlds: np.ndarray  # (rows, draws): the whole column of targets, drawn again and again
    blocks: np.ndarray  # each row's group or day; its own number if rows are independent
    options: dict = field(default_factory=dict)  # `groups`, `time` or `sample_weight`

    @property
    def y(self):
        return self.worlds[:, 0]


def draw(family, inputs, period, seed=0, *, to_learn_from=False):
    """Each later `period` has new rows, new groups and later times."""
    family, inputs = FAMILIES[family], INPUTS[inputs]
    r = np.random.default_rng([seed, period])
    biased = inputs.biased and to_learn_from
    n = 3 * N_ROWS // 2 if biased else N_ROWS

    X = pd.DataFrame(r.random((n, 3)), columns=["a", "b", "noise"])
    if inputs.distinct < N_ROWS:
        kinds = np.random.default_rng(seed).random((inputs.distinct, 3))
        X[:] = kinds[r.integers(inputs.distinct, size=n)]
    signal = (0.7 * X.a + 0.3 * np.sin(np.pi * X.b)).to_numpy()
    if inputs.column:
        X["extra"], effect = inputs.column(r, n)
        signal = signal + effect
    signals = np.tile(signal[:, None], N_WORLDS)

    blocks, options = np.arange(n), {}
    if inputs.together:
        blocks //= BLOCK_ROWS
        numbers, shock = blocks + period * n // BLOCK_ROWS, 0.15 if inputs.shown else 0.07
        signals += r.normal(0, shock, (n // BLOCK_ROWS, N_WORLDS))[blocks]
        if inputs.shown:
            X["block"] = inputs.shown(numbers)
        else:
            options[inputs.together] = numbers
    worlds = family.draw(signals, r).astype(float)
    if not biased:
        return Table(X, worlds, blocks, options)
    chance = np.where(worlds[:, 0] > worlds.mean(axis=1), 1, 1 / 3)
    kept = r.random(n) < chance
    return Table(X[kept], worlds[kept], blocks[kept], {"sample_weight": 1 / chance[kept]})
