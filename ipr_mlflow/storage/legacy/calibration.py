"""Formats 1 and 2 take every target for continuous, and format 1's `p_within` has no bounds."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...conformal.calibrated import UNBOUNDED, Calibrated
from ...conformal.calibration import Calibration
from ...conformal.support import ALL_NUMBERS


class FirstCalibrated(Calibrated):
    def p_within(self, prediction: np.ndarray, reach: np.ndarray) -> np.ndarray:
        return Calibrated.p_within(replace(self, bounds=UNBOUNDED), prediction, reach)


class FirstCalibration(Calibration, name="calibration_1"):
    def apply(self, *arguments: Any, **options: Any) -> Calibrated:
        return FirstCalibrated(**vars(super().apply(*arguments, **options)))


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    saved = vars(state["calibration"])
    if "support" in saved:
        return {}
    kind = Calibration if saved.get("bounded_p_within") else FirstCalibration
    return {"calibration": kind.restore(saved | {"support": ALL_NUMBERS})}
