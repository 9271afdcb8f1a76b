"""The fitted state of one target on a table, with its verbs. Each verb's work has a module."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..columns.labelled import Labelled
from ..conformal.distribution import PredictiveDistribution
from ..decisions.answers import Answers
from ..updates.arrivals import Arrivals
from ..updates.updating import Intake
from . import calibrating, fitting, served, summing, updating
from .predictor import Predictor
from .settings import AnswerSettings, Settings


class Fitted(Predictor, name="fitted"):
    """A verb that learns returns a new state. `ReliabilityRegressor` documents each."""

    @classmethod
    def fit(cls, settings: Settings, rows: Labelled, outcome_data: Any) -> Self:
        return fitting.fit(cls, settings, rows, outcome_data)

    @classmethod
    def tuning_set(
        cls, settings: Settings, rows: Labelled, outcome_data: Any, size: fitting.TuningSize
    ) -> fitting.TuningSet:
        return fitting.tuning_set(settings, rows, outcome_data, size)

    def conformalize(self, settings: AnswerSettings, rows: Labelled) -> Self:
        return calibrating.conformalize(self, settings, rows)

    def update(self, rows: Labelled) -> tuple[Self, Intake]:
        return updating.update(self, self.arrivals(rows))

    def without_updates(self) -> Self:
        return updating.without_updates(self)

    def knowing(self, rows: Labelled) -> Self:
        return self

    def arrivals(self, rows: Labelled) -> Arrivals:
        """The labels, with the times and ids that the log is to know them by."""
        return Arrivals.from_rows(rows, self.select(rows.X))

    def as_served(self, rows: Labelled, answers: Answers, level: float | None) -> pd.DataFrame:
        return served.as_served(self, self.arrivals(rows), answers, level)

    def has_seen(self, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
        return served.has_seen(self, table, target)

    def distribution(self, table: pd.DataFrame) -> PredictiveDistribution:
        calibrated = self.calibrated(self.estimate(table)[1], table)
        together = partial(summing.normal_scores, self, table, calibrated)
        return PredictiveDistribution(calibrated, table.index, together)

    def totals(self, batches: Iterable[tuple[Any, Any]], level: float) -> pd.DataFrame:
        return summing.totals(self, batches, level)
