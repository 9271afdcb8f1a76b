"""The fitted state of a model with a timeline, with the verbs that differ from a table's."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine
from ..columns.labelled import Labelled
from ..core.formats import written_time
from ..model import updating
from ..model.fitted import Fitted
from ..model.fitting import TuningSet, TuningSize
from ..model.served import log_of, recognise
from ..model.settings import AnswerSettings, Settings
from ..updates.arrivals import Arrivals
from ..updates.updating import Intake
from . import fitting
from .history import Labels
from .lasting import lasting_misses
from .log import distinct_rows, tuning_set
from .predictor import ForecastPredictor
from .wild import warn_of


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
        informed, table = self.knowing(rows), self.select(rows.X)
        labels = Labels(self.stamps(table), self.predict(table), rows.target)
        tame = ~informed._check_for_wild(labels, table)
        fitted = super(Forecaster, informed).conformalize(settings, rows[tame])
        history = fitted.history.settled()
        return replace(fitted, history=history, fitted_history=history.settled(everything=True))

    def update(self, rows: Labelled) -> tuple[Self, Intake]:
        """The history comes first, since a later row's cutoff may follow an earlier row's label."""
        arrivals, (news, positions) = self.arrivals(rows), self._news(rows)
        informed = replace(self, history=self.history.with_labels(news)) if len(news) else self
        informed._check_for_wild(news, arrivals.table.iloc[positions])

        too_late = self._too_late(arrivals)
        fitted, intake = updating.update(informed, arrivals[np.flatnonzero(~too_late)])
        # A new series' past may be too old for the log of labels, and still makes its history.
        more = min(max(len(news) - intake.learned, 0), intake.too_old)
        too_old = intake.too_old - more + int(too_late.sum())
        intake = intake._replace(learned=intake.learned + more, too_old=too_old)
        if len(news):
            fitted = replace(fitted, history=fitted.history.settled())
        return fitted, intake

    def without_updates(self) -> Self:
        is_updated = self.updates or self.history.latest > self.fitted_history.latest
        history = self.fitted_history if is_updated else self.history
        return replace(super().without_updates(), history=history)

    def knowing(self, rows: Labelled) -> Self:
        return replace(self, history=self.history.with_labels(self._news(rows)[0]))

    def arrivals(self, rows: Labelled) -> Arrivals:
        """A forecast is known by its series, time and cutoff."""
        arrivals = super().arrivals(rows)
        return replace(arrivals, ids=combine([self.stamps(arrivals.table).ids]))

    def lasting_misses(
        self, table: pd.DataFrame, prediction: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        """1 where a series' actuals stay far above its forecasts, -1 where below, and else 0."""
        known, side = ~np.isnan(target), np.zeros(len(table))
        labels = Labels(self.stamps(table), prediction, target)[known]
        if len(labels):
            side[known] = lasting_misses(labels, self.fitted_history, self.reliability.scale)
        return side

    def _check_for_wild(self, labels: Labels, table: pd.DataFrame) -> np.ndarray:
        """Which labels are wild. A warning names them."""
        if not self.wild or not len(labels):
            return np.zeros(len(labels), bool)
        recent = self.history.recent(labels.stamps)
        wild = self.wild.among(labels.prediction, labels.target, recent)
        warn_of(labels[wild], self.timeline.series_names(self.reader.schema, table[wild]))
        return wild

    def _too_late(self, arrivals: Arrivals) -> np.ndarray:
        """Which labels are new or corrected, but of a time that is settled. A warning says so."""
        stamps = self.stamps(arrivals.table)
        late = self.history.is_settled(stamps)
        if late.any():
            late &= recognise(self, log_of(self), arrivals).is_news
        if late.any():
            latest = written_time(stamps.time[late].max(), stamps.clock)
            warnings.warn(
                f"Skipped {late.sum():,} label(s) up to {latest}, which are too old to change "
                "their series' history. If they correct wrong actuals, those keep a limited pull "
                "on it, which fades. To be rid of that, train again on the corrected log.",
                stacklevel=4,
            )
        return late

    def _news(self, rows: Labelled) -> tuple[Labels, np.ndarray]:
        """The labels that would change the history, and their positions."""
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
        is_news = (labels.target != held.target) | (labels.prediction != held.prediction)
        return labels[is_news], kept[is_news]
