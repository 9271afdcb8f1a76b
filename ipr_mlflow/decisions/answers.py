"""What one pass through the models says about some rows, and the tables that are read from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..columns.arguments import check_target, check_tolerance, per_row
from ..conformal.calibrated import Calibrated
from ..conformal.calibration import Calibration, relative_error
from ..conformal.distribution import PredictiveDistribution
from ..core.arguments import check_quantiles
from ..errors import InputError
from .outputs import are_percentages, percentage, quantile_name
from .review import ReviewRule


@dataclass(frozen=True)
class Answers:
    """Any level, tolerance or quantile can be read from these without predicting again."""

    index: pd.Index
    prediction: np.ndarray
    expected_error: np.ndarray
    reliability: np.ndarray
    notes: dict[str, np.ndarray]  # `unfamiliar`, and what a variance network adds
    calibration: Calibration
    calibrated: Calibrated
    tolerance: float | None  # the model's own
    rule: ReviewRule | None
    doubted: np.ndarray  # the rows that were widened for being unlike training's

    @property
    def distribution(self) -> PredictiveDistribution:
        return PredictiveDistribution(self.calibrated, self.index)

    def table(
        self, confidence_level: float | None = None, tolerance: Any = None, **options: Any
    ) -> pd.DataFrame:
        """The output columns. Without a level there are no `lower` and `upper`."""
        return pd.DataFrame(self.columns(confidence_level, tolerance, **options), self.index)

    def against(self, y: Any, confidence_level: float) -> pd.DataFrame:
        """All that `reliability_metrics` can score: also each row's `crps` and `within`."""
        target = check_target(y, len(self.index))
        columns = self.columns(confidence_level, corrected=True)
        columns["crps"] = self.calibrated.crps(target)
        if (tolerance := self.rule.tolerance if self.rule else self.tolerance) is not None:
            error = np.abs(target - self.prediction)
            if self.calibration.relative:
                error = relative_error(error, self.prediction)
            columns["within"] = error <= tolerance
        return pd.DataFrame(columns, self.index)

    def columns(
        self,
        confidence_level: float | None = None,
        tolerance: Any = None,
        *,
        quantiles: Any = None,
        above: Any = None,
        corrected: bool | None = False,
    ) -> dict[str, Any]:
        if not isinstance(corrected, bool | np.bool_ | None):
            raise InputError(f"corrected must be True or False, got {corrected!r}.")
        calibrated = self.calibrated
        columns = {
            "prediction": self.prediction,
            "expected_error": self.expected_error,
            "reliability": self.reliability,
        }
        if confidence_level is not None:
            columns["lower"], columns["upper"] = calibrated.interval(confidence_level).T
        columns |= self.notes
        if (tolerance := self.tolerance if tolerance is None else tolerance) is not None:
            columns["p_within"] = calibrated.p_within(self.prediction, self._reach(tolerance))
        if rule := self.rule:
            scale = np.abs(self.prediction) if rule.relative else np.array(1.0)
            p_within = calibrated.p_within(self.prediction, rule.tolerance * scale)
            # The rule was proved on ordinary rows, and says nothing of others.
            columns["accept"] = rule.accepts(p_within, self.doubted) & ~self.notes["unfamiliar"]
        if levels := check_quantiles(quantiles):
            columns |= zip(map(quantile_name, levels), calibrated.quantiles(levels).T, strict=True)
        if above is not None:
            columns["p_above"] = 1 - calibrated.cdf(per_row(above, "above", self.index))
        if corrected:
            columns["corrected_prediction"] = calibrated.moments[0]
        return columns

    def _reach(self, tolerance: Any) -> np.ndarray:
        """A tolerance in the target's units."""
        if (share := percentage(tolerance)) is not None:
            return share * np.abs(self.prediction)
        values = check_tolerance(tolerance, self.index, relative=self.calibration.relative)
        is_share = self.calibration.relative | are_percentages(tolerance)
        return np.where(is_share, values * np.abs(self.prediction), values)
