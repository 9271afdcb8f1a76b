"""Each answer against the truth. A new answer is one function, and one row of `ANSWERS`.

A check takes a `Trial`, and gives a `Figure`, or None where it has nothing to check.
"""

import numpy as np

from ipr_mlflow.decisions.outputs import quantile_name
from tests.truth.alarms import no_alarm
from tests.truth.figures import Figure, average, excess, worst
from tests.truth.stages import LEVEL, MIN_PRECISION, QUANTILES
from tests.truth.tables import FAMILIES, INPUTS
from tests.truth.totals import COVERAGE_GAP, block_total, random_total, unfamiliar

# What is promised of `auto`. The other methods may be off by twice as much.
MEAN_BIAS, PROBABILITY_BIAS, ERROR_BIAS = 0.05, 0.035, 0.1


def promised(trial, for_auto):
    return for_auto if trial.case.method == "auto" else 2 * for_auto


def quantile_at(trial, values, p):
    """At most p of the targets lie below it, and at most 1 - p above. Ties may leave fewer."""
    below, above = trial.truth < values, trial.truth > values
    return worst(excess(average(gaps)) for gaps in (below - p, above - (1 - p)))


def interval(trial):
    tail = (1 - LEVEL) / 2
    ends = {"lower": tail, "upper": 1 - tail}
    return worst(quantile_at(trial, trial.column(name), p) for name, p in ends.items())


def new_rows(trial):
    """By how much new codes or later dates, and their blocks' totals, are held too seldom."""
    if not INPUTS[trial.case.inputs].shown:
        return None
    outside = (trial.truth < trial.column("lower")) | (trial.truth > trial.column("upper"))
    rows = average(outside - (1 - LEVEL), COVERAGE_GAP)
    return worst(excess(figure) for figure in (rows, block_total(trial)))


def quantiles(trial):
    return worst(quantile_at(trial, trial.column(quantile_name(p)), p) for p in QUANTILES)


def support(trial):
    """The share of bounds, quantiles and draws that are values which the target cannot take."""
    family, names = FAMILIES[trial.case.family], ["lower", "upper", *map(quantile_name, QUANTILES)]
    values = np.hstack([trial.outputs[names], trial.distribution.sample(5, random_state=0)])
    impossible = np.zeros(values.shape, bool)
    if (trial.truth % 1 == 0).all():
        impossible |= values % 1 != 0
    for bound, beyond in zip(family.bounds or (), (np.less, np.greater), strict=False):
        if bound is not None and (trial.case.bounded or bound in family.piles):
            impossible |= beyond(values, bound)
    return Figure(impossible.mean(), 0.0)


def mean(trial):
    gaps = (trial.column("corrected_prediction") - trial.truth) / trial.truth.std()
    return average(gaps, promised(trial, MEAN_BIAS))


def chance_of(trial, said, happened):
    return average(np.asarray(said)[:, None] - happened, promised(trial, PROBABILITY_BIAS))


def p_above(trial):
    thresholds = {*np.quantile(trial.truth, QUANTILES), *FAMILIES[trial.case.family].piles}
    return worst(chance_of(trial, trial.distribution.sf(t), trial.truth > t) for t in thresholds)


def piles(trial):
    cdf = trial.distribution.cdf
    return worst(
        chance_of(trial, cdf(value) - cdf(value, strict=True), trial.truth == value)
        for value in FAMILIES[trial.case.family].piles
    )


def errors(trial):
    return np.abs(trial.truth - trial.column("prediction"))


def p_within(trial):
    return chance_of(trial, trial.outputs.p_within, errors(trial) <= trial.model.tolerance)


def expected_error(trial):
    gaps = (trial.column("expected_error") - errors(trial)) / errors(trial).mean()
    return average(gaps, promised(trial, ERROR_BIAS))


def accept(trial):
    """By how much the accepted rows fall short of the precision."""
    within = errors(trial)[trial.outputs.accept] <= trial.model.tolerance
    return excess(average(MIN_PRECISION - within)) if len(within) else None


ANSWERS = {
    "interval": interval,
    "new_rows": new_rows,
    "quantiles": quantiles,
    "support": support,
    "mean": mean,
    "p_above": p_above,
    "piles": piles,
    "p_within": p_within,
    "expected_error": expected_error,
    "accept": accept,
    "random_total": random_total,
    "block_total": block_total,
    "unfamiliar": unfamiliar,
    "no_alarm": no_alarm,
}
