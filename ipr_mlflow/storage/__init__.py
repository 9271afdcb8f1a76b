"""A fitted model to files and back. docs/format.md describes them."""

from pathlib import Path
from typing import Any

from ..errors import InputError
from ..regressor import ReliabilityRegressor
from . import legacy, manifest
from .files import checksum, read_checked

FORMAT_VERSION = 4
MANIFEST = "manifest.json"


def to_files(model: ReliabilityRegressor, *, allow_pickle: bool) -> dict[str, bytes]:
    """The content of each file, by its name."""
    text, files = manifest.write(model, allow_pickle=allow_pickle)
    return {MANIFEST: text, **files}


def flavor_entry(files: dict[str, bytes]) -> dict[str, Any]:
    """What `read_model` needs in order to find and check the files."""
    return {"format_version": FORMAT_VERSION, "file": MANIFEST, "sha256": checksum(files[MANIFEST])}


def read_model(folder: Path, entry: dict[str, Any]) -> ReliabilityRegressor:
    if not {"file", "format_version", "sha256"} <= set(entry or ()):
        raise InputError("The model's MLmodel file is damaged. Copy or download the model again.")
    if (version := entry["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"The model was saved in format {version}, but this ipr-mlflow reads "
            f"formats up to {FORMAT_VERSION}. Upgrade to a newer release."
        )
    content = read_checked(folder, entry["file"], entry["sha256"])
    if version == 1:
        from .legacy import format_1  # which saved models do not carry

        model = format_1.read(content, folder, pickled=entry["file"].endswith(".pkl"))
    else:
        model = manifest.read(content, folder)
    return model if version == FORMAT_VERSION else legacy.migrated(model, version)
