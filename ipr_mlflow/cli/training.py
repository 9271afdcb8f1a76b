"""From the options that `train` and `attach` share to the arguments of their jobs."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ipr_mlflow.cli.inputs import given, per_row, read, timeline_of, unlabelled_note
from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.columns.schema import Schema
from ipr_mlflow.core.digest import digest
from ipr_mlflow.data import Dataset
from ipr_mlflow.data.names import find_column
from ipr_mlflow.jobs.settings import tolerance_settings
from ipr_mlflow.regressor import ReliabilityRegressor


def model_settings(arguments: Namespace, data: Dataset) -> dict[str, Any]:
    """The estimator's arguments that the user set."""
    settings = given(arguments, ReliabilityRegressor().get_params(deep=False))
    settings |= tolerance_settings(arguments.tolerance, arguments.error_scale)
    if arguments.calibrate_by:
        settings["calibrate_by"] = find_column(arguments.calibrate_by, data.X, data.name)
    if timeline := timeline_of(arguments, data):
        settings["timeline"] = timeline
    return settings | ({} if arguments.seed is None else {"random_state": arguments.seed})


def training_options(arguments: Namespace, data: Dataset) -> dict[str, Any]:
    chosen = given(arguments, ["timeout", "test_share", "refit", "register", "promote", "alias"])
    chosen |= given(arguments, ["objective", "allow_pickle", "show_rows"])
    chosen |= per_row(arguments, data) | {
        "n_trials": arguments.trials,
        "storage": Path(arguments.state, "trials", f"{digest(data.X, data.y)}.log"),
        "source": data.source,
        "notes": [unlabelled_note(data)] if data.n_unlabelled else [],
    }
    assert data.y is not None
    kinds, target = Schema.from_table(data.X).kinds, data.y.name
    if arguments.test:
        test = read(arguments, arguments.test, kinds, target)
        columns = per_row(arguments, test, optional=["group", "time", "weight"])
        chosen["test"] = Labelled.checked(test.X, test.y, **columns)
    if arguments.outcome_data:
        own = read(arguments, arguments.outcome_data, kinds, target)
        chosen["outcome_data"] = own.X, own.y
    return chosen
