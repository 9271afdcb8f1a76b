"""How far a batch's MAE and coverage may be off while the model is as good as it was.

The true MAE over the estimated one is taken as log-normal, with mean 1 and the variance

    row_variance × design effect × (1 / effective rows + 1 / calibration rows) + batch_variance.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtri

from ipr_mlflow.core.dependence import effective_count
from ipr_mlflow.evaluation.assessment.promise import calibration_worth
from ipr_mlflow.novelty.axes import Code
from ipr_mlflow.regressor import ReliabilityRegressor

BAND_LEVEL = 0.9
UNMEASURED_VARIANCE = 0.1**2  # between batches, for a model that was saved without a baseline
USUALLY_UNFAMILIAR = 0.02  # calibration saw up to this share of such rows
UNFAMILIAR_FACTOR = 10.0  # nothing measures the errors of the rest, so this is a guess


@dataclass(frozen=True)
class Chance:
    """Its methods take rows with the columns expected_error, unmeasured and design_effect."""

    row_variance: float  # of one row's error, over its expected error squared
    batch_variance: float  # see `Baseline`
    calibration_worth: float  # how many independent rows the model was calibrated on

    @classmethod
    def from_model(cls, model: ReliabilityRegressor, table: pd.DataFrame) -> Self:
        answers = model.answer(table)
        mean, square = np.empty((2, len(table)))
        for rows, values, chances in answers.calibrated.grid():
            errors = np.abs(values - answers.prediction[rows, None])
            mean[rows], square[rows] = errors @ chances, errors**2 @ chances
        row_variance = max(float(square.sum() / (mean @ mean)) - 1, 0.0) if mean.any() else 0.0
        baseline = model.fitted_.baseline
        batch_variance = baseline.batch_variance if baseline else UNMEASURED_VARIANCE
        # The doubt about new codes was calibrated on one case for each code of training.
        codes = [doubt.axis for doubt in model.fitted_.measured if isinstance(doubt.axis, Code)]
        by_codes = sum(code.is_new(table).mean() ** 2 / code.n_values for code in codes)
        return cls(row_variance, batch_variance, 1 / (1 / calibration_worth(model) + by_codes))

    def band(self, rows: pd.DataFrame) -> tuple[float, float]:
        """Where the true MAE should fall. Unmeasured rows may err far more, or not at all."""
        low, high = self.band_if_familiar(rows, BAND_LEVEL)
        unknown = max(rows["unmeasured"].mean() - USUALLY_UNFAMILIAR, 0.0)
        return low * (1 - unknown), high * (1 - unknown + UNFAMILIAR_FACTOR * unknown)

    def band_if_familiar(self, rows: pd.DataFrame, level: float) -> tuple[float, float]:
        expected = rows["expected_error"].to_numpy()
        if not expected.any():
            return 0.0, 0.0
        sampled = 1 / self._worth(effective_count(expected), rows)
        variance = math.log1p(self.row_variance * sampled + self.batch_variance)
        reach = ndtri((1 + level) / 2) * math.sqrt(variance)
        low, high = expected.mean() * np.exp(np.array([-reach, reach]) - variance / 2)
        return float(low), float(high)

    def as_low_coverage(self, rows: pd.DataFrame, level: float) -> float:
        """The chance that the column `covered` has a mean this low or lower."""
        worth = self._worth(len(rows), rows)
        hits = worth * rows["covered"].mean()
        return float(betainc(worth - hits, hits + 1, 1 - level)) if hits < worth else 1.0

    def _worth(self, n_rows: float, rows: pd.DataFrame) -> float:
        """As many independent rows as err as much as these and the calibration together."""
        return max(1 / (rows["design_effect"].mean() / n_rows + 1 / self.calibration_worth), 1)
