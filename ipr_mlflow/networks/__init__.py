"""Committees of small networks that predict a mean and a variance."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "Variance networks need torch, which is not installed. Install the extra `networks`: "
        'run `pip install ".[networks]"` in a clone of ipr-mlflow.'
    ) from error

from .estimator import VarianceNetwork

__all__ = ["VarianceNetwork"]
