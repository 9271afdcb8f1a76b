"""The fitted state of several targets. It has the verbs of one target's, and passes each on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from ..columns.schema import Schema
from ..conformal.calibrated import Calibrated
from ..core.parts import Part
from ..decisions.answers import Answers
from ..decisions.outputs import Output
from ..decisions.review import ReviewRule
from ..errors import InputError
from ..learners import Learner
from ..model import calibrating, fitting, summing
from ..model.fitted import Fitted
from ..model.settings import Settings, draw_seed
from ..reliability.base import Method
from ..updates.updating import Intake, Updates
from .copula import Copula
from .distribution import JointDistribution
from .labelled import LabelledTargets
from .naming import about, prefixed, value_for

T = TypeVar("T")
# A state, with the positions and the distributions of the rows that calibrated it.
Calibrating = tuple[Fitted, np.ndarray, Calibrated]


@dataclass(frozen=True, eq=False, repr=False)
class Several(Part, name="several"):
    target_name = timeline = None

    states: dict[str, Fitted]  # each as it would be if its target were the only one
    copula: Copula

    @classmethod
    def fit(cls, settings: dict[str, Settings], rows: LabelledTargets, outcome_data: Any) -> Self:
        """One seed gives all targets the same folds, as far as they have the same rows."""
        seed = draw_seed(settings[rows.names[0]].random_state)
        if unknown := [name for name in rows.names if rows.y[name].isna().all()]:
            raise InputError(f"No row has a value of {unknown}. Leave such targets out.")

        def fitted(name: str) -> Calibrating:
            own_settings = replace(settings[name], random_state=seed)
            own_data = rows.outcome_data_for(name, outcome_data)
            return fitting.fit(Fitted, own_settings, rows.for_target(name), own_data, rows.X)

        return cls._joined(rows, _learn_each(rows.names, fitted), seed)

    @classmethod
    def _joined(cls, rows: LabelledTargets, learned: dict[str, Calibrating], seed: int) -> Self:
        """The copula learns from just those rows that calibrated each target."""
        low, high = np.full((2, *rows.y.shape), np.nan)
        for k, (name, (_, positions, calibrated)) in enumerate(learned.items()):
            at = np.flatnonzero(rows.y[name].notna())[positions]
            low[at, k], high[at, k] = calibrated.pit_range(rows.target[at, k])
        weight = np.ones(len(rows)) if rows.sample_weight is None else rows.sample_weight.to_numpy()
        used = ~np.isnan(low).all(axis=1) & (weight > 0)
        states = {name: state for name, (state, _, _) in learned.items()}
        return cls(states, Copula.fit(low[used], high[used], weight[used], seed))

    @property
    def names(self) -> list[str]:
        return list(self.states)

    @cached_property
    def schema(self) -> Schema:
        """The columns that any of the targets takes, in the order of training."""
        first, *others = (state.schema for state in self.states.values())
        columns = {column.name: column for schema in [*others, first] for column in schema.columns}
        names = first.names
        for place, name in first.left_out:
            names.insert(place, name)
        left_out = tuple((place, name) for place, name in first.left_out if name not in columns)
        return first.but(columns=[columns[n] for n in names if n in columns], left_out=left_out)

    @property
    def n_calibration_rows(self) -> int:
        return min(state.n_calibration_rows for state in self.states.values())

    @property
    def outcome(self) -> dict[str, Learner]:
        return self._each(lambda _, state: state.outcome)

    @property
    def reliability(self) -> dict[str, Method]:
        return self._each(lambda _, state: state.reliability)

    @property
    def review(self) -> dict[str, ReviewRule | None]:
        return self._each(lambda _, state: state.review)

    @property
    def stages_keeping_rows(self) -> list[str]:
        return sorted(
            {name for state in self.states.values() for name in state.stages_keeping_rows}
        )

    @property
    def updates(self) -> list[Updates]:
        return [state.updates for state in self.states.values() if state.updates]

    @property
    def new_rows(self) -> list[Any]:
        return [figures for state in self.states.values() for figures in state.new_rows]

    @property
    def filled_columns(self) -> list[Any]:
        return []

    def example_row(self) -> dict[Any, Any]:
        return {column.name: column.typical for column in self.schema.columns}

    def unfamiliar_reasons(self, table: pd.DataFrame) -> np.ndarray:
        """The first that any target gives."""
        reasons = [state.unfamiliar_reasons(state.select(table)) for state in self.states.values()]
        return reduce(lambda first, other: np.where(first != "", first, other), reasons)

    def select(self, X: Any) -> pd.DataFrame:
        return self.schema.select(X)

    def conformalize(self, settings: dict[str, Settings], rows: LabelledTargets) -> Self:
        def recalibrated(name: str) -> Calibrating:
            own_rows = rows.for_target(name).not_empty()
            return calibrating.conformalize(self.states[name], settings[name].answering, own_rows)

        return self._joined(rows, _learn_each(self.names, recalibrated), seed=0)

    def update(self, rows: LabelledTargets) -> tuple[Self, Intake]:
        """Each target follows its own labels, and the copula stays. A label is one cell."""
        updated = _learn_each(
            self.names, lambda name: self.states[name].update(rows.for_target(name))
        )
        states = {name: state for name, (state, _) in updated.items()}
        counts = np.sum([intake for _, intake in updated.values()], axis=0)
        return replace(self, states=states), Intake(*counts.tolist())

    def without_updates(self) -> Self:
        return replace(self, states=self._each(lambda _, state: state.without_updates()))

    def knowing(self, rows: LabelledTargets) -> Self:
        return self

    def has_seen(self, rows: LabelledTargets) -> np.ndarray:
        """A row is seen if it is with any of its targets."""
        seen = np.zeros(len(rows), bool)
        for name, state in self.states.items():
            seen[rows.y[name].notna().to_numpy()] |= state.has_seen(rows.for_target(name))
        return seen

    def as_served(
        self, table: pd.DataFrame, rows: LabelledTargets, level: float | None, answers: Any
    ) -> pd.DataFrame:
        def served(name: str, state: Fitted) -> pd.DataFrame:
            own_answers = answers and answers[name]
            return state.as_served(state.select(table), rows.for_target(name), level, own_answers)

        return pd.DataFrame(prefixed(self._each(served)))

    def with_goal(self, tolerance: Any, min_precision: float | None) -> Self:
        def with_own(name: str, state: Fitted) -> Fitted:
            own = value_for(name, tolerance, self.names, "tolerance")
            return state.with_goal(own, None if own is None else min_precision)

        return replace(self, states=self._each(with_own))

    def supports(self, level: float) -> bool:
        return all(state.supports(level) for state in self.states.values())

    def level_of_each(self, joint_level: float) -> float:
        return self.copula.level_of_each(joint_level)

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return np.column_stack(
            [state.predict(state.select(table)) for state in self.states.values()]
        )

    def answer(self, table: pd.DataFrame) -> dict[str, Answers]:
        return self._each(lambda _, state: state.answer(state.select(table)))

    def outputs(
        self, table: pd.DataFrame, levels: Sequence[float], **options: Any
    ) -> list[dict[str, Any]]:
        def own_outputs(name: str, state: Fitted) -> list[dict[str, Any]]:
            return state.outputs(state.select(table), levels, **self._options_for(name, options))

        by_target = self._each(own_outputs)
        return [
            prefixed({name: by_target[name][k] for name in by_target}) for k in range(len(levels))
        ]

    def output_columns(self, **options: Any) -> list[Output]:
        return [
            replace(column, name=f"{name}_{column.name}")
            for name, state in self.states.items()
            for column in state.output_columns(**self._options_for(name, options))
        ]

    def distribution(self, table: pd.DataFrame) -> JointDistribution:
        margins = self._each(lambda _, state: state.distribution(state.select(table)))
        return JointDistribution(margins, self.copula)

    def totals(self, batches: Iterable[tuple[Any, Any]], level: float) -> pd.DataFrame:
        tables = summing.totals(list(self.states.values()), batches, level)
        own = {
            name: table.drop(columns="rows") for name, table in zip(self.names, tables, strict=True)
        }
        return tables[0][["rows"]].assign(**prefixed(own))

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        explained = self._each(lambda _, state: state.explain(state.select(table)))
        return pd.concat(explained, axis="columns")

    def _each(self, work: Callable[[str, Fitted], T]) -> dict[str, T]:
        return {name: work(name, state) for name, state in self.states.items()}

    def _options_for(self, name: str, options: dict[str, Any]) -> dict[str, Any]:
        return {key: value_for(name, value, self.names, key) for key, value in options.items()}


def _learn_each(names: list[str], learn: Callable[[str], T]) -> dict[str, T]:
    """An error or a warning says which target it is about."""
    learned = {}
    for name in names:
        with about(name):
            learned[name] = learn(name)
    return learned
