"""What a user should hear about the rows that a model is fitted or calibrated on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..core.rows import Rows

FEW_GROUPS = 10
FEW_EFFECTIVE_ROWS, UNEQUAL = 200, 0.2
MOST_EXCLUDED = 0.01
MOST_OUTLIERS, TAIL_ROWS = 5, 20
WILD_RATIO = 10  # of a target's distance from the median, over that of the next one
WILD_GAP = 10  # likewise, in units of what the rest of the tail leads one to expect


def cautions(
    rows: Rows,
    index: pd.Index,
    bounds: tuple[float, float],
    held_together: str,
    *,
    log_target: bool,
) -> Iterator[str]:
    """Sentences, each with its remedy. `held_together` names the blocks, if the user gave any."""
    counted = rows.weight_or_ones > 0
    target, weight, index = rows.target[counted], rows.weight_or_ones[counted], index[counted]
    wild = _outliers(np.log(target) if log_target and target.min() > 0 else target)
    if len(wild):
        named = ("rows " if len(wild) > 1 else "row ") + ", ".join(str(index[k]) for k in wild)
        yield (
            f"The target in {named} lies over {WILD_RATIO} times as far from the median as any "
            "other. So wild a value can spoil every prediction and interval. If it is a mistake, "
            "correct it or drop the row."
        )
    if held_together and (count := len(np.unique(rows.blocks[counted]))) < FEW_GROUPS:
        yield (
            f"There are only {count} {held_together}, too few to show how much they differ. "
            f"Intervals for new ones may be much too narrow. Add {held_together}, up to at least "
            f"{FEW_GROUPS}."
        )
    effective = weight.sum() ** 2 / (weight @ weight)
    if effective < min(FEW_EFFECTIVE_ROWS, UNEQUAL * len(weight)):
        yield (
            f"The sample weights are so unequal that the {len(weight):,} rows count as about "
            f"{effective:.0f}, so coverage may be far from its level. Cap the largest weights, "
            "or add rows."
        )
    outside = (target < bounds[0]) | (target > bounds[1])
    if (share := np.average(outside, weights=weight)) > MOST_EXCLUDED:
        yield (
            f"{share:.0%} of the targets lie outside the bounds ({bounds[0]:g}, {bounds[1]:g}), "
            f"such as that in row {index[outside][0]}. No interval can "
            "hold them. Widen the bounds, or correct those targets."
        )


def _outliers(target: np.ndarray) -> np.ndarray:
    """The positions of a few targets that lie far beyond the rest, even for a heavy tail."""
    distance = np.abs(target - np.median(target))
    order = np.argsort(-distance, kind="stable")[: MOST_OUTLIERS + TAIL_ROWS + 1]
    order = order[distance[order] > 0]
    gaps = -np.diff(np.log(distance[order]))
    # In a tail that falls off as a power, the k-th gap is 1/k of the first, give or take chance.
    expected = gaps * np.arange(1, len(gaps) + 1)
    for count in range(min(MOST_OUTLIERS, len(gaps) - TAIL_ROWS), 0, -1):
        usual = expected[count:].mean()
        if gaps[count - 1] > np.log(WILD_RATIO) and expected[count - 1] > WILD_GAP * usual:
            return order[:count]
    return order[:0]
