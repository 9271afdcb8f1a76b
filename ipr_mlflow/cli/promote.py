"""Move an alias to a version that passes its checks."""

from argparse import Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.inputs import (
    given,
    judged,
)
from ipr_mlflow.cli.options import DATA, Option
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "data": [
        Option("name", "the registered model"),
        Option("version", "the version to check"),
        Option("data", DATA),
        *options.JUDGING,
        options.ALIAS,
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.tracking.registry import fetch

    stored = fetch(f"models:/{arguments.name}/{arguments.version}")
    data, chosen = judged(arguments, stored.model)
    # The holder of the alias may need columns that this version does without.
    X, chosen = data.X.join(data.dropped), chosen | given(arguments, ["alias"])
    return ipr_mlflow.promote(arguments.name, arguments.version, X, data.y, **chosen)
