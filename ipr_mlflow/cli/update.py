"""Let a model's intervals follow its recent errors, with a backtest."""

from argparse import Namespace

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, MODEL_URI, Option, count
from ipr_mlflow.tracking.result import Result

OPTIONS = {
    "data": [
        Option("model_uri", MODEL_URI),
        Option("data", DATA),
        options.TARGET,
        options.single(
            "--time",
            "the column by which the rows are replayed (required without a timeline)",
        ),
        options.single(
            "--id", "the column that names each label, so that a later one can correct it"
        ),
        Option("--period", "the backtest's step, such as D or W (default: from the data)"),
        options.LEVEL,
    ],
    "the new version": [
        Option(
            "--fail-if",
            "make none, and exit with status 1, if this holds of the new labels, such as "
            "'picp<0.2'; may be repeated",
            action="append",
        ),
        Option("--register", "its name (default: the one in MODEL_URI)"),
        Option(
            "--promote", "give it the alias, unless the labels grossly miss or it does worse", bool
        ),
        Option("--force", "with --promote: accept such labels as a real change", bool),
        Option("--alias", "that alias (default: the one in MODEL_URI, or champion)"),
        Option("--prune", "delete all but this many of the versions that update made", count),
        Option("--delete-files", "with --prune: delete their files too", bool),
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import given, judged
    from ipr_mlflow.tracking.registry import fetch

    stored = fetch(arguments.model_uri)
    data, chosen = judged(arguments, stored.model)
    # The champion may need columns that this model does without.
    X = data.all_columns if arguments.promote else data.X
    chosen |= given(arguments, ["period", "register", "promote", "force", "alias", "fail_if"])
    chosen |= given(arguments, ["prune", "delete_files"])
    return ipr_mlflow.update(stored, X, data.y, **chosen)
