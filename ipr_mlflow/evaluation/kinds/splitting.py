"""Set a table's test rows aside, so that a retrained model can be compared with the one in use."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.folds import hold_out
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.resampling import MIN_BLOCKS
from ipr_mlflow.regressor import ReliabilityRegressor

TEST_SHARE = 0.2
ENOUGH_ROWS = 60  # twice the fewest that the gate takes


def split_table(
    rows: Labelled, share: float | None, seed: int, champion: ReliabilityRegressor | None
) -> tuple[Labelled, Labelled]:
    """Whole groups go to the test, and with time the latest rows. Copies stay together.

    A challenger and a `champion` can be compared only on rows that are new to both, so those are
    tested on. Some of them are left to train on, or the challenger could be no better.
    """
    # With several targets, a copy may differ in some of them, so its inputs alone must tell.
    as_one = rows if rows.y.ndim == 1 else replace(rows, y=pd.Series(np.zeros(len(rows))))
    blocks = Reader(rows.X, keep_table=False).rows(as_one, seed).blocks
    if champion is not None:
        seen = as_champion(champion.without_updates().has_seen, rows.X, rows.y)
        enough = max(ENOUGH_ROWS, rows_needed(champion.confidence_level))
        if rows.time is None:
            blocks = _new_blocks_last(blocks, seen, (share or TEST_SHARE) * len(rows), enough)
        elif share is None and seen.any():
            new = blocks[blocks > blocks[seen].max()]
            share = min(_latest(new, max(len(new) / 2, enough)) / len(rows), TEST_SHARE)
        elif share is None:  # a short file of new rows alone must still give the gate enough
            share = min(max(_latest(blocks, enough) / len(rows), TEST_SHARE), 0.5)
    train, test = hold_out(blocks, share or TEST_SHARE)
    return rows[train], rows[test]


def as_champion(ask: Callable[..., Any], *arguments: Any) -> Any:
    """Ask the champion something, and say that it was the champion if it refuses."""
    try:
        return ask(*arguments)
    except InputError as error:
        raise InputError(f"The champion must be scored on the same rows. {error}") from error


def _latest(blocks: np.ndarray, at_least: float) -> int:
    """How many of the latest rows make that many, in as many whole blocks as the gate needs."""
    counts = np.unique(blocks, return_counts=True)[1][::-1].cumsum()[MIN_BLOCKS - 1 :]
    return int(counts[counts >= at_least].min(initial=len(blocks)))


def _new_blocks_last(
    blocks: np.ndarray, seen: np.ndarray, n_test: float, enough: int
) -> np.ndarray:
    """Renumber the blocks so that the test, which takes the last, gets those that are new."""
    sizes = np.bincount(blocks)
    # A copy of a row that the champion has seen is no reason to pass over a whole group.
    new = np.flatnonzero(np.bincount(blocks, seen) < sizes / 2)[::-1]
    n_new = sizes[new].sum()
    # A whole test's worth is the champion's own test, which it may not have seen on purpose.
    wanted = n_test if n_new >= 0.75 * n_test else max(n_new / 2, enough)
    chosen = new[sizes[new].cumsum() - sizes[new] < wanted]
    return blocks + len(sizes) * np.isin(blocks, chosen)
