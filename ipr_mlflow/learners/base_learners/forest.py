"""Extra trees that know how wrong they are in each leaf.

A training row's error is |y − the mean vote of the trees that did not see it|.

Sources: Geurts, Ernst and Wehenkel (2006) for the trees; Breiman (1996) for out-of-bag errors.
"""

from typing import Any

import numpy as np

from ...core.parts import Part
from ..trees import TreeArrays

N_TREES = 24
MAX_LEAVES = 2_048
BAG_SHARE, MAX_BAG_ROWS = 0.75, 8_000
MAX_CANDIDATES = 16  # features tried at each split


class Forest(Part, name="forest_1"):
    """Each tree is grown on a bag of whole blocks, so the other rows show the forest's error."""

    trees: TreeArrays
    errors: np.ndarray  # of the training rows
    leaf_errors: np.ndarray  # their mean in each node
    members: np.ndarray = np.empty(0, np.uint16)  # the position of one training row in each leaf

    def __init__(
        self,
        features: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray,
        blocks: np.ndarray,
        seed: int,
    ) -> None:
        generator = np.random.default_rng(seed)
        bags = draw_bags(blocks, N_TREES, min(BAG_SHARE, MAX_BAG_ROWS / len(target)), generator)
        size = {"max_leaf_nodes": MAX_LEAVES} if bags.sum(axis=1).max() > MAX_LEAVES else {}
        grown = [grow(features[bag], target[bag], weight[bag], generator, **size) for bag in bags]
        self.trees = TreeArrays.of(grown)
        self.gains = sum(tree.compute_feature_importances(normalize=False) for tree in grown)
        leaves = np.array([tree.apply(features) for tree in grown]) + self.trees.roots[:, None]
        votes = np.average(self.trees.value[leaves], axis=0, weights=~bags + 1e-6)
        self.errors = np.abs(target - votes)
        totals, counts = (
            np.bincount(leaves.ravel(), np.tile(values, N_TREES), len(self.trees.value))
            for values in (weight * self.errors, weight)
        )
        self.leaf_errors = (totals / counts.clip(1e-30)).astype(np.float32)
        self.members = np.zeros(len(totals), np.uint16)
        for ends in leaves:
            shuffled = generator.permutation(len(target))
            self.members[ends[shuffled]] = shuffled

    def relevance(self) -> np.ndarray:
        """Each feature's share of the variance that the trees explain."""
        gains = np.maximum(self.gains, 1e-30)
        return gains / gains.sum()

    def ask(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each tree's prediction, and the leaf that gave it: (rows, trees) each."""
        leaves = np.ascontiguousarray(self.trees.leaves(features))
        return self.trees.value.take(leaves), leaves


def draw_bags(
    blocks: np.ndarray, n_bags: int, share: float, generator: np.random.Generator
) -> np.ndarray:
    """Which rows are in each bag: (bags, rows). No bag is empty, and no block is split."""
    _, block = np.unique(blocks, return_inverse=True)
    draws = generator.random((n_bags, block.max() + 1))
    return (draws <= draws.min(axis=1, keepdims=True).clip(share))[:, block]


def grow(
    features: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    generator: np.random.Generator,
    **size: int,
) -> Any:
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor  # slow to import, and serving does without

    tree = ExtraTreeRegressor(
        max_features=min(features.shape[1], MAX_CANDIDATES),
        random_state=int(generator.integers(2**31)),
        **size,
    )
    # The checks cost more than growing a small tree.
    with config_context(skip_parameter_validation=True):
        return tree.fit(
            features, target, weight if np.ptp(weight) else None, check_input=False
        ).tree_
