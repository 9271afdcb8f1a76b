"""Tests of the answers that the main findings leave out. Each is one row of `CHECKS`.

A check compares what the model promised for these rows with what happened. It fails only if

    the whole confidence interval of what happened lies beyond  promise ± slack,

at a confidence of 1 − 0.05 / (number of checks), which is Bonferroni's bound. The slack is a gap
too small to act on, and also covers the chance in the model's own calibration rows.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.distribution import PredictiveDistribution
from ipr_mlflow.core.formats import counted, exact, number, percent, round_percent
from ipr_mlflow.evaluation.assessment.resampling import CONFIDENCE, Bootstrap, Measured
from ipr_mlflow.forecasts.forecaster import Forecaster
from ipr_mlflow.regressor import ReliabilityRegressor

MEAN_SLACK = 0.05  # standard deviations of a row
SHARE_SLACK = 0.02
TAIL = 0.05
USUAL_UNFAMILIAR, UNFAMILIAR_SLACK = 0.01, 0.04
TOTAL_ROWS, MOST_TOTALS = 10, 400


@dataclass(frozen=True)
class Tested:
    """A model, the labelled rows that test it, and what it said of them."""

    model: ReliabilityRegressor
    rows: Labelled
    outputs: pd.DataFrame
    distribution: PredictiveDistribution
    level: float
    bootstrap: Bootstrap
    seed: int


class Comparison(NamedTuple):
    what: str  # such as "the share of targets above 100"
    promised: float
    observed: Callable[[float], Measured]  # for a confidence
    slack: float
    write: Callable[[float], str] = percent
    fails_if: Literal["lower", "higher", "either"] = "either"

    def is_beyond(self, observed: Measured, slack: float) -> bool:
        too_low = self.fails_if != "higher" and observed.high < self.promised - slack
        too_high = self.fails_if != "lower" and observed.low > self.promised + slack
        return too_low or too_high


class Check(NamedTuple):
    """Words for a reader who knows no option, but for `outputs` and `how`."""

    answer: str
    outputs: str
    compare: Callable[[Tested], Comparison | None]  # None where it does not apply
    failure: str  # a headline
    remedy: str
    how: str


class Outcome(NamedTuple):
    check: Check
    what: str
    promised: float
    observed: Measured
    write: Callable[[float], str]
    result: Literal["passes", "unclear", "fails", "too few to judge"]

    @property
    def failed(self) -> bool:
        return self.result == "fails"


def run_checks(tested: Tested) -> list[Outcome]:
    with warnings.catch_warnings():
        # They would be about levels and totals that the user never asked for.
        warnings.simplefilter("ignore", UserWarning)
        compared = [(check, found) for check in CHECKS if (found := check.compare(tested))]
    confidence = 1 - (1 - CONFIDENCE) / len(compared)
    return [_outcome(check, found, confidence) for check, found in compared]


def _outcome(check: Check, found: Comparison, confidence: float) -> Outcome:
    observed = found.observed(CONFIDENCE)
    outcome = Outcome(check, found.what, found.promised, observed, found.write, "passes")
    if not observed.known:
        return outcome._replace(result="too few to judge")
    if found.is_beyond(found.observed(confidence), found.slack):
        return outcome._replace(result="fails")
    # The interval that the report shows must not contradict the word beside it.
    is_large = abs(observed.value - found.promised) > found.slack
    if is_large and found.is_beyond(observed, 0):
        return outcome._replace(result="unclear")
    return outcome


def _mean(tested: Tested) -> Comparison:
    bootstrap, target = tested.bootstrap, tested.rows.target
    mean, std = tested.distribution.mean().to_numpy(), tested.distribution.std().to_numpy()
    promised, weights = bootstrap.average(mean), bootstrap.weights / bootstrap.weights.sum()

    def observed(confidence: float) -> Measured:
        bias = bootstrap.statistic(np.positive, target - mean, confidence=confidence)
        if not bias.known:
            return Measured(promised + bias.value)
        # A sample often lacks the rare large values of a skewed target, and its resamples do too.
        least = ndtri((1 + confidence) / 2) * math.sqrt(weights**2 @ std**2)
        low, high = min(bias.low, bias.value - least), max(bias.high, bias.value + least)
        return Measured(promised + bias.value, promised + low, promised + high)

    slack = MEAN_SLACK * bootstrap.average(std) + 1e-9 * abs(promised)  # and rounding
    return Comparison("the mean of the targets", promised, observed, slack, number)


def _high_quantile(tested: Tested) -> Comparison | None:
    if not tested.model.supports(1 - 2 * TAIL):
        return None
    quantile = tested.distribution.quantile(1 - TAIL).to_numpy()
    what = f"the share of targets above their {round_percent(1 - TAIL)} quantile"
    return _chance(tested, what, tested.distribution.sf(quantile), tested.rows.target > quantile)


def _low_quantile(tested: Tested) -> Comparison | None:
    if not tested.model.supports(1 - 2 * TAIL):
        return None
    quantile = tested.distribution.quantile(TAIL).to_numpy()
    what = f"the share of targets below their {round_percent(TAIL)} quantile"
    chance = tested.distribution.cdf(quantile, strict=True)
    return _chance(tested, what, chance, tested.rows.target < quantile)


def _exceeding(tested: Tested) -> Comparison:
    """The threshold is one that a tenth of the rows should exceed, chosen without their targets."""
    draws = tested.distribution.sample(random_state=tested.seed)
    threshold = float(f"{np.quantile(draws, 1 - 2 * TAIL, method='lower'):.3g}")
    what = f"the share of targets above {exact(threshold)}"
    return _chance(tested, what, tested.distribution.sf(threshold), tested.rows.target > threshold)


def _chance(tested: Tested, what: str, chance: pd.Series, happened: np.ndarray) -> Comparison:
    """The promise is the mean of the rows' chances, which ties make less than the tail's size."""
    bootstrap = tested.bootstrap
    return Comparison(what, bootstrap.average(chance), _share(bootstrap, happened), SHARE_SLACK)


def _totals(tested: Tested) -> Comparison | None:
    if tested.model.timeline_:
        return _totals_of_a_cutoff(tested, "series", "one series' horizons")
    return _compare_totals(tested, *_total_of_each_row(tested.rows, tested.seed))


def _totals_over_series(tested: Tested) -> Comparison | None:
    return _totals_of_a_cutoff(tested, "time", "all series at one time")


def _totals_of_a_cutoff(tested: Tested, field: str, kind: str) -> Comparison | None:
    """On a timeline, a total is of forecasts that were made together and agree in this field."""
    if not isinstance(state := tested.model.fitted_, Forecaster):
        return None
    stamps = state.stamps(state.select(tested.rows.X))
    fields = [stamps.cutoff, getattr(stamps, field)]
    keys = pd.Series(stamps.time).groupby(fields).ngroup().to_numpy()
    if keys.max() + 1 == len(keys):  # each is a single row
        return None
    # Those that are judged are spread over all cutoffs.
    number, skipped = np.divmod(keys, keys.max() // MOST_TOTALS + 1)
    return _compare_totals(tested, np.where(skipped, MOST_TOTALS, number), kind)


def _compare_totals(tested: Tested, keys: np.ndarray, kind: str) -> Comparison | None:
    if np.ptp(tested.bootstrap.weights):  # a plain sum of such rows stands for nothing
        return None
    rows, keys = tested.rows[keys < MOST_TOTALS], keys[keys < MOST_TOTALS]
    totals = tested.model.predict_total(rows.X, keys, tested.level)
    actual = np.bincount(keys, rows.target)
    rounding = 1e-9 * np.abs(actual)
    held = (totals["lower"] - rounding <= actual) & (actual <= totals["upper"] + rounding)
    order = totals.index if rows.time is not None and rows.groups is None else None
    bootstrap = Bootstrap.of(actual - totals["total"].to_numpy(), time=order, seed=tested.seed)
    what = f"the share of {counted(len(totals), 'totals')} of {kind} inside their interval"
    observed = _share(bootstrap, held.to_numpy())
    return Comparison(what, tested.level, observed, SHARE_SLACK, fails_if="lower")


def _total_of_each_row(rows: Labelled, seed: int) -> tuple[np.ndarray, str]:
    """Totals as a user would take them, numbered from 0, in the order of any time."""
    for values, kind in (rows.groups, "one group"), (rows.time, "one time"):
        if values is not None and values.nunique() <= len(rows) / 2:
            return pd.factorize(values, sort=values is rows.time)[0], kind
    if rows.time is None:
        places, kind = np.random.default_rng(seed).permutation(len(rows)), "random"
    else:
        places, kind = np.argsort(rows.time.argsort(kind="stable").to_numpy()), "successive"
    return places // TOTAL_ROWS, f"{TOTAL_ROWS} {kind} rows"


def _unfamiliar(tested: Tested) -> Comparison:
    observed = _share(tested.bootstrap, tested.outputs["unfamiliar"].to_numpy())
    what = "the share of rows that are unlike the training data"
    return Comparison(what, USUAL_UNFAMILIAR, observed, UNFAMILIAR_SLACK, fails_if="higher")


def _share(bootstrap: Bootstrap, flags: np.ndarray) -> Callable[[float], Measured]:
    return lambda confidence: bootstrap.share(flags, confidence)


_TAILS = (
    "The chances of extreme values are off",
    "Recalibrate on fresh rows. If that does not help, retrain with a method that learns each "
    "row's distribution.",
    "Use evaluate --recalibrate, or train --reliability auto.",
)
CHECKS = [
    Check(
        "The mean",
        "corrected_prediction",
        _mean,
        "The model is biased",
        "Totals will be off too. Recalibrate on fresh rows, or retrain.",
        "Use evaluate --recalibrate, or update as labels arrive.",
    ),
    Check("A high quantile", "q95", _high_quantile, *_TAILS),
    Check("A low quantile", "q5", _low_quantile, *_TAILS),
    Check("The chance of a large value", "p_above", _exceeding, *_TAILS),
    Check(
        "Totals",
        "predict_total",
        _totals,
        "Totals miss too often",
        "Recalibrate on fresh rows. If only totals fail, rows err together: retrain, and name the "
        "group or the time that they share.",
        "Use evaluate --recalibrate, or train with --group or --time.",
    ),
    Check(
        "Totals over series",
        "predict_total",
        _totals_over_series,
        "Totals over series miss too often",
        "The series err together more than they did in training. Retrain on the latest rows.",
        "Use train --like.",
    ),
    Check(
        "Unfamiliar rows",
        "unfamiliar",
        _unfamiliar,
        "Many rows are unfamiliar",
        "Their intervals deserve less trust. Check their units and spellings, or retrain on rows "
        "like them.",
        "predict --reasons 1 says what is new in each.",
    ),
]
