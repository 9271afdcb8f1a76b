"""Tune a `ReliabilityRegressor`: the outcome model first, then stage 2 on its held-out errors."""

import time as clock
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from ipr_mlflow.columns.folds import make_folds
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.core.autologging import no_autologging
from ipr_mlflow.core.digest import digest
from ipr_mlflow.errors import InputError
from ipr_mlflow.learners import Stage, make_learner
from ipr_mlflow.model.fitting import TuningSize
from ipr_mlflow.model.settings import draw_seed
from ipr_mlflow.regressor import ReliabilityRegressor, read_labelled
from ipr_mlflow.reliability import make_method
from ipr_mlflow.reliability.base import Evidence, Method, gather_evidence
from ipr_mlflow.reliability.learned import Learned
from ipr_mlflow.targets.labelled import LabelledTargets
from ipr_mlflow.tuning.identity import identity
from ipr_mlflow.tuning.objectives import (
    DEFAULT_OBJECTIVE,
    BlendFolds,
    check_objective,
    learner_loss_name,
    learner_objective,
    method_objective,
)
from ipr_mlflow.tuning.search import Objective, Params, Search
from ipr_mlflow.tuning.several import tune_each
from ipr_mlflow.tuning.spaces import Space, built_in_space, scale_variants, users_space
from ipr_mlflow.version import __version__

STAGES: tuple[Stage, ...] = ("outcome", "reliability")
FOLDS = 3
MAX_ROWS = 50_000  # trials on a larger table use a sample
BLEND_TRIALS = 6  # for each stage by default, which keeps the search within the time of two fits
OUTCOME_SHARE = 0.6  # of a time limit, if stage 2 is tuned too


def tune(
    model: ReliabilityRegressor,
    X: Any,
    y: Any,
    *,
    n_trials: int | None = None,
    timeout: float | None = None,
    objective: str = DEFAULT_OBJECTIVE,
    storage: Any = None,
    search_space: Mapping[str, Any] | None = None,
    random_state: Any = None,
    progress: bool = False,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    outcome_data: tuple[Any, Any] | None = None,
) -> ReliabilityRegressor:
    """An unfitted copy of `model` with both stages tuned. Pass training rows only.

    Parameters
    ----------
    n_trials : int, optional
        Trials for each stage. With no `timeout` either: 6 with the outcome `auto`, and otherwise
        up to 20, while they gain.
    timeout : float, optional
        Seconds for both stages together, after which no new trial starts.
    objective : {"reliability_rmse", "interval_score", "crps"}
        What stage 2 minimises: the error of `expected_error`, the score of the intervals at the
        model's level, or that of the whole distribution.
    storage : path, database URL or Optuna storage, optional
        Keeps the trials. The same call then resumes.
    search_space : dict, optional
        `{"outcome": {...}, "reliability": {...}}`, or the outcome's part alone. Each parameter
        takes a list of choices, a (low, high) pair or an Optuna distribution. A stage's part
        replaces its built-in space, in which parameters already set on `model` stay fixed.
    random_state : int, optional
        The search's seed; by default the model's.
    progress : bool
        Show a progress bar, if the output is a terminal.
    sample_weight, groups, time, outcome_data
        As in `fit`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from ipr_mlflow import ReliabilityRegressor, tune
    >>> X, y = make_friedman1(300, noise=1, random_state=0)
    >>> model = ReliabilityRegressor("knn", "constant", random_state=0)
    >>> tuned = tune(model, X, y, n_trials=5, search_space={"n_neighbors": [8, 200]})
    >>> tuned.outcome_params
    {'n_neighbors': 8}
    """
    return tune_with_history(
        model,
        X,
        y,
        n_trials=n_trials,
        timeout=timeout,
        objective=objective,
        storage=storage,
        search_space=search_space,
        random_state=random_state,
        progress=progress,
        sample_weight=sample_weight,
        groups=groups,
        time=time,
        outcome_data=outcome_data,
    )[0]


@no_autologging()
def tune_with_history(
    model: ReliabilityRegressor,
    X: Any,
    y: Any,
    *,
    n_trials: int | None = None,
    timeout: float | None = None,
    objective: str = DEFAULT_OBJECTIVE,
    storage: Any = None,
    search_space: Mapping[str, Any] | None = None,
    random_state: Any = None,
    progress: bool = False,
    outcome_data: tuple[Any, Any] | None = None,
    **per_row: Any,
) -> tuple[ReliabilityRegressor, pd.DataFrame]:
    """`tune`, and a table of its trials."""
    if (n_trials is not None and n_trials < 1) or (timeout is not None and not timeout > 0):
        raise InputError(f"n_trials and timeout must be positive, got {n_trials=}, {timeout=}.")
    check_objective(objective)
    started, model = clock.monotonic(), clone(model)
    labelled = read_labelled(model.timeline, X, y, **per_row)
    if isinstance(labelled, LabelledTargets):
        search_one = partial(
            tune_with_history,
            n_trials=n_trials,
            objective=objective,
            storage=storage,
            search_space=search_space,
            random_state=random_state,
            progress=progress,
        )
        return tune_each(search_one, model, labelled, outcome_data, timeout)
    if n_trials is None and timeout is None and model.outcome == "auto":
        n_trials = BLEND_TRIALS
    if random_state is None:
        random_state = model.random_state
    # Stored trials are comparable only on the same folds, so storage implies a fixed seed.
    seed = draw_seed(0 if random_state is None and storage is not None else random_state)
    size = TuningSize(MAX_ROWS, FOLDS, seed)
    rows, splits, outcome_rows, stages = model.tuning_set(labelled, outcome_data, size)
    history: list[pd.DataFrame] = []

    def search(stage: Stage, loss: Objective, name: str, current: Params, *settings: Any) -> None:
        """`settings` are all that could change the losses, beside the rows and the space."""
        space, key, given = spaces[stage], "", getattr(model, f"{stage}_params")
        is_free = stage == "outcome" and not (model.log_target or users_space(search_space, stage))
        variants = scale_variants(model.outcome, given or {}, rows.target) if is_free else []
        if storage:
            data = [digest(as_table(X), rows.target, rows.weight, rows.blocks)]
            data += [digest(as_table(outcome_data[0]), outcome_data[1])] if outcome_data else []
            key = identity(__version__, seed, data, model.cv, space, variants, name, *settings)
        share = OUTCOME_SHARE if stage == "outcome" and spaces["reliability"] else 1
        best, trials = Search(
            n_trials,
            seed,
            timeout=timeout and share * timeout - (clock.monotonic() - started),
            storage=storage,
            name=f"{stage}-{key}",
            label=f"trials of the {stage} model",
            progress=progress,
        ).run(loss, space, _start(current, given, space), variants)
        model.set_params(**{f"{stage}_params": best})
        history.append(trials.assign(stage=stage, objective=name))

    outcome = model.settings.make_outcome(seed)
    method = model.settings.make_method(seed)
    spaces = {name: _space(model, name, search_space) if name in stages else {} for name in STAGES}
    # Another loss would put every member's target on another scale.
    is_blend = outcome.name == "auto" and len(splits) > 1 and "objective" not in spaces["outcome"]
    blends = BlendFolds(outcome, rows, splits, model.n_jobs) if is_blend else None
    if spaces["outcome"] and not outcome.frozen:
        make = partial(
            make_learner, model.outcome, "outcome", seed=seed, log_target=model.log_target
        )
        loss = blends.losses if blends else learner_objective(make, rows, splits)
        current = outcome.estimator.get_params()
        search("outcome", loss, learner_loss_name(outcome), current, *_outcome_settings(model))
    if spaces["reliability"]:
        models = blends.models(model.outcome_params or {}) if blends else None
        evidence = gather_evidence(
            model.settings.make_outcome(seed),
            rows,
            splits,
            outcome_rows=outcome_rows,
            max_rows=method.max_rows,
            seed=seed,
            timed=labelled.time is not None,
            n_jobs=model.n_jobs,
            models=models and [*models, models[-1]],  # no trial asks the model of all rows
        )
        # A frozen model is known by its answers, wherever it was loaded from. Their last digits
        # may vary from run to run.
        answers = evidence.held_out.prediction.astype("float32")
        search(
            "reliability",
            _stage_2_objective(model, method, evidence, objective),
            objective,
            method.learner.estimator.get_params() if isinstance(method, Learned) else vars(method),
            answers if outcome.frozen else _outcome_settings(model),
            (model.reliability, model.reliability_params, evidence.origin),
            objective == "interval_score" and model.confidence_level,
        )
    return model, pd.concat(history, ignore_index=True) if history else pd.DataFrame()


def _stage_2_objective(
    model: ReliabilityRegressor, method: Method, evidence: Evidence, name: str
) -> Objective:
    if isinstance(method, Learned) and name == "reliability_rmse":
        # The learner's own held-out RMSE: half the fits, and hopeless trials stop early.
        errors = evidence.held_out.but(target=evidence.held_out.error)
        learner = partial(make_learner, model.reliability, "reliability", seed=evidence.seed)
        return learner_objective(learner, errors, make_folds(FOLDS, errors.target, errors.blocks))
    make = partial(make_method, model.reliability, seed=evidence.seed)
    return method_objective(make, evidence, name, model.confidence_level)


def _space(model: ReliabilityRegressor, stage: Stage, search_space: Any) -> Space:
    fixed = getattr(model, f"{stage}_params") or {}
    built_in = built_in_space(getattr(model, stage), stage)
    free = {name: values for name, values in built_in.items() if name not in fixed}
    return users_space(search_space, stage) or free


def _start(current: Params, given: Params | None, space: Space) -> Params:
    if unknown := sorted(set(space) - set(current)):
        raise InputError(f"search_space names {unknown}, but the model has {sorted(current)}.")
    return (given or {}) | {name: current[name] for name in space}


def _outcome_settings(model: ReliabilityRegressor) -> list[Any]:
    return [model.outcome, model.outcome_params, model.log_target]
