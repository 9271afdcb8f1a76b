"""The fitted state of a model with a timeline, with the verbs that differ from a table's."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..columns.fingerprints import combine
from ..columns.labelled import Labelled
from ..model import updating
from ..model.fitted import Fitted
from ..model.fitting import TuningSet, TuningSize
from ..model.settings import AnswerSettings, Settings
from ..updates.arrivals import Arrivals
from ..updates.updating import Intake
from . import fitting
from .history import Labels
from .log import distinct_rows, tuning_set
from .predictor import ForecastPredictor


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster(ForecastPredictor, Fitted, name="forecaster"):
    @classmethod
    def fit(cls, settings: Settings, rows: Labelled, outcome_data: Any) -> Self:
        return fitting.fit(cls, settings, rows, outcome_data)

    @classmethod
    def tuning_set(
        cls, settings: Settings, rows: Labelled, outcome_data: Any, size: TuningSize
    ) -> TuningSet:
        return tuning_set(settings, rows, size)

    def conformalize(self, settings: AnswerSettings, rows: Labelled) -> Self:
        """Each row is calibrated on as of its cutoff, and the histories take in its label."""
        table = self.select(rows.X)
        rows = rows[distinct_rows(self.timeline, self.stamps(table), rows, table)]
        fitted = super(Forecaster, self.knowing(rows)).conformalize(settings, rows)
        history = fitted.history.settled()
        return replace(fitted, history=history, fitted_history=history.settled(everything=True))

    def update(self, rows: Labelled) -> tuple[Self, Intake]:
        """The history comes first, since a later row's cutoff may follow an earlier row's label."""
        news = self._news(rows)
        if not len(news.target):
            return super().update(rows)
        informed = replace(self, history=self.history.with_labels(news))
        fitted, intake = updating.update(informed, self.arrivals(rows))
        # A new series' past may be too old for the log of labels, and still makes its history.
        more = min(max(len(news.target) - intake.learned, 0), intake.too_old)
        intake = intake._replace(learned=intake.learned + more, too_old=intake.too_old - more)
        return replace(fitted, history=fitted.history.settled()), intake

    def without_updates(self) -> Self:
        is_updated = self.updates or self.history.latest > self.fitted_history.latest
        history = self.fitted_history if is_updated else self.history
        return replace(super().without_updates(), history=history)

    def knowing(self, rows: Labelled) -> Self:
        return replace(self, history=self.history.with_labels(self._news(rows)))

    def arrivals(self, rows: Labelled) -> Arrivals:
        """A forecast is known by its series, time and cutoff."""
        arrivals = super().arrivals(rows)
        return replace(arrivals, ids=combine([self.stamps(arrivals.table).ids]))

    def _news(self, rows: Labelled) -> Labels:
        """The labels that would change the history."""
        table, target = self.select(rows.X), rows.target
        stamps = self.stamps(table)
        kept = self.timeline.distinct(stamps, target, table)
        kept = kept[~self.history.is_settled(stamps[kept])]
        labels = Labels(stamps[kept], self.predict(table.iloc[kept]), target[kept])
        held = self.history.held(labels.stamps)
        # A learner has been fitted on some rows since, so its first prediction is the true one.
        if not self.outcome.frozen:
            first = np.where(np.isnan(held.prediction), labels.prediction, held.prediction)
            labels = replace(labels, prediction=first)
        return labels[(labels.target != held.target) | (labels.prediction != held.prediction)]
