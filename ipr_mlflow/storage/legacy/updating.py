"""Updates as format 2 saved them, and the seen rows of format 1.

Format 2 kept the quantiles of the recent scores, and too little of each label to log it. Its models
answer from those quantiles. Further updates start a log, and measure the drift from there.
"""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...columns.inputs import Reader
from ...conformal.calibrated import Calibrated
from ...conformal.calibration import Calibration
from ...conformal.estimate import Estimate
from ...conformal.sample import Sample
from ...core.parts import Part
from ...updates.drift import Drift, Move
from ...updates.label_log import LabelLog
from ...updates.updating import Updates

GRID = np.linspace(-4, 4, 81)  # the normal deviates at which the quantiles were held
HORIZON, MOST_SEEN = 3_000, 250_000


class LabelLog2(Part, name="label_log_2"):
    """Format 3's name for a log that goes on from format 2. It is loaded as an ordinary one."""

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> Any:
        return LabelLog.restore(fields)


class Updates2(Part, name="updates"):
    log: LabelLog  # these two come with further updates
    drift: Drift | None = None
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

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> Self:
        since = float(fields["time"][0]) if len(fields["time"]) == HORIZON else -np.inf
        hashes = {"earlier_rows": fields["row"], "earlier_keys": fields["label"]}
        empty_log = LabelLog(clock=fields["clock"], since=since, **hashes)
        return super().restore({"log": empty_log} | fields)

    @property
    def shared(self) -> float:
        return self.drift.shared if self.drift else self.first_shared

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
        start = self.start(fitted)
        return Updates(self.log, self.drift).in_force(start) if self.drift else start

    def moved(
        self, start: Calibrated, prediction: np.ndarray, pool: np.ndarray, is_new: np.ndarray
    ) -> tuple[Estimate, Move]:
        if self.drift:
            return Updates(self.log, self.drift).moved(start, prediction, pool, is_new)
        return start.estimate, Move.none(len(prediction))


class SeenRows1(Part, name="seen_1"):
    """Format 1 hashed the features with pandas, and took every repeat for chance."""

    fitted: np.ndarray
    calibrated: np.ndarray
    repeat_share: float

    @property
    def few_values(self) -> bool:
        return self.repeat_share > 0.01

    def recalibrated_on(self, keys: np.ndarray) -> Self:
        return self.but(calibrated=np.unique(keys[-MOST_SEEN:]))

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
