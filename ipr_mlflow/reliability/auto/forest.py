"""Extra trees that know how wrong they are in each leaf."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

N_TREES = 24
MAX_LEAVES = 2_048
BAG_SHARE, MAX_BAG_ROWS = 0.75, 8_000
MAX_CANDIDATES = 16  # features tried at each split


class Forest:
    """Each tree is grown on a bag of whole units, so the other rows show the forest's error."""

    def __init__(
        self,
        features: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray,
        units: np.ndarray,
        seed: int,
    ) -> None:
        generator = np.random.default_rng(seed)
        _, unit = np.unique(units, return_inverse=True)
        share = min(BAG_SHARE, MAX_BAG_ROWS / len(target))
        bags = (generator.random((N_TREES, unit.max() + 1)) < share)[:, unit]
        bags[~bags.any(axis=1)] = True
        self.trees = [
            _grow(features[bag], target[bag], weight[bag], int(generator.integers(2**31)))
            for bag in bags
        ]
        leaves = [tree.apply(features) for tree in self.trees]
        votes = np.array([t.value[at, 0, 0] for t, at in zip(self.trees, leaves, strict=True)])
        outside = ~bags + 1e-6
        self.errors = np.abs(target - np.average(votes, axis=0, weights=outside))
        self.leaf_errors = [
            np.bincount(at, weight * self.errors) / np.bincount(at, weight).clip(1e-30)
            for at in leaves
        ]

    def relevance(self) -> np.ndarray:
        """Each feature's share of the variance that the trees explain."""
        gains = sum(tree.compute_feature_importances(normalize=False) for tree in self.trees)
        gains = np.maximum(gains, 1e-30)
        return gains / gains.sum()

    def ask(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each tree's prediction, (rows, trees), and the forest's error on similar rows."""
        votes = np.empty((len(features), len(self.trees)))
        error = np.zeros(len(features))
        for number, tree in enumerate(self.trees):
            leaf = tree.apply(features)
            votes[:, number] = tree.value[leaf, 0, 0]
            error += self.leaf_errors[number][leaf]
        return votes, error / len(self.trees)


def _grow(features: np.ndarray, target: np.ndarray, weight: np.ndarray, seed: int) -> Any:
    tree = ExtraTreeRegressor(
        max_features=min(features.shape[1], MAX_CANDIDATES),
        max_leaf_nodes=MAX_LEAVES if len(target) > MAX_LEAVES else None,
        random_state=seed,
    )
    # The checks cost more than growing a small tree.
    with config_context(skip_parameter_validation=True):
        return tree.fit(features, target, weight, check_input=False).tree_
