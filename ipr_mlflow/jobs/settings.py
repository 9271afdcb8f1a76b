"""From a job's options to the estimator's arguments."""

from typing import Any

from ipr_mlflow.decisions.outputs import percentage
from ipr_mlflow.errors import InputError


def tolerance_settings(tolerance: Any, error_scale: str | None = None) -> dict[str, Any]:
    """A tolerance such as "10%" is a share of the prediction, and so sets the scale too."""
    if (share := percentage(tolerance)) is None:
        return {} if tolerance is None else {"tolerance": tolerance}
    if error_scale not in (None, "relative"):
        raise InputError(
            f"A tolerance of {tolerance} is relative to the prediction, but the error scale is "
            f"{error_scale!r}. Leave the scale out, or give the tolerance in the target's units."
        )
    return {"tolerance": share, "error_scale": "relative"}
