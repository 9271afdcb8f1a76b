"""Updates as format 2 saved them, and the seen rows of format 1.

Format 2 kept the quantiles of the recent scores, and too little of each label to log it. Its models
answer from those quantiles. Further updates start a log, and measure the drift from there.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...columns.inputs import Reader
from ...conformal.calibrated import Calibrated
from ...conformal.calibration import Calibration
from ...conformal.estimate import Estimate
from ...conformal.sample import Sample
from ...novelty.seen import SeenRows
from ...updates.drift import Move
from ...updates.label_log import Identities, LabelLog
from ...updates.updating import Updates

GRID = np.linspace(-4, 4, 81)  # the normal deviates at which the quantiles were held
HORIZON = 3_000


@dataclass(frozen=True, eq=False, repr=False)
class LabelLog2(LabelLog, name="label_log_2"):
    """It also knows the hashes of the labels that format 2 had learned."""

    earlier_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    earlier_keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))

    @property
    def rows(self) -> np.ndarray:
        return np.append(self.earlier_rows, super().rows)

    def unsampled(self, sought: Identities, found: np.ndarray) -> np.ndarray:
        return super().unsampled(sought, found) | np.isin(sought.key, self.earlier_keys)


class Updates2(Updates, name="updates"):
    fitted: np.ndarray  # the quantiles of the scores before any update
    quantiles: np.ndarray  # and after the last
    n_fitted: int
    error_ratio: float
    first_shared: float
    clock: str
    time: np.ndarray
    row: np.ndarray
    label: np.ndarray

    saved_as: ClassVar = {"first_shared": "shared"}

    @cached_property
    def log(self) -> LabelLog:  # type: ignore[override]
        since = float(self.time[0]) if len(self.time) == HORIZON else -np.inf
        return LabelLog2(
            clock=self.clock, since=since, earlier_rows=self.row, earlier_keys=self.label
        )

    @property
    def shared(self) -> float:
        return super().shared if self._goes_on else self.first_shared

    def start(self, fitted: Calibration) -> Calibration:
        size = self.n_fitted + len(self.row)
        scores = np.interp(ndtri(np.arange(1, size + 1) / (size + 1)), GRID, self.quantiles)
        pools = [
            pool and Sample(np.interp(pool.values, self.fitted, self.quantiles), pool.weight)
            for pool in fitted.pools
        ]
        error_factor = fitted.error_factor * self.error_ratio
        return fitted.but(
            error_factor=error_factor, scores=Sample(scores, np.ones(size)), pools=pools
        )

    def in_force(self, fitted: Calibration) -> Calibration:
        return super().in_force(fitted) if self._goes_on else self.start(fitted)

    def moved(
        self, start: Calibrated, prediction: np.ndarray, pool: np.ndarray
    ) -> tuple[Estimate, Move]:
        if self._goes_on:
            return super().moved(start, prediction, pool)
        return start.estimate, Move.none(len(prediction))

    @property
    def _goes_on(self) -> bool:
        return "drift" in vars(self)


class SeenRows1(SeenRows, name="seen_1"):
    """Format 1 hashed the features with pandas, and took every repeat for chance."""

    repeat_share: float

    @property
    def few_values(self) -> bool:
        return self.repeat_share > 0.01

    def keys(self, reader: Reader, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
        def rounded(values: np.ndarray) -> np.ndarray:
            return ((values + 0.0).view(np.uint64) + np.uint64(2**19)) >> np.uint64(20)

        hashes = pd.util.hash_array(rounded(target))
        for column in reader.read(table)[0].features.T:
            hashes = pd.util.hash_array(hashes ^ rounded(column))
        return hashes.astype(np.uint32)

    def among(self, keys: np.ndarray, *, fitted_only: bool = False) -> np.ndarray:
        seen = np.isin(keys, self.fitted) | (np.isin(keys, self.calibrated) & (not fitted_only))
        expected = len(keys) * self.repeat_share
        return seen & (seen.sum() > expected + 4 * expected**0.5 + 0.002 * len(keys))
