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
ODDS_RATIOS = np.array([2.5, 6.0])  # the changes that are bet on
# No model is exact, and enough labels would show that. So a part may hold this much too many,
# and these standard errors of the calibration, added as independent errors add.
SLACK, STANDARD_ERRORS = 0.15, 2.0


class Sign(NamedTuple):
    """Targets fall too often between two levels of their distributions, or outside them."""

    low: float
    high: float
    outside: bool = False


TOO_HIGH, TOO_LOW, CENTRAL = (
    Sign(0, 0.9, outside=True),
    Sign(0.1, 1, outside=True),
    Sign(0.25, 0.75),
)
SIGNS = [Sign(0.1, 0.9, outside=True), Sign(0.025, 0.975, outside=True), TOO_HIGH, TOO_LOW, CENTRAL]
SMALLER = "errors are smaller than expected"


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
    bet = int(wealth[:, raised].argmax())
    began = int(entries[bet, : raised + 1].argmax())
    spell = (began <= moment) & (moment <= raised)
    high, low = (_hits(sign, below[spell], at_most[spell]).sum() for sign in (TOO_HIGH, TOO_LOW))
    if SIGNS[bet // len(ODDS_RATIOS)] == CENTRAL:
        meaning = SMALLER
    elif min(high, low) < 0.15 * (high + low):
        meaning = f"targets are {'higher' if high > low else 'lower'} than expected"
    else:
        meaning = "errors are larger than expected"
    return Alarm(meaning, int(first_rows[began]), int(first_rows[raised]))


def _hits(sign: Sign, below: np.ndarray, at_most: np.ndarray) -> np.ndarray:
    """A target that has a chance of its own lies in the part by a share of that chance."""
    overlap = np.minimum(at_most, sign.high) - np.maximum(below, sign.low)
    tied = at_most > below
    inside = np.where(tied, overlap.clip(0) / np.where(tied, at_most - below, 1), overlap >= 0)
    return 1 - inside if sign.outside else inside


def _log_gains(sign: Sign, below: np.ndarray, at_most: np.ndarray, n_rows: float) -> np.ndarray:
    chance = 1 - (sign.high - sign.low) if sign.outside else sign.high - sign.low
    allowed = chance + np.hypot(
        SLACK * chance, STANDARD_ERRORS * np.sqrt(chance * (1 - chance) / n_rows)
    )
    odds = ODDS_RATIOS[:, None] - 1
    return np.log1p(odds * _hits(sign, below, at_most)) - np.log1p(odds * allowed)
