"""One resumable Optuna search, whose winner must beat the starting values beyond noise.

Two trials are scored on the same held-out rows. With d the differences between their losses on
B bundles of those rows, one beats the other if mean(d) > 1.645 × sd(d) / √B: a paired one-sided
test at 5%.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import optuna
import pandas as pd
from numpy.linalg import LinAlgError
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from ipr_mlflow.core.progress import report
from ipr_mlflow.errors import InputError
from ipr_mlflow.tuning.journal import open_study
from ipr_mlflow.tuning.spaces import Space, chosen, storable

Params = dict[str, Any]
# Yields the loss so far after each fold, so that a hopeless trial can be cut short.
Objective = Callable[[Params], Iterable[float]]

DEFAULT_TRIALS = 20
PATIENCE = 8  # trials without a gain, after which the default search stops
CLEAR_GAIN = 1.645  # standard errors
STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


class Loss(float):
    """A loss that knows its sums over independent bundles of rows, which show its noise."""

    bundles: list[float]

    @classmethod
    def from_bundles(cls, value: float, bundles: np.ndarray) -> Self:
        loss = cls(value)
        loss.bundles = bundles.tolist()
        return loss


@dataclass(frozen=True)
class Search:
    """With neither `n_trials` nor `timeout`, it stops once it no longer gains."""

    n_trials: int | None
    seed: int
    timeout: float | None = None
    storage: Any = None
    name: str = "search"
    label: str = "trials"  # in reports of progress
    progress: bool = False  # whether to show a bar of its own

    def run(
        self, objective: Objective, space: Space, start: Params, variants: Sequence[Params] = ()
    ) -> tuple[Params, pd.DataFrame]:
        """The winning parameters and every trial.

        The first trial is `start`, and the next are `start` with each of the `variants`. The rest
        search the `space` from the best of those.
        """
        openings = [start, *(start | variant for variant in variants)]
        deadline = time.monotonic() + (math.inf if self.timeout is None else self.timeout)
        hidden = None if self.progress else True  # None hides it from unattended logs
        with _quiet(), tqdm(desc=self.label, total=self.n_trials, disable=hidden) as bar:
            pruner = optuna.pruners.MedianPruner(n_startup_trials=1)
            study = open_study(self.storage, self.name, pruner)
            while True:
                finished = study.get_trials(False, tuple(STATES))
                bar.update(len(finished) - bar.n)
                report(self.label, len(finished), self.n_trials)
                is_late = time.monotonic() > deadline
                if finished and (is_late or self._is_spent(finished, len(openings))):
                    break
                study.sampler = self._sampler(len(finished))
                trial = study.ask(storable(space) if len(finished) >= len(openings) else {})
                params = _opening(len(finished), finished, openings) | chosen(space, trial.params)
                _evaluate(study, trial, objective, params)
        _report_failures(finished)
        history = _history(finished, space, openings)
        return history["params"][history["best"]].item(), history

    def _is_spent(self, finished: list[FrozenTrial], n_openings: int) -> bool:
        if self.n_trials:
            return len(finished) >= self.n_trials
        works = any(trial.state == TrialState.COMPLETE for trial in finished)
        if works and self.timeout is not None:
            return False
        without_gain = len(finished) - max(_last_gain(finished) + 1, n_openings)
        return (works and without_gain >= PATIENCE) or len(finished) >= DEFAULT_TRIALS

    def _sampler(self, n_finished: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.TPESampler(
            n_startup_trials=6,
            # A seed for each trial makes a resumed search go on as an unbroken one would.
            seed=(self.seed + n_finished) % 2**32,
            constant_liar=False,
            multivariate=True,
            # Otherwise it models only what all trials share, and the first has no parameters.
            group=True,
        )


def _evaluate(study: optuna.Study, trial: optuna.Trial, losses: Objective, params: Params) -> None:
    try:
        for step, loss in enumerate(losses(params)):
            if not math.isfinite(loss):
                raise FloatingPointError(f"The loss is {loss}.")
            trial.report(float(loss), step)
            if trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                return
    # Some settings make a learner diverge. That is a result, and must not be tried for ever.
    except (FloatingPointError, InputError, LinAlgError) as error:
        trial.set_user_attr("error", str(error))
        study.tell(trial, state=TrialState.FAIL)
    else:
        trial.set_user_attr("bundles", getattr(loss, "bundles", []))
        study.tell(trial, float(loss))


def _loss(trial: FrozenTrial) -> float:
    complete = trial.state == TrialState.COMPLETE
    return trial.value if complete and trial.value is not None else math.inf


def _beats(trial: FrozenTrial, other: FrozenTrial) -> bool:
    """Whether its loss is lower by more than rounding, and beyond noise where that is known."""
    if not _loss(trial) < _loss(other) or math.isclose(_loss(trial), _loss(other)):
        return False
    if len(other.user_attrs.get("bundles", [])) < 2:
        return True
    gain = np.subtract(other.user_attrs["bundles"], trial.user_attrs["bundles"])
    return gain.mean() > CLEAR_GAIN * gain.std(ddof=1) / math.sqrt(len(gain))


def _winner(trials: list[FrozenTrial]) -> int:
    """The position of the best trial among the first and those that beat it."""
    better = [k for k, trial in enumerate(trials) if _beats(trial, trials[0])]
    return min(better, key=lambda k: _loss(trials[k]), default=0)


def _last_gain(trials: list[FrozenTrial]) -> int:
    leader = 0
    for k, trial in enumerate(trials):
        if _beats(trial, trials[leader]):
            leader = k
    return leader


def _opening(position: int, trials: list[FrozenTrial], openings: list[Params]) -> Params:
    """The values that the trial at this position starts from."""
    if position < len(openings):
        return openings[position]
    return openings[min(range(len(openings)), key=lambda k: _loss(trials[k]))]


def _report_failures(trials: list[FrozenTrial]) -> None:
    causes = [t.user_attrs.get("error", "") for t in trials if t.state == TrialState.FAIL]
    if len(causes) == len(trials):
        raise InputError(f"Every tuning trial failed. The first: {causes[0]}")
    if causes:
        message = f"{len(causes)} of {len(trials)} tuning trials failed. The first: {causes[0]}"
        warnings.warn(message, stacklevel=3)


def _history(trials: list[FrozenTrial], space: Space, openings: list[Params]) -> pd.DataFrame:
    history = pd.DataFrame(
        {
            "trial": number,
            "state": STATES[trial.state],
            "loss": math.nan if trial.value is None else trial.value,
            # A pruned trial's loss is of fewer folds, so only this one compares all trials.
            "first_fold_loss": trial.intermediate_values.get(0, math.nan),
            "seconds": trial.duration.total_seconds() if trial.duration else 0.0,
            "params": _opening(number, trials, openings) | chosen(space, trial.params),
        }
        for number, trial in enumerate(trials)
    )
    return history.assign(best=history["trial"] == _winner(trials))


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
