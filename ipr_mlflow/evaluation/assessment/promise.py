"""What a level promises of coverage, and when rows show that promise to be broken or kept.

A model that was calibrated on n independent rows does not cover exactly its level 1 − α, however
many rows test it. Its own coverage is off by chance, with the standard deviation √(α (1 − α) / n).
The margin is 1.96 of those. Coverage is too low if

    level − coverage  >  √( (the reach of its confidence interval)² + margin² ).
"""

import math
from dataclasses import dataclass
from typing import Self

from scipy.special import ndtri

from ipr_mlflow.evaluation.finding import Measured, Verdict
from ipr_mlflow.evaluation.resampling import CONFIDENCE
from ipr_mlflow.regressor import ReliabilityRegressor

SLIGHT_SHORTFALL = 0.01  # enough rows show any gap, but one this small harms no one
WORST_SHORTFALL = 0.05  # a small calibration excuses no more than this


@dataclass(frozen=True)
class Promise:
    level: float
    margin: float = 0.0

    @classmethod
    def from_model(cls, model: ReliabilityRegressor, level: float) -> Self:
        return cls.from_calibration(calibration_worth(model), level)

    @classmethod
    def from_calibration(cls, n_rows: float, level: float) -> Self:
        deviation = math.sqrt(level * (1 - level) / n_rows)
        margin = ndtri((1 + CONFIDENCE) / 2) * deviation
        return cls(level, min(max(margin, slight_gap(level)), serious_gap(level)))

    def is_broken(self, coverage: Measured) -> bool:
        reach = coverage.high - coverage.value
        return self.level - coverage.value > math.hypot(reach, self.margin)

    def is_kept(self, coverage: Measured) -> bool:
        """Only if the rows rule out a serious shortfall."""
        return coverage.low >= self.level - serious_gap(self.level)

    def verdict(self, coverage: Measured, strict: Measured) -> Verdict:
        """`strict` is the same coverage, at the confidence that a failure needs."""
        if self.is_broken(strict):
            return Verdict.FAILED
        return Verdict.PASSED if self.is_kept(coverage) else Verdict.UNKNOWN


def slight_gap(level: float) -> float:
    return min(SLIGHT_SHORTFALL, (1 - level) / 4)


def serious_gap(level: float) -> float:
    """At a high level, twice the promised misses are serious already."""
    return min(WORST_SHORTFALL, 1 - level)


def calibration_worth(model: ReliabilityRegressor) -> float:
    """How many independent rows the model was calibrated on."""
    baseline = model.fitted_.baseline
    return model.n_calibration_rows_ / (baseline.design_effect if baseline else 1)
