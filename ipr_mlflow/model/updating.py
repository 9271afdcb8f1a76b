"""`update`: put labels in the log as they arrive, and read the drift from the log anew."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns.wild_times import wild_times
from ..core.formats import written_time
from ..core.rows import Rows
from ..errors import InputError
from ..updates.arrivals import Arrivals
from ..updates.drift import Drift
from ..updates.label_log import Identities, LabelLog, Outcomes, Served
from ..updates.updating import Intake, Updates, admitting
from .predictor import Predictor, State
from .served import (
    distributions,
    log_of,
    recognise,
    record,
    served_again,
)

STACK = 5  # of a warning, up to the caller of `update`
OUTRUN_UPDATES, OUTRUN_SHARE = 5, 0.25  # see `_check_pace`


def update(fitted: State, arrivals: Arrivals) -> tuple[State, Intake]:
    log = log_of(fitted)
    if len(arrivals) and log.clock and arrivals.clock not in ("", log.clock):
        raise InputError(
            f"time holds {arrivals.clock}, but earlier updates gave {log.clock}. "
            "Use the same column."
        )
    n_labels, arrivals = len(arrivals), arrivals.latest_of_each_id()
    if len(arrivals) < n_labels:
        warnings.warn(
            f"{n_labels - len(arrivals):,} of these {n_labels:,} labels have the id of a later "
            "row, which replaces them. Unless those are corrections, give each row its own id.",
            stacklevel=STACK - 1,
        )
    log = replace(log, clock=log.clock or arrivals.clock)
    known = recognise(fitted, log, arrivals)
    news = np.flatnonzero(known.is_news)
    identities, replaced = known.identities[news], known.position[news]

    # Only the labels that will be kept are predicted.
    rest = log.without(replaced[replaced >= 0])
    order, since = rest.kept(rest.identities + identities) if len(news) else (news, log.since)
    too_old = identities.time < since
    intake = Intake(int((~too_old).sum()), n_labels - len(news), int(too_old.sum()))
    _check_times(log, identities, replaced >= 0, intake, few_values=fitted.seen.few_values)
    kept = np.intersect1d(order - len(rest), np.flatnonzero(~too_old))
    if not len(kept) and len(rest) == len(log):
        return fitted, intake

    outcomes, served = record(fitted, arrivals[news[kept]])
    if (corrects := replaced[kept] >= 0).any():
        served = _with_first_answers(fitted, log, replaced[kept], outcomes, served)
    log = replace(rest, since=since).plus(identities[kept], outcomes, served)
    if not corrects.all():
        _check_pace(log)
    return following(fitted, log), intake


def without_updates(fitted: State) -> State:
    review = fitted.review and (fitted.review.fitted or fitted.review)
    return replace(fitted, updates=None, review=review)


def rewound(fitted: State, cutoff: float) -> State:
    """With the drift as the labels up to `cutoff` tell it."""
    log = log_of(fitted)
    known = np.flatnonzero(log.identities.time <= cutoff)
    if len(known) == len(log):
        return fitted
    fitted = without_updates(fitted)
    return following(fitted, log.only(known)) if len(known) else fitted


def following(fitted: State, log: LabelLog) -> State:
    """The state that this log gives, however its labels came."""
    outcomes, start = log.outcomes, admitting(fitted.start, log.outcomes.target)
    settings = fitted.settings
    labels = distributions(start, settings, outcomes)
    expected = start.stage_2_error(labels.estimate)
    drift, moves = Drift.from_log(log, labels, expected, moves=not fitted.method_follows_drift)
    updates = fitted.updates.but(log=log, drift=drift) if fitted.updates else Updates(log, drift)
    fitted = replace(fitted, updates=updates)
    if not fitted.review:
        return fitted
    rows = Rows(np.empty((len(log), 0)), target=outcomes.target, prediction=outcomes.prediction)
    now = drift.move(outcomes.mean, outcomes.pool)
    review = fitted.review.following(
        rows,
        as_fitted=distributions(fitted.calibration, settings, outcomes),
        then=distributions(fitted.in_force, settings, outcomes, moves),
        now=distributions(fitted.in_force, settings, outcomes, now),
    )
    return replace(fitted, review=review)


def _with_first_answers(
    fitted: Predictor,
    log: LabelLog,
    replaced: np.ndarray,
    outcomes: Outcomes,
    served: Served,
) -> Served:
    """A correction keeps the answer that its row got, and is judged against that."""
    rows = np.flatnonzero(replaced >= 0)
    first = served_again(fitted, log.only(replaced[rows]), outcomes.target[rows])
    source = np.arange(len(served))
    source[rows] = len(served) + np.arange(len(rows))
    return (served + first)[source]


def _check_times(
    log: LabelLog, new: Identities, corrects: np.ndarray, intake: Intake, *, few_values: bool
) -> None:
    if intake.too_old:
        warnings.warn(
            f"Skipped {intake.too_old:,} labels that are older than all in the model's log, which "
            "is as far back as updating looks.",
            stacklevel=STACK,
        )
    twins = np.isin(new.row, log.rows) & ~corrects
    if not few_values and twins.sum() > len(new) / 2 and not new.id.any():
        warnings.warn(
            f"{twins.sum():,} labels have the inputs and targets of earlier ones, at other times, "
            "and were learned again. If they are the same labels, write their times the same way "
            "in each call, or give them ids.",
            stacklevel=STACK,
        )
    if len(wild := _wild(log, new.time[~np.isnan(new.time)])):
        named = ", ".join(written_time(time, log.clock) for time in np.unique(wild)[:3])
        warnings.warn(
            f"{len(wild):,} label(s) have a time far from all others: {named}. None of them counts "
            "as newer than its arrival. If that time is mistyped, correct it in the data.",
            stacklevel=STACK,
        )


def _wild(log: LabelLog, new: np.ndarray) -> np.ndarray:
    """The new times that are wild. Those that carry on after a long pause are named only once."""
    old = log.identities.time[~np.isnan(log.identities.time)]
    side_of_old, side = np.split(wild_times(np.append(old, new), log.clock), [len(old)])
    carries_on = side.all() and np.isin(side, side_of_old).all()
    return new[(side != 0) & (not carries_on)]


def _check_pace(log: LabelLog) -> None:
    """Warn if, in each of the latest updates, too many targets lay beyond the same 5% tail."""
    call = log.identities.call
    by_age = pd.factorize(-call, sort=True)[0]
    latest = by_age < OUTRUN_UPDATES
    counts = np.bincount(by_age[latest])
    if len(counts) < OUTRUN_UPDATES or counts.sum() < 10 * OUTRUN_UPDATES:
        return
    tails = {"rise": log.served.pit_low >= 0.95, "fall": log.served.pit_high <= 0.05}
    for verb, in_tail in tails.items():
        if (np.bincount(by_age[latest], in_tail[latest]) > OUTRUN_SHARE * counts).all():
            warnings.warn(
                f"The drift outruns the updates: targets {verb} so fast that "
                f"{in_tail[latest].mean():.0%} of the latest {OUTRUN_UPDATES} updates' labels lay "
                "in a tail that should hold 5%. Update more often, or retrain with an input that "
                "carries the trend.",
                stacklevel=STACK,
            )
