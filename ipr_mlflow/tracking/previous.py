"""Remember which version had an alias before its champion. A registry does not.

Each move is noted in a tag of the registered model, as "3 -> 4".
"""

import warnings

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ipr_mlflow.errors import InputError
from ipr_mlflow.tracking import registry
from ipr_mlflow.tracking.refusals import REFUSALS

PREVIOUS = "previous"


def note_move(name: str, alias: str, before: str | None, after: str) -> None:
    if before == after:
        return
    try:
        MlflowClient().set_registered_model_tag(
            name, _key(name, alias), f"{before or ''} -> {after}"
        )
    except REFUSALS as error:
        warnings.warn(
            f"The registry refused the tag that remembers the previous @{alias}. To roll back, "
            f"give the version's number. {error}",
            stacklevel=2,
        )


def previous_version(name: str, alias: str) -> str | None:
    """The version that had the alias just before its champion, if that is known."""
    champion = registry.version_with(name, alias)
    if champion is None:
        return None
    move = MlflowClient().get_registered_model(name).tags.get(_key(name, alias))
    if move is None:
        return _told_by_its_run(name, alias, champion)
    before, after = (version.strip() for version in move.split("->"))
    # If the alias has since been moved by hand, it was taken from the version that we gave it to.
    return (before or None) if after == champion else after


def version_named(name: str, version: int | str, alias: str) -> str:
    """The number of a version that is given as a number, "latest" or "previous"."""
    if str(version).lower() != PREVIOUS:
        return registry.version_number(name, version)
    if previous := previous_version(name, alias):
        return previous
    raise InputError(
        f"No version of {name} is known to have been @{alias} before the present one. Only "
        "promote and --promote record that. Give a version's number."
    )


def _key(name: str, alias: str) -> str:
    """A store that ignores case may spell the alias otherwise than this caller does."""
    known = registry.aliases_of(name)
    alike = [each for each in known if each.casefold() == alias.casefold()]
    spelling = alias if alias in known or not alike else alike[0]
    return f"ipr_last_move_{spelling}"  # Unity Catalog takes no dots in a key


def _told_by_its_run(name: str, alias: str, champion: str) -> str | None:
    """Releases that kept no such tag still tagged the run that promoted the champion."""
    client = MlflowClient()
    tags = client.get_model_version(name, champion).tags
    if (tags.get("ipr.promotion"), tags.get("ipr.promotion.alias")) != ("passed", alias):
        return None
    try:
        before = client.get_run(tags["ipr.promotion.run"]).data.tags.get("ipr.promotion.holder", "")
    except MlflowException:  # runs get deleted
        return None
    return before if before.isdecimal() else None
