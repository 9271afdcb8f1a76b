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
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.assessment.judging import Assessment, assess
from ipr_mlflow.evaluation.promotion import rolling
from ipr_mlflow.evaluation.promotion.holdout import check_retrained, halves_in_time, split_off_test
from ipr_mlflow.evaluation.report.answers import overall
from ipr_mlflow.evaluation.report.wording import headline_metrics, verdict
from ipr_mlflow.forecasts.suggestion import suggested_timeline
from ipr_mlflow.jobs.preamble import check_destination
from ipr_mlflow.learners import LEARNERS, LoggedPredictions
from ipr_mlflow.regressor import ReliabilityRegressor, read_labelled
from ipr_mlflow.serving.source import source_of
from ipr_mlflow.tracking import records, registry, runs
from ipr_mlflow.tracking.card import Card
from ipr_mlflow.tracking.flavor import check_savable
from ipr_mlflow.tracking.links import serve_command, viewing_advice
from ipr_mlflow.tracking.promotion import Contest
from ipr_mlflow.tracking.publishing import publish
from ipr_mlflow.tracking.result import Result
from ipr_mlflow.tuning import tune_with_history
from ipr_mlflow.tuning.objectives import DEFAULT_OBJECTIVE, check_objective
from ipr_mlflow.tuning.search import DEFAULT_TRIALS

CLEAR_GAIN = 0.07  # of the RMSE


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
    refit: bool = False,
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
    refit : bool
        Log a model fitted on every row, in place of the one that was tested. If it challenges a
        champion and later rows show too little coverage, the very latest go to `update` instead.
    register : str, optional
        The name under which to register the model.
    promote, alias
        Give the new version the alias if the tested model passes the checks of `promote`.
    allow_pickle : bool
        As in `save_model`.
    show_rows : bool
        Let the report show the values of the least reliable test rows.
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
    rows = read_labelled(model.settings.timeline, X, y, **per_row)
    contest = Contest.open(register, alias) if register and promote else None
    if test is None:
        everything, champion = rows, contest.champion if contest else None
        rows, test = split_off_test(
            everything, test_share, model.random_state, champion, model.timeline
        )
    else:
        test = test if isinstance(test, Labelled) else Labelled.checked(*test)
        test = read_labelled(model.timeline, test.X, test.y, by=test.by, **test.fit_options)
        everything = rows + test
    _check_rows(model, rows, everything, refit=refit)

    attached, name = source_of(model), records.data_name(source)
    links = attached.links if attached else {}
    stages = [stage for stage in (model.outcome, model.reliability) if isinstance(stage, str)]
    with runs.job_run("attach" if attached else "train", " ".join([name, *stages])) as run_id:
        runs.set_tags(links)
        records.log_data(rows.X, rows.y, source, "training")
        records.log_data(test.X, test.y, source, "testing")
        sizes = {"train_rows": len(rows), "test_rows": len(test), "refit": refit}
        runs.log_params(records.role_params(rows) | sizes)

        tuning = {"timeout": timeout, "storage": storage, "outcome_data": outcome_data}
        model, trials = _tuned(model, rows, n_trials, objective, **tuning)
        tested = logged = _fitted(model, rows, outcome_data)
        assessment = assess(
            tested, test.X, test.y, by=test.by, show_rows=show_rows, **test.fit_options
        )
        notes = [
            f"Fitted on {len(rows):,} rows of {name} and tested on {len(test):,} others.",
            *notes,
            *_unweighted_test(rows, test),
            *_other_inputs(tested),
            *records.warn_if_seen(tested, test.X, test.y),
        ]
        challenges = contest is not None and contest.champion is not None
        if model.timeline and not refit and rolling.has_every_horizon(tested, everything):
            logged = rolling.brought_up_to_date(tested, everything)
            notes.append("After this test, the logged model was updated on all later labels.")
        elif model.timeline:
            logged = _fitted(model, everything, outcome_data)
            notes.append("The logged model was refitted on every row after this test.")
        elif refit and challenges and test.time is not None and _covers_too_little(assessment):
            earlier, latest = halves_in_time(test)
            logged = _fitted(model, rows + earlier, outcome_data)
            logged.update(latest.X, latest.y, time=latest.time)
            notes.append(
                f"This test shows that errors have changed. So the logged model was refitted on "
                f"all but the latest {len(latest):,} rows, and updated on those. "
                "The findings below are from before that."
            )
        elif refit:
            logged = _fitted(model, everything, outcome_data)
            notes.append("The logged model was refitted on every row after this test.")
        notes += records.blend_note(logged)

        runs.log_params(records.model_params(logged) | {"target": logged.target_name_})
        findings = [overall(assessment), *verdict(assessment)]
        new = publish(Card(logged, notes, findings, assessment.metrics), allow_pickle=allow_pickle)
        title, facts = f"Reliability of {register or name}", {"Model": new.uri, "Data": name}
        metrics = records.log_assessment(run_id, assessment, new.model_id, title, notes, facts)
        summary = [*notes, *findings, "", *headline_metrics(metrics), ""]
        summary += records.log_trials(run_id, trials) + _advice(tested, assessment)
        summary += _timeline_advice(model, rows)
        if register:
            new = new.register(register, links)
            summary.append(f"Registered as version {new.version} of {register}.")
        result, decided = Result(run_id, new.uri, metrics, version=new.version), list[str]()
        if contest:
            judge = partial(check_retrained, tested, rows, test)
            decision, decided = contest.decide(run_id, str(new.version), judge)
            result = replace(result, promoted=decision.passed, reasons=decision.reasons)
        runs.describe(run_id, decided + summary)
        advice = [*viewing_advice(run_id), f"Serve: {serve_command(new.uri)}"]
        return replace(result, summary=summary + decided + advice)


def _check_rows(
    model: ReliabilityRegressor, rows: Labelled, everything: Labelled, *, refit: bool
) -> None:
    if len(rows) < (needed := rows_needed(model.confidence_level)):
        raise InputError(
            f"confidence_level={model.confidence_level} needs at least {needed} training rows "
            f"beside the test rows, got {len(rows)}. Add rows or lower the level."
        )
    for role, values in rows.fit_options.items():
        if refit and values is not None and everything.fit_options[role] is None:
            raise InputError(f"refit needs {role} for the test rows too. Use test_share instead.")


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
        model, trials = tune_with_history(model, rows.X, rows.y, progress=True, **options)
    tunes_stage_2 = "reliability" in list(trials.get("stage", []))
    if objective != DEFAULT_OBJECTIVE and not tunes_stage_2:
        warnings.warn(
            f"objective={objective!r} has no effect, since the reliability model is not tuned. "
            "That needs trials, and a method with hyperparameters such as 'auto'.",
            stacklevel=3,
        )
    asked = DEFAULT_TRIALS if n_trials is None and timeout is None else n_trials
    runs.log_params(
        {"trials": asked, "timeout": timeout, "objective": objective if tunes_stage_2 else None}
    )
    return model, trials


def _fitted(model: ReliabilityRegressor, rows: Labelled, outcome_data: Any) -> ReliabilityRegressor:
    return clone(model).fit(rows.X, rows.y, outcome_data=outcome_data, **rows.fit_options)


def _covers_too_little(assessment: Assessment) -> bool:
    return assessment.measured["picp"].high < assessment.confidence_level


def _unweighted_test(rows: Labelled, test: Labelled) -> list[str]:
    if rows.sample_weight is None or test.sample_weight is not None:
        return []
    note = "The model is calibrated with weights, but the test rows have none, and count alike."
    warnings.warn(note, stacklevel=3)
    return [note]


def _other_inputs(model: ReliabilityRegressor) -> list[str]:
    """A file of cross-validation often has the columns of other forecasters too."""
    if not (model.timeline_ and isinstance(model.outcome, LoggedPredictions)):
        return []
    names = ", ".join(str(column.name) for column in model.fitted_.reader.encoder.columns)
    note = (
        f"Besides the forecast, every request must have the inputs {names}. --drop leaves them out."
    )
    return [note] if names else []


def _advice(model: ReliabilityRegressor, assessment: Assessment) -> list[str]:
    """The corrected prediction is much what outcome="auto" would predict."""
    gain = assessment.correction
    is_plain_learner = isinstance(model.outcome, str) and model.outcome in LEARNERS
    if not is_plain_learner or not (gain.value > CLEAR_GAIN and gain.low > 0):
        return []
    return [f"Try --outcome auto: here it should cut the RMSE by about {gain.value:.0%}."]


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
