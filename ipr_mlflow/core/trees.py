"""Trees as XGBoost's model files, which every later XGBoost reads, wherever they were grown."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xgboost

from ipr_mlflow.core.parts import Part

# XGBoost 3.1 began to write this number as a list, which older releases silently take for 0.5.
_BASE_SCORE = re.compile(rb"(?<=base_scoreSL).{8}\[([^],]*)[^]]*\]", re.DOTALL)
_NO_PARENT = 2**31 - 1


@dataclass(frozen=True)
class Trees(Part, name="xgboost"):
    """A sum of trees. `model` is the content of a file in XGBoost's UBJSON format."""

    model: bytes

    @classmethod
    def of(cls, booster: xgboost.Booster) -> Self:
        """A booster with several outputs keeps one base score, so predict it with a `start`."""
        return cls.from_file(bytes(booster.save_raw("ubj")))

    @classmethod
    def from_file(cls, model: bytes) -> Self:
        return cls(_BASE_SCORE.sub(lambda found: len(found[1]).to_bytes(8) + found[1], model))

    @classmethod
    def grown_elsewhere(cls, trees: Sequence[Any], n_features: int, factor: float = 1.0) -> Self:
        """From each tree's `children_left`, `children_right`, `feature`, `threshold` and `value`,
        laid out as scikit-learn documents them. The values are multiplied by `factor`.
        """
        described = [
            _as_json(number, tree, n_features, factor) for number, tree in enumerate(trees)
        ]
        counts = {"num_trees": str(len(trees)), "num_parallel_tree": "1"}
        model = {"gbtree_model_param": counts, "tree_info": [0] * len(trees), "trees": described}
        learner = {
            "attributes": {},
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": {
                "base_score": "0",
                "num_class": "0",
                "num_feature": str(n_features),
            },
            "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
        }
        content = json.dumps({"version": [2, 1, 0], "learner": learner})
        return cls.of(xgboost.Booster(model_file=bytearray(content, "ascii")))

    @cached_property
    def booster(self) -> xgboost.Booster:
        return xgboost.Booster(model_file=bytearray(self.model))

    def predict(self, inputs: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """The prediction; or, given a `start`, that plus the trees' sum, without a link."""
        kind = "value" if start is None else "margin"
        answer = self.booster.inplace_predict(inputs, base_margin=start, predict_type=kind)
        return answer.astype(float)

    def leaves(self, inputs: np.ndarray) -> np.ndarray:
        """The node in which each row ends, (rows, trees), numbered as `node_order` gives."""
        found = self.booster.predict(xgboost.DMatrix(inputs), pred_leaf=True)
        return found.reshape(len(inputs), -1).astype(np.intp)

    def __getstate__(self) -> dict[str, bytes]:
        return {"model": self.model}


def node_order(tree: Any) -> np.ndarray:
    """The tree's nodes level by level: XGBoost needs each right child next to its left one."""
    levels, children = (
        [np.zeros(1, int)],
        np.column_stack([tree.children_left, tree.children_right]),
    )
    while len(below := children[levels[-1]].ravel()):
        levels.append(below[below >= 0])
    return np.concatenate(levels)


def _as_json(number: int, tree: Any, n_features: int, factor: float) -> dict[str, Any]:
    order = node_order(tree)
    splits = tree.children_left[order] >= 0
    left = np.where(splits, 2 * np.cumsum(splits) - 1, -1)
    # scikit-learn goes left up to and including a 64-bit threshold, XGBoost below a 32-bit one.
    exact = tree.threshold[order]
    rounded = exact.astype(np.float32)
    above = np.where(rounded > exact, rounded, np.nextafter(rounded, np.float32(np.inf)))
    values = factor * tree.value.ravel()[order]
    zeros = np.zeros(len(order))
    arrays = {
        "left_children": left,
        "right_children": left + splits,
        "parents": np.append(_NO_PARENT, np.flatnonzero(splits).repeat(2)),
        "split_indices": np.where(splits, tree.feature[order], 0),
        "split_conditions": np.where(splits, above, values),
        **dict.fromkeys(["base_weights", "loss_changes", "sum_hessian"], zeros),
        **dict.fromkeys(["default_left", "split_type"], zeros.astype(int)),
        **{f"categories{part}": zeros[:0] for part in ("", "_nodes", "_segments", "_sizes")},
    }
    sizes = {"num_feature": str(n_features), "num_nodes": str(len(order)), "size_leaf_vector": "1"}
    sizes["num_deleted"] = "0"
    return {"id": number, "tree_param": sizes} | {k: v.tolist() for k, v in arrays.items()}
