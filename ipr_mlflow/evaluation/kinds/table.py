"""How a table's rows are set aside, summed, watched and replayed."""

import copy
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.timeline import Stamps
from ipr_mlflow.columns.times import read_time
from ipr_mlflow.evaluation.kinds.splitting import split_table
from ipr_mlflow.model.updating import rewound
from ipr_mlflow.regressor import ReliabilityRegressor

TOTAL_ROWS = 10


class Totals(NamedTuple):
    """A way to sum rows, as a user would."""

    keys: np.ndarray  # each row's total, numbered from 0 in the order of any time
    made_of: str  # such as "one group"


class Series(NamedTuple):
    """What each row of a log is a forecast of."""

    stamps: Stamps
    columns: list[Any]  # that name a series
    names: pd.Series
    steps_ahead: np.ndarray
    has_cutoffs: bool


class Table:
    """Rows whose answers do not depend on each other's labels."""

    def split(
        self, rows: Labelled, share: float | None, seed: int, champion: ReliabilityRegressor | None
    ) -> tuple[Labelled, Labelled]:
        """The rows to train on, and those to test on."""
        return split_table(rows, share, seed, champion)

    def series(self, model: ReliabilityRegressor, table: pd.DataFrame) -> Series | None:
        return None

    def totals(self, model: ReliabilityRegressor, rows: Labelled, seed: int) -> list[Totals]:
        for values, made_of in (rows.groups, "one group"), (rows.time, "one time"):
            if values is not None and values.nunique() <= len(rows) / 2:
                return [Totals(pd.factorize(values, sort=values is rows.time)[0], made_of)]
        if rows.time is None and rows.groups is not None:  # or one group would sway many totals
            groups = pd.factorize(rows.groups)[0]
            places = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
            return [Totals(places // TOTAL_ROWS, f"{TOTAL_ROWS} random rows or groups")]
        if rows.time is None:
            places, order = np.random.default_rng(seed).permutation(len(rows)), "random"
        else:
            places, order = np.argsort(rows.time.argsort(kind="stable").to_numpy()), "successive"
        return [Totals(places // TOTAL_ROWS, f"{TOTAL_ROWS} {order} rows")]

    def watched_by(
        self, model: ReliabilityRegressor, table: pd.DataFrame, time: Any, by: Any, ids: Any
    ) -> tuple[Any, Any, Any]:
        """The time, the streams and the ids by which to monitor, given what the user named."""
        return time, by, ids

    def testing(
        self, model: ReliabilityRegressor, table: pd.DataFrame, served: pd.DataFrame
    ) -> pd.DataFrame:
        """`served` with `tests`, whether a label can test the model, and its number of `copies`."""
        tests = served["target"].notna() & served["status"].isin(["fresh", "served"])
        return served.assign(tests=tests, copies=1)

    def before(self, model: ReliabilityRegressor, rows: Labelled) -> ReliabilityRegressor | None:
        """A model that is kept updated, as it stood before these rows.

        None if it is not kept updated, or if their times cannot be set beside its log's.
        """
        if rows.time is None or not (updates := model.fitted_.updates):
            return None
        moments, clock = read_time(rows.time, len(rows))
        if clock != updates.log.clock:
            return None
        earlier = copy.copy(model)
        earlier.fitted_ = rewound(model.fitted_, np.nextafter(moments.min(), -np.inf))
        return earlier

    def issued(self, model: ReliabilityRegressor, rows: Labelled) -> Labelled:
        """The rows that the model could have answered, each with the time when it would have."""
        return rows

    def replay(
        self, model: ReliabilityRegressor, rows: Labelled, periods: list[Labelled], level: float
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The outputs for these periods of `issued(rows)`, with and without updates between."""
        learner, updated, unchanged = copy.copy(model), [], []
        for past, present in zip([None, *periods], periods, strict=False):
            if past is not None:
                with warnings.catch_warnings(action="ignore"):  # no user asked for this update
                    learner.update(past.X, past.y, time=past.time)
            updated.append(learner.answer(present.X).against(present.y, level))
            unchanged.append(model.answer(present.X).against(present.y, level))
        return pd.concat(updated), pd.concat(unchanged)
