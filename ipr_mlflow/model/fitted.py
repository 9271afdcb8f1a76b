"""The fitted state of one target on a table, with its verbs. Each verb's work has a module."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..columns.labelled import Labelled
from ..columns.schema import Schema
from ..conformal.distribution import PredictiveDistribution
from ..conformal.sample import rows_needed
from ..decisions.answers import Answers
from ..decisions.outputs import Output
from ..errors import InputError
from ..updates.arrivals import Arrivals
from ..updates.updating import Intake
from . import answering, calibrating, fitting, served, summing, updating
from .predictor import Predictor
from .settings import AnswerSettings, Settings


class Fitted(Predictor, name="fitted"):
    """A verb that learns returns a new state. `ReliabilityRegressor` documents each."""

    @classmethod
    def fit(cls, settings: Settings, rows: Labelled, outcome_data: Any) -> Self:
        return fitting.fit(cls, settings, rows, outcome_data)[0]

    @classmethod
    def tuning_set(
        cls, settings: Settings, rows: Labelled, outcome_data: Any, size: fitting.TuningSize
    ) -> fitting.TuningSet:
        return fitting.tuning_set(settings, rows, outcome_data, size)

    @property
    def schema(self) -> Schema:
        return self.reader.schema

    @property
    def n_calibration_rows(self) -> int:
        return len(self.calibration.scores)

    @property
    def stages_keeping_rows(self) -> list[str]:
        stages: dict[str, Any] = {"outcome": self.outcome, "reliability": self.reliability}
        return [name for name, stage in stages.items() if stage.keeps_rows]

    def supports(self, level: float) -> bool:
        return rows_needed(level) <= len(self.in_force.scores)

    def level_of_each(self, joint_level: float) -> float:
        return joint_level

    def with_goal(self, tolerance: float | None, min_precision: float | None) -> Self:
        """With the tolerance that a call gets by default. The review rule keeps its own."""
        if min_precision is not None and not self.review:
            raise InputError(
                "min_precision was set after fitting, so there is no review rule yet. "
                "Call fit again, or conformalize on fresh rows."
            )
        if tolerance == self.settings.tolerance:
            return self
        return replace(self, settings=self.settings.but(tolerance=tolerance))

    def conformalize(self, settings: AnswerSettings, rows: Labelled) -> Self:
        return calibrating.conformalize(self, settings, rows)[0]

    def update(self, rows: Labelled) -> tuple[Self, Intake]:
        return updating.update(self, self.arrivals(rows))

    def without_updates(self) -> Self:
        return updating.without_updates(self)

    def knowing(self, rows: Labelled) -> Self:
        return self

    def arrivals(self, rows: Labelled) -> Arrivals:
        """The labels, with the times and ids that the log is to know them by."""
        return Arrivals.from_rows(rows, self.select(rows.X))

    def as_served(
        self, table: pd.DataFrame, rows: Labelled, level: float | None, answers: Answers | None
    ) -> pd.DataFrame:
        answers = answers or self.knowing(rows).answer(table)
        return served.as_served(self, self.arrivals(rows), answers, level)

    def has_seen(self, rows: Labelled) -> np.ndarray:
        return served.has_seen(self, self.select(rows.X), rows.target)

    def outputs(
        self, table: pd.DataFrame, levels: Sequence[float], **options: Any
    ) -> list[dict[str, Any]]:
        return answering.outputs(self, table, levels, **options)

    def output_columns(self, **options: Any) -> list[Output]:
        return answering.output_columns(self, **options)

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        return answering.explain(self, table)

    def distribution(self, table: pd.DataFrame) -> PredictiveDistribution:
        calibrated = self.calibrated(self.estimate(table)[1], table)
        shocks = partial(summing.shocks, self, table, calibrated)
        return PredictiveDistribution(calibrated, table.index, shocks)

    def totals(self, batches: Iterable[tuple[Any, Any]], level: float) -> pd.DataFrame:
        return summing.totals([self], batches, level)[0]
