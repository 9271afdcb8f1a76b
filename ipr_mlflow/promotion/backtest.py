"""Update a model period by period, judging each period before learning from it."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ipr_mlflow.assessment.judging import judge
from ipr_mlflow.assessment.labelled import Labelled
from ipr_mlflow.columns.times import read_time
from ipr_mlflow.conformal.metrics import interval_scores, reliability_metrics
from ipr_mlflow.conformal.updating import Intake
from ipr_mlflow.model.regressor import ReliabilityRegressor
from ipr_mlflow.monitoring.periods import period_starts
from ipr_mlflow.promotion.gate import Check, Decision, as_champion, compare_scores
from ipr_mlflow.promotion.trial import Trial

MAX_PERIODS, LEAST_ROWS = 1_000, 5
WITHOUT = "_without_update"


@dataclass(frozen=True)
class Backtest:
    """`rows` are those that were new to the model, with its outputs for them both ways."""

    intake: Intake
    confidence_level: float
    rows: Labelled
    starts: np.ndarray  # of each row's period
    updated: pd.DataFrame
    unchanged: pd.DataFrame

    @property
    def metrics(self) -> dict[str, float]:
        """Those of the model as it was being updated."""
        if not len(self.rows):
            return {}
        return reliability_metrics(self.rows.target, self.updated, self.confidence_level)

    @property
    def metrics_without(self) -> dict[str, float]:
        return self._by_row().filter(like=WITHOUT).mean().dropna().to_dict()

    @property
    def periods(self) -> pd.DataFrame:
        by_period = self._by_row().groupby(pd.Series(self.starts, name="period"))
        return by_period.size().to_frame("rows").join(by_period.mean()).reset_index()

    def decide(self, champion: ReliabilityRegressor | None = None) -> Decision:
        """Pass unless the updated model did clearly worse than unchanged, or than a `champion`."""
        rows, level = self.rows, self.confidence_level
        checks = [self._against(np.ones(len(rows), bool), self.unchanged, "the unchanged model's")]
        if champion is not None and len(rows):
            new = ~as_champion(champion.has_seen, rows.X, rows.y) & ~_predating(champion, rows)
            theirs = as_champion(champion.predict_reliability, rows[new].X, level)
            checks.append(self._against(new, theirs, "the champion's"))
        return Decision.of(checks, self.metrics, level)

    def _against(self, chosen: np.ndarray, theirs: pd.DataFrame, whose: str) -> Check:
        if not chosen.any():
            return Check(True, f"No row is new enough to compare the interval score with {whose}.")
        ours = self.updated[chosen]
        trial = Trial.of(self.rows[chosen], ours, self.confidence_level)
        return compare_scores(trial, ours, theirs, whose)

    def _by_row(self) -> pd.DataFrame:
        target, level, columns = self.rows.target, self.confidence_level, {}
        for suffix, outputs in (("", self.updated), (WITHOUT, self.unchanged)):
            columns[f"picp{suffix}"] = judge(target, outputs)["coverage"] if len(target) else []
            scores = interval_scores(target, outputs["lower"], outputs["upper"], level)
            columns[f"interval_score{suffix}"] = scores
        return pd.DataFrame(columns, dtype=float)


def replay(
    model: ReliabilityRegressor, rows: Labelled, level: float, period: str | None = None
) -> Backtest:
    """Update `model` with all the rows, in the order of their time."""
    assert rows.time is not None
    moments = read_time(rows.time, len(rows))[0]
    rows, moments = rows[np.argsort(moments, kind="stable")], np.sort(moments)
    # The model has learned from later labels than these, so they cannot test it.
    late = _predating(model, rows)
    tests = ~late & ~model.has_seen(rows.X, rows.y)
    tested = rows[tests]
    unchanged = model.answer(tested.X).against(tested.y, level)

    starts = np.empty(0)
    if len(tested):
        time = pd.Series(tested.time).reset_index(drop=True)
        starts = period_starts(time, period, MAX_PERIODS, LEAST_ROWS).to_numpy()
    # The other rows are learned with the period that they fall in. Equal times stay together.
    firsts = np.sort(moments[tests][np.unique(starts, return_index=True)[1]])
    steps = np.split(np.arange(len(rows)), np.searchsorted(moments, firsts))

    updated, intakes = [], []
    for step in filter(len, steps):
        if len(new := rows[step[tests[step]]]):
            updated.append(model.answer(new.X).against(new.y, level))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Skipped")  # they are counted once, at the end
            intakes.append(model.update((batch := rows[step]).X, batch.y, time=batch.time).intake_)
    intake = Intake(*map(sum, zip(*intakes, strict=True)))
    return Backtest(intake, level, tested, starts, pd.concat(updated or [unchanged]), unchanged)


def _predating(model: ReliabilityRegressor, rows: Labelled) -> np.ndarray:
    updates = model.fitted_.updates
    return updates.predates(rows.time, len(rows)) if updates else np.zeros(len(rows), bool)
