"""Decide which rows must be held out together, and split them.

A *block* is a set of rows that are never separated: a group, a moment in time, or the copies of
one row. Blocks are numbered in the order in which they are cut into folds: by time where time is
given, at random otherwise. Every split in the package is a cut through that order.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import check_cv

from ..errors import InputError
from .arguments import one_per_row
from .times import as_times

Split = tuple[np.ndarray, np.ndarray]

FEW_ROWS, FEW_ROWS_IF_STEEP, MANY_BLOCKS = 300, 1_000, 5_000
MOST_COPIES = 20
SALT = 0x1F01D5  # a user's own shuffle with the same seed must not be undone by ours


def find_blocks(
    features: np.ndarray, target: np.ndarray, groups: Any, time: Any, seed: int
) -> np.ndarray:
    keys = [] if groups is None else [pd.factorize(one_per_row(groups, "groups", len(target)))[0]]
    if time is None:
        blocks = _merge([_copies(features, target), *keys])
        return np.random.default_rng([SALT, seed]).permutation(blocks.max() + 1)[blocks]

    moments = pd.factorize(as_times(time, len(target)), sort=True)[0]
    blocks = _merge([moments, *keys])
    if keys and np.bincount(blocks).max() > len(blocks) / 2:
        warnings.warn(
            "The groups overlap in time, so folds cannot keep both apart; they keep groups whole. "
            "To be judged on later rows of the same groups, give time alone.",
            stacklevel=2,
        )
        blocks = keys[0]
    # Copies that lie far apart in time would otherwise chain whole periods together.
    with_copies = _merge([blocks, _copies(features, target)])
    if np.bincount(with_copies).max() <= max(np.bincount(blocks).max(), len(blocks) / 20):
        blocks = with_copies
    first_moment = pd.Series(moments).groupby(blocks).min().to_numpy()
    return np.argsort(np.argsort(first_moment, kind="stable"))[blocks]


def positions(blocks: np.ndarray) -> np.ndarray:
    """Where each row's block lies in the order, from 0 to 1."""
    _, index, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError(
            "Holding rows out needs at least 2 different rows, groups or times, got 1 sample. "
            "Add rows."
        )
    return ((sizes.cumsum() - sizes / 2) / len(blocks))[index]


def k_folds(blocks: np.ndarray, n_folds: int) -> list[Split]:
    """Consecutive folds of about equal size; fewer if there are too few blocks."""
    fold = (positions(blocks) * n_folds).astype(int)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def hold_out(blocks: np.ndarray, share: float) -> Split:
    """The last blocks, with about this share of the rows, against the rest."""
    position = positions(blocks)
    held = (position > max(1 - share, position.min())) | (position == position.max())
    return np.flatnonzero(~held), np.flatnonzero(held)


def make_folds(
    cv: Any, target: np.ndarray, blocks: np.ndarray, *, timed: bool = False, steep: bool = False
) -> list[Split]:
    """Folds for `cv`: None, a number, a scikit-learn splitter or a list of splits.

    `steep` is for a model whose error falls fast with more rows.
    """
    if cv is None:
        return k_folds(blocks, _default_count(blocks, timed, steep))
    if isinstance(cv, int | np.integer):
        if cv < 2:
            raise InputError(f"cv must be at least 2, got {cv}.")
        return k_folds(blocks, int(cv))
    return list(_purged(cv, target, blocks))


def _default_count(blocks: np.ndarray, timed: bool, steep: bool) -> int:
    """A fold's model is worse than the final one, and the more so the fewer the rows."""
    if len(blocks) < (FEW_ROWS_IF_STEEP if steep else FEW_ROWS):
        return 10
    # A third of the whole time span is far harder to predict than the next period.
    return 3 if len(np.unique(blocks)) >= MANY_BLOCKS and not timed else 5


def _purged(cv: Any, target: np.ndarray, blocks: np.ndarray) -> Iterator[Split]:
    """A user's splits, with each row held out at most once and never beside its own block."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = list(check_cv(cv).split(np.zeros((len(target), 1)), target, blocks))
    used = np.zeros(len(target), bool)
    for train, test in splits:
        train, test = np.asarray(train), np.asarray(test)
        train, test = train[~np.isin(blocks[train], blocks[test])], test[~used[test]]
        if not len(train):
            raise InputError(
                f"cv={cv!r:.80} puts every group, time or copy on both sides of a split. "
                "Give a number of folds, or a splitter that respects them."
            )
        used[test] = True
        if len(test):
            yield train, test


def _copies(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """One code for the copies of a row.

    Equal inputs whose targets differ, or that come in crowds, are repeated measurements rather
    than copies: new rows will share those inputs too, so they may sit on both sides of a split.
    """
    if not features.shape[1]:  # as in a log of forecasts with no other column
        return np.arange(len(target))
    inputs = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(features), index=False))[0]
    rows = pd.DataFrame({"inputs": inputs, "target": target})
    row = rows.groupby(["inputs", "target"], sort=False).ngroup().to_numpy()
    n_inputs, n_same = np.bincount(inputs)[inputs], np.bincount(row)[row]
    # Where every row has a twin, the table was copied as a whole, whatever its inputs are.
    is_copy = (n_same == n_inputs) | (n_same.min() > 1)
    is_copy &= n_same <= max(MOST_COPIES, len(target) / 100)
    return np.where(is_copy, row, len(target) + np.arange(len(target)))


def _merge(keys: list[np.ndarray]) -> np.ndarray:
    """Number the sets of rows that are linked by sharing any of the keys."""
    rows = np.arange(len(keys[0]))
    leaders = []
    for key in keys:
        _, first, index = np.unique(key, return_index=True, return_inverse=True)
        leaders.append(first[index])
    edges = (np.tile(rows, len(keys)), np.concatenate(leaders))
    links = coo_array((np.ones(len(edges[0])), edges), shape=(len(rows), len(rows)))
    return connected_components(links, directed=False)[1]
