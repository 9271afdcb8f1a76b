"""Update a model period by period, judging each period before learning from it."""

import copy
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.timeline import as_column
from ipr_mlflow.columns.times import read_time
from ipr_mlflow.columns.wild_times import wild_times
from ipr_mlflow.conformal.metrics import interval_scores, reliability_metrics
from ipr_mlflow.evaluation.assessment.judging import judge
from ipr_mlflow.evaluation.monitoring.periods import period_starts
from ipr_mlflow.evaluation.promotion.gate import Check, Decision, as_champion, compare_scores
from ipr_mlflow.evaluation.promotion.trial import Trial
from ipr_mlflow.forecasts.forecaster import Forecaster
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.updates.updating import Intake

MAX_PERIODS, LEAST_ROWS = 1_000, 5
GROWTH_ROWS = 2_000
WITHOUT = "_without_update"

Steps = tuple[Labelled, np.ndarray, pd.DataFrame, pd.DataFrame]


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
        return Decision.of(checks, self.metrics, level)

    def _against(self, chosen: np.ndarray, theirs: pd.DataFrame, whose: str) -> Check:
        if not chosen.any():
            return Check(True, f"Not tested: no row can compare the interval score with {whose}.")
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

    fresh, steps = rows[(status == "fresh").to_numpy()], _by_cutoff if model.timeline_ else _by_time
    new, starts, updated, unchanged = steps(before, fresh, level, period)
    growth = _error_growth(model, new[np.arange(len(new))[-GROWTH_ROWS:]])
    return Backtest(intake, level, new, starts, updated, unchanged, growth)


def _by_time(
    before: ReliabilityRegressor, rows: Labelled, level: float, period: str | None
) -> Steps:
    """The rows in order, their periods, and their outputs with and without updates."""
    new, starts = _in_periods(rows, period)
    unchanged = before.answer(new.X).against(new.y, level)
    periods = pd.factorize(starts)[0]
    updated = [unchanged[periods == 0]]
    for number in range(1, periods.max(initial=0) + 1):
        past, present = new[periods == number - 1], new[periods == number]
        with warnings.catch_warnings(action="ignore"):  # the update above has given them
            before.update(past.X, past.y, time=past.time)
        updated.append(before.answer(present.X).against(present.y, level))
    return new, starts, pd.concat(updated), unchanged


def _by_cutoff(
    before: ReliabilityRegressor, rows: Labelled, level: float, period: str | None
) -> Steps:
    """Likewise for forecasts. A period of cutoffs is answered from the labels up to its first."""
    state, model = before.fitted_, copy.copy(before)
    assert isinstance(state, Forecaster)
    stamps = state.stamps(state.select(rows.X))
    cutoffs = stamps.time if state.timeline.cutoff is None else stamps.cutoff
    issued = replace(rows, time=pd.Series(as_column(cutoffs, stamps.clock)))
    # No model could have given the others their answers: the fit itself knew later labels.
    told = (stamps.cutoff >= state.fitted_history.latest) & ~state.history.is_forgotten(stamps)
    new, starts = _in_periods(issued[told], period)
    if not len(new):
        nothing = before.answer(new.X).against(new.y, level)
        return new, starts, nothing, nothing

    updated, unchanged, learned = list[pd.DataFrame](), list[pd.DataFrame](), -np.inf
    for start in pd.unique(starts):
        present = new[starts == start]
        cutoff = state.stamps(state.select(present.X)).cutoff.min()
        past = rows[(learned < stamps.time) & (stamps.time <= cutoff)]
        with warnings.catch_warnings(action="ignore"):
            model, learned = model.update(past.X, past.y), cutoff
        for outputs, each in ((updated, model), (unchanged, before)):
            answers = cast(Forecaster, each.fitted_).rewound(cutoff).answer(state.select(present.X))
            outputs.append(answers.against(present.y, level))
    return new, starts, pd.concat(updated), pd.concat(unchanged)


def _error_growth(model: ReliabilityRegressor, rows: Labelled) -> float:
    """What the drift alone adds. A timeline's histories are the same on both sides."""
    now, as_fitted = (
        state.expected_error(state.select(rows.X)).sum()
        for state in (model.fitted_, model.fitted_.without_drift)
    )
    return float(now / as_fitted) if as_fitted else 1.0


def _in_periods(rows: Labelled, period: str | None) -> tuple[Labelled, np.ndarray]:
    """The rows in the order of time, and the start of each one's period."""
    if not len(rows):
        return rows, np.empty(0)
    moments, clock = read_time(rows.time, len(rows))
    order = np.argsort(moments, kind="stable")
    rows, ordinary = rows[order], np.flatnonzero(wild_times(moments[order], clock) == 0)
    # A wild time joins the nearest period, or it would decide how long periods are.
    time = pd.Series(rows.time).iloc[np.arange(len(rows)).clip(ordinary[0], ordinary[-1])]
    starts = period_starts(time.reset_index(drop=True), period, MAX_PERIODS, LEAST_ROWS)
    return rows, starts.to_numpy()
