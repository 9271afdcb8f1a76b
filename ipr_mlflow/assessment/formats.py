"""Numbers as people read them."""

import math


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


def round_percent(share: float) -> str:
    """A share that was chosen, not measured: 90%, 97.5%."""
    return f"{100 * share:g}%"


def counted(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
