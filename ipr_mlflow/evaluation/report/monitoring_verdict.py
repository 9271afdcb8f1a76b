"""The verdict that `monitor` opens with: what is wrong now, how much, since when, what to do."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ipr_mlflow.core.formats import counted, exact, number, percent, round_percent
from ipr_mlflow.evaluation.finding import Finding, Verdict
from ipr_mlflow.evaluation.monitoring.alarm import HIGHER, LOWER, SMALLER
from ipr_mlflow.evaluation.monitoring.faults import Fault
from ipr_mlflow.evaluation.monitoring.periods import period_names
from ipr_mlflow.evaluation.monitoring.streams import Alarm
from ipr_mlflow.evaluation.monitoring.watch import Monitoring
from ipr_mlflow.evaluation.naming import listed

MAX_NAMED = 8
FEW_LABELS = 30


def monitoring_verdict(watched: Monitoring) -> Finding:
    if not watched.n_tested:
        return _not_tested(watched)
    if not watched.alarm:
        return _no_alarm(watched)

    # Among faults that matter as much, that of all rows leads, unless some values are all of it.
    alarms = watched.alarms
    streams = [("", alarms.overall)] if alarms.overall else []
    streams += [
        (f"for {alarms.column} {_name(value)}, ", alarm)
        for value, alarm in alarms.of_values.items()
    ]
    if alarms.others_are_calm:
        streams = [*streams[1:], streams[0]]
    whose, alarm = min(
        streams, key=lambda each: (each[1].fault.has_ended, each[1].meaning == SMALLER)
    )
    fault = alarm.fault
    sentences = [
        whose + _opening(watched, fault),
        _how_much(watched, fault),
        *_earlier_fault(watched, alarm),
        *_other_values(watched, fault),
    ]
    headline = "Alarm, but the fault has ended" if fault.has_ended else "Alarm"
    verdict = Verdict.CAUTION if fault.has_ended or fault.meaning == SMALLER else Verdict.FAILED
    return Finding(verdict, headline, " ".join(sentences), _advice(watched, fault))


def values_table(watched: Monitoring) -> pd.DataFrame:
    """Every value whose alarm has gone off, the gravest first, with its fault if examined."""
    alarms = watched.alarms
    values = [*alarms.of_values, *(each for each in alarms.raised if each not in alarms.of_values)]
    faults = [alarm.fault for alarm in alarms.of_values.values()]
    columns = {
        "value": [str(value) for value in values],
        "raised": _when(watched, [alarms.raised[value] for value in values]),
        "fault": [fault.meaning for fault in faults],
        "since": _when(watched, [fault.rows[0] for fault in faults]),
        "until": _when(watched, [fault.rows[-1] for fault in faults]),
        "has_ended": [fault.has_ended for fault in faults],
    }
    return pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})


def _opening(watched: Monitoring, fault: Fault) -> str:
    if fault.has_ended:
        return f"{_in_the_past(watched, fault)}."
    began, last = _when(watched, fault.rows[[0, -1]])
    return f"{fault.meaning}, since {began}, and still are as of {last}."


def _in_the_past(watched: Monitoring, fault: Fault) -> str:
    began, last = _when(watched, fault.rows[[0, -1]])
    return f"{fault.meaning.replace(' are ', ' were ')} from {began} to {last}"


def _how_much(watched: Monitoring, fault: Fault) -> str:
    rows = watched.alarms.labels.loc[fault.rows]
    these, means = f"those {counted(len(rows), 'labels')}", rows.mean(numeric_only=True)
    if fault.meaning in (HIGHER, LOWER):
        expected, what = means["prediction"], "the prediction"
        if "lower" in means and _have_moved_and_miss(means):
            expected, what = (means["lower"] + means["upper"]) / 2, "their intervals' middle"
        gap = means["target"] - expected
        side = "above" if gap > 0 else "below"
        size = f"On average {these} lie {number(abs(gap))} {side} {what} of {number(expected)}"
    else:
        size = f"The MAE of {these} is {number(means['error'])}"
        size += f" where {number(means['expected_error'])} was expected"
    if watched.confidence_level is not None:
        size += (
            f"; the {round_percent(watched.confidence_level)} intervals, on average from "
            f"{number(means['lower'])} to {number(means['upper'])}, held "
            f"{percent(means['covered'])} of them"
        )
    if len(rows) > 1 and rows["target"].nunique() == 1:
        return f"{size}. Every one is {exact(rows['target'].iloc[0])}, as from a broken feed."
    return f"{size}."


def _have_moved_and_miss(means: pd.Series) -> bool:
    """Updates have moved the intervals away from the prediction, and not yet onto the targets."""
    return not means[["prediction", "target"]].between(means["lower"], means["upper"]).any()


def _earlier_fault(watched: Monitoring, alarm: Alarm) -> list[str]:
    """The gravest, since a later one may be only what updates made of it."""
    harmful = [
        each
        for each in alarm.faults
        if each.meaning != SMALLER and each.last_moment < alarm.fault.last_moment
    ]
    gravest = max(harmful, key=lambda each: each.evidence, default=None)
    return [f"Before that, {_in_the_past(watched, gravest)}."] if gravest else []


def _other_values(watched: Monitoring, told: Fault) -> list[str]:
    alarms, sentences = watched.alarms, []
    for has_ended, lead in ((False, "Failing now"), (True, "Recovered")):
        faults = {value: alarm.fault for value, alarm in alarms.of_values.items()}
        faults = {value: fault for value, fault in faults.items() if fault.has_ended == has_ended}
        if any(fault is not told for fault in faults.values()):
            sentences.append(f"{lead}: {alarms.column} {listed([*map(_name, faults)], MAX_NAMED)}.")
    if len(alarms.raised) > MAX_NAMED:
        count = f"{len(alarms.raised):,} of {alarms.n_values:,} values"
        sentences.append(f"The alarm is on for {count}, which the run's values.json lists.")
    return sentences


def _advice(watched: Monitoring, fault: Fault) -> str:
    if fault.has_ended:
        return (
            "If those labels were wrong and update has learned them, pass it the right ones with "
            "their ids. To clear the alarm, start the file after that time."
        )
    if watched.alarms.labels.loc[fault.rows[-1], "status"] == "served":
        learned = (
            "The model has since learned these labels; newer ones will show if that mended it."
        )
        if fault.meaning == SMALLER:
            return learned
        return (
            f"{learned} If they are wrong, correct them or roll back. If they are right, retrain."
        )
    if fault.meaning == SMALLER:
        return "The intervals are wider than they need be: run update, or retrain."
    return (
        "Check the labels first. If they are right, run update to mend the intervals, and retrain."
    )


def _no_alarm(watched: Monitoring) -> Finding:
    calm = f"{counted(watched.n_tested, 'labels')} show no lasting change in the errors"
    if watched.alarms.n_values:
        calm += f", together or for any of {watched.alarms.n_values:,} values of "
        calm += watched.alarms.column
    if n_failed := int(watched.metrics["failed_periods"]):
        detail = f"{calm}. But {counted(n_failed, 'periods')} failed."
        return Finding(Verdict.CAUTION, "No alarm", detail)
    if watched.n_tested < FEW_LABELS:
        return Finding(Verdict.UNKNOWN, "No alarm", f"{calm}. So few can show only a gross one.")
    return Finding(Verdict.PASSED, "No alarm", f"{calm}.")


def _not_tested(watched: Monitoring) -> Finding:
    untested = Finding(Verdict.UNKNOWN, "The errors were not tested", "that needs labels.")
    if watched.n_stale:
        detail = (
            f"the model has learned from all {watched.n_stale:,} labels, or from later ones, and "
            "has no record of its answers."
        )
        untested = replace(untested, detail=detail, remedy="Pass newer labels.")
    moved = {shift.column: None for shift in [*(watched.shifts or []), *watched.latest_shifts]}
    if moved:
        detail = f"{listed(list(moved))}. {untested.sentence}"
        return Finding(Verdict.CAUTION, "The inputs have moved", detail, untested.remedy)
    if watched.shifts is None:
        return untested
    return replace(untested, detail=f"{untested.detail} No column has moved.")


def _when(watched: Monitoring, rows: Any) -> list[str]:
    if watched.time is None:
        return [f"row {row + 1:,}" for row in rows]
    return period_names(watched.time.iloc[rows]).tolist()


def _name(value: Any) -> str:
    return "(missing)" if pd.isna(value) else repr(str(value)[:40])
