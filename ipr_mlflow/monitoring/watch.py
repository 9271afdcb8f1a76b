"""Watch a model on new rows: its estimated error without labels, and the truth where they are."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtri

from ipr_mlflow.assessment.resampling import per_row
from ipr_mlflow.columns.values import as_numbers
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.decisions.answers import Answers
from ipr_mlflow.errors import InputError
from ipr_mlflow.model.regressor import ReliabilityRegressor
from ipr_mlflow.monitoring.alarm import RISK, Alarm, find_alarm
from ipr_mlflow.monitoring.periods import period_starts
from ipr_mlflow.monitoring.shifts import Shift, Shifts

BAND_LEVEL = 0.9
UNMEASURED_MISFIT = 0.1**2  # for a model that was saved without a baseline
SPREAD_ROWS = 2_000


@dataclass(frozen=True)
class Monitoring:
    """`periods` has each period's start, row count and metrics.

    Where there are labels it also has `labelled_rows`; `outside_band`, whether the true MAE of
    those rows is outside the band for those same rows; and `failed`, whether their coverage is
    too low or their errors too large, by more than chance gives to any of so many periods.
    """

    metrics: dict[str, float]
    periods: pd.DataFrame
    n_rows: int
    band_level: float = BAND_LEVEL
    confidence_level: float | None = None
    alarm: Alarm | None = None
    time: pd.Series | None = None  # of each row
    n_stale: int = 0  # labels that cannot test the model, since it has learned as much or more
    shifts: list[Shift] | None = None  # None if the model has no baseline
    latest_shifts: list[Shift] = field(default_factory=list)  # in the last of several periods


@dataclass(frozen=True)
class Chance:
    """How far a batch's figures may be off while the model is as good as it was."""

    row_variance: float  # of one row's error, over its expected error squared
    misfit: float  # see `Baseline`
    clustering: float
    n_calibration_rows: int

    @classmethod
    def of(cls, model: ReliabilityRegressor, answers: Answers) -> Self:
        mean, square = np.empty((2, len(answers.index)))
        for rows, values, chances in answers.calibrated.grid():
            errors = np.abs(values - answers.prediction[rows, None])
            mean[rows], square[rows] = errors @ chances, errors**2 @ chances
        row_variance = max(float(square.sum() / (mean @ mean)) - 1, 0.0) if mean.any() else 0.0
        found = model.fitted_.baseline
        misfit, clustering = (found.misfit, found.clustering) if found else (UNMEASURED_MISFIT, 1.0)
        return cls(row_variance, misfit, clustering, model.n_calibration_rows_)

    def band(self, expected: np.ndarray, level: float = BAND_LEVEL) -> tuple[float, float]:
        """Where the mean of actual errors should fall, given their expected values."""
        if not expected.any():
            return 0.0, 0.0
        weights = expected / expected.sum()
        sampled = min(self.clustering * (weights @ weights + 1 / self.n_calibration_rows), 1)
        # A mean of errors is positive and skewed, so the band is that of a log-normal variable.
        variance = math.log1p(self.row_variance * sampled + self.misfit)
        reach = ndtri((1 + level) / 2) * math.sqrt(variance)
        low, high = expected.mean() * np.exp(np.array([-reach, reach]) - variance / 2)
        return float(low), float(high)

    def of_coverage(self, covered: pd.Series, level: float) -> float:
        """The chance of coverage this low or lower."""
        worth = max(1 / (1 / len(covered) + 1 / self.n_calibration_rows) / self.clustering, 1)
        hits = worth * covered.mean()
        return float(betainc(worth - hits, hits + 1, 1 - level)) if hits < worth else 1.0


def watch(
    model: ReliabilityRegressor,
    X: Any,
    y: Any = None,
    *,
    time: Any = None,
    period: str | None = None,
    confidence_level: float | None = None,
    seed: int = 0,
) -> Monitoring:
    """Estimated MAE with a band, for all rows and for each period of `time`.

    `y` may be missing for some or all rows; it never changes the estimate or the band.
    """
    table = model.schema_.select(X)
    if not len(table):
        raise InputError("Monitoring needs at least 1 row, got none. Pass the rows to be scored.")
    if time is None and period is not None:
        raise InputError(f"{period=} needs time, the column that dates each row. Pass it too.")
    time = None if time is None else per_row(time, "time", len(table))
    target = np.full(len(table), np.nan)
    if y is not None:
        target = as_numbers(per_row(y, "y", len(table), gaps=True))
    labelled, level = ~np.isnan(target), confidence_level
    if level is None and model.supports(model.confidence_level):
        level = model.confidence_level

    answers = model.answer(table)
    rows = answers.table(level).reset_index(drop=True)
    rows["error"] = (target - rows["prediction"]).abs()
    if level is not None:
        rows["covered"] = rows["lower"].le(target) & rows["upper"].ge(target)
        rows["score"] = interval_scores(target, rows["lower"], rows["upper"], level)
    sample = sample_index(len(table), SPREAD_ROWS, seed)
    sampled = answers if len(sample) == len(table) else model.answer(table.iloc[sample])
    chance = Chance.of(model, sampled)
    shifts = (
        Shifts(model.fitted_.baseline, model.schema_, table) if model.fitted_.baseline else None
    )

    parts = [("all rows", rows)]
    if time is not None:
        parts = list(rows.groupby(period_starts(time, period), observed=True))
    periods = pd.DataFrame(
        {"period": start, "rows": len(part), **_metrics(part, chance, shifts)}
        | (_judged(part, chance, level, RISK / len(parts)) if labelled.any() else {})
        for start, part in parts
    )
    metrics, alarm, fresh = _metrics(rows, chance, shifts), None, labelled
    if labelled.any():
        fresh = _fresh(model, table, target, time)
        alarm = _alarm(answers, target, fresh, time, chance)
        metrics |= {"alarm": float(bool(alarm)), "failed_periods": float(periods["failed"].sum())}
    return Monitoring(
        metrics,
        periods,
        len(rows),
        confidence_level=level,
        alarm=alarm,
        time=time,
        n_stale=int(labelled.sum() - fresh.sum()),
        shifts=shifts.among(rows.index) if shifts else None,
        latest_shifts=shifts.among(parts[-1][1].index) if shifts and len(parts) > 1 else [],
    )


def _metrics(rows: pd.DataFrame, chance: Chance, shifts: Shifts | None) -> dict[str, float]:
    lower, upper = chance.band(rows["expected_error"].to_numpy())
    metrics = {
        "estimated_mae": rows["expected_error"].mean(),
        "estimated_mae_lower": lower,
        "estimated_mae_upper": upper,
        "unfamiliar_share": rows["unfamiliar"].mean(),
    }
    if shifts:
        metrics["moved_columns"] = shifts.count(rows.index)
    if len(labelled := rows.dropna(subset="error")):
        means = {"true_mae": "error", "picp": "covered", "interval_score": "score"}
        metrics |= {name: labelled[of].mean() for name, of in means.items() if of in rows}
    return {name: float(value) for name, value in metrics.items()}


def _judged(rows: pd.DataFrame, chance: Chance, level: float | None, risk: float) -> dict[str, Any]:
    """Labels seldom arrive at random, so their rows are held to a band of their own."""
    rows = rows.dropna(subset="error")
    expected, true_mae = rows["expected_error"].to_numpy(), rows["error"].mean()
    lower, upper = chance.band(expected)
    failed = true_mae > chance.band(expected, 1 - risk)[1]
    if level is not None and len(rows):
        failed |= chance.of_coverage(rows["covered"], level) < risk / 2
    outside = true_mae < lower or true_mae > upper
    return {"labelled_rows": len(rows), "outside_band": bool(outside), "failed": bool(failed)}


def _fresh(
    model: ReliabilityRegressor, table: pd.DataFrame, target: np.ndarray, time: pd.Series | None
) -> np.ndarray:
    """The labelled rows that the model has not learned."""
    status = model.as_served(table, target, time=time)["status"]
    return ~np.isnan(target) & (status == "fresh").to_numpy()


def _alarm(
    answers: Answers, target: np.ndarray, fresh: np.ndarray, time: pd.Series | None, chance: Chance
) -> Alarm | None:
    rows, known = np.flatnonzero(fresh), pd.Series(target[fresh])
    moments = rows if time is None else pd.factorize(time, sort=True)[0][rows]
    if time is None and (known.is_monotonic_increasing or known.is_monotonic_decreasing):
        moments = 0 * rows  # a file that is sorted by its target tells nothing of time
    distribution, filled = answers.distribution, np.nan_to_num(target)
    below, at_most = (distribution.cdf(filled, strict=s).to_numpy()[rows] for s in (True, False))
    alarm = find_alarm(below, at_most, moments, chance.n_calibration_rows, chance.clustering)
    return alarm and Alarm(alarm.meaning, int(rows[alarm.began]), int(rows[alarm.raised]))
