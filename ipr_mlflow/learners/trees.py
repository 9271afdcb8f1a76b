"""Trees as data: XGBoost's own model files, and plain arrays for those grown elsewhere."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xgboost

from ..core.parts import Part
from ..core.threads import one_openmp_thread
from ..errors import InputError

# These two changes are made in the file's bytes, as there is no other way: XGBoost cannot write for
# an older release, and an older release misreads a newer file before it could convert it.
#
# XGBoost 3.1 began to write this number as a list, which older releases silently take for 0.5.
_BASE_SCORE = re.compile(rb"(base_scoreS)L.{8}\[([^],]*)[^]]*\]", re.DOTALL)
# XGBoost 3.5 began to leave these out. They affect no prediction, but older releases demand them.
_LOSS_SETTINGS = {
    b"reg_loss_param": (b"scale_pos_weight", b"1"),
    b"poisson_regression_param": (b"max_delta_step", b"0.7"),
}
_DROPOUT = b"weight_drop"
WALKS_AT_ONCE = 2**15  # few enough to stay in the processor's cache
STEPS_PER_CHECK = 4


@dataclass(frozen=True)
class Trees(Part, name="xgboost"):
    """A sum of boosted trees. `model` is the content of a file in XGBoost's UBJSON format."""

    model: bytes

    @classmethod
    def from_booster(cls, booster: xgboost.Booster) -> Self:
        """A booster with several outputs keeps one base score, so predict it with a `start`."""
        return cls.from_file(bytes(booster.save_raw("ubj")))

    @classmethod
    def from_file(cls, model: bytes) -> Self:
        """The file, rewritten so that every supported XGBoost reads it alike."""
        model = _BASE_SCORE.sub(lambda at: at[1] + _counted(at[2]), model)
        trees, opening, loss = model.rpartition(_counted(b"objective") + b"{")
        for name, (setting, value) in _LOSS_SETTINGS.items():
            if name not in loss:
                loss = b"%b{%bS%b}%b" % (*map(_counted, (name, setting, value)), loss)
        return cls(trees + opening + loss)

    @cached_property
    def booster(self) -> xgboost.Booster:
        with suppress(xgboost.core.XGBoostError):
            booster = xgboost.Booster({"nthread": 1})
            booster.load_model(bytearray(self.model))
            # Older releases silently lose the weights of dropout as XGBoost 3.5 writes them.
            if _DROPOUT not in self.model or _DROPOUT in booster.save_raw("ubj"):
                return booster
        raise InputError(
            f"XGBoost {xgboost.__version__} cannot read this model's trees. "
            "Install the version in the model's requirements.txt."
        )

    def predict(self, inputs: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """The prediction; or, given a `start`, that plus the trees' sum, without a link."""
        kind = "value" if start is None else "margin"
        with one_openmp_thread():
            answer = self.booster.inplace_predict(
                inputs, base_margin=start, predict_type=kind, validate_features=False
            )
        return answer.astype(float)

    def __getstate__(self) -> dict[str, bytes]:
        return {"model": self.model}


def _counted(text: bytes) -> bytes:
    """A key or a string of UBJSON, as XGBoost writes it."""
    return b"L" + len(text).to_bytes(8) + text


@dataclass(frozen=True)
class TreeArrays(Part, name="trees"):
    """The nodes of several trees, one tree after another.

    A row goes to a node's second child if its feature, as a 32-bit float, is above the threshold.
    A leaf is its own child.
    """

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2)
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    @classmethod
    def from_trees(cls, trees: Sequence[Any]) -> Self:
        """From the arrays that scikit-learn documents for a fitted `tree_`."""

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = np.array([len(tree.feature) for tree in trees])
        roots, exact = sizes.cumsum() - sizes, joined("threshold")
        children = np.column_stack([joined("children_left"), joined("children_right")])
        itself = np.arange(len(children))[:, None]
        children = np.where(children < 0, itself, children + roots.repeat(sizes)[:, None])
        rounded = exact.astype(np.float32)
        return cls(
            roots,
            children.astype(np.int32),
            joined("feature").clip(0).astype(np.int32),
            np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
            joined("value").ravel(),
        )

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.value[self.leaves(inputs)].mean(axis=1)

    def leaves(self, inputs: np.ndarray) -> np.ndarray:
        """The node in which each row ends in each tree: (rows, trees)."""
        inputs = np.ascontiguousarray(inputs, np.float32)
        step = max(WALKS_AT_ONCE // len(self.roots), 1)
        return np.vstack([self._walk(inputs[k : k + step]) for k in range(0, len(inputs), step)])

    def _walk(self, inputs: np.ndarray) -> np.ndarray:
        n_rows, width = inputs.shape
        cells, children = inputs.ravel(), self.children.ravel()
        node = self.roots.repeat(n_rows)
        offset = np.tile(np.arange(n_rows) * width, len(self.roots))
        ends, walking = np.empty_like(node), np.arange(len(node))
        while len(walking):
            for _ in range(STEPS_PER_CHECK):
                above = cells.take(offset + self.feature.take(node)) > self.threshold.take(node)
                node = children.take(2 * node + above).astype(np.intp)
            ends[walking] = node
            inner = np.flatnonzero(children.take(2 * node) != node)
            walking, node, offset = walking.take(inner), node.take(inner), offset.take(inner)
        return ends.reshape(-1, n_rows).T
