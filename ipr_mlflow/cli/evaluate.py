"""Log the metrics and the report on labelled rows."""

from argparse import Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, MODEL_URI, Option
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "data": [
        Option("model_uri", MODEL_URI),
        Option("data", DATA),
        *options.JUDGING,
        options.BY,
        options.SHOW_ROWS,
        options.TOLERANCE,
        options.MIN_PRECISION,
        Option("--recalibrate", "then log a new version, calibrated on these rows", bool),
        Option("--register", "that version's name (default: the one in MODEL_URI)"),
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import given, judged
    from ipr_mlflow.tracking.registry import fetch

    stored = fetch(arguments.model_uri)
    data, chosen = judged(arguments, stored.model)
    chosen |= given(
        arguments, ["tolerance", "min_precision", "show_rows", "recalibrate", "register"]
    )
    return ipr_mlflow.evaluate(stored, data.X, data.y, **chosen)
