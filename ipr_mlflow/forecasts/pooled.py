"""Stage 2 for all series at once, on their errors in units of each row's scale s (see `scale`).

The scale includes the `effects` of other columns.

Sets of quantiles of the error are averaged, level by level. It starts from the first, and each of
the others takes a share of what stands so far:

    plain          s (α + β √horizon), by quantile regression
    learned        s times what the reliability method reads from the history and other columns
    new            g (α' + β' √horizon), which is how errors spread if only their size is known
    intermittent   for a series that is often 0
    own            the forecaster's own quantiles, if they were logged
    shifted        around the series' recent bias

The new ones take the share 2^-W, where W counts the series' recent labels, and the shifted ones the
probability of a shift. The others take what held-out rows bear out.
"""

import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..columns.folds import Split, make_folds
from ..columns.timeline import Stamps
from ..conformal.estimate import Estimate
from ..core.parts import Part
from ..core.rows import Rows
from ..learners import Learner
from ..learners.logged import LoggedPredictions, LoggedQuantiles
from ..reliability.auto.shape import LEVELS
from ..reliability.auto.solvers import quantiles
from ..reliability.base import Method, gather_evidence
from ..reliability.mixing import (
    SHARES,
    Offer,
    as_estimate,
    believed_miss,
    likely_share,
    lowest_target,
    mixed,
)
from ..reliability.own_quantiles import OwnQuantiles
from .effects import InputEffects
from .history import MIDDLE, History, Past, Recent
from .intermittent import Intermittent
from .scale import Scale
from .shifts import Shifts
from .wild import WildValues

# The method's target is the scaled error, of which the outcome model has predicted 0.
NO_ERROR = Learner(LoggedPredictions("predicted_error"))
OPTIONAL_SETS: dict[str, Any] = {"intermittent": Intermittent, "own": OwnQuantiles}

Losses = dict[str, np.ndarray]  # of each set's offer; NaN for rows that no fold held out


class Forecasts(NamedTuple):
    """Rows with their predictions and the features of their other columns, on a timeline."""

    rows: Rows
    series: np.ndarray
    steps_ahead: np.ndarray
    phases: np.ndarray
    past: Past
    logged: LoggedQuantiles

    @classmethod
    def from_history(
        cls, history: History, stamps: Stamps, rows: Rows, logged: LoggedQuantiles
    ) -> "Forecasts":
        timing = history.rhythm.steps_ahead(stamps), history.rhythm.phases(stamps)
        return cls(rows, stamps.series, *timing, history.as_of(stamps), logged)

    def take(self, index: np.ndarray) -> "Forecasts":
        arrays = self.series[index], self.steps_ahead[index], self.phases[index]
        return Forecasts(self.rows[index], *arrays, self.past.take(index), self.logged.take(index))

    @property
    def sources(self) -> dict[str, Any]:
        """What each of the `OPTIONAL_SETS` is read from."""
        return {"intermittent": self.past.of_actuals, "own": self.logged}


@dataclass(frozen=True, eq=False)
class Pooled(Part, name="pooled"):
    scale: Scale
    plain: np.ndarray  # (α and β, levels)
    new: np.ndarray
    ranges: np.ndarray  # the least, median and greatest of each clue, and its deviation
    method: Method
    scores: np.ndarray  # at which the method's knots give the quantiles
    learned_share: float = 0.0
    optional: dict[str, Any] = field(default_factory=dict)  # those sets that the log allows
    shares: dict[str, float] = field(default_factory=dict)  # of each of those
    shifts: Shifts | None = None
    effects: InputEffects | None = None
    chance_bias: Any = (0.0, 0.0)  # the part of the median's α and β that may be luck

    @classmethod
    def fit(cls, forecasts: Forecasts, method: Method, earlier: Losses, seed: int) -> Self:
        """`method` is unfitted, and stays so. `earlier` are the rows' losses in earlier folds."""
        rows, method = forecasts.rows, copy.deepcopy(method)
        effects, n_series = InputEffects.fit(rows), len(np.unique(forecasts.series))
        scale = Scale.fit(effects.removed_from(rows) if effects else rows, forecasts.past, n_series)
        residual = rows.target - rows.prediction
        unit, clues = _clues(scale, effects, forecasts)
        plain = quantiles(LEVELS)(_horizon_terms(forecasts), residual / unit, rows.weight_or_ones)

        ranges = np.vstack([np.quantile(clues, [0, 0.5, 1], axis=0), clues.std(axis=0) + 1e-9])
        scaled = _for_method(rows, clues, ranges).but(target=residual / unit)
        method.check(NO_ERROR, scaled)
        folds = make_folds(None, scaled.target, scaled.blocks, timed=True)
        evidence = gather_evidence(
            NO_ERROR, scaled, folds, max_rows=method.max_rows, seed=seed, timed=True
        )
        estimate, held = method.fit(evidence), evidence.positions
        scores = np.quantile(estimate.score(evidence.held_out.target), LEVELS)
        pooled = cls(scale, plain, _new_series(scale, forecasts), ranges, method, scores)
        pooled = pooled.but(effects=effects, chance_bias=_chance_bias(plain, rows))
        earlier = {name: losses[held] for name, losses in earlier.items()}
        return pooled._with_shares(forecasts.take(held), unit[held], estimate, earlier)

    def with_new_series_like(self, forecasts: Forecasts) -> Self:
        """For an outcome model that would predict these if it did not know their series."""
        return self.but(new=_new_series(self.scale, forecasts))

    @property
    def keeps_rows(self) -> bool:
        """The history beside it holds the latest labels."""
        return True

    def estimate(self, forecasts: Forecasts) -> Estimate:
        return self.estimate_and_offers(forecasts)[0]

    def estimate_and_offers(self, forecasts: Forecasts) -> tuple[Estimate, dict[str, Offer]]:
        prediction, past = forecasts.rows.prediction, forecasts.past
        unit, clues = _clues(self.scale, self.effects, forecasts)
        by_method = self.method.estimate(_for_method(forecasts.rows, clues, self.ranges), NO_ERROR)
        offers = {"learned": self._learned(forecasts, unit, by_method)}
        errors = offers["learned"].taken(self.learned_share)
        for name, found in self.optional.items():
            offered = found.quantiles(prediction, forecasts.sources[name], errors)
            offers[name] = Offer(errors, offered, unit)
            errors = offers[name].taken(self.shares[name])
        if self.shifts:
            by_size = self.scale.at_size(prediction)
            shape = _horizon_terms(forecasts) @ self.plain
            offered = self.shifts.quantiles(prediction, past, by_size, shape)
            errors = mixed(errors, offered, self.shifts.probability(past, by_size))
        return as_estimate(prediction, errors, unit), offers

    def _learned(self, forecasts: Forecasts, unit: np.ndarray, by_method: Estimate) -> Offer:
        """The learned set against the plain one, each with the new one's share in it."""
        terms, newness = _horizon_terms(forecasts), _newness(forecasts.past)
        new = self.scale.at_size(forecasts.rows.prediction)[:, None] * (terms @ self.new)
        luck = (terms @ self.chance_bias)[:, None]
        plain, learned = (
            mixed(unit[:, None] * (scaled - luck), new, newness)
            for scaled in (terms @ self.plain, by_method.targets_at(self.scores))
        )
        return Offer(plain, learned, unit)

    def _with_shares(
        self, forecasts: Forecasts, unit: np.ndarray, by_method: Estimate, earlier: Losses
    ) -> Self:
        """With the other sets, and every share. `by_method` is out of the method's own folds."""
        rows = forecasts.rows

        def by_own_rows(offer: Offer) -> float:
            return likely_share(offer.losses(rows, lowest_target(rows)), rows.blocks)

        def by_folds(name: str, offer: Offer) -> float:
            judged = ~np.isnan(earlier[name][:, 0])
            if not judged.any():  # no fold is earlier than the first
                return by_own_rows(offer)
            return likely_share(earlier[name][judged], rows.blocks[judged])

        # Earlier folds are hard on the method, which had few rows then. Its own folds flatter it,
        # since they learn from later rows too.
        offer, optional, shares = self._learned(forecasts, unit, by_method), {}, {}
        learned_share = (by_folds("learned", offer) + by_own_rows(offer)) / 2
        errors = offer.taken(learned_share)
        for name, source in forecasts.sources.items():
            if found := OPTIONAL_SETS[name].fit(rows, source, errors):
                offer = Offer(errors, found.quantiles(rows.prediction, source, errors), unit)
                # Where the folds' method went astray, any other set would have helped. Losses are
                # about quadratic in the share, so at twice the best one these rows break even.
                optional[name] = found
                shares[name] = min(by_folds(name, offer), 2 * by_own_rows(offer))
                errors = offer.taken(shares[name])
        shifts = Shifts.fit(forecasts.past, self.scale.at_size(rows.prediction))
        return self.but(
            learned_share=learned_share, optional=optional, shares=shares, shifts=shifts
        )


def fit_rolling(
    forecasts: Forecasts, folds: list[Split], method: Method, seed: int
) -> tuple[Pooled, Estimate]:
    """Stage 2 from all rows, and the folds' estimates of their held-out rows, fold after fold."""
    rows, recent = forecasts.rows, forecasts.past.of_series
    losses = {
        name: np.full((len(rows), len(SHARES)), np.nan) for name in ["learned", *OPTIONAL_SETS]
    }

    def fitted_on(known: np.ndarray) -> Pooled:
        wild = WildValues.fit(rows[known], recent.take(known))
        known = known[~wild.among(rows.prediction, rows.target, recent)[known]]
        earlier = {name: each[known] for name, each in losses.items()}
        return Pooled.fit(forecasts.take(known), method, earlier, seed)

    estimates = []
    for known, held_out in folds:
        estimate, offers = fitted_on(known).estimate_and_offers(forecasts.take(held_out))
        estimates.append(estimate)
        for name, offer in offers.items():
            losses[name][held_out] = offer.losses(rows[held_out], lowest_target(rows[known]))
    return fitted_on(np.arange(len(rows))), Estimate.joined(estimates)


def _new_series(scale: Scale, forecasts: Forecasts) -> np.ndarray:
    """α' and β'. They are widened, since only so many series tell how much series differ."""
    rows, n_series = forecasts.rows, len(np.unique(forecasts.series))
    errors = (rows.target - rows.prediction) / scale.at_size(rows.prediction)
    found = quantiles(LEVELS)(_horizon_terms(forecasts), errors, rows.weight_or_ones)
    return found * (1 + 1 / np.sqrt(n_series))


def _chance_bias(plain: np.ndarray, rows: Rows) -> np.ndarray:
    """Forecasts that were too low for one season need not be so in the next."""
    [believed] = believed_miss(np.sign(rows.target - rows.prediction), 0.0, rows.blocks)
    return (1 - believed) * plain[:, len(LEVELS) // 2]


def _newness(past: Past) -> np.ndarray:
    return np.exp2(-past.of_series.weight[:, MIDDLE])


def _horizon_terms(forecasts: Forecasts) -> np.ndarray:
    return np.column_stack([np.ones(len(forecasts.rows)), np.sqrt(forecasts.steps_ahead) - 1])


def _clues(
    scale: Scale, effects: InputEffects | None, forecasts: Forecasts
) -> tuple[np.ndarray, np.ndarray]:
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
    factor = effects.factor(forecasts.rows) if effects else 1.0
    return factor * unit, np.column_stack(clues)


def _for_method(rows: Rows, clues: np.ndarray, ranges: np.ndarray) -> Rows:
    """The clues, held to the range of training and standardised, beside the other features."""
    least, median, greatest, deviation = ranges
    features = np.hstack([(clues.clip(least, greatest) - median) / deviation, rows.features])
    table = pd.DataFrame(features).add_prefix("x").assign(predicted_error=0.0)
    return rows.but(features=features, table=table, prediction=np.zeros(len(rows)))
