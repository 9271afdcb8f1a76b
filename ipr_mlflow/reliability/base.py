"""The interface of a reliability method, and the evidence that it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..columns.folds import Split, k_folds
from ..conformal.estimate import Estimate
from ..core.parts import Part
from ..core.rows import Rows, sample_index
from ..learners import Learner
from ..learners.base_learners import Signals


@dataclass(frozen=True)
class Fitted:
    """An outcome model with the labelled rows that stand for its training data."""

    model: Learner
    source: Rows
    index: Any = field(default_factory=lambda: slice(None))

    @property
    def rows(self) -> Rows:
        return self.source[self.index]


class Whole(NamedTuple):
    """All held-out rows of a large table. They are predicted only for a method that asks."""

    predicted: Callable[[], Rows]
    sample: np.ndarray  # where `Evidence.held_out` lies among them


@dataclass
class Evidence:
    """Everything that stage 2 may learn from."""

    held_out: Rows  # each with a prediction by a model that had not seen it
    origin: np.ndarray  # for each held-out row, which of `folds` predicted it
    positions: np.ndarray  # for each held-out row, its place among the rows given to `fit`
    folds: list[Fitted]
    final: Fitted
    outcome_rows: Rows | None  # a frozen model's own training rows; never a source of errors
    seed: int
    timed: bool = False  # whether blocks are in the order of time
    cache: dict[str, Any] = field(default_factory=dict)  # work that tuning trials share
    whole: Whole | None = None  # if `held_out` is a sample
    signals: Signals | None = None  # of the held-out rows, if the outcome is a blend
    n_jobs: int | None = None

    @property
    def labelled(self) -> Rows:
        """Every row with a target."""
        if self.outcome_rows is None:
            return self.final.rows
        return self._beside_outcome_rows(self.held_out)

    def splits(self, n_splits: int) -> Iterator[tuple[Rows, np.ndarray]]:
        """Rows to learn from, and the positions of held-out rows that are kept apart from them."""
        if self.outcome_rows is not None:
            for train, test in k_folds(self.held_out.blocks, n_splits):
                yield self._beside_outcome_rows(self.held_out[train]), test
            return
        # The outcome's folds, which may be the user's own, merged where they are too many.
        numbers = np.unique(self.origin)
        for merged in np.array_split(numbers, min(n_splits, len(numbers))):
            train = reduce(np.intersect1d, (self.folds[number].index for number in merged))
            yield self.final.source[train], np.flatnonzero(np.isin(self.origin, merged))

    def _beside_outcome_rows(self, rows: Rows) -> Rows:
        assert self.outcome_rows is not None
        own = self.outcome_rows
        own = own.but(weight=own.weight_or_ones, blocks=own.blocks + self.held_out.blocks.max() + 1)
        return own + rows.but(weight=rows.weight_or_ones)


class Method(Part, ABC):
    """A way to estimate each prediction's error. Add one to `METHODS` to give it a name."""

    max_rows: ClassVar[int | None] = None  # of held-out rows; more are sampled down
    keeps_rows: bool = False  # whether a saved model holds training rows
    caveat: str = ""  # what the user should know about the fit

    def check(self, outcome: Learner, rows: Rows) -> None:
        """Refuse, before any fitting, what this method cannot do."""

    @abstractmethod
    def fit(self, evidence: Evidence) -> Estimate:
        """Learn, and estimate each held-out row without the help of its own target."""

    def cross_estimate(self, evidence: Evidence) -> Estimate:
        """What `fit` returns. Tuning needs no more, so this may skip what only new rows need."""
        return self.fit(evidence)

    @abstractmethod
    def estimate(self, rows: Rows, outcome: Learner) -> Estimate:
        """Estimate new rows, which carry the outcome model's prediction."""


def gather_evidence(
    outcome: Learner,
    rows: Rows,
    splits: list[Split],
    *,
    outcome_rows: Rows | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    timed: bool = False,
    n_jobs: int | None = None,
    models: list[Learner] | None = None,
) -> Evidence:
    """Fit the outcome model on each split and on all rows, and predict the rows held out.

    A caller who has those `models` already may give them.
    """
    if outcome.frozen and outcome_rows is not None:
        final = Fitted(outcome, outcome_rows)
        folds, splits = [final], [(np.arange(0), np.arange(len(rows)))]
    else:
        indexes: list[Any] = [*(train for train, _ in splits), slice(None)]
        models = models or outcome.cross_fit(rows, splits, n_jobs)
        *folds, final = (Fitted(m, rows, index) for m, index in zip(models, indexes, strict=True))

    origin = np.full(len(rows), -1)
    for number, (_, test) in enumerate(splits):
        origin[test] = number
    positions = np.flatnonzero((origin >= 0) & (rows.weight_or_ones > 0))
    sample = sample_index(len(positions), max_rows, seed)
    kept = positions[sample]
    held_out, signals = _predicted(rows, kept, origin, folds)
    evidence = Evidence(held_out, origin[kept], kept, folds, final, outcome_rows, seed, timed)
    evidence.signals, evidence.n_jobs = signals, n_jobs
    if len(kept) < len(positions):
        evidence.whole = Whole(lambda: _predicted(rows, positions, origin, folds)[0], sample)
    return evidence


def _predicted(
    rows: Rows, positions: np.ndarray, origin: np.ndarray, folds: list[Fitted]
) -> tuple[Rows, Signals | None]:
    """The rows at these positions, each predicted by the fold that held it out; and any signals."""
    rows, origin = rows[positions], origin[positions]
    prediction, signals = np.empty(len(positions)), []
    for number in np.unique(origin):
        answered = folds[number].model.predicted(rows[origin == number])
        prediction[origin == number] = answered.prediction
        signals += [answered.signals] if len(answered.signals) else []
    by_row = np.argsort(np.argsort(origin, kind="stable"))
    return rows.but(prediction=prediction), Signals.joined(signals)[by_row] if signals else None
