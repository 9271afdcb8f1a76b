"""Measure the doubt about new rows: predict training rows as if they were new, and fit it to them.

The outcome model is fitted again on each of an axis's folds. Each held-out row keeps the spread
that stage 2 gave it, about its new prediction. The doubt is then made just large enough that these
rows' intervals hold. As in conformal prediction, n independent cases must be held at (n + 1) / n
times the level.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..columns.fingerprints import combine
from ..columns.inputs import Reader
from ..columns.shared import LEAST_ROWS
from ..conformal.calibrated import Calibrated
from ..core.dependence import block_sums, effective_count, pair_sum
from ..core.rows import Rows, sample_index
from ..reliability.base import Evidence
from .additive import from_additive, is_logged, to_additive
from .axes import Axis, Code, Fold
from .measured import Figures, MeasuredDoubt, growth_terms, size_terms
from .scan import Trial, quick_predictions, scan
from .widening import TAIL, Widening

LEVEL, HIGHEST = 1 - 2 * TAIL, 0.95
CLEARLY_LARGER = 1.05  # the mean error of new rows, over that of known ones
ROUTINE, MATTERS_MUCH = 0.05, 0.75  # see `_is_covered`
REFITTED_CODES = 2
MOST_ROWS, ENOUGH_RARE_ROWS = 20_000, 200
ROUNDS, HALVINGS, MOST_FACTOR = 4, 12, 100.0


@dataclass(frozen=True)
class AsNew:
    """Held-out rows, each as it was answered under shuffled folds and as a new row."""

    table: pd.DataFrame
    rows: Rows  # with their weights, and their predictions under shuffled folds
    known: Calibrated
    prediction: np.ndarray
    shift: np.ndarray  # of the distribution
    distance: np.ndarray
    fold: np.ndarray

    @property
    def known_error(self) -> np.ndarray:
        return self.rows.target - self.known.moments[0]

    @property
    def error(self) -> np.ndarray:
        return self.known_error - self.shift

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.rows.weight))

    def held(self, widening: Widening, variance: np.ndarray) -> np.ndarray:
        """Which targets lie in their intervals, with this doubt."""
        estimate = widening.apply(self.known.estimate.shifted(self.shift), variance)
        hidden = estimate.targets_at(widening.tail_scores)
        lower, upper = self.known.support.target_at(hidden).T
        target = self.rows.target
        least, most = self.known.support.low, self.known.support.high
        return (lower.clip(max=most) <= target) & (target <= upper.clip(min=least))


def measure_doubts(
    reader: Reader, evidence: Evidence, table: pd.DataFrame, calibrated: Calibrated
) -> tuple[MeasuredDoubt, ...]:
    """`calibrated` is of the held-out rows, and `table` has all rows.

    Fitting again is costly, so only the clock and the strongest codes of many values get it. For
    other codes, and for a model that cannot be fitted again, the scan's quick model stands in.
    """
    evidence, table = _counted(evidence, table)
    outcome, rows = evidence.final.model, evidence.final.source
    logged = outcome.predict(rows) if is_logged(outcome) else 0.0
    left = rows.but(target=to_additive(outcome, rows.target) - logged)
    trials = scan(reader.encoder, table, left, evidence.seed)
    trials = [trial for trial in trials if not _is_covered(trial, evidence, table, calibrated)]
    codes, doubts = [trial for trial in trials if trial.has_many_codes], []
    strongest = sorted(codes, key=lambda trial: -trial.gain)[:REFITTED_CODES]
    for trial in trials:
        wanted = trial.axis.kind == "later" or trial in strongest
        refitted = _refitted(trial.axis, evidence, table, calibrated) if wanted else None
        as_new = refitted or _from_scan(trial, evidence, table, calibrated)
        if as_new is None:
            continue
        error, known_error = as_new.mean(abs(as_new.error)), as_new.mean(abs(as_new.known_error))
        if error > CLEARLY_LARGER * known_error:
            widening = Widening.from_calibrated(calibrated)
            doubts.append(_fitted(trial.axis, as_new, widening, reported=refitted is not None))
    return tuple(doubts)


def _counted(evidence: Evidence, table: pd.DataFrame) -> tuple[Evidence, pd.DataFrame]:
    """Without the rows that have no weight, or that a frozen model was trained on."""
    if evidence.outcome_rows is not None:
        rows, kept = evidence.held_out, evidence.positions
    else:
        kept = np.flatnonzero(evidence.final.source.weight_or_ones)
        if len(kept) == len(table):
            return evidence, table
        rows = evidence.final.source[kept]
    final, positions = replace(evidence.final, source=rows), kept.searchsorted(evidence.positions)
    return replace(evidence, final=final, positions=positions), table.iloc[kept]


def _is_covered(
    trial: Trial, evidence: Evidence, table: pd.DataFrame, calibrated: Calibrated
) -> bool:
    """Whether many held-out rows would count as new already, and their intervals hold as they are.

    If a rare value is forgotten, such rows may be known ones after all. They then vouch for new
    ones only if the code matters little.
    """
    axis = trial.axis
    if not isinstance(axis, Code) or axis.new_share < ROUTINE:
        return False
    if not len(axis.rare) and trial.shared > MATTERS_MUCH:
        return False
    numbers = pd.factorize(axis.values(table))[0]
    counts = np.bincount(numbers)[numbers][evidence.positions]
    as_new = counts == 1 if len(axis.rare) else counts < LEAST_ROWS
    low, high = calibrated.pit_range(evidence.held_out.target)
    held = (high >= TAIL) & (low <= 1 - TAIL)
    return bool(as_new.any() and held[as_new].mean() > LEVEL - TAIL)


def _refitted(
    axis: Axis, evidence: Evidence, table: pd.DataFrame, calibrated: Calibrated
) -> AsNew | None:
    outcome, rows, held_out = evidence.final.model, evidence.final.source, evidence.held_out
    if outcome.frozen and not is_logged(outcome):
        return None
    folds = axis.folds(table, evidence.seed)
    try:
        predictions = outcome.for_each_fold(
            lambda fold: outcome.refitted(rows[fold.split[0]]).predict(rows[fold.split[1]]),
            folds,
            evidence.n_jobs,
        )
    except ValueError:
        if outcome.name:
            raise
        return None  # a user's estimator may refuse a label that it has not seen

    # Stage 2 moves each row's centre, and cannot do that as well for a new row. Quick trees learn
    # those moves from the other rows, and stand in for it.
    moves = Rows(held_out.features, target=calibrated.moments[0] - held_out.prediction)
    place = _places(evidence, len(table))
    centers = []
    for fold, prediction in zip(folds, predictions, strict=True):
        train, test = (place[part][place[part] >= 0] for part in fold.split)
        center = prediction.copy()
        if len(train) and len(test):
            center[place[fold.split[1]] >= 0] += quick_predictions(moves, train, test)
        centers.append(center)
    positions = np.arange(len(table))
    return _as_new(axis, evidence, table, calibrated, positions, folds, predictions, centers)


def _from_scan(
    trial: Trial, evidence: Evidence, table: pd.DataFrame, calibrated: Calibrated
) -> AsNew | None:
    """The model's own squared error, plus the part of the quick model's that is due to newness."""
    outcome, rows = evidence.final.model, evidence.final.source
    predictions = []
    for fold, quick in zip(trial.folds, trial.predictions, strict=True):
        prediction = from_additive(outcome, quick)
        if is_logged(outcome):  # the quick model predicted only their errors
            prediction = prediction + outcome.predict(rows[trial.positions[fold.split[1]]])
        predictions.append(prediction)
    tried = trial.positions, trial.folds, predictions, predictions
    if not (as_new := _as_new(trial.axis, evidence, table, calibrated, *tried)):
        return None
    known, missed = as_new.mean(as_new.known_error**2), as_new.mean(as_new.error**2)
    error = as_new.error * np.sqrt(trial.shared + known / (missed or 1))
    return replace(as_new, shift=as_new.known_error - error)


def _as_new(
    axis: Axis,
    evidence: Evidence,
    table: pd.DataFrame,
    calibrated: Calibrated,
    positions: np.ndarray,
    folds: list[Fold],
    predictions: list[np.ndarray],
    centers: list[np.ndarray],
) -> AsNew | None:
    """The folds' rows that shuffled folds held out too. None if they are too few."""
    tested = positions[np.concatenate([fold.split[1] for fold in folds])]
    number = np.repeat(np.arange(len(folds)), [len(fold.distance) for fold in folds])
    place = _places(evidence, len(table))[tested]
    is_kept = place >= 0
    if isinstance(axis, Code):
        # Stage 2 may know how hard a rare value is. Then rare ones show what it leaves to add.
        is_rare = is_kept & ~np.isin(axis.values(table), axis.known)[tested]
        is_kept = is_rare if is_rare.sum() >= ENOUGH_RARE_ROWS else is_kept
    kept = np.flatnonzero(is_kept)
    kept = kept[sample_index(len(kept), MOST_ROWS, 0)]
    if len(kept) < 1 / TAIL:
        return None

    place, number = place[kept], number[kept]
    pools = replace(calibrated.pools, number=calibrated.pools.number[place])
    known = replace(calibrated, estimate=calibrated.estimate[place], pools=pools)
    rows = evidence.held_out[place]
    weight = rows.weight_or_ones * np.array([fold.weight for fold in folds])[number]
    return AsNew(
        table=table.iloc[tested[kept]],
        rows=rows.but(weight=weight / weight.mean()),
        known=known,
        prediction=np.concatenate(predictions)[kept],
        shift=np.concatenate(centers)[kept] - known.moments[0],
        distance=np.concatenate([fold.distance for fold in folds])[kept],
        fold=number.astype(np.uint64),
    )


def _places(evidence: Evidence, n_rows: int) -> np.ndarray:
    """Each row's place among the held-out rows, or -1."""
    place = np.full(n_rows, -1)
    place[evidence.positions] = np.arange(len(evidence.positions))
    return place


def _fitted(axis: Axis, as_new: AsNew, widening: Widening, *, reported: bool) -> MeasuredDoubt:
    own = widening.std(as_new.known.estimate)
    by_size, by_growth = size_terms(as_new.prediction, own), growth_terms(as_new.distance)
    if isinstance(axis, Code):  # stage 2's spread rests on knowing the code, so it tells little
        by_size[:, 2], by_growth[:, 1:] = 0, 0
    sizes, growth = _coefficients(as_new, own**2, by_size, by_growth)
    variance = (by_size @ sizes) * (by_growth @ growth)

    groupings = axis.groupings(as_new.table)
    factor = _factor(as_new, widening, variance, _wanted(axis, as_new))
    sizes, variance = factor * sizes, factor * variance

    figures = Figures(
        kind=axis.kind,
        column=" with ".join(str(column.name) for column in axis.named),
        n_values=len(pd.unique(groupings[0])),
        mae=as_new.mean(np.abs(as_new.rows.target - as_new.prediction)),
        known_mae=as_new.mean(as_new.rows.error),
        level=LEVEL,
        coverage=as_new.mean(as_new.held(widening, variance)),
        unwidened_coverage=as_new.mean(as_new.held(widening, 0 * variance)),
        ahead="" if isinstance(axis, Code) else axis.spelled(as_new.distance.max()),
    )
    shares = _shares(as_new, groupings, np.sqrt(own**2 + variance))
    return MeasuredDoubt(axis, widening, sizes, growth, shares, figures if reported else None)


def _factor(as_new: AsNew, widening: Widening, variance: np.ndarray, wanted: float) -> float:
    """The least multiple of `variance` with which this share of the rows is held, by bisection."""
    low, high = 1 / MOST_FACTOR, MOST_FACTOR
    for _ in range(HALVINGS):
        middle = np.sqrt(low * high)
        holds = as_new.mean(as_new.held(widening, middle * variance)) >= wanted
        low, high = (low, middle) if holds else (middle, high)
    return high


def _wanted(axis: Axis, as_new: AsNew) -> float:
    """The share of these rows to hold. Each code is one case, and so is each cutoff."""
    cases = axis.values(as_new.table) if isinstance(axis, Code) else as_new.fold
    n_cases = effective_count(block_sums(as_new.rows.weight, cases))
    return min(LEVEL * (n_cases + 1) / n_cases, HIGHEST)


def _coefficients(
    as_new: AsNew, own: np.ndarray, by_size: np.ndarray, by_growth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each set in turn, by least squares on the squared errors, relative to their expected size."""
    from scipy.optimize import nnls  # slow to import, and serving does without

    squares = as_new.error**2
    typical = as_new.mean(squares)
    surplus, variance = squares - own, np.full(len(own), typical)

    def solved(terms: np.ndarray) -> np.ndarray:
        say = np.sqrt(as_new.rows.weight) / np.maximum(own + variance, 0.01 * typical)
        weighted = terms * say[:, None]
        norms = np.linalg.norm(weighted, axis=0) + 1e-300
        return nnls(weighted / norms, surplus * say)[0] / norms

    sizes, growth = np.array([typical, 0, 0]), np.array([1.0, 0, 0])
    for _ in range(ROUNDS):
        new_sizes = solved(by_size * (by_growth @ growth)[:, None])
        new_growth = solved(by_growth * (by_size @ new_sizes)[:, None])
        if not new_growth.any():
            break
        sizes, growth = new_sizes, new_growth
        variance = (by_size @ sizes) * (by_growth @ growth)
    return sizes, growth


def _shares(as_new: AsNew, groupings: list[np.ndarray], std: np.ndarray) -> np.ndarray:
    """The correlation that each grouping adds to the coarser ones, beyond that of known rows."""
    say = np.sqrt(as_new.rows.weight)
    std = np.maximum(std, 0.1 * std.mean())
    new, known = say * as_new.error / std, say * as_new.known_error / std
    correlations = [0.0]
    for grouping in reversed(groupings):
        cells = combine([as_new.fold, grouping])
        n_pairs = pair_sum(say, cells)
        added = (pair_sum(new, cells) - pair_sum(known, cells)) / n_pairs if n_pairs > 1e-9 else 0
        correlations.append(float(np.clip(added, correlations[-1], 1)))
    return np.diff(correlations)[::-1]
