"""How a log of forecasts is set aside, summed, watched and replayed: always as of a cutoff."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.columns.timeline import Stamps, Timeline, as_column
from ipr_mlflow.evaluation.kinds.splitting import TEST_SHARE
from ipr_mlflow.evaluation.kinds.table import Series, Table, Totals
from ipr_mlflow.forecasts.folds import origins_at
from ipr_mlflow.forecasts.forecaster import Forecaster
from ipr_mlflow.model.updating import rewound
from ipr_mlflow.regressor import ReliabilityRegressor


@dataclass(frozen=True)
class ForecastLog(Table):
    """Rows whose answers read their series' earlier labels."""

    timeline: Timeline

    def split(
        self, rows: Labelled, share: float | None, seed: int, champion: ReliabilityRegressor | None
    ) -> tuple[Labelled, Labelled]:
        """The labels that were known at some cutoff, and the forecasts from that cutoff on.

        If the log allows, a `champion` was fitted on no label after that cutoff either.
        """
        table = as_table(rows.X)
        stamps = self.timeline.read_alone(table)
        self.timeline.check_order(stamps, table.index)
        kept = self.timeline.distinct(stamps, rows.target, table)
        rows, stamps = rows[kept], stamps[kept]
        (origin,) = origins_at(stamps, np.array([1 - (share or TEST_SHARE)]))
        if champion is not None and champion.timeline_:
            new = stamps.cutoff[stamps.cutoff >= _state(champion).fitted_history.latest]
            origin = max(origin, new.min()) if len(new) else origin
        return rows[stamps.time <= origin], rows[stamps.cutoff >= origin]

    def series(self, model: ReliabilityRegressor, table: pd.DataFrame) -> Series:
        state = _state(model)
        stamps = state.stamps(table)
        steps_ahead = state.history.rhythm.steps_ahead(stamps)
        columns, names = self.timeline.series_columns, self._names(model, table)
        return Series(stamps, columns, names, steps_ahead, self.timeline.cutoff is not None)

    def totals(self, model: ReliabilityRegressor, rows: Labelled, seed: int) -> list[Totals]:
        """A total is of forecasts that were made together, and share a series or a time."""
        stamps, totals = _stamps(model, rows), []
        shared = {"one series' horizons": stamps.series, "all series at one time": stamps.time}
        for made_of, values in shared.items():
            keys = pd.Series(stamps.time).groupby([stamps.cutoff, values]).ngroup().to_numpy()
            if keys.max() + 1 < len(keys):  # else each is a single row
                totals.append(Totals(keys, made_of))
        return totals

    def watched_by(
        self, model: ReliabilityRegressor, table: pd.DataFrame, time: Any, by: Any, ids: Any
    ) -> tuple[Any, Any, Any]:
        """The timeline gives the time and the ids. By default each series is watched."""
        time = pd.Series(self.timeline.typed(table, self.timeline.time), name=self.timeline.time)
        if by is None and self.timeline.series_columns:
            by = self._names(model, table)
        return time, by, None

    def testing(
        self, model: ReliabilityRegressor, table: pd.DataFrame, served: pd.DataFrame
    ) -> pd.DataFrame:
        """The forecasts of one actual count as one label. Each is judged as of its own cutoff."""
        history, stamps = _state(model).history, _state(model).stamps(table)
        tests = super().testing(model, table, served)["tests"]
        is_repeat = pd.Series(stamps.ids).where(tests, 0).duplicated()
        tests &= ~is_repeat & ((served["status"] == "served") | ~history.is_forgotten(stamps))
        has_hindsight = stamps.cutoff < history.known_until(stamps)
        # The intervals follow a series that has left its forecasts, which must not hide that.
        prediction, target = served[["prediction", "target"]].to_numpy(float).T
        side = _state(model).lasting_misses(table, prediction, target)
        ends = {
            end: served[end].mask(side != 0, 1.0 * (side > 0)) for end in ("pit_low", "pit_high")
        }
        return served.assign(
            **ends,
            tests=tests,
            copies=tests.groupby(stamps.key("series", "time")).transform("sum").clip(lower=1),
            unfamiliar=served["unfamiliar"] & ~(tests & has_hindsight),
        )

    def before(self, model: ReliabilityRegressor, rows: Labelled) -> None:
        """No replay is needed: `knowing` gives any forecaster the labels up to each cutoff."""

    def issued(self, model: ReliabilityRegressor, rows: Labelled) -> Labelled:
        state, stamps = _state(model), _stamps(model, rows)
        cutoffs = stamps.time if self.timeline.cutoff is None else stamps.cutoff
        issued = replace(rows, time=pd.Series(as_column(cutoffs, stamps.clock)))
        # No model could have given the others their answers: the fit itself knew later labels.
        after_fit = stamps.cutoff >= state.fitted_history.latest
        return issued[after_fit & ~state.history.is_forgotten(stamps)]

    def replay(
        self, model: ReliabilityRegressor, rows: Labelled, periods: list[Labelled], level: float
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A period of cutoffs is answered from the labels up to its first."""
        time, learner, learned_until = _stamps(model, rows).time, copy.copy(model), -np.inf
        updated, unchanged = list[pd.DataFrame](), list[pd.DataFrame]()
        for present in periods:
            cutoff = _stamps(model, present).cutoff.min()
            past, learned_until = rows[(learned_until < time) & (time <= cutoff)], cutoff
            with warnings.catch_warnings(action="ignore"):  # no user asked for this update
                learner.update(past.X, past.y)
            for outputs, each in ((updated, learner), (unchanged, model)):
                state = rewound(each.fitted_, cutoff)  # the histories need no rewinding
                outputs.append(state.answer(state.select(present.X)).against(present.y, level))
        return pd.concat(updated), pd.concat(unchanged)

    def _names(self, model: ReliabilityRegressor, table: pd.DataFrame) -> pd.Series:
        columns = " / ".join(map(str, self.timeline.series_columns))
        return pd.Series(self.timeline.series_names(model.schema_, table), name=columns)


def brought_up_to_date(
    tested: ReliabilityRegressor, everything: Labelled
) -> ReliabilityRegressor | None:
    """A copy that has learned the later labels, without which its histories would be stale.

    None if it needs a new fit: where cutoffs are few, the longest horizons may all fall after
    the test begins.
    """
    history, stamps = _state(tested).history, _stamps(tested, everything)
    if history.rhythm.is_beyond(stamps).mean() >= 0.01:
        return None
    later = everything[stamps.time > history.latest]
    with warnings.catch_warnings(action="ignore"):  # of labels too old to tell the drift
        return copy.copy(tested).update(later.X, later.y)


def _state(model: ReliabilityRegressor) -> Forecaster:
    return cast(Forecaster, model.fitted_)


def _stamps(model: ReliabilityRegressor, rows: Labelled) -> Stamps:
    return _state(model).stamps(model.fitted_.select(rows.X))
