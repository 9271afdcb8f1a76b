"""Find models, register them and move their aliases."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from ipr_mlflow.errors import InputError
from ipr_mlflow.model.regressor import ReliabilityRegressor
from ipr_mlflow.tracking.flavor import FLAVOR_NAME, load_model
from ipr_mlflow.tracking.runs import open_store

DEFAULT_ALIAS = "champion"


@dataclass(frozen=True)
class Stored:
    """A loaded model, and its id if this tracking store knows it."""

    model: ReliabilityRegressor
    uri: str
    model_id: str | None = None
    folder: str = ""
    version: str | None = None  # the one that the alias in `uri` stood for

    @property
    def pinned_uri(self) -> str:
        """A URI that will mean the same model after the alias has moved."""
        return f"models:/{name_in(self.uri)}/{self.version}" if self.version else self.uri


def fetch(model_uri: str | Stored) -> Stored:
    if isinstance(model_uri, Stored):
        return model_uri
    open_store()
    name, alias = name_in(uri := str(model_uri)), alias_in(uri)
    version = version_with(name, alias) if name and alias else None
    folder = mlflow.artifacts.download_artifacts(f"models:/{name}/{version}" if version else uri)
    model, model_id = load_model(folder), Model.load(folder).model_id
    if model_id and not _if_found(mlflow.get_logged_model, model_id):
        model_id = None
    return Stored(model, uri, model_id, folder, version)


def name_in(model_uri: str) -> str | None:
    """The registered name in `models:/NAME/VERSION` or `models:/NAME@ALIAS`."""
    found = re.fullmatch(r"models:/([^/@]+)[/@].+", model_uri)
    return found and found[1]


def alias_in(model_uri: str) -> str | None:
    found = re.fullmatch(r"models:/[^/@]+@(.+)", model_uri)
    return found and found[1]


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


def register(model_uri: str, name: str, tags: dict[str, str] | None = None) -> str:
    version = str(mlflow.register_model(model_uri, name).version)
    tag_version(name, version, tags or {})
    return version


def tag_version(name: str, version: str, tags: dict[str, str]) -> None:
    """Tags are only notes, so a registry that refuses them stops nothing."""
    client = MlflowClient()
    for key, value in tags.items():
        try:
            client.set_model_version_tag(name, version, key, value)
        except MlflowException:
            try:  # Unity Catalog may take neither dots in a key nor a long value
                client.set_model_version_tag(name, version, key.replace(".", "_"), value[:250])
            except MlflowException as error:
                warnings.warn(f"The registry refused the tag {key}. {error}", stacklevel=2)


def version_number(name: str, version: int | str) -> str:
    """The number that `version` stands for now."""
    check_names(name)
    if str(version).isdecimal():
        return str(int(version))
    if str(version).lower() == "latest":
        open_store()
        if known := MlflowClient().get_registered_model(name).latest_versions:
            return str(max(int(each.version) for each in known))
    raise InputError(f"{name} has no version {version!r}. Give a version's number, or latest.")


def aliases_of(name: str) -> dict[str, str]:
    """Each alias, with the version that has it now."""
    open_store()
    registered = _if_found(MlflowClient().get_registered_model, name)
    return {} if registered is None else {k: str(v) for k, v in registered.aliases.items()}


def version_with(name: str, alias: str) -> str | None:
    return aliases_of(name).get(alias)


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
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
