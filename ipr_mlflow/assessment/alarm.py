"""Tell whether errors have changed, by a test that may be repeated as labels keep coming.

It bets against the model, from every possible moment of change, that targets fall in some part
of their distributions more often than they should. If the model is right the stakes cannot be
expected to grow, so the chance that they ever reach 1 / RISK is at most RISK (Ville's inequality).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

RISK = 0.05
ODDS_RATIOS = np.array([2.0, 5.0])  # the changes that are bet on
# No model is exact, and enough labels would show that. So a part may hold this much too many,
# and this many standard errors of the calibration more.
SLACK, STANDARD_ERRORS = 0.15, 2.5


class Sign(NamedTuple):
    """Targets fall too often between two levels of their distributions, or outside them."""

    meaning: str
    low: float
    high: float
    outside: bool = False


LARGER, SMALLER = "errors are larger than expected", "errors are smaller than expected"
SIGNS = [
    Sign(LARGER, 0.1, 0.9, outside=True),
    Sign(LARGER, 0.025, 0.975, outside=True),
    Sign("targets are higher than expected", 0, 0.9, outside=True),
    Sign("targets are lower than expected", 0.1, 1, outside=True),
    Sign(SMALLER, 0.25, 0.75),
]


@dataclass(frozen=True)
class Alarm:
    meaning: str
    began: int  # the row at which the change most likely began
    raised: int  # the row that made it certain enough


def find_alarm(
    below: np.ndarray,
    at_most: np.ndarray,
    moments: np.ndarray,
    n_calibration_rows: int,
    clustering: float = 1.0,
) -> Alarm | None:
    """`below` and `at_most` are each row's chances of a target under its true one, or no higher.

    Rows of one of the `moments` count at once, so their order does not matter. Where errors come
    in spells, `clustering` rows count as one.
    """
    if not len(moments):
        return None
    _, first_rows, moment = np.unique(moments, return_index=True, return_inverse=True)
    gains = np.array(
        [
            np.bincount(moment, gain) / clustering
            for sign in SIGNS
            for gain in _log_gains(sign, below, at_most, n_calibration_rows / clustering)
        ]
    )
    totals = gains.cumsum(axis=1)
    # The stakes of all starts sum to 1 however many there will be, and late ones get a fair part.
    stakes = -np.diff(1 / np.log(np.e + np.arange(len(first_rows) + 1))) / len(gains)
    entries = np.log(stakes) - (totals - gains)
    wealth = totals + np.logaddexp.accumulate(entries, axis=1)
    reached = logsumexp(wealth, axis=0) >= -np.log(RISK)
    if not reached.any():
        return None
    raised = int(reached.argmax())
    # What has changed is clearer by the time that the evidence peaks.
    bet = int(wealth.max(axis=1).argmax())
    began = int(entries[wealth[:, raised].argmax(), : raised + 1].argmax())
    meaning = SIGNS[bet // len(ODDS_RATIOS)].meaning
    return Alarm(meaning, int(first_rows[began]), int(first_rows[raised]))


def _log_gains(sign: Sign, below: np.ndarray, at_most: np.ndarray, n_rows: float) -> np.ndarray:
    # A target that has a chance of its own lies in the part by a share of that chance.
    overlap = np.minimum(at_most, sign.high) - np.maximum(below, sign.low)
    tied = at_most > below
    inside = np.where(tied, overlap.clip(0) / np.where(tied, at_most - below, 1), overlap >= 0)
    hits, chance = inside, sign.high - sign.low
    if sign.outside:
        hits, chance = 1 - hits, 1 - chance
    allowed = chance * (1 + SLACK) + STANDARD_ERRORS * np.sqrt(chance * (1 - chance) / n_rows)
    odds = ODDS_RATIOS[:, None] - 1
    return np.log1p(odds * hits) - np.log1p(odds * allowed)
