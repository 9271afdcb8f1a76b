"""Formats 1 and 2 take every target for continuous, and format 1's `p_within` has no bounds."""

from typing import Any

from ...conformal.calibration import Calibration
from ...conformal.support import Support
from ...core.parts import Part


class FirstCalibration(Part, name="calibration_1"):
    """Format 3's name for a calibration of format 1. It is loaded as an ordinary one."""

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> Any:
        return Calibration.restore(fields | {"bounded_p_within": False})


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    saved = vars(state["calibration"])
    if "support" in saved:
        return {}
    fields = {"bounded_p_within": False} | saved | {"support": Support()}
    return {"calibration": Calibration.restore(fields)}
