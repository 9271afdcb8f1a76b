"""Stage 2 for all series at once, on their errors in units of each row's scale s (see `scale`).

Three sets of quantiles of the error are averaged, level by level (Vincent, 1912):

    plain     s (α + β √horizon), by quantile regression
    learned   s times what the reliability method reads from the scaled history and other columns
    new       g (α' + β' √horizon), which is how the errors spread if only their size is known

The learned ones get the share, beside the plain ones, that earlier folds bear out: a method may
learn a pattern of one season that the next lacks. The new ones get the share 2^-W, where W counts
the series' recent labels, so they answer for a series that is new or has long been silent.
"""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..columns.folds import Split, make_folds
from ..columns.timeline import Stamps
from ..conformal.estimate import Estimate
from ..core.parts import Part
from ..core.rows import Rows
from ..learners import Learner, LoggedPredictions
from ..reliability.auto.shape import LEVELS, with_tails
from ..reliability.auto.solvers import pinball, quantiles
from ..reliability.base import Method, gather_evidence
from .folds import spells_of
from .history import MIDDLE_LIFE, History, Past, Recent
from .scale import Scale

SHARES = np.linspace(0, 1, 5)  # that the learned quantiles may get
MASS = np.diff([0, *(LEVELS[1:] + LEVELS[:-1]) / 2, 1])  # what each level stands for
# The method's target is the scaled error, of which the outcome model has predicted 0.
NO_ERROR = Learner(LoggedPredictions("predicted_error"))


class Forecasts(NamedTuple):
    """Rows with their predictions and the features of their other columns, on a timeline."""

    rows: Rows
    series: np.ndarray
    steps_ahead: np.ndarray
    phases: np.ndarray
    past: Past

    @classmethod
    def on(cls, history: History, stamps: Stamps, rows: Rows) -> "Forecasts":
        timing = history.rhythm.steps_ahead(stamps), history.rhythm.phases(stamps)
        return cls(rows, stamps.series, *timing, history.as_of(stamps))

    def of(self, index: np.ndarray) -> "Forecasts":
        arrays = self.series[index], self.steps_ahead[index], self.phases[index]
        return Forecasts(self.rows[index], *arrays, self.past.of(index))


@dataclass(frozen=True, eq=False)
class Pooled(Part, name="pooled"):
    scale: Scale
    plain: np.ndarray  # (α and β, levels)
    new: np.ndarray
    ranges: np.ndarray  # the least, median and greatest of each clue, and its deviation
    method: Method
    scores: np.ndarray  # at which the method's knots give the quantiles
    learned_share: float

    @classmethod
    def of(cls, forecasts: Forecasts, method: Method, losses: np.ndarray, seed: int) -> Self:
        """`method` is unfitted, and stays so. `losses` are NaN for rows that no fold held out."""
        rows, method = forecasts.rows, copy.deepcopy(method)
        scale, residual = Scale.of(rows, forecasts.past), rows.target - rows.prediction
        unit, clues = _clues(scale, forecasts)
        terms = _horizon_terms(forecasts)
        plain = quantiles(LEVELS)(terms, residual / unit, rows.weight_or_ones)

        ranges = np.vstack([np.quantile(clues, [0, 0.5, 1], axis=0), clues.std(axis=0) + 1e-9])
        scaled = _for_method(rows, clues, ranges).but(target=residual / unit)
        method.check(NO_ERROR, scaled)
        folds = make_folds(None, scaled.target, scaled.blocks, timed=True)
        evidence = gather_evidence(
            NO_ERROR, scaled, folds, max_rows=method.max_rows, seed=seed, timed=True
        )
        estimate, held_out = method.fit(evidence), evidence.held_out
        scores = np.quantile(estimate.score(held_out.target), LEVELS)
        if np.isnan(losses).all():  # the first fold goes by the method's own folds
            mixed = _mixed(estimate.targets_at(scores), terms[evidence.positions] @ plain, SHARES)
            losses = losses.copy()
            losses[evidence.positions] = _losses(held_out.target, mixed, held_out.weight_or_ones)
        share = _likely_share(losses, rows.blocks)
        return cls(scale, plain, _new_series(scale, forecasts), ranges, method, scores, share)

    def with_new_series_like(self, forecasts: Forecasts) -> Self:
        """For an outcome model that would predict these if it did not know their series."""
        return self.but(new=_new_series(self.scale, forecasts))

    @property
    def keeps_rows(self) -> bool:
        """The history beside it holds the latest labels."""
        return True

    def estimate(self, forecasts: Forecasts) -> Estimate:
        unit, (errors,) = self._error_quantiles(forecasts, [self.learned_share])
        knots = with_tails(forecasts.rows.prediction[:, None] + errors, unit)
        return Estimate.of(np.abs(errors) @ MASS, knots)

    def losses(self, forecasts: Forecasts) -> np.ndarray:
        """Each row's pinball loss in units of its scale, for each of `SHARES`."""
        rows, (unit, errors) = forecasts.rows, self._error_quantiles(forecasts, SHARES)
        return _losses(rows.target - rows.prediction, errors, rows.weight_or_ones / unit)

    def _error_quantiles(self, forecasts: Forecasts, shares: Any) -> tuple[np.ndarray, np.ndarray]:
        """The rows' scales, and their quantiles for each share: (shares, rows, levels)."""
        rows, terms = forecasts.rows, _horizon_terms(forecasts)
        unit, clues = _clues(self.scale, forecasts)
        estimate = self.method.estimate(_for_method(rows, clues, self.ranges), NO_ERROR)
        known = _mixed(estimate.targets_at(self.scores), terms @ self.plain, shares)

        new = self.scale.at_size(rows.prediction)[:, None] * (terms @ self.new)
        newness = _newness(forecasts.past)[:, None]
        return unit, np.sort(newness * new + (1 - newness) * unit[:, None] * known, axis=2)


def fit_rolling(
    forecasts: Forecasts, folds: list[Split], method: Method, seed: int
) -> tuple[Pooled, Estimate]:
    """Stage 2 from all rows, and the folds' estimates of their held-out rows, fold after fold."""
    losses = np.full((len(forecasts.rows), len(SHARES)), np.nan)

    def fitted_on(known: np.ndarray) -> Pooled:
        return Pooled.of(forecasts.of(known), method, losses[known], seed)

    estimates = []
    for known, held_out in folds:
        pooled, asked = fitted_on(known), forecasts.of(held_out)
        estimates.append(pooled.estimate(asked))
        losses[held_out] = pooled.losses(asked)
    return fitted_on(np.arange(len(losses))), Estimate.joined(estimates)


def _new_series(scale: Scale, forecasts: Forecasts) -> np.ndarray:
    """α' and β'. They are widened, since only so many series tell how much series differ."""
    rows, n_series = forecasts.rows, len(np.unique(forecasts.series))
    errors = (rows.target - rows.prediction) / scale.at_size(rows.prediction)
    found = quantiles(LEVELS)(_horizon_terms(forecasts), errors, rows.weight_or_ones)
    return found * (1 + 1 / np.sqrt(n_series))


def _likely_share(losses: np.ndarray, blocks: np.ndarray) -> float:
    """The mean of the shares. One that loses by t standard errors counts exp(-t² / 2)."""
    judged = ~np.isnan(losses[:, 0])
    by_spell = pd.DataFrame(losses[judged]).groupby(spells_of(blocks[judged])).sum()
    regret = by_spell.sub(by_spell[by_spell.sum().idxmin()], axis="index")
    t = (regret.mean() / regret.sem()).fillna(0)
    return float(np.average(SHARES, weights=np.exp(-(t**2) / 2)))


def _mixed(learned: np.ndarray, plain: np.ndarray, shares: Any) -> np.ndarray:
    share = np.reshape(shares, (-1, 1, 1))
    return share * learned + (1 - share) * plain


def _losses(residual: np.ndarray, mixed: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(rows, shares)"""
    return (pinball(LEVELS, residual[:, None] - mixed).sum(axis=2) * weight).T


def _newness(past: Past) -> np.ndarray:
    return np.exp2(-past.of_series.weight[:, MIDDLE_LIFE])


def _horizon_terms(forecasts: Forecasts) -> np.ndarray:
    return np.column_stack([np.ones(len(forecasts.rows)), np.sqrt(forecasts.steps_ahead) - 1])


def _clues(scale: Scale, forecasts: Forecasts) -> tuple[np.ndarray, np.ndarray]:
    """Each row's scale, and its history in terms that mean the same for a series of any size."""
    prediction, past = forecasts.rows.prediction, forecasts.past
    terms = scale.terms(prediction, past)
    unit = scale.blended(terms, past)

    def faded(values: np.ndarray, recent: Recent) -> np.ndarray:
        """Toward 0, as the labels behind them grow few or old."""
        return values * recent.weight / (recent.weight + 0.2)

    series, horizon, column = past.of_series, past.of_horizon, unit[:, None]
    clues = [
        np.log(terms / column),
        faded(series.residual / column, series),
        faded(horizon.residual / column, horizon),
        faded((series.target - prediction[:, None]) / column, series),
        faded(np.log(terms[:, :1] / scale.at_size(series.size)), series),
        np.arcsinh(prediction / unit),
        _newness(past),
        forecasts.steps_ahead,
        forecasts.phases,
    ]
    return unit, np.column_stack(clues)


def _for_method(rows: Rows, clues: np.ndarray, ranges: np.ndarray) -> Rows:
    """The clues, held to the range of training and standardised, beside the other features."""
    least, median, greatest, deviation = ranges
    features = np.hstack([(clues.clip(least, greatest) - median) / deviation, rows.features])
    table = pd.DataFrame(features).add_prefix("x").assign(predicted_error=0.0)
    return rows.but(features=features, table=table, prediction=np.zeros(len(rows)))
