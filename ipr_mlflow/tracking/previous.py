"""Remember which version had an alias before its champion. A registry does not.

Each move is noted in a tag of the registered model, as "3 -> 4".
"""

import warnings
from collections.abc import Collection

from mlflow import MlflowClient
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException

from ipr_mlflow.errors import InputError
from ipr_mlflow.tracking import registry
from ipr_mlflow.tracking.refusals import REFUSALS

PREVIOUS = "previous"


def note_move(name: str, alias: str, before: str | None, after: str) -> None:
    if before == after:
        return
    key = _key(_as_spelled(alias, registry.aliases_of(name)))
    try:
        MlflowClient().set_registered_model_tag(name, key, f"{before or ''} -> {after}")
    except REFUSALS as error:
        warnings.warn(
            f"The registry refused the tag that remembers the previous @{alias}. To roll back, "
            f"give the version's number. {error}",
            stacklevel=2,
        )


def previous_version(name: str, alias: str) -> str | None:
    """The version that had the alias just before its champion, if that is known."""
    if registry.version_with(name, alias) is None:
        return None
    registered = MlflowClient().get_registered_model(name)
    return version_before(registered, _as_spelled(alias, registered.aliases))


def version_before(registered: RegisteredModel, alias: str) -> str | None:
    """Likewise, for one of the model's aliases as the registry spells it."""
    champion, move = str(registered.aliases[alias]), registered.tags.get(_key(alias))
    if move is None:
        return _told_by_its_run(registered.name, alias, champion)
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


def _as_spelled(alias: str, known: Collection[str]) -> str:
    """A store that ignores case may spell the alias otherwise than this caller does."""
    alike = [each for each in known if each.casefold() == alias.casefold()]
    return alias if alias in known or not alike else alike[0]


def _key(alias: str) -> str:
    return f"ipr_last_move_{alias}"  # Unity Catalog takes no dots in a key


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
