"""Splits that roll forward in time (Tashman, 2000).

At an *origin*, a model may learn from the rows whose time has passed. It is asked about those with
that cutoff or a later one. Rows that were forecast before it but fall after it are in neither.
"""

import numpy as np

from ..columns.fingerprints import combine
from ..columns.folds import Split
from ..columns.timeline import Stamps
from ..errors import InputError

FEWEST_ROWS = 10  # to learn from


def rolling_folds(stamps: Stamps, n_folds: int) -> list[Split]:
    """The cutoffs in n + 1 equal parts, of which each but the first is held out in turn."""
    origins = origins_at(stamps, np.arange(1, n_folds + 1) / (n_folds + 1))
    fold = np.searchsorted(origins, stamps.cutoff, "right") - 1
    return [
        (np.flatnonzero(stamps.time <= origin), np.flatnonzero(fold == number))
        for number, origin in enumerate(origins)
    ]


def whole_forecasts(stamps: Stamps, size: int, seed: int) -> np.ndarray:
    """About `size` positions, in order. The horizons of one series and cutoff stay together."""
    draw = combine([stamps.key("series", "cutoff"), np.full(len(stamps), seed, np.uint64)])
    return np.flatnonzero(draw <= np.sort(draw)[:size][-1])


def origins_at(stamps: Stamps, shares: np.ndarray) -> np.ndarray:
    """The cutoffs that these shares of the rows precede, or the first with enough to learn from."""
    times, counts = np.unique(stamps.time, return_counts=True)
    enough = times[1:][counts.cumsum()[1:] >= FEWEST_ROWS].min(initial=np.inf)
    if not len(usable := stamps.cutoff[stamps.cutoff >= enough]):
        raise InputError(
            "The log has too few cutoffs. Each fold learns only from the labels that were known "
            f"at its cutoffs, and no cutoff has {FEWEST_ROWS} labels of 2 times before it. Add "
            "forecasts from earlier cutoffs, such as with more windows in cross_validation."
        )
    return np.unique(np.quantile(stamps.cutoff, shares, method="higher").clip(usable.min()))
