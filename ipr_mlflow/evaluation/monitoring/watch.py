"""Watch a model on new rows: its estimated error without labels, and the truth where they are."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.arguments import one_per_row
from ipr_mlflow.columns.times import as_times
from ipr_mlflow.columns.values import as_numbers
from ipr_mlflow.conformal.metrics import interval_scores
from ipr_mlflow.core.rows import sample_index
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.kinds import kind_of
from ipr_mlflow.evaluation.monitoring.alarm import RISK
from ipr_mlflow.evaluation.monitoring.band import BAND_LEVEL, Chance
from ipr_mlflow.evaluation.monitoring.periods import is_measured, period_starts, tamed
from ipr_mlflow.evaluation.monitoring.shifts import Shift, Shifts
from ipr_mlflow.evaluation.monitoring.streams import Alarm, Alarms, find_alarms
from ipr_mlflow.evaluation.monitoring.worth import design_effects
from ipr_mlflow.evaluation.new_codes import sharing_luck
from ipr_mlflow.novelty.baseline import blocks_of_time
from ipr_mlflow.regressor import ReliabilityRegressor

SPREAD_ROWS = 2_000


@dataclass(frozen=True)
class Monitoring:
    """`periods` has each period's start, row count and metrics.

    Where there are labels it also has `labelled_rows`; `outside_band`, whether the true MAE of
    those rows is outside the band for those same rows; and `failed`, whether their coverage is
    too low or their errors too large for chance, by themselves or in a run of such periods.
    """

    metrics: dict[str, float]
    periods: pd.DataFrame
    n_rows: int
    band_level: float = BAND_LEVEL
    confidence_level: float | None = None
    alarms: Alarms = field(default_factory=Alarms)
    time: pd.Series | None = None  # of each row
    unmeasured_share: float = 0.0  # of rows that are unfamiliar, and not for a new code
    n_tested: int = 0
    n_stale: int = 0  # labels that cannot test the model: it learned them, and logged no answer
    shifts: list[Shift] | None = None  # None if the model has no baseline
    latest_shifts: list[Shift] = field(default_factory=list)  # in the last of several periods

    @property
    def alarm(self) -> Alarm | None:
        """That of all rows, or else the gravest of a single value."""
        return self.alarms.overall or next(iter(self.alarms.of_values.values()), None)


def watch(
    model: ReliabilityRegressor,
    X: Any,
    y: Any = None,
    *,
    time: Any = None,
    by: Any = None,
    ids: Any = None,
    period: str | None = None,
    confidence_level: float | None = None,
    seed: int = 0,
) -> Monitoring:
    """Estimated MAE with a band, for all rows and for each period of `time`, and the alarms.

    `y` may be missing for some or all rows. A label that the model has learned is judged by the
    answer that it got before.
    """
    table = model.fitted_.select(X)
    time, by, ids = kind_of(model.timeline_).watched_by(model, table, time, by, ids)
    if not len(table):
        raise InputError("Monitoring needs at least 1 row, got none. Pass the rows to be scored.")
    if time is None and period is not None:
        raise InputError(f"{period=} needs time, the column that dates each row. Pass it too.")
    level, baseline = confidence_level, model.fitted_.baseline
    if level is None and model.supports(model.confidence_level):
        level = model.confidence_level
    time = None if time is None else as_times(time, len(table))
    rows = _as_served(model, table, y, time, ids, level)

    block_sizes = None
    if time is not None:
        time = tamed(time)
        rows["block"] = blocks_of_time(time)
        block_sizes = np.bincount(rows["block"])[rows["block"]]
    codes = model.fitted_.new_codes(table)
    rows["design_effect"] = np.maximum(design_effects(baseline, block_sizes), codes.design_effects)
    rows["unmeasured"] = rows["unfamiliar"] & (codes.code == 0)
    sample = table.iloc[sample_index(len(table), SPREAD_ROWS, seed)]
    # Without updates, since today's drift is not that of every row.
    chance = Chance.from_model(model.without_updates(), sample)
    shifts = Shifts(baseline, model.schema_, table, time) if baseline else None

    by = None if by is None else one_per_row(by, "by", len(table), gaps=True)
    tested = rows[rows["tests"]]
    luck = sharing_luck(model, table.iloc[tested.index], tested["target"].to_numpy())
    tested = tested.assign(code_effect=luck.design_effects)
    alarms = find_alarms(tested, time, by, baseline, chance.calibration_worth)
    rows["in_fault"] = rows.index.isin(alarms.rows_at_fault)
    labelled = rows["target"].notna()
    if rows["tests"].any():  # the others would flatter the figures
        rows.loc[~rows["tests"], "error"] = np.nan

    parts = [("all rows", rows)]
    if time is not None:
        parts = list(rows.groupby(period_starts(time, period), observed=True))
    periods = pd.DataFrame(
        {"period": start, "rows": len(part), **_metrics(part, chance, shifts)}
        | (_judged(part, alarms, chance, level, RISK / len(parts)) if labelled.any() else {})
        for start, part in parts
    )
    metrics = _metrics(rows, chance, shifts)
    if labelled.any():
        metrics["alarm"] = float(bool(alarms.overall or alarms.of_values))
        metrics["failed_periods"] = float(periods["failed"].sum())
        metrics |= {} if by is None else {"failed_values": float(len(alarms.raised))}
    return Monitoring(
        metrics,
        periods,
        len(rows),
        confidence_level=level,
        alarms=alarms,
        time=time,
        unmeasured_share=float(rows["unmeasured"].mean()),
        n_tested=int(rows["tests"].sum()),
        n_stale=int((labelled & ~rows["tests"]).sum()),
        shifts=shifts.among(rows.index) if shifts else None,
        latest_shifts=shifts.among(parts[-1][1].index) if shifts and len(parts) > 1 else [],
    )


def _as_served(
    model: ReliabilityRegressor,
    table: pd.DataFrame,
    y: Any,
    time: pd.Series | None,
    ids: Any,
    level: float | None,
) -> pd.DataFrame:
    """Each row's answer and how it fared. `tests` marks the labels that can test the model."""
    target = np.full(len(table), np.nan)
    if y is not None:
        target = as_numbers(one_per_row(y, "y", len(table), gaps=True))
    answers = model.knowing(table, target).answer(table)
    # Text that is no date only orders the rows, and no log holds such times.
    known_time = time if time is not None and is_measured(time) else None
    rows = model.as_served(
        table, target, time=known_time, ids=ids, confidence_level=level, answers=answers
    )
    if ids is not None:  # in a file that only grows, a later row corrects an earlier one
        standing = (
            model.fitted_.arrivals(model.arrived(table, target, ids=ids))
            .latest_of_each_id()
            .position
        )
        target = np.where(rows.index.isin(standing), target, np.nan)
    rows["unfamiliar"] = answers.notes["unfamiliar"]
    rows["target"] = target
    rows = kind_of(model.timeline_).testing(model, table, rows)
    rows["error"] = (rows["target"] - rows["prediction"]).abs()
    if level is not None:
        rows["covered"] = rows["lower"].le(target) & rows["upper"].ge(target)
        rows["score"] = interval_scores(target, rows["lower"], rows["upper"], level)
    return rows


def _metrics(rows: pd.DataFrame, chance: Chance, shifts: Shifts | None) -> dict[str, float]:
    lower, upper = chance.band(rows)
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


def _judged(
    rows: pd.DataFrame, alarms: Alarms, chance: Chance, level: float | None, risk: float
) -> dict[str, Any]:
    """Labels seldom arrive at random, so their rows are held to a band of their own."""
    rows = rows.dropna(subset="error")
    if not len(rows):
        return {"labelled_rows": 0, "outside_band": False, "failed": False}
    if len(alarms.labels):  # the labels themselves may show that they are worth less
        rows = rows.assign(design_effect=alarms.labels["design_effect"])
    true_mae, (lower, upper) = rows["error"].mean(), chance.band(rows)
    failed = true_mae > chance.band_if_familiar(rows, 1 - risk)[1]
    if level is not None:
        failed |= chance.as_low_coverage(rows, level) < risk / 2
        # One bad day may be chance. A run of them that has raised the alarm is not.
        failed |= rows["in_fault"].mean() > 0.5 and rows["covered"].mean() < level
    outside = not lower <= true_mae <= upper
    return {"labelled_rows": len(rows), "outside_band": outside, "failed": bool(failed)}
