"""Tell the labels that a model has learned, and the answers that it gave before it did."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..columns.fingerprints import hash_labels, row_fingerprints
from ..conformal.calibrated import Calibrated
from ..conformal.calibration import Calibration
from ..conformal.estimate import Estimate
from ..conformal.sample import rows_needed
from ..decisions.answers import Answers
from ..novelty.seen import matches
from ..updates.arrivals import Arrivals
from ..updates.drift import Move, hash_pools
from ..updates.label_log import Identities, LabelLog, Outcomes, Served
from .predictor import Predictor
from .settings import AnswerSettings

CASE_BUCKETS = 4_096  # a whole hash would give a rare code away to whoever tries them all


class Recognised(NamedTuple):
    """What a model knows of some labels."""

    identities: Identities
    position: np.ndarray  # in the log, or -1
    changed: np.ndarray  # the log has its id, with another target, other inputs or another time
    trained: np.ndarray  # the model was fitted or calibrated on it
    unlisted: np.ndarray  # it was learned, but the log has no entry

    @property
    def is_news(self) -> np.ndarray:
        return self.changed | ~((self.position >= 0) | self.trained | self.unlisted)


def log_of(fitted: Predictor) -> LabelLog:
    return fitted.updates.log if fitted.updates else LabelLog()


def recognise(fitted: Predictor, log: LabelLog, labels: Arrivals) -> Recognised:
    seen, few_values = fitted.seen, fitted.seen.few_values
    rows = row_fingerprints(fitted.reader.schema, labels.table, labels.target)
    identities = log.identify(rows, labels.ids, labels.time, few_values=few_values)
    position = log.find(identities, few_values=few_values)

    found, changed = position >= 0, np.zeros(len(rows), bool)
    logged = log.identities[position[found]]
    # A correction without a time keeps that of its label.
    time, call, arrival = (
        each.copy() for each in (labels.time, identities.call, identities.arrival)
    )
    time[found] = np.where(np.isnan(time[found]), logged.time, time[found])
    call[found], arrival[found] = logged.call, logged.arrival
    moved = ~np.isnan(time[found]) & (time[found] != logged.time)
    changed[found] = (labels.ids[found] > 0) & ((rows[found] != logged.row) | moved)

    trained = seen.among(seen.keys(fitted.reader, labels.table, labels.target)) & ~found
    unlisted = log.unlisted(identities, position)
    identities = replace(identities, time=time, call=call, arrival=arrival)
    return Recognised(identities, position, changed, trained, unlisted)


def has_seen(fitted: Predictor, table: pd.DataFrame, target: np.ndarray) -> np.ndarray:
    seen = fitted.seen.among(fitted.seen.keys(fitted.reader, table, target))
    if not fitted.updates:
        return seen
    rows, logged = row_fingerprints(fitted.reader.schema, table, target), fitted.updates.log.rows
    return seen | (matches(rows, logged) if fitted.seen.few_values else np.isin(rows, logged))


def as_served(
    fitted: Predictor, labels: Arrivals, answers: Answers, level: float | None
) -> pd.DataFrame:
    """See `ReliabilityRegressor.as_served`. `answers` are also of the rows without a label."""
    log, n_rows = log_of(fitted), len(answers.index)
    if labels.clock != log.clock:  # such times cannot be compared with the log's
        labels = replace(labels, time=np.full(len(labels), np.nan))
    target = np.zeros(n_rows)
    target[labels.position] = labels.target
    columns = {
        "status": np.full(n_rows, "fresh", object),
        "prediction": answers.prediction.copy(),
        "expected_error": answers.calibrated.expected_error(answers.prediction),
        **_ends(answers.calibrated, level),
    }
    unlabelled = np.isin(np.arange(n_rows), labels.position, invert=True)
    for name, pit in _pits(answers.calibrated, target).items():
        columns[name] = np.where(unlabelled, np.nan, pit)

    columns["status"][labels.position] = "forgotten"  # stays so where a later row has the same id
    labels = labels.latest_of_each_id()
    known = recognise(fitted, log, labels)
    found = known.position >= 0
    columns["status"][labels.position] = np.select(
        [found, known.trained, known.unlisted | (labels.time < log.first_time)],
        ["served", "trained", "forgotten"],
        "fresh",
    )
    if found.any():
        logged = log.only(known.position[found])
        served = served_again(fitted, logged, labels.target[found], level)
        recorded = vars(served) | {"prediction": logged.outcomes.prediction}
        for name in columns.keys() & recorded.keys():
            columns[name][labels.position[found]] = recorded[name]
    return pd.DataFrame(columns)


def record(fitted: Predictor, labels: Arrivals) -> tuple[Outcomes, Served]:
    """What the log keeps of labels that the model has not learned yet."""
    prediction, estimate = fitted.without_drift.estimate(labels.table)
    pools, bounds = fitted.pools(labels.table), fitted.settings.limits
    start, pool = fitted.start.apply(estimate, pools, bounds), hash_pools(pools, len(labels))
    (mean, std), deviation = start.moments, np.empty(len(labels))
    for rows, values, chances in start.grid():
        deviation[rows] = (np.abs(values - mean[rows, None]) * chances).sum(axis=1)
    sizes = std.astype(np.float32), deviation.astype(np.float32)
    case = fitted.cases(labels.table)
    case = ((1 + case % CASE_BUCKETS) * (case > 0)).astype(np.uint16)
    outcomes = Outcomes(
        labels.target, pool, prediction, estimate.error, estimate.knots, mean, *sizes, case
    )

    move = Move.none(len(labels))
    if fitted.updates:
        is_new = fitted.new_codes(labels.table).code > 0
        estimate, move = fitted.updates.moved(start, prediction, pool, is_new)
    now, level = fitted.in_force.apply(estimate, pools, bounds), fitted.settings.confidence_level
    if rows_needed(level) > len(fitted.in_force.scores):
        level = 0.5
    served = Served(
        expected_error=now.expected_error(prediction),
        level=np.full(len(labels), level),
        **_ends(now, level),
        **_pits(now, labels.target),
        shift=move.shift.astype(np.float32),
        spread=move.spread.astype(np.float32),
    )
    return outcomes, served


def served_again(
    fitted: Predictor,
    logged: LabelLog,
    target: np.ndarray,
    level: float | None = None,
) -> Served:
    """The logged answers, for targets that may have been corrected and a level that may differ.

    What the log did not record is rebuilt from the shift and spread of that time.
    """
    served = logged.served
    then = distributions(
        fitted.in_force, fitted.settings, logged.outcomes, Move(served.shift, served.spread)
    )

    def unless(recorded: np.ndarray, rebuilt: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {k: np.where(recorded, getattr(served, k), values) for k, values in rebuilt.items()}

    pits = unless(target == logged.outcomes.target, _pits(then, target))
    return replace(served, **pits, **unless(served.level == level, _ends(then, level)))


def distributions(
    calibration: Calibration, settings: AnswerSettings, logged: Outcomes, move: Move | None = None
) -> Calibrated:
    """Those of logged rows, which need no new prediction."""
    estimate, pools = Estimate(logged.error, logged.knots), None
    if calibration.pools:
        named = np.array([*calibration.labels, None], object)
        pools = named[pd.Index(hash_labels(named[:-1])).get_indexer(logged.pool)]
    estimate = move.applied_to(estimate, logged.mean, logged.std) if move else estimate
    return calibration.apply(estimate, pools, settings.limits)


def _ends(calibrated: Calibrated, level: float | None) -> dict[str, np.ndarray]:
    if level is None:
        return {}
    lower, upper = calibrated.interval(level).T
    return {"lower": lower, "upper": upper}


def _pits(calibrated: Calibrated, target: np.ndarray) -> dict[str, np.ndarray]:
    low, high = calibrated.pit_range(target)
    return {"pit_low": low, "pit_high": high}
