"""How much of an independent label each label is worth: 1 over its design effect.

A block is a day, or where times are not dates, one time. The n labels of a block, with intraclass
correlation ρ, have the design effect 1 + (n - 1) ρ. Training measured it for blocks of its own
size. For rows beyond those, and for a single store or region, ρ comes from the blocks before:

    ρ = the mean of (m - m')² / 2 - (v / n + v' / n') / 2,

where m and v are the mean and variance of standardised PITs in a block, and m' and v' in the one
before. A lasting change enters such successive differences only once, so it cannot hide itself
(von Neumann and others, 1941). No ρ depends on later blocks, so a growing file keeps its alarm.
"""

import numpy as np
import pandas as pd

from ipr_mlflow.novelty.baseline import PERIOD_ROWS, Baseline

UNMEASURED = 0.2  # the intraclass correlation to expect where no pair of rows has shown it yet
MOST_PERSISTENT = 0.9  # a bias that never changes would otherwise make all labels worthless


def design_effects(baseline: Baseline | None, block_sizes: np.ndarray | None) -> np.ndarray | float:
    """What training suggests for rows in blocks of these sizes, which are unknown without time."""
    if baseline is None:
        return 1.0
    if baseline.block_size is None or block_sizes is None:
        return baseline.design_effect
    return 1 + (baseline.design_effect - 1) * block_sizes / baseline.block_size


def worth_among_all(labels: pd.DataFrame, baseline: Baseline | None, *, timed: bool) -> np.ndarray:
    """`labels` has the columns stream, block, pit_low, pit_high and copies. Rows that share one
    target, such as forecasts of it from several cutoffs, are copies and count once. `code_effect`
    is the design effect within a new code, whose rows err together however far apart they are.
    """
    blocks, own = _blocks(labels)
    sizes = blocks["size"].to_numpy()
    trained_size = baseline.block_size if baseline else None
    trained_effect = baseline.design_effect if baseline else 1.0
    expected = (trained_effect - 1) / (trained_size or PERIOD_ROWS) + UNMEASURED / (
        trained_size or 1
    )
    unmeasured_rows = (sizes - (trained_size or 1)).clip(0)
    effects = np.maximum(
        design_effects(baseline, sizes if timed else None),
        1 + unmeasured_rows * _intraclass_correlations(blocks, min(expected, 1)),
    )
    return 1 / np.maximum(effects[own], labels[["copies", "code_effect"]].max(axis=1).to_numpy())


def worth_in_streams(labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The same within each of several streams, and the discount for persistence that is in it.

    A stream's errors persist from block to block. With a correlation r between neighbours, labels
    are worth (1 - r) / (1 + r) as much. A fault would pass for that, so r is the other streams'.
    """
    blocks, own = _blocks(labels)
    # The less the labels of a typical stream's first block differ, the more they share.
    variances = blocks["side_variance"][blocks["block"] == blocks["block"].min()].dropna()
    expected = max(UNMEASURED, 1 - variances.median()) if len(variances) else UNMEASURED
    effects = 1 + (blocks["size"].to_numpy() - 1) * _intraclass_correlations(blocks, expected)
    r = _persistence_in_others(blocks)[own]
    discount = (1 - r) / (1 + r)
    return discount / np.maximum(effects[own], labels["copies"].to_numpy()), discount


def _blocks(labels: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each stream and block, in that order, and the number of each label's."""
    centred = (labels["pit_low"] + labels["pit_high"]) / 2 - 0.5
    # Both have mean 0 and variance 1 for uniform PITs. A day may move either.
    scores = pd.DataFrame({"side": 12**0.5 * centred, "reach": 48**0.5 * (centred.abs() - 0.25)})
    grouped = scores.groupby([labels["stream"], labels["block"]])
    blocks = grouped.mean().join(grouped.var().add_suffix("_variance"))
    return blocks.assign(size=grouped.size()).reset_index(), grouped.ngroup().to_numpy()


def _intraclass_correlations(blocks: pd.DataFrame, expected: float) -> np.ndarray:
    """For each block, from all streams' earlier ones. What is `expected` counts as one more."""
    before = blocks.groupby("stream").shift()
    smaller = np.minimum(blocks["size"], before["size"])
    weight = smaller.where(smaller > 1, 0)
    total_weight = blocks["size"] + _sum_of_earlier(weight, blocks)
    estimates = []
    for score in ("side", "reach"):
        by_chance = sum(each[f"{score}_variance"] / each["size"] for each in (blocks, before))
        excess = ((blocks[score] - before[score]) ** 2 - by_chance) / 2
        total = expected * blocks["size"] + _sum_of_earlier(weight * excess, blocks)
        estimates.append(total / total_weight)
    return np.max(estimates, axis=0).clip(0, 1)


def _persistence_in_others(blocks: pd.DataFrame) -> np.ndarray:
    now, before = blocks["side"], blocks.groupby("stream")["side"].shift()

    def in_others(values: pd.Series) -> np.ndarray:
        values = values.fillna(0)
        own = values.groupby(blocks["stream"]).cumsum() - values
        return _sum_of_earlier(values, blocks) - own.to_numpy()

    # Adding one uncorrelated pair keeps the first few from deciding.
    products, squares = in_others(now * before), in_others((now**2 + before**2) / 2)
    return (products / (squares + np.mean(1 / blocks["size"]))).clip(0, MOST_PERSISTENT)


def _sum_of_earlier(values: pd.Series, blocks: pd.DataFrame) -> np.ndarray:
    """For each block, the sum over all streams' blocks that came before it."""
    sums = np.bincount(blocks["block"], values.fillna(0))
    return (sums.cumsum() - sums)[blocks["block"]]
