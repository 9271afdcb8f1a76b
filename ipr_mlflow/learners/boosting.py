"""Grow XGBoost's trees on one thread, so that they hold no training row.

Left to itself, XGBoost splits at values of its training rows. So it gets each value rounded down
to a *cut*, which lies at random in a gap between two rows' values. It then splits at cuts, and
new rows need no rounding. Every leaf stands for at least five rows.
"""

import json
from typing import Any

import numpy as np
import xgboost

from ..columns.shared import LEAST_ROWS
from .trees import Trees

SQUARED = "reg:squarederror"
MAX_BINS = 256
ROWS_AT_ONCE = 10_000


def boost(
    settings: dict[str, Any],
    n_rounds: int,
    features: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    start: np.ndarray | None = None,
    n_bins: np.ndarray | None = None,
) -> Trees:
    """Trees with XGBoost's `settings`, which add to `start` if there is one.

    `n_bins` gives each feature its own `max_bin`.
    """
    matrix = training_matrix(settings, features, target, weight, start, n_bins)
    booster = new_booster(settings, matrix)
    for step in range(n_rounds):
        booster.update(matrix, step)
    return finished(booster, settings, matrix)


def training_matrix(
    settings: dict[str, Any],
    features: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    start: np.ndarray | None = None,
    n_bins: np.ndarray | None = None,
) -> xgboost.DMatrix:
    """Not a `QuantileDMatrix`: that calls back into Python, where a Ctrl-C would be lost."""
    rounded = np.array(features, np.float32, order="F")
    if settings.get("tree_method") != "exact":  # which splits between values anyway
        generator = np.random.default_rng(settings.get("seed", settings.get("random_state")))
        if n_bins is None:
            n_bins = np.full(rounded.shape[1], settings.get("max_bin") or MAX_BINS)
        for column, count in zip(rounded.T, n_bins, strict=True):
            column[:] = _rounded_down(column, count, generator)
    return xgboost.DMatrix(rounded, target, weight=weight, base_margin=start, nthread=1)


def new_booster(settings: dict[str, Any], *matrices: xgboost.DMatrix) -> xgboost.Booster:
    given = {name: value for name, value in settings.items() if value is not None}
    least = max(given.get("min_child_weight", 0), LEAST_ROWS)
    threads = given.pop("n_jobs", 1)
    return xgboost.Booster(given | {"min_child_weight": least, "nthread": threads}, matrices)


def finished(booster: xgboost.Booster, settings: dict[str, Any], matrix: xgboost.DMatrix) -> Trees:
    """The trees of a booster that was trained on this matrix."""
    # XGBoost bounds the curvature of the loss in a leaf. Only in this case is that a count of rows.
    is_counted = settings.get("objective", SQUARED) == SQUARED and not np.ptp(matrix.get_weight())
    if not is_counted and booster.num_boosted_rounds():
        booster = _without_small_leaves(booster, matrix)
    return Trees.from_booster(booster)


def _rounded_down(column: np.ndarray, n_bins: int, generator: np.random.Generator) -> np.ndarray:
    """To the nearest of fewer than `n_bins` cuts, each with five rows or more on either side."""
    ordered = np.sort(column)
    gaps = np.flatnonzero(ordered[1:] > ordered[:-1])  # each lies above the row at this place
    gaps = gaps[(gaps >= LEAST_ROWS - 1) & (gaps < len(column) - LEAST_ROWS)]
    if not len(gaps):
        return np.zeros_like(column)
    if len(gaps) >= n_bins:
        gaps = gaps[np.linspace(0, len(gaps) - 1, n_bins - 1).astype(int)]
    below, above = ordered[gaps], ordered[gaps + 1]
    cuts = (below + generator.uniform(0.3, 0.7, len(gaps)) * (above - below)).astype(np.float32)
    floors = np.append(np.nextafter(cuts[0], np.float32(-np.inf)), cuts)
    return floors[np.searchsorted(cuts, column, "right")]


def _without_small_leaves(booster: xgboost.Booster, matrix: xgboost.DMatrix) -> xgboost.Booster:
    """A leaf of under five rows, such as one very heavy row, then adds nothing."""
    model = json.loads(booster.save_raw("json"))
    forest = model["learner"]["gradient_booster"]
    trees = forest.get("gbtree", forest)["model"]["trees"]  # those with dropout lie deeper
    counts = np.zeros((len(trees), max(len(tree["parents"]) for tree in trees)), int)
    for rows in np.array_split(np.arange(matrix.num_row()), matrix.num_row() // ROWS_AT_ONCE + 1):
        leaves = booster.predict(matrix.slice(rows), pred_leaf=True).reshape(len(rows), -1)
        for count, ends in zip(counts, leaves.T.astype(int), strict=True):
            count += np.bincount(ends, minlength=len(count))
    small = (counts > 0) & (counts < LEAST_ROWS)
    if not small.any():
        return booster
    for tree, is_small in zip(trees, small, strict=True):
        for leaf in np.flatnonzero(is_small):
            tree["split_conditions"][leaf] = 0.0  # where XGBoost keeps a leaf's value
        # No prediction needs these statistics, and the leaf could be worked out from them.
        for name in ("base_weights", "loss_changes", "sum_hessian"):
            tree[name] = [1.0] * len(tree[name])
    return xgboost.Booster(model_file=bytearray(json.dumps(model), "ascii"))
