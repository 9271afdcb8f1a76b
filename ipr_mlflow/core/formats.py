"""Numbers as people read them.

A figure that was measured is rounded, by `number`, `hundredths` or `percent`. A value that a user
chose or that the data hold is kept whole, by `exact` or `round_percent`.
"""

import math

import numpy as np


def number(value: float) -> str:
    """Three significant digits, without exponents at everyday sizes."""
    if math.isnan(value):
        return "–"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.2e}".replace("-", "−")
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}".replace("-", "−")


def hundredths(value: float) -> str:
    return number(value) if not abs(value) < 100 else f"{value:z.2f}".replace("-", "−")


def percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:z,.1%}".replace("-", "−")


def exact(value: float, digits: int = 10, *, commas: bool = True) -> str:
    """Up to so many significant digits, and always the whole part: 0.25, 1,234,567.

    Without `commas` it can be typed into a filter, and a year looks like one.
    """
    precision = ".0f" if 10 ** (digits - 1) <= abs(value) < 1e15 else f".{digits}g"
    return format(value, ("z," if commas else "z") + precision)


def round_percent(share: float) -> str:
    """A share that was chosen, not measured: 90%, 97.5%."""
    return f"{exact(100 * share, 6)}%"


def written_time(moment: float, clock: str) -> str:
    """Seconds as a date, with its time of day if it has one. Any other clock is a number."""
    if clock != "dates":
        return exact(moment, commas=False)
    return str(np.datetime64(round(moment), "s")).replace("T", " ").removesuffix(" 00:00:00")


def counted(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
