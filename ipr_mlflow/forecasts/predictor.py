"""How a model with a timeline answers: its stage 2 reads each series' history."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..columns.schema import as_table
from ..columns.timeline import Stamps, Timeline, as_column
from ..conformal.estimate import Estimate
from ..decisions.answers import Answers
from ..errors import InputError
from ..model.predictor import Batch, Predictor
from .history import History
from .pooled import Forecasts, Pooled
from .usual import Usual
from .wild import WildValues


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ForecastPredictor(Predictor):
    reliability: Pooled  # type: ignore[assignment]
    timeline: Timeline
    history: History
    fitted_history: History  # all settled, for `without_updates`
    usual: Usual
    wild: WildValues | None = None

    @property
    def method_follows_drift(self) -> bool:
        return True

    @property
    def filled_columns(self) -> list[Any]:
        return [] if self.timeline.cutoff is None else [self.timeline.cutoff]

    def example_row(self) -> dict[Any, Any]:
        """A forecast that is made now."""
        row = super().example_row() | {self.timeline.time: self.next_time()}
        return {name: value for name, value in row.items() if name not in self.filled_columns}

    def select(self, X: Any) -> pd.DataFrame:
        """With a cutoff for each row that has none."""
        table, name = as_table(X), self.timeline.cutoff
        needed = [self.timeline.time, *self.timeline.series_columns]
        given = {*map(str, table.columns)}
        if hasattr(X, "columns") and (absent := [n for n in needed if str(n) not in given]):
            raise InputError(
                f"The model's timeline needs the missing column(s) {absent}. Add them, with a "
                "value in every row."
            )
        if name is not None and str(name) not in given and hasattr(X, "columns"):
            table = table.copy(deep=False)
            table[name] = None
        table = super().select(table)
        if name is not None and (missing := table[name].isna().to_numpy()).any():
            table = self._with_cutoffs(table, missing)
        self.timeline.check_order(self.stamps(table), table.index)
        return table

    def stamps(self, table: pd.DataFrame) -> Stamps:
        stamps = self.timeline.read(self.reader.schema, table)
        if len(stamps) and stamps.clock != self.history.clock:
            raise InputError(
                f"Column {self.timeline.time!r} holds {stamps.clock}, but the model was fitted on "
                f"{self.history.clock}. Write it as in training."
            )
        return stamps

    def next_time(self) -> Any:
        """A time that could be forecast now, as JSON would hold it."""
        history = self.history
        time = history.latest + min(history.rhythm.step, history.rhythm.longest)
        if self.timeline.cutoff is None:
            time = history.latest + history.rhythm.step
        return (
            as_column(np.array([time]), "dates")[0].isoformat()
            if history.clock == "dates"
            else time
        )

    def answer(self, table: pd.DataFrame) -> Answers:
        answers = super().answer(table)
        is_unusual = self.usual.reasons(self.history, self.stamps(table), answers.prediction) != ""
        notes = answers.notes | {"unfamiliar": answers.notes["unfamiliar"] | is_unusual}
        return replace(answers, notes=notes)

    def unfamiliar_reasons(self, table: pd.DataFrame) -> np.ndarray:
        own = self.usual.reasons(self.history, self.stamps(table), self.predict(table))
        return np.where(own != "", own, super().unfamiliar_reasons(table))

    def groupings(self, table: pd.DataFrame) -> list[np.ndarray]:
        stamps, by_column = self.stamps(table), super().groupings(table)
        keys = [["series", "cutoff"], ["time", "cutoff"], ["series", "time"]]
        keys += [["series"], ["time"], ["cutoff"]]
        # Inputs such as a region may set rows apart too.
        inputs = [column.name for column in self.reader.encoder.columns]
        names = self.reader.schema.names
        shared = [cells for name, cells in zip(names, by_column, strict=True) if name in inputs]
        return [*(stamps.key(*fields) for fields in keys), *shared]

    def contributions(self, table: pd.DataFrame, error: np.ndarray) -> np.ndarray:
        """Rows are compared with forecasts that are made now, not with those of training."""
        assert self.background
        values, history = list(self.background.values), self.history
        n_rows, names = len(values[0]), self.reader.schema.names
        ahead = np.full(n_rows, history.rhythm.step)
        if self.timeline.cutoff is not None:
            ahead = history.rhythm.longest * np.arange(1, n_rows + 1) / n_rows
        for name, offset in zip(self.timeline.time_columns, [ahead, 0.0], strict=False):
            moments = as_column(np.full(n_rows, history.latest) + offset, history.clock)
            values[names.index(name)] = list(moments)
        now = replace(self, background=self.background.but(values=values))
        return Predictor.contributions(now, table, error)

    def _by_method(self, batch: Batch, _: Estimate) -> Estimate:
        stamps = self.stamps(batch.table)
        logged = self.outcome.logged_quantiles(batch.table)
        forecasts = Forecasts.from_history(self.history, stamps, batch.rows, logged)
        return self.reliability.estimate(forecasts)

    def _with_cutoffs(self, table: pd.DataFrame, missing: np.ndarray) -> pd.DataFrame:
        """The latest label's time; or for a row that is no later, one step before its own."""
        name, history = self.timeline.cutoff, self.history
        stamps = replace(self.timeline, cutoff=None).read(self.reader.schema, table)
        step_before = stamps.time - history.rhythm.step
        known = history.known_until(stamps.but(cutoff=step_before))
        cutoff = np.where(stamps.time > known, known, step_before)
        if not missing.all():
            cutoff[~missing] = self.timeline.read_times(table[~missing], name)[0]
        table = table.copy(deep=False)
        table[name] = as_column(cutoff, history.clock)
        return table
