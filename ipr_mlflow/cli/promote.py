"""Move an alias to a version that passes its checks."""

from argparse import Action, Namespace
from typing import Any

import ipr_mlflow
from ipr_mlflow.cli import options
from ipr_mlflow.cli.options import DATA, Option
from ipr_mlflow.tracking.result import Result


class MayBeLeftOut(Action):
    """A positional argument. With nargs="?", argparse would not find it after an option."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.required = False

    def __call__(
        self, parser: Any, namespace: Namespace, values: Any, option_string: str | None = None
    ) -> None:
        setattr(namespace, self.dest, values)


OPTIONS = {
    "data": [
        Option("name", "the registered model"),
        Option("version", "the version to check: its number, latest, or previous to roll back"),
        Option("data", f"{DATA}; --force needs none", action=MayBeLeftOut, metavar="[data]"),
        *options.JUDGING,
        options.ALIAS,
        Option("--force", "move the alias whatever the gate says, and record that", bool),
    ],
    **options.TRACKED,
}


def run(arguments: Namespace) -> Result:
    from ipr_mlflow.cli.inputs import judged
    from ipr_mlflow.tracking.previous import version_named
    from ipr_mlflow.tracking.registry import DEFAULT_ALIAS, check_names, fetch

    name, alias, force = arguments.name, arguments.alias or DEFAULT_ALIAS, bool(arguments.force)
    if not arguments.data:
        return ipr_mlflow.promote(name, arguments.version, alias=alias, force=force)
    check_names(name, alias)
    version = version_named(name, arguments.version, alias)
    data, chosen = judged(arguments, fetch(f"models:/{name}/{version}").model)
    # The champion of the alias may need columns that this version does without.
    X = data.all_columns
    return ipr_mlflow.promote(name, version, X, data.y, alias=alias, force=force, **chosen)
