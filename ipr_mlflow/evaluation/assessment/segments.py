"""Readable segments where the model is worst: found on half the rows, confirmed on the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ipr_mlflow.evaluation.assessment.binning import Bins
from ipr_mlflow.evaluation.finding import Measured
from ipr_mlflow.evaluation.resampling import Bootstrap, shared_confidence

MAX_SEGMENTS, MAX_CONDITIONS, BEAM_WIDTH = 4, 3, 3
MIN_ROWS = 10  # of a segment, in each half
MIN_SHARE, MAX_SHARE = 0.01, 0.35
MIN_RATIO = 1.2  # a smaller excess is not worth a reader's time, however certain it is
MIN_ROWS_TO_SEARCH = 60
# A further condition must add this much to z²: a share, and what the best of many adds by chance.
CONDITION_DISCOUNT, CONDITION_COST = 0.9, 12

COLUMNS = [
    *["segment", "rows", "out_of", "share", "error", "expected_error", "coverage"],
    *Measured(0).columns("ratio"),
]


@dataclass(frozen=True)
class Rule:
    conditions: dict[str, str]  # by column
    rows: np.ndarray
    z: float = 0.0

    @property
    def worth(self) -> float:
        length = len(self.conditions)
        return self.z**2 * CONDITION_DISCOUNT**length - CONDITION_COST * length


def find_segments(
    columns: Sequence[Bins], judged: pd.DataFrame, bootstrap: Bootstrap, suspects: Sequence[Rule]
) -> pd.DataFrame:
    """The confirmed segments, worst first, each measured on rows that played no part in its choice.

    For a rule from the search those are half of the rows. `suspects` were chosen without a look
    at the errors, so all rows can measure them. `out_of` says how many did.
    """
    error, searched = judged["error"].to_numpy(), bootstrap.first_half()
    weights, everywhere = bootstrap.weights, np.ones(len(error), bool)
    if len(error) < MIN_ROWS_TO_SEARCH:
        return pd.DataFrame(columns=COLUMNS)
    found = list(_search(columns, error, weights, searched))
    candidates = [(rule, everywhere, len(suspects)) for rule in suspects] + [
        (rule, ~searched, len(found))
        for rule in found
        if rule.rows[~searched].any()
        and not any(np.array_equal(rule.rows, suspect.rows) for suspect in suspects)
    ]
    ratios = [bootstrap[on].contrast(error[on], rule.rows[on]) for rule, on, _ in candidates]
    unexplained, segments = everywhere, []
    for k in np.argsort([-ratio.value for ratio in ratios]):
        rule, on, n_tried = candidates[k]
        # A rule earns its place on rows that no worse one names.
        if not stands_out(error[on], (rule.rows & unexplained)[on], bootstrap[on], n_tried):
            continue
        unexplained, rows = unexplained & ~rule.rows, rule.rows & on
        means = judged.loc[rows, ["error", "expected_error", "coverage"]]
        segments.append(
            {
                "segment": " and ".join(rule.conditions.values()),
                "rows": int(rows.sum()),
                "out_of": int(on.sum()),
                "share": weights[rows].sum() / weights[on].sum(),
                **means.apply(bootstrap[rows].average),
                **ratios[k].columns("ratio"),
            }
        )
    return pd.DataFrame(segments, columns=COLUMNS)


def stands_out(error: np.ndarray, rows: np.ndarray, bootstrap: Bootstrap, n_tried: int) -> bool:
    """Whether these rows' errors are clearly above the mean. Rules share the risk of a fluke."""
    if rows.sum() < MIN_ROWS:
        return False
    ratio = bootstrap.contrast(error, rows, shared_confidence(n_tried))
    return ratio.low > 1 and ratio.value >= MIN_RATIO


def z_scores(totals: np.ndarray, sizes: np.ndarray, n_rows: int) -> np.ndarray:
    """How far subsets stand out, from their sums of values that are standardised over `n_rows`."""
    return totals / np.sqrt(np.maximum(sizes * (n_rows - sizes), 1) / n_rows)


def _search(
    columns: Sequence[Bins], error: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> Iterator[Rule]:
    """The best rule, then the best among the rows that it leaves, and so on."""
    # One wild error must not attract a rule of its own.
    error = np.minimum(error, np.quantile(error[rows], 0.99))
    smallest, largest = max(MIN_ROWS, MIN_SHARE * rows.sum()), MAX_SHARE * rows.sum()
    for _ in range(MAX_SEGMENTS):
        if rows.sum() <= smallest or np.ptp(error[rows]) == 0:
            return
        excess = weights * (error - np.average(error[rows], weights=weights[rows]))
        excess /= excess[rows].std()
        beam, found = [Rule({}, np.ones(len(rows), bool))], []
        for _ in range(MAX_CONDITIONS):
            # A rule that is too broad to report may still be worth narrowing.
            found += _narrow(beam, columns, excess, rows, smallest, largest)[:1]
            beam = _narrow(beam, columns, excess, rows, smallest, rows.sum() - 1)
        if not found:
            return
        best = max(found, key=lambda rule: rule.worth)
        yield best
        rows = rows & ~best.rows


def _narrow(
    beam: Sequence[Rule],
    columns: Sequence[Bins],
    excess: np.ndarray,
    rows: np.ndarray,
    smallest: float,
    largest: float,
) -> list[Rule]:
    """The best rules with one more condition, scored by the z statistic of their excess error."""
    n_rows, options = rows.sum(), []
    for rule in beam:
        inside = np.flatnonzero(rule.rows & rows)
        values = excess[inside]
        for bins in columns:
            if bins.name in rule.conditions:
                continue
            sizes = bins.totals(inside)
            scores = z_scores(bins.totals(inside, values), sizes, n_rows)
            scores[(sizes < smallest) | (sizes > largest) | (sizes == len(inside))] = 0
            options.append((scores.max(), rule, bins, int(scores.argmax())))
    options.sort(key=lambda option: -option[0])
    return [
        Rule({**rule.conditions, bins.name: bins.conditions[k]}, rule.rows & bins.rows(k), score)
        for score, rule, bins, k in options[:BEAM_WIDTH]
        if score > 0
    ]
