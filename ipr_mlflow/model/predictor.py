"""Everything that a model has learned, and the one pass through it that answers some rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from ..columns.fingerprints import cell_fingerprints, combine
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
from ..learners import Learner
from ..novelty.baseline import Baseline
from ..novelty.causes import Causes, find_causes
from ..novelty.doubts import Doubts
from ..novelty.familiarity import Familiarity
from ..novelty.measured import Figures, MeasuredDoubt
from ..novelty.new_codes import NewCodes
from ..novelty.seen import SeenRows
from ..reliability.base import Method
from ..reliability.own_quantiles import OwnQuantilesStep
from ..updates.drift import hash_pools
from ..updates.updating import Updates
from .settings import AnswerSettings

BATCH_ROWS = 20_000  # bounds the memory that a prediction takes


class Batch(NamedTuple):
    """Some rows of a request."""

    table: pd.DataFrame
    rows: Rows  # with their predictions
    novel: np.ndarray  # which of their features stand for a new label or gap


Step = Callable[[Batch, Estimate], Estimate]


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(Part):
    """Neither it nor its parts ever change, so copies of a model may share it."""

    settings: AnswerSettings
    reader: Reader
    outcome: Learner
    reliability: Method
    calibration: Calibration
    familiarity: Familiarity
    seen: SeenRows
    target_name: str | None = None
    own_quantiles: OwnQuantilesStep | None = None
    review: ReviewRule | None = None
    covariance: Covariance | None = None
    periods: Periods | None = None
    doubts: Doubts | None = None
    measured: tuple[MeasuredDoubt, ...] = ()
    background: Background | None = None
    baseline: Baseline | None = None
    updates: Updates | None = None

    @property
    def steps(self) -> list[Step]:
        """Each takes the estimate of the one before it. Calibration then gives a distribution."""
        return [self._by_method, self._with_own_quantiles, self._with_doubt, self._with_drift]

    @property
    def method_follows_drift(self) -> bool:
        """If so, updates only recalibrate, and neither shift nor stretch a row's estimate."""
        return False

    @property
    def new_rows(self) -> list[Figures]:
        """What held-out rows showed of new codes and of later dates."""
        return [doubt.figures for doubt in self.measured if doubt.figures]

    @property
    def bounds(self) -> tuple[float, float]:
        """The user's bounds, with 0 for a target that was never negative."""
        return self.in_force.support.floored(self.settings.limits)

    @cached_property
    def start(self) -> Calibration:
        """The calibration from which updates measure the drift."""
        return self.updates.start(self.calibration) if self.updates else self.calibration

    @cached_property
    def in_force(self) -> Calibration:
        """The calibration as fitted, or as the updates have moved it."""
        return self.updates.in_force(self.calibration) if self.updates else self.calibration

    @property
    def without_drift(self) -> Self:
        return replace(self, updates=None) if self.updates else self

    @property
    def filled_columns(self) -> list[Any]:
        """Those that `select` fills in where a table lacks them."""
        return []

    def example_row(self) -> dict[Any, Any]:
        """A made-up request of typical values."""
        return {column.name: column.typical for column in self.reader.schema.columns}

    def select(self, X: Any) -> pd.DataFrame:
        """The model's columns."""
        return self.reader.schema.select(X)

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return self.outcome.predict(self.reader.read(table)[0])

    def estimate(self, table: pd.DataFrame) -> tuple[np.ndarray, Estimate]:
        """The rows' predictions, and what the last step says of their errors."""
        parts = [(batch.rows.prediction, after[-1]) for batch, after in self._run(table)]
        predictions, estimates = zip(*parts, strict=True)
        return np.concatenate(predictions), Estimate.joined(estimates)

    def pools(self, table: pd.DataFrame) -> np.ndarray | None:
        return self.settings.pools(self.reader.schema, table)

    def calibrated(self, estimate: Estimate, table: pd.DataFrame) -> Calibrated:
        return self.in_force.apply(estimate, self.pools(table), self.settings.limits)

    def expected_error(self, table: pd.DataFrame) -> np.ndarray:
        prediction, estimate = self.estimate(table)
        return self.calibrated(estimate, table).expected_error(prediction)

    def answer(self, table: pd.DataFrame) -> Answers:
        batches, doubted, before_drift, final = [], [], [], []
        for (part, rows, novel), after in self._run(table):
            unfamiliar = self.familiarity.is_unfamiliar(rows.features, novel)
            for doubt in self.measured:
                unfamiliar |= doubt.is_unfamiliar(part)
            std_parts = self.outcome.std_parts(rows)
            batches.append({"prediction": rows.prediction, "unfamiliar": unfamiliar, **std_parts})
            doubted.append((after[-3].knots != after[-2].knots).any(axis=1))
            before_drift.append(after[-2])
            final.append(after[-1])
        notes = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        prediction = notes.pop("prediction")
        calibrated = self.calibrated(Estimate.joined(final), table)
        error = error_as_fitted = calibrated.expected_error(prediction)
        if self.updates:  # they leave a row's rank as it is
            as_fitted = self.without_drift.calibrated(Estimate.joined(before_drift), table)
            error_as_fitted = as_fitted.expected_error(prediction)
        return Answers(
            table.index,
            prediction,
            error,
            self.calibration.reliability(error_as_fitted, prediction),
            notes,
            self.in_force,
            calibrated,
            self.settings.tolerance,
            self.review,
            np.concatenate(doubted),
        )

    def groupings(self, table: pd.DataFrame) -> list[np.ndarray]:
        """The ways in which rows may share an error: a fingerprint of each row's value in each."""
        periods = self.periods.groupings(table) if self.periods else []
        return [*cell_fingerprints(self.reader.schema, table), *periods]

    def shared_doubts(self, table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groupings, each with the doubt that rows with the same value in it share."""
        shared = self.doubts.shared(self, table) if self.doubts else []
        if self.measured:
            estimate = self.estimate(table)[1]
            shared += [pair for doubt in self.measured for pair in doubt.shared(table, estimate)]
        return shared

    def contributions(self, table: pd.DataFrame, error: np.ndarray) -> np.ndarray:
        """Each column's share of each row's expected `error`, and last the baseline's."""
        assert self.background, "fit makes it"
        return self.background.contributions(self.reader.schema, table, error, self.expected_error)

    def unfamiliar_reasons(self, table: pd.DataFrame) -> np.ndarray:
        """Why each row is unfamiliar, with its values; "" if it is not."""
        return self._causes(table).reason

    def unfamiliar_columns(self, table: pd.DataFrame) -> np.ndarray:
        """The name of the column that makes each row unfamiliar; "" if none does."""
        return self._causes(table).column

    def are_new(self, table: pd.DataFrame) -> list[np.ndarray]:
        """For each of `new_rows`, which of these rows are of that kind."""
        return [doubt.axis.distance(table) > 0 for doubt in self.measured if doubt.figures]

    def new_codes(self, table: pd.DataFrame) -> NewCodes:
        return NewCodes.find(self.measured, table)

    def cases(self, table: pd.DataFrame) -> np.ndarray:
        """See `NewCodes`. The values of `calibrate_by` are meant to be learned one by one."""
        by = self.settings.calibrate_by
        doubts = [d for d in self.measured if by not in [c.name for c in d.axis.columns]]
        codes = NewCodes.find(doubts, table)
        if not codes.code.any():  # as with most labels, whose cells then need no hashing
            return codes.code
        return codes.cases(combine(cell_fingerprints(self.reader.schema, table)))

    def _causes(self, table: pd.DataFrame) -> Causes:
        causes = find_causes(self.familiarity, self.reader.encoder, table)
        for doubt in self.measured:
            causes = doubt.causes(table).otherwise(causes)
        return causes

    def _run(self, table: pd.DataFrame) -> Iterator[tuple[Batch, list[Estimate]]]:
        """Each batch, with its estimate after each step."""
        for start in range(0, max(len(table), 1), BATCH_ROWS):
            part = table if len(table) <= BATCH_ROWS else table.iloc[start : start + BATCH_ROWS]
            rows, novel = self.reader.read(part)
            with no_autologging():  # some heuristics refit the outcome model
                batch = Batch(part, self.outcome.predicted(rows), novel)
                estimates = [Estimate.none()]
                for step in self.steps:
                    estimates.append(step(batch, estimates[-1]) if len(rows) else estimates[-1])
            yield batch, estimates

    def _by_method(self, batch: Batch, _: Estimate) -> Estimate:
        return self.reliability.estimate(batch.rows, self.outcome)

    def _with_own_quantiles(self, batch: Batch, estimate: Estimate) -> Estimate:
        if not self.own_quantiles:
            return estimate
        logged = self.outcome.logged_quantiles(batch.table)
        return self.own_quantiles.apply(batch.rows.prediction, logged, estimate)

    def _with_doubt(self, batch: Batch, estimate: Estimate) -> Estimate:
        if self.doubts:
            estimate = self.doubts.widened(self, *batch, estimate)
        for doubt in self.measured:
            estimate = doubt.widened(batch.table, batch.rows.prediction, estimate)
        return estimate

    def _with_drift(self, batch: Batch, estimate: Estimate) -> Estimate:
        if not self.updates:
            return estimate
        pools = self.pools(batch.table)
        start = self.start.apply(estimate, pools, self.settings.limits)
        pool, is_new = hash_pools(pools, len(estimate)), self.new_codes(batch.table).code > 0
        return self.updates.moved(start, batch.rows.prediction, pool, is_new)[0]


State = TypeVar("State", bound=Predictor)  # a verb returns the kind of state that it was given
