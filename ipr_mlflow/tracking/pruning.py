"""Delete old versions that `update` made, so that a nightly job can run for years.

Nothing is deleted on a guess: any request that fails stops the pruning.
"""

import json
import warnings
from collections.abc import Sequence

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from ipr_mlflow.tracking import registry, uris
from ipr_mlflow.tracking.previous import version_before
from ipr_mlflow.tracking.refusals import REFUSALS

UPDATED_FROM = "ipr.updated_from"


def prune(name: str, n_kept: int, *, delete_files: bool = False) -> list[str]:
    """Keep the latest `n_kept` updates, and any that is in use. Returns the numbers of the rest."""
    deleted: list[ModelVersion] = []
    try:
        for version in _made_by_update(name)[:-n_kept]:
            if not _is_in_use(name, str(version.version)):
                MlflowClient().delete_model_version(name, version.version)
                deleted.append(version)
        if delete_files and deleted:
            _delete_unshared_files(deleted)
    except (*REFUSALS, OSError) as error:
        warnings.warn(
            f"Pruning {name} stopped after {len(deleted)} version(s), since the store did not tell "
            f"what is in use, or refused to delete: {error}",
            stacklevel=2,
        )
    return [str(version.version) for version in deleted]


def _made_by_update(name: str) -> list[ModelVersion]:
    """Oldest first. Unity Catalog leaves the tags out of a search, so each is asked for."""
    # Some databases match names without regard to case.
    numbers = sorted(int(each.version) for each in uris.search_versions(name) if each.name == name)
    versions = [MlflowClient().get_model_version(name, str(number)) for number in numbers]
    tags = {UPDATED_FROM, registry.without_dots(UPDATED_FROM)}
    return [each for each in versions if tags & set(each.tags or ()) and _is_original(each)]


def _is_original(version: ModelVersion) -> bool:
    """A copy inherits the tags, but only the original is the first version of its logged model."""
    if not (model_id := uris.model_id_in(version.source)):
        return False
    registered = MlflowClient().get_logged_model(model_id).tags.get(MLFLOW_MODEL_VERSIONS, "[]")
    versions = [(each["name"], str(each["version"])) for each in json.loads(registered)]
    return versions[:1] == [(version.name, str(version.version))]


def _is_in_use(name: str, version: str) -> bool:
    """It has a stage or an alias, or a rollback would go to it.

    This is asked just before each deletion, since another job may move an alias meanwhile.
    """
    client = MlflowClient()
    found, registered = client.get_model_version(name, version), client.get_registered_model(name)
    holders = {str(holder) for holder in registered.aliases.values()}
    previous = {version_before(registered, alias) for alias in registered.aliases}
    has_stage = found.current_stage not in (None, "", "None")
    return has_stage or bool(found.aliases) or version in holders | previous


def _delete_unshared_files(deleted: Sequence[ModelVersion]) -> None:
    """A copy, and a version that was registered by its location, use the original's folder."""
    client = MlflowClient()
    in_use = {_place(version) for version in uris.search_versions()}
    for model_id in filter(None, (uris.model_id_in(version.source) for version in deleted)):
        if not any(model_id in place for place in in_use):
            location = client.get_logged_model(model_id).artifact_location
            get_artifact_repository(location).delete_artifacts()
            client.delete_logged_model(model_id)


def _place(version: ModelVersion) -> str:
    """Where a version's files are. A logged model's folder has its id in its path."""
    if model_id := uris.model_id_in(version.source):
        return model_id
    return MlflowClient().get_model_version_download_uri(version.name, version.version)
