"""Find times that are probably mistyped, such as a year of 2052 for 2025."""

import numpy as np

DAY = 86_400.0
# Times the widest gap between the others. Numbers such as 202412 and 202501 leap by themselves.
WILD_GAP = {"dates": 20, "numbers": 200}
LEAST_GAP = {"dates": 7 * DAY}  # what counts as the widest, if there are only narrower ones


def wild_times(moments: np.ndarray, clock: str) -> np.ndarray:
    """1 for a time that lies far after most, -1 for one far before them, and 0 for the others.

    The arguments are what `read_time` returns.
    """
    if not len(moments):
        return np.zeros(0, int)
    distinct, middle = np.unique(moments), np.quantile(moments, 0.5, method="lower")
    gaps, centre = np.diff(distinct), np.searchsorted(distinct, middle)
    later, earlier = gaps[centre:], gaps[:centre][::-1]
    usual = np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else 0.0
    least = max(usual, LEAST_GAP.get(clock, 0.0))
    factor = WILD_GAP.get(clock, WILD_GAP["numbers"])
    last = distinct[centre + _n_ordinary(later, least, factor)]
    first = distinct[centre - _n_ordinary(earlier, least, factor)]
    return (moments > last).astype(int) - (moments < first)


def latest_time(moments: np.ndarray, clock: str) -> float:
    """The latest time, wild ones aside."""
    return float(moments[wild_times(moments, clock) < 1].max(initial=-np.inf))


def _n_ordinary(gaps: np.ndarray, least: float, factor: int) -> int:
    """How many of these gaps, going outward, come before the first wild one."""
    widest = np.maximum.accumulate(np.append(least, gaps))[:-1]
    is_wild = (gaps > factor * widest) & (widest > 0)
    return int(is_wild.argmax()) if is_wild.any() else len(gaps)
