"""The pieces of a fitted model that a saved model holds as plain data."""

from inspect import get_annotations, signature
from typing import Any, ClassVar, Self

PARTS: dict[str, type["Part"]] = {}


class Part:
    """A class that is saved under `name`, as the values of its annotated attributes.

    Each value is another part, a NumPy array, or lists, tuples and dicts of those and of JSON's
    scalars. The name and the attributes are the saved format: the class may be renamed or moved,
    but a change to how it answers needs a new name. An attribute that is added later needs a
    default, which models saved before it then get.
    """

    part_name: ClassVar[str]
    saved_as: ClassVar[dict[str, str]] = {}  # the saved names of attributes that were renamed

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            cls.part_name, PARTS[name] = name, cls

    def stored(self) -> dict[str, Any]:
        annotated = {name for base in type(self).__mro__ for name in get_annotations(base)}
        kept = [name for name in vars(self) if name in annotated]
        return {self.saved_as.get(name, name): getattr(self, name) for name in kept}

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> Self:
        """The part with these fitted values, without running its constructor."""
        part = object.__new__(cls)
        attribute = {saved: name for name, saved in cls.saved_as.items()}
        vars(part).update({attribute.get(name, name): value for name, value in fields.items()})
        return part

    def but(self, **changes: Any) -> Self:
        """A copy with these attributes changed. A fitted part is never changed in place."""
        return self.restore(self.stored() | changes)


class EstimatorPart(Part):
    """A scikit-learn estimator of ours, which is saved as its public attributes."""

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> Self:
        defaults = {name: given.default for name, given in signature(cls).parameters.items()}
        return super().restore(defaults | fields)
