"""Read format 1's dump of live objects without building them."""

import copy
import io
import json
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from ... import own
from ...trust import check_allowed

# The classes of other libraries that a pickle is read without, besides all of ours.
UNBUILT = (
    "sklearn.tree._tree.Tree",
    "xgboost.core.Booster",
    "sklearn.frozen._frozen.FrozenEstimator",
)
_PLAIN_KEYS = {"str": str, "int": int, "float": float}


class Dumped:
    """An object as the file describes it: the full name of its class, and its attributes."""

    kind: str

    def attribute(self, name: str) -> Any:
        raise NotImplementedError

    def names(self) -> list[str]:
        raise NotImplementedError

    def build(self) -> Any:
        """The real object, which depends on its library's version."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self.names():
            raise AttributeError(name)
        return self.attribute(name)


class FromSkops(Dumped):
    """A node of the schema in a skops file, which is a zip of that JSON and of arrays."""

    def __init__(self, node: dict[str, Any], content: bytes, archive: ZipFile) -> None:
        self._node, self._content, self._archive = node, content, archive
        self.kind = f"{node['__module__']}.{node['__class__']}"

    @classmethod
    def read(cls, content: bytes) -> "FromSkops":
        archive = ZipFile(io.BytesIO(content))
        return cls(json.loads(archive.read("schema.json")), content, archive)

    def attribute(self, name: str) -> Any:
        return self._value(self._node["content"]["content"][name])

    def names(self) -> list[str]:
        return list(self._node["content"]["content"]) if "content" in self._node else []

    def build(self) -> Any:
        check_allowed(pickled=False)
        header = ("protocol", "_skops_version")
        return own.from_skops(self._content, lambda root: self._node | {k: root[k] for k in header})

    def _value(self, node: dict[str, Any]) -> Any:
        loader, content = node["__loader__"], node.get("content")
        if loader == "JsonNode":
            return json.loads(node["content"])
        if loader in ("ListNode", "TupleNode"):
            return (list if loader == "ListNode" else tuple)(map(self._value, node["content"]))
        if loader == "DictNode":
            keys = (_PLAIN_KEYS.get(key["__class__"], str) for key in node["key_types"]["content"])
            pairs = zip(keys, node["content"].items(), strict=True)
            return {key(name): self._value(item) for key, (name, item) in pairs}
        if loader == "BytearrayNode":
            return self._archive.read(node["file"])
        if loader == "NdArrayNode" and content is None:
            array = np.load(io.BytesIO(self._archive.read(node["file"])), allow_pickle=False)
            return array if node["__class__"] == "ndarray" else array[()]
        return FromSkops(node, self._content, self._archive)


class FromPickle(Dumped):
    """Stands in for a class while a pickle is loaded, and keeps what that class would be given."""

    _arguments: tuple[Any, ...] = ()
    _state: Any = ()
    _real: Any
    _convert: Any

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._state = state

    def attribute(self, name: str) -> Any:
        return self._state[name]

    def names(self) -> list[str]:
        return list(self._state)

    def build(self) -> Any:
        built = self._real()(*self._arguments)
        built.__setstate__(copy.copy(self._state))
        return built

    def __deepcopy__(self, memo: Any) -> Any:
        """Copying a user's estimator thus builds whatever inside it was left unbuilt."""
        return self._convert()


class StandInUnpickler(own.Unpickler):
    def __init__(self, content: bytes, folder: Path, convert: Any) -> None:
        super().__init__(content, folder)
        self.convert = convert

    def find_class(self, module: str, name: str) -> Any:
        kind, find, convert = f"{module}.{name}", super().find_class, self.convert
        if kind not in UNBUILT and not module.startswith("ipr_mlflow."):
            return find(module, name)
        methods = {"_real": lambda _: find(module, name), "_convert": lambda self: convert(self)}
        return type(name, (FromPickle,), {"kind": kind, **methods})
