"""Checks of single arguments."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..errors import InputError


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_quantiles(quantiles: Any) -> Sequence[float]:
    """One probability or several, as a list."""
    listed = [] if quantiles is None else np.ravel(np.asarray(quantiles, object)).tolist()
    for p in listed:
        if not is_number(p) or not 0 < p < 1:
            raise InputError(
                f"A quantile must be a number between 0 and 1, got {p!r}. For 95%, write 0.95."
            )
    return [float(str(p)) for p in listed]  # as text, 0.95 in 32 bits is still 0.95


def check_count(count: Any, name: str) -> int:
    if not isinstance(count, Integral) or isinstance(count, bool) or int(count) < 0:
        raise InputError(f"{name} must be a whole number, 0 or more, got {count!r}.")
    return int(count)
