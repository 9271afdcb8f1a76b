"""Run the alarm on all labels together, and on those of each value of a column."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ipr_mlflow.columns.shared import LEAST_ROWS
from ipr_mlflow.evaluation.monitoring.alarm import (
    BELOW_THE_TOP,
    CENTRE,
    RISK,
    SMALLER,
    TAILS,
    Bets,
    first_alarms,
)
from ipr_mlflow.evaluation.monitoring.faults import Fault, find_faults
from ipr_mlflow.evaluation.monitoring.worth import worth_among_all, worth_in_streams
from ipr_mlflow.novelty.baseline import Baseline

# How many too many a tail may hold. Only the coverage of all rows together is promised.
SLACK, SLACK_OF_A_VALUE = 0.15, 1.0
MAX_EXAMINED = 200  # values whose faults are looked into, which takes a pass each


@dataclass(frozen=True)
class Alarm:
    """A stream whose alarm has gone off. Rows are given by their position in the table."""

    raised: int  # the row that made it certain enough
    faults: list[Fault]  # oldest first

    @property
    def fault(self) -> Fault:
        """The one to tell of: the present one, or else the latest that was not harmless."""
        latest = self.faults[-1]
        harmful = [fault for fault in self.faults if fault.meaning != SMALLER]
        return harmful[-1] if latest.has_ended and harmful else latest

    @property
    def meaning(self) -> str:
        return self.fault.meaning

    @property
    def began(self) -> int:
        return self.fault.rows[0]


@dataclass(frozen=True)
class Alarms:
    overall: Alarm | None = None
    column: str = "by"
    n_values: int = 0
    raised: dict[Any, int] = field(default_factory=dict)  # the row, for every value with an alarm
    of_values: dict[Any, Alarm] = field(default_factory=dict)  # the gravest first
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)  # those tested, as they were served
    others_are_calm: bool = False  # so those values are all of the overall fault

    @property
    def rows_at_fault(self) -> list[int]:
        """Where the intervals of all rows together held too few."""
        faults = self.overall.faults if self.overall else []
        return [row for fault in faults if fault.meaning != SMALLER for row in fault.rows]


def find_alarms(
    labels: pd.DataFrame,
    time: pd.Series | None,
    by: pd.Series | None,
    baseline: Baseline | None,
    calibration_worth: float,
) -> Alarms:
    """`labels` is indexed by position in the table, of which `time` and `by` have every row."""
    if not len(labels):
        return Alarms()
    labels = _in_order(labels, time).assign(stream=0, discount=1.0)
    streams, values = (None, []) if by is None else pd.factorize(by, use_na_sentinel=False)
    risk = RISK / 2 if len(values) > 1 else RISK

    labels["worth"] = worth_among_all(labels, baseline, timed=time is not None)
    if labels["block"].nunique() > 1:  # the labels themselves may show that they are worth less
        labels["design_effect"] = 1 / labels["worth"]
    bets = Bets([*TAILS, CENTRE, BELOW_THE_TOP], SLACK, calibration_worth, risk)
    overall = next((_alarm(labels, bets, moment) for moment in first_alarms(labels, bets)), None)
    if by is None or streams is None or len(values) < 2:
        return Alarms(overall, labels=labels)

    together, overall_bets = labels, bets
    labels = labels.assign(stream=streams[labels.index])
    labels["worth"], labels["discount"] = worth_in_streams(labels)
    bets = Bets(TAILS, SLACK_OF_A_VALUE, calibration_worth, risk / len(values))
    moments = first_alarms(labels, bets).sort_values(ascending=False, kind="stable")
    # A value's alarm waits until it has enough rows to be named.
    moments = moments[np.bincount(streams)[moments.index.astype(int)] >= LEAST_ROWS]
    members = labels.groupby("stream").indices
    examined = {
        values[stream]: _alarm(labels.iloc[members[stream]], bets, moment)
        for stream, moment in moments[:MAX_EXAMINED].items()
    }
    gravest = sorted(examined.items(), key=lambda each: _gravity(each[1].fault), reverse=True)
    raised = {values[stream]: _first_row(labels, moment) for stream, moment in moments.items()}
    column = "by" if by.name is None else str(by.name)
    rows = overall.fault.rows if overall else labels.index[:0]
    others = together.loc[rows[~np.isin(streams[rows], moments.index)]]
    others_are_calm = len(others) > len(rows) / 2 and first_alarms(others, overall_bets).empty
    return Alarms(overall, column, len(values), raised, dict(gravest), labels, others_are_calm)


def _in_order(labels: pd.DataFrame, time: pd.Series | None) -> pd.DataFrame:
    """With their moments and blocks. Without time, the rows' order is that of their arrival."""
    if time is not None:
        moments = pd.factorize(time, sort=True)[0][labels.index]
        return labels.assign(moment=moments).sort_values("moment", kind="stable")
    # A file that is sorted by its target tells nothing of time.
    is_sorted = labels["target"].is_monotonic_increasing or labels["target"].is_monotonic_decreasing
    arrival = np.arange(len(labels))
    return labels.assign(moment=0 if is_sorted else arrival, block=arrival)


def _alarm(labels: pd.DataFrame, bets: Bets, moment: int) -> Alarm:
    return Alarm(_first_row(labels, moment), find_faults(labels, bets, moment))


def _first_row(labels: pd.DataFrame, moment: int) -> int:
    return int(labels.index[labels["moment"].searchsorted(moment)])


def _gravity(fault: Fault) -> tuple[bool, float]:
    """Present faults by their evidence, then past ones by how lately they ended."""
    return not fault.has_ended, fault.last_moment if fault.has_ended else fault.evidence
