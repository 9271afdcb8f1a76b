"""Individual prediction reliability: how far off each prediction is likely to be."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that importing the package costs no mlflow, optuna or torch.
_HOMES = {
    "ReliabilityRegressor": "regressor",
    "VarianceNetwork": "networks",
    "tune": "tuning",
    "save_model": "tracking.flavor",
    "log_model": "tracking.flavor",
    "load_model": "tracking.flavor",
    "train": "tracking.training",
    "attach": "tracking.attaching",
    "evaluate": "tracking.evaluating",
    "monitor": "tracking.monitoring",
    "promote": "tracking.promoting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
