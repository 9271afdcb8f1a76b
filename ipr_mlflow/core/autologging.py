"""Keep MLflow's autologging from taking each inner fit for a model of the user's."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .switch import Switch


def _disabled() -> AbstractContextManager[Any]:
    """It never imports MLflow, and leaves autologging off if a user's own block turned it off."""
    autologging = sys.modules.get("mlflow.utils.autologging_utils")
    if autologging and not getattr(autologging, "_AUTOLOGGING_GLOBALLY_DISABLED", False):
        return autologging.disable_autologging()
    return nullcontext()


no_autologging = Switch(_disabled).held  # also a decorator
