"""Add reliability to an MLflow model that exists."""

from argparse import Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, MODEL_URI, Option
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "start here": [
        Option("model_uri", MODEL_URI),
        Option("data", f"labelled rows that it has not seen: {DATA}"),
        options.TARGET,
        Option("--log-target", "the model predicts the target's natural logarithm", bool),
        options.OUTCOME_DATA,
        options.LEVEL,
        options.REGISTER,
    ],
    "what the table cannot tell": [options.DROP, *options.ROWS, *options.FORECASTS],
    "what the model answers": options.ANSWERS,
    "testing and promoting": options.TESTING,
    "learners and tuning, which need no choice": options.FITTING,
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import read, read_training, timeline_of
    from ipr_mlflow.cli.training import model_settings, training_options
    from ipr_mlflow.columns.schema import Schema
    from ipr_mlflow.data.names import matches
    from ipr_mlflow.serving.source import SourceModel

    source = SourceModel.fetch(arguments.model_uri)
    kinds = source.kinds
    if kinds and arguments.calibrate_by and not matches(arguments.calibrate_by, kinds):
        kinds[arguments.calibrate_by] = "category"
    if kinds and (arguments.series or arguments.cutoff):  # the file tells how to read those
        whole = read(arguments, arguments.data)
        if timeline := timeline_of(arguments, whole):
            kinds = Schema.from_table(whole.X[timeline.columns]).kinds | kinds
    data = read_training(arguments, arguments.data, kinds)
    chosen = (
        {"random_state": 0} | model_settings(arguments, data) | training_options(arguments, data)
    )
    return ipr_mlflow.attach(source, data.X, data.y, **chosen)
