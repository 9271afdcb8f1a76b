"""One resumable Optuna search."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from ipr_mlflow.tuning.spaces import Space

Params = dict[str, Any]
# Yields the loss so far after each fold, so that a hopeless trial can be cut short.
Objective = Callable[[Params], Iterable[float]]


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
                storage=_open(self.storage),
                study_name=self.name,
                load_if_exists=True,
                pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
            )
            while True:
                finished = study.get_trials(False, (TrialState.COMPLETE, TrialState.PRUNED))
                bar.update(len(finished) - bar.n)
                spent = len(finished) >= (self.n_trials or math.inf) or time.monotonic() > deadline
                if finished and spent:
                    return start | study.best_params, _history(finished, start)
                # A seed for each trial makes a resumed search go on as an unbroken one would.
                study.sampler = optuna.samplers.TPESampler(
                    n_startup_trials=6,
                    seed=(self.seed + len(finished)) % 2**32,
                    constant_liar=False,
                )
                trial = study.ask(space if finished else {})
                _evaluate(study, trial, objective(start | trial.params))


def _evaluate(study: optuna.Study, trial: optuna.Trial, losses: Iterable[float]) -> None:
    for step, loss in enumerate(losses):
        trial.report(loss, step)
        if trial.should_prune():
            study.tell(trial, state=TrialState.PRUNED)
            return
    study.tell(trial, loss)


def _history(trials: list[FrozenTrial], start: Params) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "trial": number,
            "state": trial.state.name.lower(),
            "loss": trial.value,
            "seconds": trial.duration.total_seconds() if trial.duration else 0.0,
            "params": start | trial.params,
        }
        for number, trial in enumerate(trials)
    )


def _open(storage: Any) -> Any:
    """A path names a journal file; a database URL or an Optuna storage goes through as it is."""
    if not isinstance(storage, str | os.PathLike) or "://" in str(storage):
        return storage
    Path(storage).parent.mkdir(parents=True, exist_ok=True)
    path = os.fspath(storage)
    return JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path, grace_period=10)))


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
