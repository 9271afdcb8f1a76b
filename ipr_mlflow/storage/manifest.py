"""A model as a tree of named parts in JSON, whose leaves lie in other files."""

import io
import json
import math
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..core.parts import PARTS, Part
from ..errors import InputError
from . import own
from .files import checksum, read_checked
from .values import SPELLINGS, TAGS

ARRAYS = "arrays.npz"
# Parts whose modules are too costly to import for models that lack them.
HOMES = {"variance_network": "networks", "mlflow_model": "serving.source"}


def write(model: Part, *, allow_pickle: bool) -> tuple[bytes, dict[str, bytes]]:
    """The manifest, and the files that it refers to."""
    writer = Writer()
    described, files = writer.describe(model), writer.files
    np.savez_compressed(packed := io.BytesIO(), **writer.arrays)  # type: ignore[arg-type]
    files[ARRAYS] = packed.getvalue()
    if writer.own:
        name, content = own.write(writer.own, allow_pickle=allow_pickle)
        files[name] = content
    manifest = {
        "versions": own.versions(writer.own),
        "files": {name: checksum(content) for name, content in files.items()},
        "model": described,
    }
    return json.dumps(manifest, indent=1, allow_nan=False).encode(), files


def read(text: bytes, folder: Path) -> Any:
    manifest = json.loads(text)
    files = {name: read_checked(folder, name, sha) for name, sha in manifest["files"].items()}
    arrays = dict(np.load(io.BytesIO(files[ARRAYS]), allow_pickle=False))
    found = [name for name in files if name in own.FILES]
    objects = own.read(found[0], files[found[0]], manifest["versions"], folder) if found else []
    return _rebuilt(manifest["model"], {"array": arrays, "file": files, "own": objects})


def own_objects(model: Part) -> tuple[list[Any], set[str]]:
    """What the model holds that is not ours, and the names of the parts that are."""
    (writer := Writer()).describe(model)
    return writer.own, writer.part_names


def part_named(name: str) -> type[Part]:
    if name in HOMES:
        import_module(f"..{HOMES[name]}", __package__)
    if name not in PARTS:
        raise InputError(
            f"The model uses the algorithm {name!r}, which this ipr-mlflow lacks. "
            "Upgrade to a newer release."
        )
    return PARTS[name]


class Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.files: dict[str, bytes] = {}
        self.own: list[Any] = []
        self.part_names: set[str] = set()
        self._kept: dict[int, dict[str, Any]] = {}  # so that what is shared is written once

    def describe(self, value: Any) -> Any:
        if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
            value = value.item()
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if type(value) is list:
            return [*map(self.describe, value)]
        # A subclass that a user wrote has no name of its own.
        if isinstance(value, Part) and "part_name" in vars(type(value)):
            self.part_names.add(value.part_name)
            fields = {name: self.describe(field) for name, field in value.stored().items()}
            return {"part": value.part_name, "fields": fields}
        is_array = isinstance(value, np.ndarray) and not value.dtype.hasobject
        if not is_array and (tag := TAGS.get(type(value))):
            return {tag: self.describe(SPELLINGS[tag].write(value))}
        if id(value) not in self._kept:
            self._kept[id(value)] = self._keep(value)
        return self._kept[id(value)]

    def _keep(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            self.arrays[name := str(len(self.arrays))] = value
            return {"array": name}
        if isinstance(value, bytes):
            self.files[name := f"trees_{len(self.files)}.ubj"] = value
            return {"file": name}
        self.own.append(value)
        return {"own": len(self.own) - 1}


def _rebuilt(node: Any, leaves: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [_rebuilt(item, leaves) for item in node]
    if not isinstance(node, dict):
        return node
    if "part" in node:
        fields = {name: _rebuilt(field, leaves) for name, field in node["fields"].items()}
        return part_named(node["part"]).restore(fields)
    [(tag, content)] = node.items()
    return leaves[tag][content] if tag in leaves else SPELLINGS[tag].read(_rebuilt(content, leaves))
