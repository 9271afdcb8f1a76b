"""Everything that a model has learned, and the one pass through it that answers some rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..columns.fingerprints import cell_fingerprints
from ..columns.inputs import Reader
from ..conformal.calibrated import Calibrated
from ..conformal.calibration import Calibration
from ..conformal.estimate import Estimate
from ..core.autologging import no_autologging
from ..core.parts import Part
from ..core.rows import Rows
from ..decisions.answers import Answers
from ..decisions.periods import Periods
from ..decisions.reasons import Background
from ..decisions.review import ReviewRule
from ..decisions.totals import Covariance
from ..errors import InputError
from ..learners import Learner
from ..novelty.baseline import Baseline
from ..novelty.doubts import Doubts
from ..novelty.familiarity import Familiarity
from ..novelty.seen import SeenRows
from ..reliability.base import Method
from ..updates.drift import hash_pools
from ..updates.updating import Updates
from .settings import Settings, read_bounds

BATCH_ROWS = 20_000  # bounds the memory that a prediction takes


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Part):
    """Neither it nor its parts ever change, so copies of a model may share it."""

    reader: Reader
    outcome: Learner
    reliability: Method
    calibration: Calibration
    familiarity: Familiarity
    seen: SeenRows
    target_name: str | None = None
    review: ReviewRule | None = None
    covariance: Covariance | None = None
    periods: Periods | None = None
    doubts: Doubts | None = None
    background: Background | None = None
    baseline: Baseline | None = None
    updates: Updates | None = None

    @cached_property
    def start(self) -> Calibration:
        """The calibration from which updates measure the drift."""
        return self.updates.start(self.calibration) if self.updates else self.calibration

    @cached_property
    def in_force(self) -> Calibration:
        """The calibration as fitted, or as the updates have moved it."""
        return self.updates.in_force(self.calibration) if self.updates else self.calibration

    def select(self, X: Any) -> pd.DataFrame:
        """The model's columns."""
        return self.reader.schema.select(X)

    def identify(self, table: pd.DataFrame, time: Any, ids: Any) -> tuple[Any, Any]:
        """The rows' times and ids, as the log of labels is to know them."""
        return time, ids

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return self.outcome.predict(self.reader.read(table)[0])

    def estimate(self, table: pd.DataFrame) -> tuple[np.ndarray, Estimate]:
        """The rows' predictions, and what stage 2 says of their errors before calibration."""
        parts = [(rows.prediction, estimate) for rows, _, estimate in self._batches(table)]
        predictions, estimates = zip(*parts, strict=True)
        return np.concatenate(predictions), Estimate.joined(estimates)

    def moved(
        self, prediction: np.ndarray, estimate: Estimate, table: pd.DataFrame, settings: Settings
    ) -> Estimate:
        """The rows' estimate as the updates, if any, have moved it."""
        if not self.updates:
            return estimate
        pools = settings.pools(self.reader.schema, table)
        start = self.start.apply(estimate, pools, read_bounds(settings.bounds))
        return self.updates.moved(start, prediction, hash_pools(pools, len(table)))[0]

    def expected_error(self, table: pd.DataFrame, settings: Settings) -> np.ndarray:
        prediction, estimate = self.estimate(table)
        moved = self.moved(prediction, estimate, table, settings)
        return self.calibrated(moved, table, settings).expected_error(prediction)

    def calibrated(self, estimate: Estimate, table: pd.DataFrame, settings: Settings) -> Calibrated:
        pools = settings.pools(self.reader.schema, table)
        return self.in_force.apply(estimate, pools, read_bounds(settings.bounds))

    def answer(self, table: pd.DataFrame, settings: Settings) -> Answers:
        if settings.min_precision is not None and not self.review:
            raise InputError(
                "min_precision was set after fitting, so there is no review rule yet. "
                "Call fit again, or conformalize on fresh rows."
            )
        estimates, batches = [], []
        for rows, novel, estimate in self._batches(table):
            unfamiliar = self.familiarity.is_unfamiliar(rows.features, novel)
            std_parts = self.outcome.std_parts(rows)
            batches.append({"prediction": rows.prediction, "unfamiliar": unfamiliar, **std_parts})
            estimates.append(estimate)
        notes = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        prediction, estimate = notes.pop("prediction"), Estimate.joined(estimates)
        calibrated = self.calibrated(
            self.moved(prediction, estimate, table, settings), table, settings
        )
        error = as_fitted = calibrated.expected_error(prediction)
        if self.updates:  # they leave a row's rank as it is
            fitted = replace(self, updates=None).calibrated(estimate, table, settings)
            as_fitted = fitted.expected_error(prediction)
        return Answers(
            table.index,
            prediction,
            error,
            self.calibration.reliability(as_fitted, prediction),
            notes,
            self.in_force,
            calibrated,
            settings.tolerance,
            self.review,
        )

    def groupings(self, table: pd.DataFrame) -> list[np.ndarray]:
        """The ways in which rows may share an error: a fingerprint of each row's value in each."""
        periods = self.periods.groupings(table) if self.periods else []
        return [*cell_fingerprints(self.reader.schema, table), *periods]

    def shared_doubts(self, table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groupings, each with the doubt that rows with the same value in it share."""
        return self.doubts.shared(self, table) if self.doubts else []

    def contributions(
        self, table: pd.DataFrame, error: np.ndarray, settings: Settings
    ) -> np.ndarray:
        """Each column's share of each row's expected `error`, and last the baseline's."""
        schema = self.reader.schema
        background = self.background or Background.typical(schema)
        error_of = partial(self.expected_error, settings=settings)
        return background.contributions(schema, table, error, error_of)

    def unfamiliar_reasons(self, table: pd.DataFrame) -> np.ndarray:
        return self.familiarity.reasons(self.reader.encoder, table)

    def _batches(self, table: pd.DataFrame) -> Iterator[tuple[Rows, np.ndarray, Estimate]]:
        """Batches of rows with their predictions, new labels and gaps, and estimates."""
        for start in range(0, max(len(table), 1), BATCH_ROWS):
            batch = table if len(table) <= BATCH_ROWS else table.iloc[start : start + BATCH_ROWS]
            rows, novel = self.reader.read(batch)
            with no_autologging():  # some heuristics refit the outcome model
                rows = rows.but(prediction=self.outcome.predict(rows))
                estimate = self._estimate(batch, rows, novel) if len(rows) else Estimate.none()
            yield rows, novel, estimate

    def _estimate(self, table: pd.DataFrame, rows: Rows, novel: np.ndarray) -> Estimate:
        if self.doubts:
            return self.doubts.estimate(self, table, rows, novel)
        return self.reliability.estimate(rows, self.outcome)
