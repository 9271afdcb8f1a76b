"""The estimator's settings, and their checks before any work is done."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..columns.arguments import check_tolerance
from ..columns.schema import Schema
from ..conformal.sample import rows_needed
from ..core.arguments import is_number
from ..core.parts import Part
from ..errors import InputError
from ..learners import Learner, make_learner
from ..reliability import make_method
from ..reliability.base import Method


@dataclass(frozen=True)
class AnswerSettings(Part, name="answer_settings"):
    """The settings that a calibration is made for, and that the fitted state therefore keeps."""

    confidence_level: float
    tolerance: float | None
    min_precision: float | None
    error_scale: str
    bounds: tuple[float | None, float | None] | None
    calibrate_by: Any

    def __post_init__(self) -> None:
        rows_needed(self.confidence_level)
        if self.error_scale not in ("absolute", "relative"):
            raise InputError(
                f"error_scale must be 'absolute' or 'relative', got {self.error_scale!r}."
            )
        read_bounds(self.bounds)
        check_goal(self.tolerance, self.min_precision, relative=self.relative)

    @property
    def relative(self) -> bool:
        return self.error_scale == "relative"

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds, with infinity where there is none."""
        return read_bounds(self.bounds)

    def pools(self, schema: Schema, table: pd.DataFrame) -> np.ndarray | None:
        """Each row's value of `calibrate_by`."""
        by = self.calibrate_by
        return None if by is None else schema.column(by).labels(table[by])


@dataclass(frozen=True)
class Settings:
    """The arguments of `ReliabilityRegressor`, which documents them."""

    answering: AnswerSettings
    outcome: Any
    reliability: Any
    outcome_params: dict[str, Any] | None
    reliability_params: dict[str, Any] | None
    log_target: bool
    timeline: Any
    cv: Any
    n_jobs: int | None
    random_state: Any

    def make_outcome(self, seed: int) -> Learner:
        return make_learner(
            self.outcome, "outcome", self.outcome_params, seed, log_target=self.log_target
        )

    def make_method(self, seed: int) -> Method:
        return make_method(self.reliability, self.reliability_params, seed)


def check_goal(tolerance: Any, min_precision: Any, *, relative: bool) -> None:
    """Either may be None."""
    if tolerance is not None:
        if not is_number(tolerance):
            raise InputError(
                f"The model's tolerance must be one number, got {tolerance!r:.60}. For 10% of "
                "each prediction, write tolerance=0.1 and error_scale='relative'."
            )
        check_tolerance(tolerance, pd.RangeIndex(1), relative=relative)
    if min_precision is None:
        return
    if not is_number(min_precision) or not 0 < min_precision < 1:
        raise InputError(
            f"min_precision must be a number between 0 and 1, got {min_precision!r}. "
            "For 85%, write 0.85."
        )
    if tolerance is None:
        raise InputError(
            "min_precision needs a tolerance: the error that an accepted row may have."
        )


def read_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if bounds is None else bounds
        low, high = float("-inf" if low is None else low), float("inf" if high is None else high)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high:
        raise InputError(
            f"bounds must be (low, high) in that order, such as (0, None), got {bounds!r}."
        )
    return low, high


def draw_seed(random_state: Any) -> int:
    """One integer from anything that scikit-learn accepts as a `random_state`."""
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**31:
        return int(random_state)
    try:
        return int(check_random_state(random_state).randint(2**31))
    except ValueError as error:
        raise InputError(
            f"random_state must be None, a RandomState or a whole number from 0 to 2**32 - 1, "
            f"got {random_state!r}."
        ) from error
