"""Extra trees that know how wrong they are in each leaf.

A training row's error is |y − the mean vote of the trees that did not see it|.

Sources: Geurts, Ernst and Wehenkel (2006) for the trees; Breiman (1996) for out-of-bag errors.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...columns.shared import LEAST_ROWS
from ..trees import TreeArrays
from .interface import Answer, BaseLearner
from .views import View
from .warps import Scales

N_TREES = 24
BAG_SHARE, MAX_BAG_ROWS = 0.75, 8_000
MAX_CANDIDATES = 16  # features tried at each split


@dataclass(frozen=True)
class Forest(BaseLearner, name="forest_4"):
    """Each tree is grown on a bag of whole blocks, so the other rows show the forest's error."""

    names = ("extra_trees", "extra_trees_warped", "extra_trees_median")

    trees: TreeArrays
    means: np.ndarray  # (2, nodes): of the targets on both scales
    errors: np.ndarray  # the mean error in each leaf, on the warped scale

    @classmethod
    def grow(
        cls,
        features: np.ndarray,
        targets: np.ndarray,
        weight: np.ndarray,
        blocks: np.ndarray,
        seed: int,
    ) -> tuple[Self, np.ndarray, np.ndarray]:
        """The forest, each row's errors on both scales, and each feature's share of the gain."""
        generator = np.random.default_rng(seed)
        bags = draw_bags(blocks, N_TREES, min(BAG_SHARE, MAX_BAG_ROWS / len(weight)), generator)
        grown = [grow_tree(features[bag], targets[bag], weight[bag], generator) for bag in bags]
        trees = TreeArrays.from_trees(grown)
        means = trees.value.reshape(-1, 2)
        leaves = np.array([tree.apply(features) for tree in grown]) + trees.roots[:, None]
        unseen = (~bags + 1e-6) / (~bags + 1e-6).sum(axis=0)
        errors = np.abs(targets - np.einsum("tr,trs->rs", unseen, means[leaves]))
        totals, counts = (
            np.bincount(leaves.ravel(), np.tile(values, N_TREES), len(means))
            for values in (weight * errors[:, 1], weight)
        )
        forest = cls(
            replace(trees, value=np.empty(0)),
            means.T.astype(np.float32, order="C"),
            (totals / counts.clip(1e-30)).astype(np.float32),
        )
        gains = sum(tree.compute_feature_importances(normalize=False) for tree in grown)
        gains = np.maximum(gains, 1e-30)
        return forest, errors, gains / gains.sum()

    def answer(self, view: View, scales: Scales) -> Answer:
        leaves = np.ascontiguousarray(self.trees.leaves(view.everything))
        votes = self.means.take(leaves, axis=1)
        mean, ordered = votes.mean(axis=2, dtype=float).T, np.sort(votes[0], axis=1)
        low, median, high = scales.back(ordered.T[[1, len(ordered.T) // 2, -2], :, None])[..., 0]
        own_slope, warped_slope = scales.slope(mean).T
        return Answer(
            predictions=[*scales.back(mean).T, median],
            extremes=[low, high],
            spreads=[
                own_slope * ordered.std(axis=1, dtype=float),
                warped_slope * self.errors.take(leaves).mean(axis=1, dtype=float),
            ],
        )


def draw_bags(
    blocks: np.ndarray, n_bags: int, share: float, generator: np.random.Generator
) -> np.ndarray:
    """Which rows are in each bag: (bags, rows). No block is split, and no bag has under 5 rows."""
    _, block = np.unique(blocks, return_inverse=True)
    draws = generator.random((n_bags, block.max() + 1))[:, block]
    last_needed = min(LEAST_ROWS, len(blocks)) - 1
    return draws <= np.partition(draws, last_needed, axis=1)[:, [last_needed]].clip(share)


def grow_tree(
    features: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    generator: np.random.Generator,
    leaf_rows: int = LEAST_ROWS,
    max_leaves: int | None = None,
) -> Any:
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor  # slow to import, and serving does without

    tree = ExtraTreeRegressor(
        max_features=min(features.shape[1], MAX_CANDIDATES),
        min_samples_leaf=leaf_rows,
        max_leaf_nodes=max_leaves,
        random_state=int(generator.integers(2**31)),
    )
    # The checks cost more than growing a small tree.
    with config_context(skip_parameter_validation=True):
        return tree.fit(
            features, target, weight if np.ptp(weight) else None, check_input=False
        ).tree_
