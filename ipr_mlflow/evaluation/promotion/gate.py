"""Decide whether a challenger may take the champion's place.

Both answer the same rows, as they would in service. Three things are compared: coverage, the
interval score and the prediction's error. A challenger that is clearly worse is always refused.
What the rows leave in doubt goes against the challenger while the champion is sound, and against
the champion once its coverage is shown to be too low.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ipr_mlflow.columns.arguments import check_weights
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.core.formats import counted, round_percent
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.finding import Finding, Verdict
from ipr_mlflow.evaluation.kinds import kind_of
from ipr_mlflow.evaluation.kinds.splitting import as_champion
from ipr_mlflow.evaluation.monitoring.periods import in_periods
from ipr_mlflow.evaluation.new_codes import grouped_by_new_codes
from ipr_mlflow.evaluation.promotion import comparisons
from ipr_mlflow.evaluation.promotion.comparisons import Rival, refuses
from ipr_mlflow.evaluation.promotion.recalibration import can_cross_calibrate, cross_calibrated
from ipr_mlflow.evaluation.promotion.trial import Trial
from ipr_mlflow.evaluation.resampling import MIN_BLOCKS
from ipr_mlflow.evaluation.targets import Target, summed_up, targets_of
from ipr_mlflow.regressor import ReliabilityRegressor

MIN_ROWS = 30
MOST_UPDATES = 30  # of a replay

REPLAYED = Finding(
    Verdict.NOTE,
    "The champion is kept updated, so both were judged with updates",
    remedy="Keep running update.",
)
RECALIBRATED = Finding(
    Verdict.NOTE,
    "The challenger was judged as recalibrated",
    "each half of these rows was answered with a calibration on the other.",
)


@dataclass(frozen=True)
class Decision:
    findings: list[Finding]
    metrics: dict[str, float]  # the challenger's
    confidence_level: float

    @classmethod
    def joined(cls, decisions: Mapping[Target, Self]) -> Self:
        """It passes if every target does."""
        found = [target.finds(each) for target, own in decisions.items() for each in own.findings]
        metrics = summed_up({target: own.metrics for target, own in decisions.items()})
        return cls(found, metrics, next(iter(decisions.values())).confidence_level)

    @property
    def passed(self) -> bool:
        return not any(map(refuses, self.findings))

    @property
    def reasons(self) -> list[str]:
        """Those that refuse come first."""
        return [*map(str, sorted(self.findings, key=refuses, reverse=True))]


class Answered(NamedTuple):
    """The rows that can test both models, with the challenger's outputs and the champion's."""

    rows: Labelled
    ours: pd.DataFrame
    theirs: pd.DataFrame | None


def check_promotion(
    challenger: ReliabilityRegressor,
    champion: ReliabilityRegressor | None,
    rows: Labelled,
    *,
    confidence_level: float | None = None,
    recalibrated: bool = False,
    seed: int = 0,
) -> Decision:
    """The gate's decision. Rows that either model was fitted on would flatter it, and are left out.

    Labels that the champion was updated on stay, and it is judged as it stood before it had them.
    `recalibrated` says that the challenger will serve with a calibration on rows like these.
    """
    level = challenger.confidence_level if confidence_level is None else confidence_level
    rivals = rivals_of(challenger, champion)
    return Decision.joined(
        {
            target: _check_target(
                target.model, rivals[target.name], target.rows(rows), level, seed, recalibrated
            )
            for target in targets_of(challenger)
        }
    )


def rivals_of(
    challenger: ReliabilityRegressor, champion: ReliabilityRegressor | None
) -> dict[str, ReliabilityRegressor | None]:
    """The champion's model of each of the challenger's targets, by the name of its `Target`."""
    ours = [target.name for target in targets_of(challenger)]
    if champion is None:
        return dict.fromkeys(ours)
    theirs = {target.name: target.model for target in targets_of(champion)}
    if set(theirs) != set(ours):
        raise InputError(
            f"The champion predicts {list(champion.by_target())}, and this model "
            f"{list(challenger.by_target())}. Register it under another name, or promote by force."
        )
    return {name: theirs[name] for name in ours}


def _check_target(
    challenger: ReliabilityRegressor,
    champion: ReliabilityRegressor | None,
    rows: Labelled,
    level: float,
    seed: int,
    recalibrated: bool,
) -> Decision:
    challenger = challenger.knowing(rows.X, rows.y)
    rows = rows[check_weights(rows.sample_weight, len(rows)) > 0] if len(rows) else rows
    fresh = rows[~challenger.has_seen(rows.X, rows.y)]
    before = champion and len(fresh) and kind_of(champion.timeline_).before(champion, fresh)
    if before:
        answered = _with_updates(challenger, before, fresh, level)
    else:
        answered = _as_they_stand(challenger, champion, fresh, level)

    notes = [REPLAYED] if before else []
    if n_seen := len(rows) - (len(answered.rows) if answered else 0):
        left_out = f"Left out {counted(n_seen, 'rows')} that a model had already seen"
        notes.append(Finding(Verdict.NOTE, left_out))
    if answered is None:
        remedy = f"Pass at least {least_rows(level)} more rows, which are newer."
        none_left = Finding(Verdict.UNKNOWN, "No rows remain to judge by", remedy=remedy)
        return Decision([none_left, *notes], {}, level)

    rows, ours, theirs = answered
    # Two models share a code's luck, so even a few new codes can tell which is the better.
    rows = grouped_by_new_codes(challenger, rows, fewest=0 if theirs is None else MIN_BLOCKS)
    promise = Promise.from_model(challenger, level)
    if recalibrated and can_cross_calibrate(challenger, rows, level):
        ours = cross_calibrated(challenger, rows, level)
        promise = Promise.from_calibration(len(rows) / 2, level)
        notes.append(RECALIBRATED)
    trial, rival = Trial.from_rows(rows, ours, level, seed), None
    if champion is not None and theirs is not None:
        rival = Rival(champion, theirs, Promise.from_model(champion, level))
    found = _shortages(trial) or comparisons.compare(trial, ours, promise, rival, rows)
    metrics = reliability_metrics(rows.target, ours, level, rows.sample_weight)
    return Decision([*found, *notes], metrics, level)


def least_rows(level: float) -> int:
    return max(MIN_ROWS, rows_needed(level))


def _as_they_stand(
    challenger: ReliabilityRegressor,
    champion: ReliabilityRegressor | None,
    rows: Labelled,
    level: float,
) -> Answered | None:
    theirs = None
    if champion is not None and len(rows):
        theirs, flattered = as_champion(_as_served, champion, rows, level)
        rows, theirs = rows[~flattered], theirs[~flattered]
    if not len(rows):
        return None
    return Answered(rows, challenger.predict_reliability(rows.X, level), theirs)


def _with_updates(
    challenger: ReliabilityRegressor, champion: ReliabilityRegressor, rows: Labelled, level: float
) -> Answered | None:
    """Each answers a period, learns its labels, and answers the next."""
    rows = rows[~as_champion(champion.has_seen, rows.X, rows.y)]
    if not len(rows):
        return None
    rows, starts = in_periods(rows, None, MOST_UPDATES)
    periods, kind = [rows[starts == start] for start in pd.unique(starts)], kind_of(None)
    ours, _ = kind.replay(challenger, rows, periods, level)
    theirs, _ = as_champion(kind.replay, champion, rows, periods, level)
    return Answered(rows, ours, theirs)


def _as_served(
    champion: ReliabilityRegressor, rows: Labelled, level: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Its answers, and for which rows it has only one that has learned from the label."""
    time = rows.time if champion.fitted_.updates else None
    served = champion.as_served(rows.X, rows.y, time=time, confidence_level=level)
    return served, champion.has_seen(rows.X, rows.y) & (served["status"] != "served").to_numpy()


def _shortages(trial: Trial) -> list[Finding]:
    needs = [(len(trial.target), least_rows(trial.level), "rows")]
    if trial.bootstrap.resampled != "rows":
        needs.append((trial.bootstrap.n_resampled, MIN_BLOCKS, trial.bootstrap.resampled))
    return [
        Finding(
            Verdict.UNKNOWN,
            f"Too few {unit} to judge",
            f"{round_percent(trial.level)} intervals need at least {needed}, got {count}.",
            f"Pass {counted(needed - count, f'more labelled {unit}')}.",
        )
        for count, needed, unit in needs
        if count < needed
    ]
