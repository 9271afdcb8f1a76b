"""The reliability methods, found by name."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

from ..errors import InputError
from ..learners import LEARNERS, make_learner
from .auto import Auto
from .base import Method
from .heuristics import Heuristic, Variance
from .learned import Constant, Learned
from .scores import FORMULAS

HEURISTICS = list(FORMULAS)
METHODS: dict[str, Callable[..., Method]] = {
    "auto": Auto,
    "constant": Constant,
    "variance": Variance,
    **{name: partial(Heuristic, name) for name in HEURISTICS},
}
METHOD_NAMES = [*METHODS, *LEARNERS]


def make_method(choice: Any, params: dict[str, Any] | None, seed: int) -> Method:
    """An unfitted method from a name or a user's regressor."""
    if not isinstance(choice, str) or choice in LEARNERS:
        return Learned(make_learner(choice, "reliability", params, seed))
    if choice not in METHODS:
        raise InputError(
            f"reliability must be a regressor or one of {METHOD_NAMES}, got {choice!r}."
        )
    known = list(signature(METHODS[choice]).parameters)
    if unknown := sorted(set(params or {}) - set(known)):
        raise InputError(f"{choice!r} has no parameter {unknown}. It has {known or 'none'}.")
    return METHODS[choice](**params or {})
