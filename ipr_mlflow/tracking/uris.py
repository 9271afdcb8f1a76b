"""What a `models:/` URI names, and which version `latest` means."""

import re
from functools import partial
from os import PathLike
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.models.model import ModelInfo
from mlflow.pyfunc import PyFuncModel

from ipr_mlflow.errors import InputError
from ipr_mlflow.tracking.runs import open_store

_REGISTERED = re.compile(r"models:(?:/|///)(?P<name>[^/@]+)(?P<mark>[/@])(?P<which>[^/]+)/?")


def name_in(model_uri: str) -> str | None:
    """The registered name in `models:/NAME/VERSION` or `models:/NAME@ALIAS`."""
    found = _REGISTERED.fullmatch(model_uri)
    return found["name"] if found else None


def alias_in(model_uri: str) -> str | None:
    """`@latest` is no alias: nobody can move it."""
    found = _REGISTERED.fullmatch(model_uri)
    return found["which"] if found and found["mark"] == "@" and not _is_latest(found) else None


def number_in(model_uri: str) -> str | None:
    found = _REGISTERED.fullmatch(model_uri)
    is_number = found and found["mark"] == "/" and found["which"].isdecimal()
    return str(int(found["which"])) if found and is_number else None


def model_id_in(model_uri: str | None) -> str | None:
    """The logged model's id in `models:/m-123abc`."""
    found = re.fullmatch(r"models:/(m-\w+)", model_uri or "")
    return found[1] if found else None


def uri_of(model: Any) -> str | None:
    """That of a URI, a path or one of MLflow's objects. None for anything else."""
    if isinstance(model, ModelInfo):
        return model.model_uri
    if isinstance(model, PyFuncModel):
        if not (uri := uri_of_loaded(model)):
            raise InputError("This pyfunc does not know its folder. Pass the folder in its place.")
        return uri
    return str(model) if isinstance(model, str | PathLike) else None


def uri_of_loaded(pyfunc: Any) -> str | None:
    """Where a loaded pyfunc was logged. It does not remember the folder that it came from."""
    described = pyfunc.metadata
    if described.model_id:
        return f"models:/{described.model_id}"
    return described.run_id and f"runs:/{described.run_id}/{described.artifact_path}"


def without_latest(model_uri: object) -> str:
    """The URI, with the version's number in place of `/latest` or `@latest`.

    MLflow reads each of those in only some registries and releases.
    """
    found = _REGISTERED.fullmatch(str(model_uri))
    if found and _is_latest(found):
        return f"models:/{found['name']}/{latest_version(found['name'])}"
    return str(model_uri)


def latest_version(name: str) -> str:
    if not (numbers := newest_numbers(name)):
        raise InputError(f"{name} has no version yet, so it has no latest one. Register a model.")
    return str(max(numbers))


def newest_numbers(name: str) -> list[int]:
    """Numbers of versions that can be loaded, among which is the highest."""
    open_store()
    # Unity Catalog leaves `latest_versions` empty, and cannot sort a search.
    registered = MlflowClient().get_registered_model(name)
    versions = registered.latest_versions or search_versions(name)
    return [int(version.version) for version in versions if version.status == "READY"]


def search_versions(name: str | None = None) -> list[ModelVersion]:
    """The versions of one model, or of all that this account can see, from every page."""
    quoted = f'"{name}"' if name and "'" in name else f"'{name}'"
    search = partial(MlflowClient().search_model_versions, name and f"name = {quoted}", 1_000)
    found = [*(page := search())]
    while page.token:
        found += (page := search(page_token=page.token))
    return found


def _is_latest(found: re.Match[str]) -> bool:
    return found["which"].lower() == "latest"
