"""Each verb: read what the arguments name, and call the function that does the job."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ipr_mlflow.cli.inputs import filled, given, per_row, read, read_training, unlabelled_note
from ipr_mlflow.cli.options import names
from ipr_mlflow.core.digest import digest
from ipr_mlflow.core.schema import Schema
from ipr_mlflow.data import BUILT_IN, Dataset, ReadOptions
from ipr_mlflow.data.names import find_column, matches
from ipr_mlflow.learners import LoggedPredictions
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.studies.compare import Comparison
from ipr_mlflow.studies.labelled import Labelled
from ipr_mlflow.studies.protocol import Protocol
from ipr_mlflow.studies.scoring import score_file
from ipr_mlflow.tracking import attaching, comparing, evaluating, monitoring, promoting, training
from ipr_mlflow.tracking.flavor import load_model
from ipr_mlflow.tracking.registry import Stored, fetch
from ipr_mlflow.tracking.runs import Result, name_run, open_store
from ipr_mlflow.tracking.source import SourceModel


def run(arguments: Namespace) -> Result:
    if arguments.verb != "predict":
        open_store(arguments.experiment)
    verbs = (train, predict, compare, coverage, attach, evaluate, monitor, promote)
    result = {verb.__name__: verb for verb in verbs}[arguments.verb](arguments)
    if result.run_id and arguments.run_name:
        name_run(result.run_id, arguments.run_name)
    return result


def train(arguments: Namespace) -> Result:
    model, kinds, target = ReliabilityRegressor(random_state=0), None, None
    if arguments.like:
        model = load_model(arguments.like)
        kinds, target = model.reader_.schema.kinds, _target_of(model, arguments.data)
    data = read_training(arguments, arguments.data, kinds, target)
    settings, options = _settings(arguments, data), _training_options(arguments, data)
    if arguments.prediction_column:
        if arguments.outcome:
            raise ValueError("--prediction-column is the outcome already. Leave out --outcome.")
        column = find_column(arguments.prediction_column, data.X, data.name)
        settings["outcome"] = LoggedPredictions(column)
    if arguments.like:
        # Hyperparameters belong to their learner, and go when that is replaced.
        stale = [
            s
            for s in ("outcome", "reliability")
            if settings.get(s) not in (None, getattr(model, s))
        ]
        settings = {f"{stage}_params": None for stage in stale} | settings
        if arguments.trials is None and arguments.timeout is None:
            options["n_trials"] = 0
    return training.train(model.set_params(**settings), data.X, data.y, **options)


def attach(arguments: Namespace) -> Result:
    source = SourceModel.fetch(arguments.model_uri)
    kinds = source.kinds
    if kinds and arguments.calibrate_by and not matches(arguments.calibrate_by, kinds):
        kinds[arguments.calibrate_by] = "category"
    data = read_training(arguments, arguments.data, kinds)
    options = {"random_state": 0} | _settings(arguments, data) | _training_options(arguments, data)
    return attaching.attach(source, data.X, data.y, **options)


def predict(arguments: Namespace) -> Result:
    n_rows = score_file(
        load_model(arguments.model_uri),
        arguments.data,
        arguments.output,
        filled(ReadOptions, arguments),
        **given(arguments, ["prefix", "confidence_level", "tolerance"]),
    )
    summary = [f"Wrote {n_rows:,} row(s) to {arguments.output}."]
    return Result(model_uri=arguments.model_uri, summary=summary)


def compare(arguments: Namespace) -> Result:
    sources = arguments.data
    if set(names(sources[0])) <= set(BUILT_IN):
        sources = [*names(sources[0]), *sources[1:]]  # `mlflow run` passes a list as one word
    study = Comparison(
        [read_training(arguments, source) for source in sources],
        protocol=filled(Protocol, arguments),
        **given(arguments, ["outcomes", "methods", "repeats", "group"]),
    )
    folder = Path(arguments.state, "cells")
    return comparing.compare(study, folder, **given(arguments, ["n_jobs", "scheduler"]))


def coverage(arguments: Namespace) -> Result:
    # These need torch, which the other verbs do without.
    from ipr_mlflow.studies.coverage import CoverageSettings
    from ipr_mlflow.tracking.coverage import coverage

    data = read_training(arguments, arguments.data) if arguments.data else None
    return coverage(filled(CoverageSettings, arguments), data)


def evaluate(arguments: Namespace) -> Result:
    stored = fetch(arguments.model_uri)
    data, options = _judged(arguments, stored)
    options |= given(arguments, ["recalibrate", "register"])
    return evaluating.evaluate(stored, data.X, data.y, **options)


def promote(arguments: Namespace) -> Result:
    stored = fetch(f"models:/{arguments.name}/{arguments.version}")
    data, options = _judged(arguments, stored)
    # The holder of the alias may need columns that this version does without.
    X, options = data.X.join(data.dropped), options | given(arguments, ["alias"])
    return promoting.promote(arguments.name, arguments.version, X, data.y, **options)


def monitor(arguments: Namespace) -> Result:
    stored = fetch(arguments.model_uri)
    kinds, target = stored.model.reader_.schema.kinds, stored.model.target_name_
    data = read(arguments, arguments.data, kinds, labelled=False)
    if data.y is None and target and matches(target, data.dropped):
        data = read(arguments, arguments.data, kinds, target, labelled=False)
    options = per_row(arguments, data) | given(arguments, ["period"])
    return monitoring.monitor(stored, data.X, data.y, source=data.source, **options)


def _settings(arguments: Namespace, data: Dataset) -> dict[str, Any]:
    """The estimator's arguments that the user set."""
    settings = given(arguments, ReliabilityRegressor().get_params(deep=False))
    if arguments.calibrate_by:
        settings["calibrate_by"] = find_column(arguments.calibrate_by, data.X, data.name)
    return settings | ({} if arguments.seed is None else {"random_state": arguments.seed})


def _training_options(arguments: Namespace, data: Dataset) -> dict[str, Any]:
    options = given(arguments, ["timeout", "test_share", "refit", "register", "promote", "alias"])
    options |= given(arguments, ["allow_pickle"])
    options |= per_row(arguments, data) | {
        "n_trials": arguments.trials,
        "storage": Path(arguments.state, "trials", f"{digest(data.X, data.y)}.log"),
        "source": data.source,
        "notes": [unlabelled_note(data)] if data.n_unlabelled else [],
    }
    assert data.y is not None
    kinds, target = Schema.of(data.X).kinds, data.y.name
    if arguments.test:
        test = read(arguments, arguments.test, kinds, target)
        columns = per_row(arguments, test, optional=["group", "time", "weight"])
        options["test"] = Labelled.of(test.X, test.y, **columns)
    if arguments.outcome_data:
        own = read(arguments, arguments.outcome_data, kinds, target)
        options["outcome_data"] = own.X, own.y
    return options


def _judged(arguments: Namespace, stored: Stored) -> tuple[Dataset, dict[str, Any]]:
    kinds, target = stored.model.reader_.schema.kinds, _target_of(stored.model, arguments.data)
    data = read(arguments, arguments.data, kinds, target)
    options = per_row(arguments, data) | given(arguments, ["confidence_level"])
    return data, options | {"source": data.source}


def _target_of(model: ReliabilityRegressor, source: str) -> str | None:
    """The default for --target: a built-in set has its own, and a file the model's."""
    return None if source in BUILT_IN else model.target_name_
