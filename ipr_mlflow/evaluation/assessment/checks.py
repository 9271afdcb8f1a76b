"""Findings on the answers beside the interval: the mean, the tails, totals and `unfamiliar`.

A check compares what the model promised for these rows with what happened. It

    fails   if the whole confidence interval of what happened lies beyond  promise ± slack,
    passes  if that whole interval lies within  promise ± serious gap,

and otherwise the rows are too few to tell. The slack is a gap too small to act on, and also covers
the chance in the model's own calibration rows. The checks share the risk of a false failure.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.conformal.distribution import PredictiveDistribution
from ipr_mlflow.core.formats import counted, exact, number, percent, round_percent
from ipr_mlflow.evaluation.finding import Finding, Measured, Verdict
from ipr_mlflow.evaluation.kinds import kind_of
from ipr_mlflow.evaluation.kinds.table import Totals
from ipr_mlflow.evaluation.naming import listed, unfamiliar_columns
from ipr_mlflow.evaluation.resampling import CONFIDENCE, Bootstrap, shared_confidence
from ipr_mlflow.regressor import ReliabilityRegressor

MEAN_SLACK, MEAN_SERIOUS = 0.05, 0.2  # standard deviations of a row
SHARE_SLACK, SHARE_SERIOUS = 0.02, 0.05
USUAL_UNFAMILIAR, UNFAMILIAR_SLACK = 0.01, 0.04
TAIL = 0.05
MOST_TOTALS = 400

RECALIBRATE = "Recalibrate on fresh rows, or retrain.", "Use evaluate --recalibrate, or update."
REGROUP = (
    "If only totals fail, rows err together: retrain on the latest rows, and name what they share.",
    "Use train with --group or --time.",
)
INSPECT = (
    "Check the unfamiliar rows' units and spellings, or retrain on rows like them.",
    "predict --reasons 1 says what is new in each.",
)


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
    claim: str  # the headline if it passes
    failure: str  # and if it fails
    what: str  # such as "the share of targets above 100"
    promised: float
    observed: Callable[[float], Measured]  # for a confidence
    slack: float = SHARE_SLACK
    serious: float = SHARE_SERIOUS
    write: Callable[[float], str] = percent
    fails_if: Literal["lower", "higher", "either"] = "either"
    advice: tuple[str, str] = RECALIBRATE

    def finding(self, n_checks: int, unit: str) -> Finding:
        observed, strict = self.observed(CONFIDENCE), self.observed(shared_confidence(n_checks))
        detail = (
            f"{self.what} is {observed.text(self.write)}, where {self.write(self.promised)} was "
            "expected."
        )
        figures = {"observed": observed, "promised": Measured(self.promised)}
        if self._gap(strict.high, strict.low) > self.slack:
            return Finding(Verdict.FAILED, self.failure, detail, *self.advice, figures)
        if self._gap(observed.low, observed.high) <= self.serious:
            return Finding(Verdict.PASSED, self.claim.capitalize(), detail, figures=figures)
        headline = f"Too few {unit} to tell whether {self.claim}"
        return Finding(Verdict.UNKNOWN, headline, detail, figures=figures)

    def _gap(self, below: float, above: float) -> float:
        """How far the first is below the promise or the second above it, on a side that matters."""
        gaps = {"lower": self.promised - below, "higher": above - self.promised}
        return gaps.get(self.fails_if, max(gaps.values()))


def run_checks(tested: Tested) -> dict[str, Finding]:
    """Each finding under the name of the output that it tests."""
    with warnings.catch_warnings():
        # They would be about levels and totals that the user never asked for.
        warnings.simplefilter("ignore", UserWarning)
        compared = dict(_comparisons(tested))
    unit = tested.bootstrap.resampled
    return {name: found.finding(len(compared), unit) for name, found in compared.items()}


def _comparisons(tested: Tested) -> Iterator[tuple[str, Comparison]]:
    yield "corrected_prediction", _mean(tested)
    if tested.model.supports(1 - 2 * TAIL):
        yield "q95", _high_quantile(tested)
        yield "q5", _low_quantile(tested)
    yield "p_above", _exceeding(tested)
    if not np.ptp(tested.bootstrap.weights):  # a plain sum of weighted rows stands for nothing
        kind = kind_of(tested.model.timeline_)
        for totals in kind.totals(tested.model, tested.rows, tested.seed):
            yield f"predict_total of {totals.made_of}", _totals(tested, totals)
    yield "unfamiliar", _unfamiliar(tested)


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

    deviation, rounding = bootstrap.average(std), 1e-9 * abs(promised)
    return Comparison(
        "the model is unbiased",
        "The model is biased",
        "the mean of the targets",
        promised,
        observed,
        slack=MEAN_SLACK * deviation + rounding,
        serious=MEAN_SERIOUS * deviation + rounding,
        write=number,
    )


def _high_quantile(tested: Tested) -> Comparison:
    quantile = tested.distribution.quantile(1 - TAIL).to_numpy()
    where = f"above their {round_percent(1 - TAIL)} quantile"
    chance, happened = tested.distribution.sf(quantile), tested.rows.target > quantile
    return _chance(tested, "high quantiles", where, chance, happened)


def _low_quantile(tested: Tested) -> Comparison:
    quantile = tested.distribution.quantile(TAIL).to_numpy()
    where = f"below their {round_percent(TAIL)} quantile"
    chance = tested.distribution.cdf(quantile, strict=True)
    return _chance(tested, "low quantiles", where, chance, tested.rows.target < quantile)


def _exceeding(tested: Tested) -> Comparison:
    """The threshold is one that a tenth of the rows should exceed, chosen without their targets."""
    draws = tested.distribution.sample(random_state=tested.seed)
    threshold = float(f"{np.quantile(draws, 1 - 2 * TAIL, method='lower'):.3g}")
    chance, happened = tested.distribution.sf(threshold), tested.rows.target > threshold
    where = f"above {exact(threshold)}"
    return _chance(tested, "the chances of large values", where, chance, happened)


def _chance(
    tested: Tested, answers: str, where: str, chance: pd.Series, happened: np.ndarray
) -> Comparison:
    """The promise is the mean of the rows' chances, which ties make less than the tail's size."""
    return Comparison(
        f"{answers} are right",
        f"{answers.capitalize()} are off",
        f"the share of targets {where}",
        tested.bootstrap.average(chance),
        _share(tested.bootstrap, happened),
    )


def _totals(tested: Tested, totals: Totals) -> Comparison:
    # Of many totals every k-th is judged, which spreads them over any time.
    keys, skipped = np.divmod(totals.keys, totals.keys.max() // MOST_TOTALS + 1)
    rows, keys = tested.rows[skipped == 0], keys[skipped == 0]
    predicted = tested.model.predict_total(rows.X, keys, tested.level)
    actual = np.bincount(keys, rows.target)
    rounding = 1e-9 * np.abs(actual)
    held = (predicted["lower"] - rounding <= actual) & (actual <= predicted["upper"] + rounding)
    order = predicted.index if rows.time is not None and rows.groups is None else None
    errors = actual - predicted["total"].to_numpy()
    bootstrap = Bootstrap.from_errors(errors, time=order, seed=tested.seed)
    return Comparison(
        f"totals of {totals.made_of} hold",
        f"Totals of {totals.made_of} miss too often",
        f"the coverage of {counted(len(predicted), 'totals')}",
        tested.level,
        _share(bootstrap, held.to_numpy()),
        fails_if="lower",
        advice=REGROUP,
    )


def _unfamiliar(tested: Tested) -> Comparison:
    unfamiliar = tested.outputs["unfamiliar"].to_numpy()
    columns = unfamiliar_columns(tested.model, tested.rows[unfamiliar].X)
    because = f", mostly in {listed(columns)}" if columns else ""
    return Comparison(
        "few rows are unfamiliar",
        f"Many rows are unfamiliar{because}",
        "the share of rows that are unlike the training data",
        USUAL_UNFAMILIAR,
        _share(tested.bootstrap, unfamiliar),
        slack=UNFAMILIAR_SLACK,
        fails_if="higher",
        advice=INSPECT,
    )


def _share(bootstrap: Bootstrap, flags: np.ndarray) -> Callable[[float], Measured]:
    return lambda confidence: bootstrap.share(flags, confidence)
