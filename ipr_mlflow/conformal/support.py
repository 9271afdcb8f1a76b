"""The values that a target can take: whole numbers, its ends, and piles such as 0 or a rating.

A method's estimate describes a continuous hidden value z. The target is

    y = g(z), rounded if targets are whole, and clipped to the ends.

g is piecewise linear, never falls, and is flat at each pile. It bends at cuts between the targets:
beside each pile, and at some quantiles. A cut with the share p of the held-out targets below it
stands at the p-quantile of their rows' hidden distributions, taken together. So on average each
pile and each threshold gets its true probability, and the mean comes true as well. If nothing
piles up and those shares are about right as they are, g(z) = z.

Sources: Tobin (1958) for a hidden value that is clipped; Gneiting, Balabdaoui and Raftery (2007)
for marginal calibration.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..columns.ranges import blurred
from ..core.parts import Part
from ..core.rows import Rows
from .estimate import Estimate
from .sample import Sample

PILE_ROWS, PILE_SHARE = 10, 0.02  # a pile needs both, and an end only the rows
FLOOR_ROWS = 30  # after so many targets of 0 or more, a negative one is not expected
CUT_LEVELS = (1 - np.cos(np.linspace(0, np.pi, 33)[1:-1])) / 2  # closer together in the tails
SLACK = 0.25  # in standard errors of a cut's share
# A share is missed if it is off by this much, and by Kolmogorov's 5% bound over √blocks.
MISSED_SHARE, KOLMOGOROV = 0.05, 1.36


@dataclass(frozen=True, eq=False)
class Support(Part, name="support"):
    """By default, all numbers."""

    whole: bool = False
    low: float = -np.inf
    high: float = np.inf
    # g passes through these points, two for each cut, and has a slope of 1 beyond them.
    hidden: np.ndarray = field(default_factory=lambda: np.empty(0))
    targets: np.ndarray = field(default_factory=lambda: np.empty(0))
    floor: float = -np.inf  # 0 if no target was negative; a user's lower bound takes its place

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        """Whole numbers and ends, as these targets show them. `Cuts` then adds the piles."""
        values, _, is_tied = _ties(rows)
        whole = bool((values % 1 == 0).all())
        are_counts = whole and values[0] >= 0
        low = values[0] if is_tied[0] else 0 if are_counts else -np.inf
        high = values[-1] if is_tied[-1] else np.inf
        never_negative = are_counts or (values[0] >= 0 and len(rows) >= FLOOR_ROWS)
        return cls(whole, float(low), float(high), floor=0.0 if never_negative else -np.inf)

    @property
    def piles(self) -> np.ndarray:
        """The targets at which g is flat."""
        above_cut, below_next_cut = self.targets[1:-1:2], self.targets[2::2]
        return above_cut[above_cut == below_next_cut]

    @property
    def has_piles(self) -> bool:
        return len(self.piles) > 0

    def admitting(self, target: np.ndarray) -> Self:
        """Without the rounding or the end that one of these targets contradicts. Piles stay."""
        return replace(
            self,
            whole=self.whole and bool((target % 1 == 0).all()),
            low=-np.inf if (target < self.low).any() else self.low,
            high=np.inf if (target > self.high).any() else self.high,
            floor=-np.inf if (target < self.floor).any() else self.floor,
        )

    def floored(self, bounds: tuple[float, float]) -> tuple[float, float]:
        """The user's bounds, with the floor where they give no lower one."""
        low, high = bounds
        return (self.floor if low == -np.inf and high > self.floor else low), high

    def within(self, bounds: tuple[float, float]) -> tuple[float, float]:
        """The least and the greatest target, given the user's bounds."""
        low, high = self.floored(bounds)
        if self.whole and np.ceil(low) <= np.floor(high):
            low, high = np.ceil(low), np.floor(high)
        return float(np.clip(self.low, low, high)), float(np.clip(self.high, low, high))

    def target_at(self, hidden: np.ndarray) -> np.ndarray:
        """The target of a hidden value, before it is clipped."""
        target = _along(hidden, self.hidden, self.targets)
        return np.floor(target + 0.5) if self.whole else target

    def hidden_at(self, target: np.ndarray, *, strict: bool) -> np.ndarray:
        """The greatest hidden value whose target is at most this one, or with `strict` below it."""
        if self.whole:
            target = np.ceil(target) - 0.5 if strict else np.floor(target) + 0.5
        if strict:  # mirrored, since a flat piece is read at its upper end
            return -_along(-target, -self.targets[::-1], -self.hidden[::-1])
        return _along(target, self.targets, self.hidden)

    def score_range(self, estimate: Estimate, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest score that give each row its target."""
        low = estimate.score(self.hidden_at(target, strict=True), strict=True)
        high = estimate.score(self.hidden_at(target, strict=False))
        low[target <= self.low], high[target >= self.high] = -np.inf, np.inf
        return low, high


ALL_NUMBERS = Support()


@dataclass(frozen=True)
class Cuts:
    """Where g bends. Each cut lies between two neighbouring values of the held-out targets."""

    middle: np.ndarray  # halfway between the two
    sides: np.ndarray  # (cuts, 2): g just below and above; a pile's value, or else the middle
    share: np.ndarray  # of the targets below
    n_rows: int
    n_blocks: int
    has_piles: bool

    @classmethod
    def from_rows(cls, rows: Rows) -> Self | None:
        """None if all targets are the same."""
        values, mass, is_tied = _ties(rows)
        piles = values[is_tied & (mass >= PILE_SHARE)]
        # The cuts are saved, so they must not show the targets on either side.
        values, mass, _ = _ties(rows.but(target=blurred(rows.target)))
        is_pile = np.isin(values, piles)
        if len(values) == 1:
            return None
        # Gap k lies just below value k, and one more lies above the last.
        padded = np.pad(values, 1, "reflect", reflect_type="odd")
        is_pile = np.pad(is_pile, 1)
        share = np.append(0.0, mass.cumsum()).clip(max=1)
        middle = (padded[:-1] + padded[1:]) / 2
        below = np.where(is_pile[:-1], padded[:-1], middle)
        above = np.where(is_pile[1:], padded[1:], middle)

        at_quantiles = np.searchsorted(share, CUT_LEVELS).clip(1, len(values) - 1)
        gaps = np.union1d(np.flatnonzero(is_pile[:-1] | is_pile[1:]), at_quantiles)
        sides, has_piles = np.column_stack([below, above]), bool(is_pile.any())
        n_blocks = len(np.unique(rows.blocks)) or len(rows)
        return cls(middle[gaps], sides[gaps], share[gaps], len(rows), n_blocks, has_piles)

    def are_missed_by(self, hidden: Sample) -> bool:
        """Whether these values, taken for targets, have clearly other shares below the cuts."""
        gap = np.abs(hidden.share_below(self.middle, or_equal=True) - self.share).max()
        return bool(gap > max(MISSED_SHARE, KOLMOGOROV / np.sqrt(self.n_blocks)))

    def placed(self, support: Support, hidden: Sample | None = None) -> Support:
        """With each cut at its share of these `hidden` values; without any, at its middle."""
        places = self.middle
        if hidden:
            # Between two clusters of rows a quantile could lie anywhere. Within its slack, a cut
            # therefore stays as near to its middle as it can, which keeps g(z) = z there.
            slack = SLACK * np.sqrt(self.share * (1 - self.share) / self.n_rows)
            least, most = hidden.at_shares(self.share - slack), hidden.at_shares(self.share + slack)
            places = np.maximum.accumulate(places.clip(least, most))
        return replace(support, hidden=places.repeat(2), targets=self.sides.ravel())


def _ties(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct targets in order, the share of each, and whether many rows have it."""
    values, first, which = np.unique(rows.target, return_index=True, return_inverse=True)
    is_tied = np.bincount(which) >= PILE_ROWS
    if len(rows.blocks):  # copies of a row, or one patient's visits, show no pile
        is_tied &= np.bincount(which, rows.blocks != rows.blocks[first][which]) > 0
    weight = rows.weight_or_ones
    return values, np.bincount(which, weight) / weight.sum(), is_tied


def _along(x: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """The line through these points, continued with a slope of 1. At a jump, its upper end."""
    if not len(xs):
        return x
    return np.interp(x, xs, ys) + (x - x.clip(xs[0], xs[-1]))
