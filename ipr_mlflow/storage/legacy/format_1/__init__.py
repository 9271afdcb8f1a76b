"""Format 1 was a dump of live objects. This turns it into parts that give the same answers."""

import copy
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.frozen import FrozenEstimator

from ....columns.original import OriginalColumn, OriginalForm
from ....learners import OUTCOMES
from ....learners.plain import from_attributes, is_plain_xgb
from ....learners.trees import TreeArrays, Trees
from ...manifest import part_named
from ...own import naming_versions, pinned_versions
from ...trust import check_allowed
from ..neighbours import LibraryNeighbours
from .dumps import Dumped, FromSkops, StandInUnpickler

# Each of format 1's classes, and the part that has its attributes now.
PART_NAMES = {
    "Auto": "auto_1",
    "Calibration": "calibration",
    "Center": "center_1",
    "Column": "column",
    "Constant": "constant",
    "Encoder": "encoder_1",
    "Familiarity": "familiarity_1",
    "Forest": "forest_1",
    "Head": "head_1",
    "Heuristic": "heuristic",
    "KernelRidge": "kernel_ridge_1",
    "Learned": "learned",
    "Learner": "learner",
    "LoggedPredictions": "logged_predictions",
    "Mahalanobis": "mahalanobis",
    "Reader": "reader",
    "Reference": "reference_1",
    "ReliabilityRegressor": "regressor",
    "Ridge": "ridge",
    "Rows": "rows",
    "Sample": "sample",
    "Scale": "scale_1",
    "Schema": "schema",
    "ScoreMap": "score_map",
    "SeenRows": "seen_1",
    "Shape": "shape_1",
    "SourceModel": "mlflow_model",
    "Variance": "variance",
    "VarianceNetwork": "variance_network",
    "Vocabulary": "vocabulary_1",
    "Witness": "second_opinions_1",
}
# Attributes that answering never needed, or that other parts hold now.
DROPPED = {"Column": ("categories", "ordered"), "Heuristic": ("probe",), "Reader": ("keep_table",)}
KNN_PARAMS = ("algorithm", "leaf_size", "metric", "metric_params", "n_neighbors", "p", "weights")


def read(content: bytes, folder: Path, *, pickled: bool) -> Any:
    converter = Converter(pinned_versions(folder))
    if not pickled:
        return converter.convert(FromSkops.read(content))
    check_allowed(pickled=True)
    with naming_versions(converter.saved_with), warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        dumped = StandInUnpickler(content, folder, converter.convert).load()
    return converter.convert(dumped)


class Converter:
    def __init__(self, saved_with: dict[str, str]) -> None:
        self.saved_with = saved_with
        self.given_params: set[str] = set()

    def convert(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self.convert, value))
        if type(value) is dict:
            return {key: self.convert(item) for key, item in value.items()}
        if isinstance(value, Dumped) and value.kind.startswith("ipr_mlflow."):
            return self._ours(value, value.kind.rpartition(".")[2])
        if isinstance(value, Dumped) and value.kind.endswith(".FrozenEstimator"):
            return FrozenEstimator(self.convert(value.estimator))
        with naming_versions(self.saved_with):
            return value.build() if isinstance(value, Dumped) else copy.deepcopy(value)

    def _ours(self, dumped: Dumped, kind: str) -> Any:
        if kind == "Trees":
            return dumped.booster and _boosted(dumped.booster)
        changed = self._changed(dumped, kind)
        kept = [name for name in dumped.names() if name not in [*changed, *DROPPED.get(kind, ())]]
        fields = {name: self.convert(dumped.attribute(name)) for name in kept}
        return part_named(PART_NAMES[kind]).restore(fields | changed)

    def _changed(self, dumped: Dumped, kind: str) -> dict[str, Any]:
        """The attributes that are no longer what they were."""
        if kind == "ReliabilityRegressor":
            self.given_params = {*(dumped.outcome_params or ()), *(dumped.reliability_params or ())}
        if kind == "Forest":
            trees = TreeArrays.from_trees([*map(_tree, dumped.trees)])
            sizes = zip(dumped.leaf_errors, np.diff([*trees.roots, len(trees.value)]), strict=True)
            errors = [np.pad(errors, (0, size - len(errors))) for errors, size in sizes]
            return {"trees": trees, "leaf_errors": np.concatenate(errors)}
        if kind == "Witness":
            return {"boosted": _boosted(dumped.boosted)}
        if kind == "Reader":
            return {"original": self._original(dumped.schema) if dumped.keep_table else None}
        if kind == "Learner":
            return self._named(dumped.name, dumped.estimator) if dumped.name else {"params": {}}
        return {}

    def _original(self, schema: Dumped) -> OriginalForm:
        columns = [
            OriginalColumn(
                self.convert(column),
                held="boolean" if column.kind == "boolean" else "",
                values=column.categories or [],
                ordered=column.ordered,
            )
            for column in schema.columns
        ]
        return OriginalForm(columns, "pandas" if schema.named else "array")

    def _named(self, name: str, fitted: Any) -> dict[str, Any]:
        sized = ["max_iter"] if name == "nn" else []
        chosen = {*OUTCOMES[name].outcome, *self.given_params, *sized, "random_state"}
        params = {key: getattr(fitted, key) for key in sorted(chosen) if hasattr(fitted, key)}
        return {"estimator": self._plain(name, fitted), "params": self.convert(params)}

    def _plain(self, name: str, fitted: Any) -> Any:
        if name == "knn":
            params = {key: self.convert(getattr(fitted, key)) for key in KNN_PARAMS}
            return LibraryNeighbours(fitted._fit_X, fitted._y, params)
        if name == "xgb" and is_plain_xgb(fitted):
            return _boosted(fitted._Booster)
        if name in ("rf", "rt"):
            members = getattr(fitted, "estimators_", [fitted])
            return TreeArrays.from_trees([_tree(member.tree_) for member in members])
        return from_attributes(name, fitted) or self.convert(fitted)


def _tree(dumped: Dumped) -> SimpleNamespace:
    nodes = dumped.nodes
    return SimpleNamespace(
        children_left=nodes["left_child"],
        children_right=nodes["right_child"],
        feature=nodes["feature"],
        threshold=nodes["threshold"],
        value=dumped.values,
    )


def _boosted(booster: Dumped) -> Trees:
    """The snapshot is the UBJSON of {"Config": ..., "Model": ...}, whose second half lasts."""
    return Trees.from_file(bytes(booster.handle).partition(b"\0\0\0\x05Model")[2][:-1])
