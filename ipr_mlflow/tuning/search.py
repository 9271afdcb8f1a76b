"""One resumable Optuna search."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import optuna
import pandas as pd
from numpy.linalg import LinAlgError
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from ipr_mlflow.errors import InputError
from ipr_mlflow.tuning.journal import open_storage
from ipr_mlflow.tuning.spaces import Space, chosen, storable

Params = dict[str, Any]
# Yields the loss so far after each fold, so that a hopeless trial can be cut short.
Objective = Callable[[Params], Iterable[float]]

DEFAULT_TRIALS = 20
STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


@dataclass(frozen=True)
class Search:
    n_trials: int | None
    seed: int
    timeout: float | None = None
    storage: Any = None
    name: str = "search"
    progress: str | None = None  # the progress bar's label

    def run(self, objective: Objective, space: Space, start: Params) -> tuple[Params, pd.DataFrame]:
        """The best parameters and every trial. The first trial is `start`."""
        deadline = time.monotonic() + (math.inf if self.timeout is None else self.timeout)
        with (
            _quiet(),
            tqdm(desc=self.progress, total=self.n_trials, disable=not self.progress) as bar,
        ):
            study = optuna.create_study(
                storage=open_storage(self.storage),
                study_name=self.name,
                load_if_exists=True,
                pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
            )
            while True:
                finished = study.get_trials(False, tuple(STATES))
                bar.update(len(finished) - bar.n)
                if finished and (self._is_spent(finished) or time.monotonic() > deadline):
                    break
                study.sampler = self._sampler(len(finished))
                trial = study.ask(storable(space) if finished else {})
                _evaluate(study, trial, objective, start | chosen(space, trial.params))
        _report_failures(finished)
        history = _history(finished, space, start)
        return history["params"][history["best"]].item(), history

    def _is_spent(self, finished: list[FrozenTrial]) -> bool:
        works = any(trial.state == TrialState.COMPLETE for trial in finished)
        return len(finished) >= (self.n_trials or (math.inf if works else DEFAULT_TRIALS))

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
            trial.report(loss, step)
            if trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                return
    # Some settings make a learner diverge. That is a result, and must not be tried for ever.
    except (FloatingPointError, InputError, LinAlgError) as error:
        trial.set_user_attr("error", str(error))
        study.tell(trial, state=TrialState.FAIL)
    else:
        study.tell(trial, loss)


def _report_failures(trials: list[FrozenTrial]) -> None:
    causes = [t.user_attrs.get("error", "") for t in trials if t.state == TrialState.FAIL]
    if len(causes) == len(trials):
        raise InputError(f"Every tuning trial failed. The first: {causes[0]}")
    if causes:
        message = f"{len(causes)} of {len(trials)} tuning trials failed. The first: {causes[0]}"
        warnings.warn(message, stacklevel=3)


def _history(trials: list[FrozenTrial], space: Space, start: Params) -> pd.DataFrame:
    history = pd.DataFrame(
        {
            "trial": number,
            "state": STATES[trial.state],
            "loss": math.nan if trial.value is None else trial.value,
            # A pruned trial's loss is of fewer folds, so only this one compares all trials.
            "first_fold_loss": trial.intermediate_values.get(0, math.nan),
            "seconds": trial.duration.total_seconds() if trial.duration else 0.0,
            "params": start | chosen(space, trial.params),
        }
        for number, trial in enumerate(trials)
    )
    best = history["loss"].where(history["state"] == "complete").idxmin()
    return history.assign(best=history["trial"] == best)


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
