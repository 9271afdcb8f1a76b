"""From the options that `train` and `attach` share to the arguments of their jobs."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ipr_mlflow.cli.inputs import each_target, given, per_row, read, timeline_of, unlabelled_note
from ipr_mlflow.columns.schema import Schema
from ipr_mlflow.core.digest import digest
from ipr_mlflow.data import Dataset
from ipr_mlflow.data.names import find_column, matches
from ipr_mlflow.jobs.settings import tolerance_settings
from ipr_mlflow.novelty.scan import dropped_code
from ipr_mlflow.regressor import ReliabilityRegressor, read_labelled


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
    if (code := _dropped_code(arguments, data)) is not None:
        chosen["groups"] = data.column(code)
        chosen["notes"].append(f"Rows of one {code} err alike, so the test is on new ones.")
    kinds, target = Schema.from_table(data.X).kinds, [y.name for y in each_target(data)]
    if arguments.test:
        test = read(arguments, arguments.test, kinds, target)
        columns = per_row(arguments, test, optional=["group", "time", "weight"])
        chosen["test"] = read_labelled(None, test.X, test.y, **columns)
    if arguments.outcome_data:
        own = read(arguments, arguments.outcome_data, kinds, target)
        chosen["outcome_data"] = own.X, own.y
    return chosen


def _dropped_code(arguments: Namespace, data: Dataset) -> Any:
    """A column that requests will lack, such as a patient's id, whose rows must stay together.

    Other columns may give a patient away, so dropping the id does not end the leak.
    """
    if arguments.group or arguments.time:
        return None
    names = [found for name in arguments.drop for found in matches(name, data.dropped)]
    if getattr(arguments, "like", None):  # which drops all that its model does without
        names = list(data.dropped)
    dropped = data.dropped[list(dict.fromkeys(names))]
    dropped = dropped.loc[:, dropped.notna().all()]
    codes = (dropped_code(data.X.loc[y.index], y, dropped.loc[y.index]) for y in each_target(data))
    return next((code for code in codes if code is not None), None)
