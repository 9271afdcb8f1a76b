"""Move an alias to a version that passes its checks."""

from argparse import Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, Option
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "data": [
        Option("name", "the registered model"),
        Option("version", "the version to check: its number, or latest"),
        Option("data", DATA),
        *options.JUDGING,
        options.ALIAS,
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import given, judged
    from ipr_mlflow.tracking.registry import fetch, version_number

    version = version_number(arguments.name, arguments.version)
    stored = fetch(f"models:/{arguments.name}/{version}")
    data, chosen = judged(arguments, stored.model)
    # The champion of the alias may need columns that this version does without.
    X, chosen = data.X.join(data.dropped), chosen | given(arguments, ["alias"])
    return ipr_mlflow.promote(arguments.name, version, X, data.y, **chosen)
