"""Set test rows aside, on which a retrained model can be compared with the one in use."""

import warnings
from typing import Any

import numpy as np

from ipr_mlflow.columns.folds import hold_out
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.timeline import Timeline
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.assessment.resampling import MIN_BLOCKS
from ipr_mlflow.evaluation.promotion.gate import MIN_ROWS, Decision, as_champion, check_promotion
from ipr_mlflow.evaluation.promotion.rolling import split_at_origin
from ipr_mlflow.model.settings import draw_seed
from ipr_mlflow.regressor import ReliabilityRegressor

TEST_SHARE = 0.2


def split_off_test(
    rows: Labelled,
    share: float | None,
    random_state: Any,
    champion: ReliabilityRegressor | None = None,
    timeline: Timeline | None = None,
) -> tuple[Labelled, Labelled]:
    """Whole groups go to the test, and with time the latest rows. Copies stay together.

    A challenger and a `champion` can be compared only on rows that are new to both, so those are
    tested on. Some of them are left to train on, or the challenger could be no better.
    """
    if share is not None and not 0 < share < 1:
        raise InputError(f"test_share must be between 0 and 1, such as 0.2, got {share}.")
    if timeline:
        return split_at_origin(rows, timeline, share or TEST_SHARE, champion)
    reader, seed = Reader(rows.X, keep_table=False), draw_seed(random_state)
    blocks = reader.rows(rows, seed).blocks
    if champion is not None:
        seen = as_champion(champion.without_updates().has_seen, rows.X, rows.y)
        enough = max(2 * MIN_ROWS, rows_needed(champion.confidence_level))
        if rows.time is None:
            blocks = _new_blocks_last(blocks, seen, (share or TEST_SHARE) * len(rows), enough)
        elif share is None and seen.any():
            new = blocks[blocks > blocks[seen].max()]
            share = min(_latest(new, max(len(new) / 2, enough)) / len(rows), TEST_SHARE)
        elif share is None:  # a short file of new rows alone must still give the gate enough
            share = min(max(_latest(blocks, enough) / len(rows), TEST_SHARE), 0.5)
    train, test = hold_out(blocks, share or TEST_SHARE)
    return rows[train], rows[test]


def check_retrained(
    challenger: ReliabilityRegressor,
    train: Labelled,
    test: Labelled,
    champion: ReliabilityRegressor | None,
) -> Decision:
    """The gate on the test rows. A champion that is kept updated goes back to before them."""
    if (
        champion is not None
        and champion.fitted_.updates
        and champion.has_seen(test.X, test.y).any()
    ):
        champion = champion.without_updates()
        with warnings.catch_warnings(action="ignore"):  # of rows too old to matter
            champion.update(train.X, train.y, time=train.time)
    return check_promotion(challenger, champion, test.X, test.y, **test.fit_options)


def halves_in_time(rows: Labelled) -> tuple[Labelled, Labelled]:
    """The earlier rows, and the later half or a little more. Equal times stay together."""
    later = rows.time.rank(method="max").to_numpy() > len(rows) / 2  # type: ignore[union-attr]
    return rows[~later], rows[later]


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
