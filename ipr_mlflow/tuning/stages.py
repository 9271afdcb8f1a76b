"""Tune a `ReliabilityRegressor`: the outcome model first, then stage 2 on its held-out errors."""

import time as clock
from collections.abc import Mapping
from functools import partial
from typing import Any

import joblib
import pandas as pd
from sklearn.base import clone

from ipr_mlflow import __version__
from ipr_mlflow.core.folds import make_folds
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import Stage, make_learner
from ipr_mlflow.regressor import ReliabilityRegressor, draw_seed
from ipr_mlflow.reliability import make_method
from ipr_mlflow.reliability.base import gather_evidence
from ipr_mlflow.reliability.learned import Learned
from ipr_mlflow.tuning.objectives import learner_objective, method_objective
from ipr_mlflow.tuning.search import Params, Search
from ipr_mlflow.tuning.spaces import Space, built_in_space, users_space

DEFAULT_TRIALS = 20
FOLDS = 3
MAX_ROWS = 50_000  # trials on a larger table use a sample


def tune(model: ReliabilityRegressor, X: Any, y: Any, **options: Any) -> ReliabilityRegressor:
    """An unfitted copy of `model` with both stages tuned. See `tune_with_history` for options."""
    return tune_with_history(model, X, y, **options)[0]


def tune_with_history(
    model: ReliabilityRegressor,
    X: Any,
    y: Any,
    *,
    n_trials: int | None = None,
    timeout: float | None = None,
    storage: Any = None,
    search_space: Mapping[str, Any] | None = None,
    random_state: Any = None,
    progress: bool = False,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    outcome_data: tuple[Any, Any] | None = None,
) -> tuple[ReliabilityRegressor, pd.DataFrame]:
    """The tuned copy, and a table of the trials. Pass training rows only.

    Parameters
    ----------
    n_trials : trials for each stage; 20 if there is no `timeout` either.
    timeout : seconds for both stages together, after which no new trial starts.
    storage : a file, database URL or Optuna storage. The same call then resumes.
    search_space : {"outcome": {...}, "reliability": {...}}, or the outcome's part alone. Each
        parameter takes a list of choices, a (low, high) pair or an Optuna distribution. A stage's
        part replaces its built-in space, in which parameters already set on `model` stay fixed.
    random_state : the search's seed; by default the model's.
    sample_weight, groups, time, outcome_data : as in `fit`.
    """
    if (n_trials is not None and n_trials < 1) or (timeout is not None and timeout <= 0):
        raise InputError(f"n_trials and timeout must be positive, got {n_trials=}, {timeout=}.")
    started, model = clock.monotonic(), clone(model)
    if random_state is None:
        random_state = model.random_state
    # Stored trials are comparable only on the same folds, so storage implies a fixed seed.
    seed = draw_seed(0 if random_state is None and storage is not None else random_state)
    _, rows, outcome_rows = model.read_training(
        X, y, seed, outcome_data, sample_weight=sample_weight, groups=groups, time=time
    )
    if model.cv is None or isinstance(model.cv, int):
        rows = rows.sample(MAX_ROWS, seed)
    splits = make_folds(FOLDS if model.cv is None else model.cv, rows.target, rows.units)
    history = []

    def run(stage: Stage, objective: Any, space: Space, start: Params, share: float) -> None:
        # The name ties stored trials to everything that could change their losses.
        data = (rows.features, rows.target, rows.weight, rows.units, outcome_data)
        key = storage and joblib.hash((__version__, repr(space), seed, _settings(model), data))
        search = Search(
            n_trials or (None if timeout else DEFAULT_TRIALS),
            seed,
            timeout=timeout and share * timeout - (clock.monotonic() - started),
            storage=storage,
            name=f"{stage}-{key}",
            progress=f"Tuning the {stage} model" if progress else None,
        )
        best, trials = search.run(objective, space, start)
        model.set_params(**{f"{stage}_params": best})
        history.append(trials.assign(stage=stage))

    outcome = model.make_outcome(seed)
    method = make_method(model.reliability, model.reliability_params, seed)
    outcome_space = _space(model, "outcome", search_space)
    method_space = _space(model, "reliability", search_space)
    if outcome_space and not outcome.frozen:
        make = partial(
            make_learner, model.outcome, "outcome", seed=seed, log_target=model.log_target
        )
        start = _start(outcome.estimator.get_params(), model.outcome_params, outcome_space)
        share = 0.6 if method_space else 1
        run("outcome", learner_objective(make, rows, splits), outcome_space, start, share)
    if method_space:
        evidence = gather_evidence(
            model.make_outcome(seed),
            rows,
            make_folds(model.cv, rows.target, rows.units, timed=time is not None),
            outcome_rows=outcome_rows,
            max_rows=method.max_rows,
            seed=seed,
            n_jobs=model.n_jobs,
        )
        if isinstance(method, Learned):
            errors = evidence.held_out.but(target=evidence.held_out.error)
            make = partial(make_learner, model.reliability, "reliability", seed=seed)
            objective = learner_objective(
                make, errors, make_folds(FOLDS, errors.target, errors.units)
            )
            current = method.learner.estimator.get_params()
        else:
            objective = method_objective(
                partial(make_method, model.reliability, seed=seed), evidence
            )
            current = vars(method)
        start = _start(current, model.reliability_params, method_space)
        run("reliability", objective, method_space, start, 1)
    return model, pd.concat(history, ignore_index=True) if history else pd.DataFrame()


def _space(model: ReliabilityRegressor, stage: Stage, search_space: Any) -> Space:
    fixed = getattr(model, f"{stage}_params") or {}
    built_in = built_in_space(getattr(model, stage), stage)
    free = {name: values for name, values in built_in.items() if name not in fixed}
    return users_space(search_space, stage) or free


def _start(current: Params, given: Params | None, space: Space) -> Params:
    if unknown := sorted(set(space) - set(current)):
        raise InputError(f"search_space names {unknown}, but the model has {sorted(current)}.")
    return (given or {}) | {name: current[name] for name in space}


def _settings(model: ReliabilityRegressor) -> list[Any]:
    names = ("outcome", "outcome_params", "reliability", "reliability_params", "log_target", "cv")
    return [getattr(model, name) for name in names]
