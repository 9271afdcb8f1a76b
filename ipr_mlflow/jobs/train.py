"""`train`: tune, fit, test and log a model as one run."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import as_table
from ipr_mlflow.conformal.sample import rows_needed
from ipr_mlflow.core.formats import round_percent
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.promotion.holdout import check_retrained, split_off_test
from ipr_mlflow.evaluation.report.examination import examine
from ipr_mlflow.forecasts.suggestion import suggested_timeline
from ipr_mlflow.jobs.frozen import check_frozen
from ipr_mlflow.jobs.job import check_destination, running
from ipr_mlflow.jobs.refit import check_refit, logged_model, refits_by_default
from ipr_mlflow.jobs.stages import stage
from ipr_mlflow.learners import LoggedPredictions
from ipr_mlflow.learners.logged import quantile_columns
from ipr_mlflow.learners.own import warn_if_fitted
from ipr_mlflow.regressor import ReliabilityRegressor, read_labelled
from ipr_mlflow.serving.source import source_of
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.card import Card
from ipr_mlflow.tracking.flavor import check_savable
from ipr_mlflow.tracking.links import serve_command
from ipr_mlflow.tracking.promotion import Contest, Ruling
from ipr_mlflow.tracking.publishing import publish
from ipr_mlflow.tracking.result import Result
from ipr_mlflow.tuning import tune_with_history
from ipr_mlflow.tuning.objectives import DEFAULT_OBJECTIVE, check_objective

MOST_NAMED = 3  # of the targets, in a run's name


def train(
    model: ReliabilityRegressor,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    outcome_data: tuple[Any, Any] | None = None,
    test: tuple[Any, Any] | Labelled | None = None,
    test_share: float | None = None,
    n_trials: int | None = None,
    timeout: float | None = None,
    objective: str = DEFAULT_OBJECTIVE,
    storage: Any = None,
    refit: bool | None = None,
    register: str | None = None,
    promote: bool = False,
    alias: str = registry.DEFAULT_ALIAS,
    allow_pickle: bool = False,
    show_rows: bool = False,
    source: str | None = None,
    notes: Sequence[str] = (),
) -> Result:
    """Tune and fit `model`, judge it on test rows, and log it with its metrics and report.

    Parameters
    ----------
    groups, time, sample_weight, outcome_data
        As in `fit`. Weights count in the test too. With a timeline, the test is the latest
        cutoffs, and the logged model has learned their labels since.
    by : array-like, optional
        One value per row, by which the report splits its results.
    test : (X, y), optional
        The rows to test on, in place of a share of X.
    test_share : float, optional
        The share of rows to set aside: 0.2, or with `promote` and `time` the later half of the
        rows that are new to the champion.
    n_trials, timeout, objective, storage
        As in `tune`; `n_trials=0` does not tune.
    refit : bool, optional
        Log a model fitted on every row, in place of the one that was tested. That is the default
        where rows have `time`, or a date that moves on. If the model challenges a champion and
        errors have changed, the very latest go to `update` instead.
    register : str, optional
        The name under which to register the model.
    promote, alias
        Give the new version the alias if the tested model passes the checks of `promote`.
    allow_pickle : bool
        As in `save_model`.
    show_rows : bool
        Let the run show cells: the least reliable test rows, and those that warnings quote.
    source, notes
        Where the rows came from, and lines for the top of the report.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ipr_mlflow import ReliabilityRegressor, train
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = ReliabilityRegressor("lr", "constant", random_state=0)
    >>> result = train(model, X, y, n_trials=0)
    >>> result.metrics["picp"] > 0.85
    True
    """
    check_objective(objective)
    check_savable(model, allow_pickle=allow_pickle)
    check_destination(register, alias, promote=promote)
    per_row = {"groups": groups, "time": time, "sample_weight": sample_weight, "by": by}
    rows = read_labelled(model.timeline, X, y, **per_row)
    check_frozen(model, rows)
    contest = Contest.open(register, alias) if register and promote else None
    everything, rows, test = _split(model, rows, test, test_share, contest)
    if refit:
        check_refit(rows, test)
    attached = source_of(model)
    links = attached.links if attached else {}
    verb, name = "attach" if attached else "train", _name(model, rows, source)

    with running(verb, name, source, show_rows=show_rows) as job:
        warn_if_fitted(model.outcome)  # the copies that are fitted below no longer show it
        runs.set_tags(links)
        job.reads(rows.X, rows.y, "training")
        job.tests_on(test, "testing")
        sizes = {"train_rows": len(rows), "test_rows": len(test)}
        runs.log_params(records.role_params(rows) | sizes)

        tuning = {"timeout": timeout, "storage": storage, "outcome_data": outcome_data}
        model, trials = _tuned(model, rows, n_trials, objective, **tuning)
        fit = partial(_fitted, model, outcome_data)
        tested = fit(rows)
        with stage(f"Testing on {len(test):,} rows"):
            examination = examine(tested, test, show_rows=show_rows)
        if refit is None:
            refit = refits_by_default(tested, rows, test)
        champion = contest.champion if contest else None
        logged, refitted, recalibrated = logged_model(
            tested, fit, (everything, rows, test), champion, refit=refit
        )
        notes = [
            f"Fitted on {len(rows):,} rows of {job.data_name} and tested on {len(test):,} others.",
            *notes,
            *_unweighted_test(rows, test),
            *_ids(tested),
            *_recognised_quantiles(tested),
            *_other_inputs(tested),
            *records.warn_if_seen(tested, test),
            *refitted,
        ]

        with stage("Logging the model"):
            params = records.model_params(logged) | {"target": logged.target_name_, "refit": refit}
            runs.log_params(params)
            findings = examination.summary
            card = Card(logged, notes, findings, examination.metrics)
            new = publish(card, name, allow_pickle=allow_pickle)
            job.model_id = new.model_id
            metrics = job.log_metrics(examination.metrics)
            records.log_figures(examination)
            tuned = records.log_trials(job.run_id, tested, trials)
            if register:
                new = new.register(register, links)
        ruling = Ruling()
        if contest:
            judge = partial(check_retrained, tested, rows, test, recalibrated=recalibrated)
            ruling = contest.decide(job.run_id, str(new.version), judge)

        facts = {"Model": records.model_in_words(new.uri), "Data": job.data_name}
        details = [*ruling.reasons, *records.blend_note(logged), *tuned]
        subject = register or job.data_name
        records.log_report(examination, subject, notes, facts, ruling.finding, details)
        decided = [ruling.headline] if ruling.promoted else ruling.lines
        lines = [*decided, *notes, *findings]
        lines += _timeline_advice(model, rows)
        if register:
            lines.append(f"Registered as version {new.version} of {register}.")
        made: dict[str, Any] = {"model_uri": new.uri, "version": new.version, "metrics": metrics}
        result = job.finish(lines, **made, **ruling.fields)
    return replace(result, summary=[*result.summary, f"Serve: {serve_command(new.uri)}"])


def _split(
    model: ReliabilityRegressor,
    rows: Labelled,
    test: tuple[Any, Any] | Labelled | None,
    test_share: float | None,
    contest: Contest | None,
) -> tuple[Labelled, Labelled, Labelled]:
    """All rows, those to train on, and those to test on."""
    if test is None:
        everything, champion = rows, contest.champion if contest else None
        rows, test = split_off_test(rows, test_share, model.random_state, champion, model.timeline)
    else:
        test = test if isinstance(test, Labelled) else read_labelled(None, *test)
        test = read_labelled(model.timeline, test.X, test.y, by=test.by, **test.fit_options)
        everything = rows + test
    if len(rows) and (late := [name for name, y in pd.DataFrame(rows.y).items() if not y.count()]):
        raise InputError(
            f"No row that is left to train on has a value of {late}. If the test rows have, lower "
            "test_share. Otherwise leave such targets out."
        )
    if len(rows) < (needed := rows_needed(model.confidence_level)):
        raise InputError(
            f"confidence_level={model.confidence_level} needs at least {needed} training rows "
            f"beside the test rows, got {len(rows)}. Add rows or lower the level."
        )
    return everything, rows, test


def _name(model: ReliabilityRegressor, rows: Labelled, source: str | None) -> str:
    """The data, the target and any learners that were chosen by name: "flats price lr knn"."""
    stages = [choice for choice in (model.outcome, model.reliability) if isinstance(choice, str)]
    chosen = [] if set(stages) == {"auto"} else stages
    targets = [name for name in pd.DataFrame(rows.y) if isinstance(name, str)]
    return " ".join([records.data_name(source), *targets[:MOST_NAMED], *chosen])


def _tuned(
    model: ReliabilityRegressor,
    rows: Labelled,
    n_trials: int | None,
    objective: str,
    *,
    timeout: float | None,
    **options: Any,
) -> tuple[ReliabilityRegressor, pd.DataFrame]:
    budget = {"n_trials": n_trials, "timeout": timeout, "objective": objective}
    trials = pd.DataFrame({"stage": []})
    if n_trials != 0:
        options |= budget | rows.fit_options
        with stage("Tuning"):
            model, trials = tune_with_history(model, rows.X, rows.y, **options)
    tunes_stage_2 = "reliability" in list(trials.get("stage", []))
    if objective != DEFAULT_OBJECTIVE and not tunes_stage_2:
        warnings.warn(
            f"objective={objective!r} has no effect, since the reliability model is not tuned. "
            "That needs trials, and a method with hyperparameters such as 'auto'.",
            stacklevel=3,
        )
    if n_trials is None:  # the search chose its own number
        n_trials = int(trials["trial"].max()) + 1 if len(trials) else 0
    runs.log_params(
        {"trials": n_trials, "timeout": timeout, "objective": objective if tunes_stage_2 else None}
    )
    return model, trials


def _fitted(model: ReliabilityRegressor, outcome_data: Any, rows: Labelled) -> ReliabilityRegressor:
    with stage(f"Fitting on {len(rows):,} rows"):
        return clone(model).fit(rows.X, rows.y, outcome_data=outcome_data, **rows.fit_options)


def _unweighted_test(rows: Labelled, test: Labelled) -> list[str]:
    if rows.sample_weight is None or test.sample_weight is not None:
        return []
    note = "The model is calibrated with weights, but the test rows have none, and count alike."
    warnings.warn(note, stacklevel=3)
    return [note]


def _ids(model: ReliabilityRegressor) -> list[str]:
    left_out = ", ".join(repr(name) for _, name in model.schema_.left_out)
    return [f"Left out {left_out}: an id is no input."] if left_out else []


def _recognised_quantiles(model: ReliabilityRegressor) -> list[str]:
    columns = quantile_columns(model.outcome, model.schema_.names)
    if not columns or model.outcome.quantiles is not None:
        return []
    taken = ", ".join(f"{name} ({round_percent(level)})" for level, name in columns.items())
    return [
        f"Took {taken} as the model's own quantiles, which requests must have too. "
        "--quantile-columns gives other levels."
    ]


def _other_inputs(model: ReliabilityRegressor) -> list[str]:
    """A file of cross-validation often has the columns of other forecasters too."""
    if not (model.timeline_ and isinstance(model.outcome, LoggedPredictions)):
        return []
    names = ", ".join(str(column.name) for column in model.fitted_.reader.encoder.columns)
    note = (
        f"Besides the forecast, every request must have the inputs {names}. --drop leaves them out."
    )
    return [note] if names else []


def _timeline_advice(model: ReliabilityRegressor, rows: Labelled) -> list[str]:
    if model.timeline or rows.time is None or rows.groups is not None:
        return []
    if not (timeline := suggested_timeline(as_table(rows.X), rows.time)):
        return []
    roles = {"series": ",".join(map(str, timeline.series_columns)), "cutoff": timeline.cutoff}
    options = " ".join(f"--{role} {name}" for role, name in roles.items() if name)
    return [
        f"This looks like a log of forecasts. Add {options} (in Python, timeline={timeline}), and "
        "each interval will follow its series' own errors up to its cutoff."
    ]
