"""Find models, register them and move their aliases."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from ipr_mlflow.errors import InputError
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.tracking import uris
from ipr_mlflow.tracking.flavor import FLAVOR_NAME, load_model
from ipr_mlflow.tracking.refusals import REFUSALS, forbidden_means, is_absent, is_unsupported
from ipr_mlflow.tracking.runs import open_store
from ipr_mlflow.tracking.uris import alias_in, name_in

DEFAULT_ALIAS = "champion"
LONGEST_NAME = 255  # of MLflow's database
LONGEST_CATALOG_TAG = 250


@dataclass(frozen=True)
class Stored:
    """A loaded model, and its id if this tracking store knows it."""

    model: ReliabilityRegressor
    uri: str  # as it was given, but with a number for `latest`
    model_id: str | None = None
    folder: str = ""
    version: str | None = None  # the one that `uri` stood for

    @property
    def pinned_uri(self) -> str:
        """A URI that will mean the same model after the alias has moved."""
        return f"models:/{name_in(self.uri)}/{self.version}" if self.version else self.uri


def fetch(model_uri: str | Stored) -> Stored:
    if isinstance(model_uri, Stored):
        return model_uri
    open_store()
    with forbidden_means(f"read {model_uri}, or there is no such model"):
        uri = uris.without_latest(model_uri)
        name, alias = name_in(uri), alias_in(uri)
        version = version_with(name, alias) if name and alias else uris.number_in(uri)
        folder = mlflow.artifacts.download_artifacts(
            f"models:/{name}/{version}" if version else uri
        )
    model, model_id = load_model(folder), Model.load(folder).model_id
    if model_id and not _if_found(mlflow.get_logged_model, model_id):
        model_id = None
    return Stored(model, uri, model_id, folder, version)


def check_names(name: str | None, alias: str | None = None) -> None:
    """Refuse now what the registry would refuse after all the work, or no URI could name."""
    if name is not None and (not name.strip(". ") or re.search(r"[/:@?\t\r\n]", name)):
        raise InputError(
            f"A model's name must not be empty or hold / : @ ? or a line break, got {name!r}."
        )
    if alias is not None and not re.fullmatch(r"(?!(?i:latest|v\d+)$)[\w-]+", alias):
        raise InputError(
            f"An alias is made of letters, digits, _ and -, and is neither 'latest' nor like "
            f"'v1', got {alias!r}."
        )
    if max(len(name or ""), len(alias or "")) > LONGEST_NAME:
        raise InputError(f"A name or alias may have {LONGEST_NAME} characters. Shorten it.")
    in_catalog = mlflow.get_registry_uri().startswith("uc:")
    if name and in_catalog and not re.fullmatch(r"[^.\s]+\.[^.\s]+\.[^.\s]+", name):
        raise InputError(
            f"Unity Catalog wants a name of three parts without spaces, catalog.schema.model, "
            f"got {name!r}."
        )


def check_registrable(name: str) -> None:
    """Ask the registry for the name, so that any rule of its own refuses it before the work."""
    open_store()
    try:
        MlflowClient().get_registered_model(name)
    except REFUSALS as error:
        if is_unsupported(error):
            raise InputError("This store has no model registry. Leave out register.") from error
        if not is_absent(error):
            raise


def register(model_uri: str, name: str, tags: dict[str, str]) -> str:
    """Add a version. If that fails, no name without versions is left behind.

    The tags go in the same request, since webhooks fire as the version is created.
    """
    if mlflow.get_registry_uri().startswith(("uc:", "databricks-uc")):
        tags = {without_dots(key): value[:LONGEST_CATALOG_TAG] for key, value in tags.items()}
    is_new = _if_found(MlflowClient().get_registered_model, name) is None
    try:
        with forbidden_means(f"add a version to {name}. The model is logged as {model_uri}"):
            created = mlflow.register_model(model_uri, name, tags=tags)
    except BaseException:
        with suppress(*REFUSALS):
            if is_new and not uris.newest_numbers(name):
                MlflowClient().delete_registered_model(name)
        raise
    if dropped := {key: value for key, value in tags.items() if key not in (created.tags or ())}:
        tag_version(name, str(created.version), dropped)
    return str(created.version)


def without_dots(key: str) -> str:
    """Unity Catalog takes no dots in a tag's key."""
    return key.replace(".", "_")


def tag_version(name: str, version: str, tags: dict[str, str]) -> None:
    """Tags are only notes, so a registry that refuses them stops nothing."""
    client, refused = MlflowClient(), {}
    for key, value in tags.items():
        try:
            client.set_model_version_tag(name, version, key, value)
        except REFUSALS:
            try:
                plain = without_dots(key), value[:LONGEST_CATALOG_TAG]
                client.set_model_version_tag(name, version, *plain)
            except REFUSALS as error:
                refused[key] = "It has no tags." if is_unsupported(error) else str(error)
    if refused:
        keys, cause = ", ".join(refused), next(iter(refused.values()))
        warnings.warn(f"The registry refused the tag {keys}. {cause}", stacklevel=2)


def version_number(name: str, version: int | str) -> str:
    """The number that `version` stands for now."""
    check_names(name)
    if str(version).isdecimal():
        return str(int(version))
    if str(version).lower() == "latest":
        with forbidden_means(f"read {name}, or there is no such model"):
            return uris.latest_version(name)
    raise InputError(f"{name} has no version {version!r}. Give a version's number, or latest.")


def aliases_of(name: str) -> dict[str, str]:
    """Each alias as the registry spells it, with the version that has it now."""
    open_store()
    registered = _if_found(MlflowClient().get_registered_model, name)
    return {} if registered is None else {k: str(v) for k, v in registered.aliases.items()}


def version_with(name: str, alias: str) -> str | None:
    """The registry itself must compare aliases: to MySQL, `Champion` is `champion`."""
    open_store()
    try:
        return str(MlflowClient().get_model_version_by_alias(name, alias).version)
    except REFUSALS as error:
        if is_unsupported(error):
            raise InputError(
                f"This registry has no aliases, so no version can be @{alias}. Name versions by "
                "number or as latest, and leave out promote."
            ) from error
        if not is_absent(error):
            raise
        return None


def set_alias(name: str, alias: str, version: str) -> None:
    with forbidden_means(f"move the aliases of {name}"):
        MlflowClient().set_registered_model_alias(name, alias, version)


def load_champion(name: str, alias: str) -> ReliabilityRegressor | None:
    """The model that has the alias now, unless it has no intervals to compare with."""
    return load_version(name, version_with(name, alias))


def load_version(name: str, version: str | None) -> ReliabilityRegressor | None:
    if version is None:
        return None
    folder = mlflow.artifacts.download_artifacts(f"models:/{name}/{version}")
    return load_model(folder) if FLAVOR_NAME in Model.load(folder).flavors else None


def _if_found(get: Callable[[str], Any], key: str) -> Any:
    try:
        return get(key)
    except MlflowException as error:
        if not is_absent(error):
            raise
        return None
