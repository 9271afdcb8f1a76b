"""Tell whether errors have changed, by a test that may be repeated as labels keep coming.

If the model is right, each label's PIT is uniform. The test bets, from every possible moment of
change, that PITs fall in some part of [0, 1] more often than a share p allows. A bet with odds
ratio k multiplies its stake, label by label, by

    (1 + (k - 1) hit) / (1 + (k - 1) p),

raised to the power of the label's worth. That cannot be expected to grow, and the stakes of all
bets, starts and streams sum to 1. So the chance that any ever reaches 1 / risk is at most the risk.

That bound is Ville's inequality. Betting anew from every moment follows Shin, Ramdas and Rinaldo,
"E-detectors" (2023), whose equal stakes bound only the mean time to a false alarm.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

RISK = 0.05
ODDS_RATIOS = (2.5, 8.0, 200.0)  # a slight change, a clear one, and a broken feed

HIGHER, LOWER, LARGER, SMALLER = (
    "targets are higher than expected",
    "targets are lower than expected",
    "errors are larger than expected",
    "errors are smaller than expected",
)


class Sign(NamedTuple):
    """PITs fall too often between two levels, or outside them."""

    meaning: str
    low: float
    high: float
    outside: bool = True
    wholly: bool = False  # a tied target hits only if all of its range does

    @property
    def chance(self) -> float:
        return 1 - (self.high - self.low) if self.outside else self.high - self.low

    def hits(self, pit_low: np.ndarray, pit_high: np.ndarray) -> np.ndarray:
        """A tied target has a range of PITs, and hits by the share of it that lies in the part."""
        overlap = np.minimum(pit_high, self.high) - np.maximum(pit_low, self.low)
        tied = pit_high > pit_low
        share = overlap.clip(0) / np.where(tied, pit_high - pit_low, 1)
        inside = np.where(tied, np.floor(share) if self.wholly else share, overlap >= 0)
        return 1 - inside if self.outside else inside


TAILS = [
    sign
    for tail in (0.1, 0.025)
    for sign in (Sign(HIGHER, 0, 1 - tail), Sign(LOWER, tail, 1), Sign(LARGER, tail, 1 - tail))
]
# Where most targets are 0, a feed of zeros fills no tail, and must not pass for small errors.
# It only empties the top.
CENTRE = Sign(SMALLER, 0.25, 0.75, outside=False, wholly=True)
BELOW_THE_TOP = Sign(LOWER, 0, 0.9, outside=False)


@dataclass(frozen=True)
class Bets:
    """No model is exact, and enough labels would show that. So each part may hold too many: by
    `slack` times its share, up to half of the rest, and by two standard errors of the
    calibration.
    """

    signs: Sequence[Sign]
    slack: float
    calibration_worth: float  # how many independent rows the model was calibrated on
    risk: float  # for one stream

    @property
    def meanings(self) -> list[str]:
        return [sign.meaning for sign in self.signs for _ in ODDS_RATIOS]

    def log_gains(self, labels: pd.DataFrame, step: np.ndarray) -> Iterator[np.ndarray]:
        """For each bet, what it gains in each step."""
        pit_low, pit_high, worth = labels[["pit_low", "pit_high", "worth"]].to_numpy().T
        for sign in self.signs:
            error = np.sqrt(sign.chance * (1 - sign.chance) / self.calibration_worth)
            slack = min(self.slack * sign.chance, (1 - sign.chance) / 2)
            allowed = min(sign.chance + np.hypot(slack, 2 * error), 1)
            hits = sign.hits(pit_low, pit_high).clip(0, 1)
            for odds in ODDS_RATIOS:
                gains = np.log1p((odds - 1) * hits) - np.log1p((odds - 1) * allowed)
                yield np.bincount(step, worth * gains)

    def log_price(self, start: np.ndarray) -> np.ndarray:
        """What a bet from a stream's moment number `start` must gain to raise the alarm."""
        # These sum to 1 however many starts there will be, and late ones get a fair part.
        stake = 1 / np.log(np.e + start) - 1 / np.log(np.e + start + 1)
        return -np.log(stake / len(self.meanings) * self.risk)


def first_alarms(labels: pd.DataFrame, bets: Bets) -> pd.Series:
    """For each stream whose alarm goes off, the moment at which it does.

    `labels` has the columns stream, moment, pit_low, pit_high and worth. A stream's labels of one
    moment make one step, so their order does not matter.
    """
    grouped = labels.groupby(["stream", "moment"])
    step, steps = grouped.ngroup().to_numpy(), grouped.size().index.to_frame(index=False)
    price = bets.log_price(steps.groupby("stream").cumcount().to_numpy())
    raised = np.zeros(len(steps), bool)
    for gains in bets.log_gains(labels, step):
        total = gains.cumsum()
        cheapest_start = pd.Series(total - gains + price).groupby(steps["stream"]).cummin()
        raised |= total >= cheapest_start.to_numpy()
    return steps[raised].groupby("stream")["moment"].min()
