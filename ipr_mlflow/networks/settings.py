"""A variance network's options: checked, and completed from the size of the data."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from .perceptrons import count_weights

CHOICES = {
    "method": ("ml", "bayes", "bootstrap"),
    "noise": ("input", "constant"),
    "hessian": ("outer", "exact"),
}
# Past either, a second-order fit takes longer than one by minibatches.
MAX_SECOND_ORDER_WORK = 2e7
MAX_SECOND_ORDER_ROWS = 5000


@dataclass(frozen=True)
class Settings:
    """Constant noise is `variance_units=0`; `alpha=None` leaves the decay to the optimiser."""

    method: str
    hidden_units: int
    variance_units: int
    n_members: int
    alpha: float | None
    variance_alpha: float
    hessian: str
    device: torch.device
    second_order: bool


def choose_settings(options: dict[str, Any], n_rows: int, n_features: int) -> Settings:
    _check(options)
    hidden_units = options["hidden_units"] or int(np.clip(round(math.sqrt(n_rows) / 3), 6, 32))
    variance_units = options["variance_units"] or max(hidden_units // 4, 2)
    if options["noise"] == "constant":
        variance_units = 0
    n_weights = count_weights(n_features, max(hidden_units, variance_units))
    work = n_weights**2 * (n_rows + n_weights)
    return Settings(
        method=options["method"],
        hidden_units=hidden_units,
        variance_units=variance_units,
        n_members=options["n_members"] or (10 if options["method"] == "bootstrap" else 5),
        alpha=options["alpha"],
        variance_alpha=options["variance_alpha"] or float(n_features),
        hessian=options["hessian"],
        device=_usable_device(options["device"]),
        second_order=work <= MAX_SECOND_ORDER_WORK and n_rows <= MAX_SECOND_ORDER_ROWS,
    )


def _check(options: dict[str, Any]) -> None:
    for name, choices in CHOICES.items():
        if options[name] not in choices:
            raise InputError(f"{name} must be one of {choices}, got {options[name]!r}.")
    for name in ("hidden_units", "variance_units", "n_members"):
        _check_positive(name, options[name], Integral, "integer")
    for name in ("alpha", "variance_alpha"):
        _check_positive(name, options[name], Real, "number")
    if options["method"] == "bootstrap" and options["n_members"] == 1:
        raise InputError(
            "The bootstrap needs at least 2 members to measure their spread, got n_members=1. "
            "Raise n_members, or use method='bayes'."
        )


def _check_positive(name: str, value: Any, kind: type, noun: str) -> None:
    is_number = isinstance(value, kind)
    if value is not None and not (is_number and 0 < value < math.inf):
        raise InputError(
            f"{name} must be a positive {noun}, got {value!r}. Pass None to have it chosen."
        )


def _usable_device(name: Any) -> torch.device:
    try:
        probe = torch.zeros(1, dtype=torch.float64, device=name)
        probe.item()
    # Which of these torch raises depends on the device and on how torch was built.
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise InputError(
            f"device must be one on which this torch can compute in float64, got {name!r}. "
            "Use device='cpu', or install a build of torch for that device."
        ) from error
    return probe.device
