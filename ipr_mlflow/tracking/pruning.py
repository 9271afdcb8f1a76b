"""Delete old versions that `update` made, so that a nightly job can run for years."""

import warnings

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from ipr_mlflow.tracking import registry
from ipr_mlflow.tracking.previous import previous_version
from ipr_mlflow.tracking.refusals import REFUSALS
from ipr_mlflow.tracking.uris import search_versions

UPDATED_FROM = "ipr.updated_from"


def prune(name: str, n_kept: int) -> list[str]:
    """Keep the latest `n_kept`, those with an alias, and each alias's previous. Returns the rest.

    It stops with a warning at the first that the registry will not delete.
    """
    tags = {UPDATED_FROM, UPDATED_FROM.replace(".", "_")}
    versions = [each for each in search_versions("name", name) if each.name == name]
    updates = [each for each in versions if tags & set(each.tags or ())]
    updates.sort(key=lambda each: int(each.version))
    deleted = []
    for version in updates[:-n_kept]:
        # Asked anew each time, since another job may move an alias meanwhile.
        if str(version.version) in _in_use(name):
            continue
        try:
            MlflowClient().delete_model_version(name, version.version)
            deleted.append(str(version.version))
            _delete_files(version)
        except (*REFUSALS, OSError) as error:
            warnings.warn(
                f"Pruning stopped at version {version.version} of {name}, which could not be "
                f"deleted with its files. {error}",
                stacklevel=2,
            )
            break
    return deleted


def _in_use(name: str) -> set[str | None]:
    aliases = registry.aliases_of(name)
    return {*aliases.values(), *(previous_version(name, alias) for alias in aliases)}


def _delete_files(version: ModelVersion) -> None:
    """Unless another version has them too, as a copy under another name does."""
    if not version.run_id or search_versions("run_id", version.run_id):
        return
    client = MlflowClient()
    outputs = client.get_run(version.run_id).outputs
    for output in outputs.model_outputs if outputs else []:
        if output.model_id in version.source:
            location = client.get_logged_model(output.model_id).artifact_location
            get_artifact_repository(location).delete_artifacts()
            client.delete_logged_model(output.model_id)
