"""A small quantile forest, for shapes that change with the row."""

from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ...core.parts import Part
from ...learners.base_learners.forest import draw_bags, grow_tree
from ...learners.pooled import means_around
from ...learners.trees import TreeArrays
from .solvers import weighted_quantiles

N_TREES, MAX_LEAVES, LEAF_ROWS = 16, 48, 40
BAG_SHARE, MAX_BAG_ROWS = 0.5, 6_000
CUTS = np.array([0.05, 0.2, 0.5, 0.8, 0.95])


class QuantileLeaves(Part, name="quantile_leaves"):
    """Trees that sort rows by the shape of their error. Each leaf keeps two sets of quantiles:
    of the standardised errors, and of the targets, which hold on to zeros and separate modes.
    """

    trees: TreeArrays
    quantiles: np.ndarray  # (nodes, 2, levels)

    def fit(
        self,
        inputs: np.ndarray,
        values: np.ndarray,
        weight: np.ndarray,
        blocks: np.ndarray,
        levels: np.ndarray,
        seed: int,
    ) -> np.ndarray:
        """From (rows, 2) errors and targets. Returns each row's quantiles out of bag."""
        generator = np.random.default_rng(seed)
        bags = draw_bags(blocks, N_TREES, min(BAG_SHARE, MAX_BAG_ROWS / len(blocks)), generator)
        # Squared error on these is about the pinball loss at the cuts, whatever the tails are.
        cuts = weighted_quantiles(values[:, 0], weight, CUTS)
        below = (values[:, :1] < cuts) / (CUTS * (1 - CUTS)) ** 0.25
        grown = [
            grow_tree(inputs[bag], below[bag], weight[bag], generator, LEAF_ROWS, MAX_LEAVES)
            for bag in bags
        ]
        self.trees = replace(TreeArrays.from_trees(grown), value=np.empty(0))
        leaves = self.trees.leaves(inputs).T
        self.quantiles = np.zeros((len(self.trees.feature), 2, len(levels)), np.float32)
        _, members = np.nonzero(bags)
        for kind, column in enumerate(values.T):
            nodes, found = _quantiles_by(leaves[bags], column[members], weight[members], levels)
            self.quantiles[nodes, kind] = found
        # A row that is in every bag gets the quantiles of all rows.
        overall = np.array([weighted_quantiles(column, weight, levels) for column in values.T])
        total = 1e-6 * overall + np.zeros((len(values), 1, 1))
        for ends, bag in zip(leaves, bags, strict=True):
            total[~bag] += self.quantiles[ends[~bag]]
        return total / ((~bags).sum(axis=0) + 1e-6)[:, None, None]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        leaves = self.trees.leaves(inputs).T
        total = reduce(add, (self.quantiles.take(ends, axis=0) for ends in leaves))
        return total.astype(float) / len(leaves)


def _quantiles_by(
    groups: np.ndarray, values: np.ndarray, weight: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The groups, and the weighted quantiles of each one's values: means of five near ones."""
    order = np.lexsort([values, groups])
    names, starts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    before = np.append(0.0, weight[order].cumsum())
    first, last = starts[:, None], (starts + counts - 1)[:, None]
    wanted = before[first] + levels * (before[last + 1] - before[first])
    places = np.searchsorted(before, wanted, "right") - 1
    return names, means_around(values[order], places.clip(first, last), first, last)
