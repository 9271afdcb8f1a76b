"""Update a model period by period, judging each period before learning from it."""

import copy
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import interval_scores, reliability_metrics
from ipr_mlflow.evaluation.assessment.judging import judge
from ipr_mlflow.evaluation.finding import Finding, Verdict
from ipr_mlflow.evaluation.kinds import kind_of
from ipr_mlflow.evaluation.kinds.splitting import as_champion
from ipr_mlflow.evaluation.monitoring.periods import in_periods
from ipr_mlflow.evaluation.promotion.comparisons import compare_scores
from ipr_mlflow.evaluation.promotion.gate import Decision
from ipr_mlflow.evaluation.promotion.trial import Trial
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.updates.updating import Intake

MAX_PERIODS = 1_000
GROWTH_ROWS = 2_000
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
    error_growth: float  # the prediction's expected error after the update, over that as fitted
    untested: Labelled  # learned all the same: corrections, and labels that came late

    @property
    def counts(self) -> dict[str, float]:
        return {f"labels_{kind}": count for kind, count in self.intake._asdict().items()}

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
        # In a single period the two gave the same answers.
        differ = np.full(len(rows), len(pd.unique(self.starts)) > 1)
        checks = [self._against(differ, self.unchanged, "the unchanged model's")]
        if champion is not None and len(rows):
            served = partial(champion.as_served, time=rows.time, confidence_level=level)
            theirs = as_champion(served, rows.X, rows.y)
            testable = theirs["status"].isin(["fresh", "served"]).to_numpy()
            checks.append(self._against(testable, theirs[testable], "the champion's"))
        return Decision(checks, self.metrics, level)

    def _against(self, chosen: np.ndarray, theirs: pd.DataFrame, whose: str) -> Finding:
        if not chosen.any():
            detail = f"no row can compare the interval score with {whose}."
            return Finding(Verdict.NOTE, "Not tested", detail)
        ours = self.updated[chosen]
        trial = Trial.from_rows(self.rows[chosen], ours, self.confidence_level)
        return compare_scores(trial, ours, theirs, whose)

    def _by_row(self) -> pd.DataFrame:
        target, level, columns = self.rows.target, self.confidence_level, {}
        for suffix, outputs in (("", self.updated), (WITHOUT, self.unchanged)):
            columns[f"picp{suffix}"] = judge(target, outputs)["coverage"] if len(target) else []
            scores = interval_scores(target, outputs["lower"], outputs["upper"], level)
            columns[f"interval_score{suffix}"] = scores
        return pd.DataFrame(columns, dtype=float)


def replay(
    model: ReliabilityRegressor,
    rows: Labelled,
    level: float,
    period: str | None = None,
) -> Backtest:
    """Update `model` with all the rows at once, and a copy of it period by period.

    So the model's log holds the answers that were really served, and not those of the backtest.
    """
    before = copy.copy(model)
    status = before.as_served(rows.X, rows.y, time=rows.time, ids=rows.ids)["status"]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipped")  # a file that keeps growing has those nightly
        intake = model.update(rows.X, rows.y, time=rows.time, ids=rows.ids).intake_

    fresh, kind = rows[(status == "fresh").to_numpy()], kind_of(model.timeline_)
    new, starts = in_periods(kind.issued(before, fresh), period, MAX_PERIODS)
    periods = [new[starts == start] for start in pd.unique(starts)]
    if periods:
        updated, unchanged = kind.replay(before, fresh, periods, level)
    else:
        updated = unchanged = before.answer(new.X).against(new.y, level)
    growth = _error_growth(model, new[np.arange(len(new))[-GROWTH_ROWS:]])
    is_learned = model.has_seen(rows.X, rows.y) & ~before.has_seen(rows.X, rows.y)
    untested = rows[is_learned & ~np.isin(rows.position, new.position)]
    return Backtest(intake, level, new, starts, updated, unchanged, growth, untested)


def _error_growth(model: ReliabilityRegressor, rows: Labelled) -> float:
    """What the drift alone adds. A timeline's histories are the same on both sides."""
    now, as_fitted = (
        state.expected_error(state.select(rows.X)).sum()
        for state in (model.fitted_, model.fitted_.without_drift)
    )
    return float(now / as_fitted) if as_fitted else 1.0
